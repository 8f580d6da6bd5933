"""What Gemini's generations take. An alias, or another maker's model, is taken to be like the latest."""

import re

_GEMINI = re.compile(r"gemini-(\d{1,3})(?:\.(\d))?(?!\d)")
_LATEST = (1000, 0)


def _generation(model: str) -> tuple[int, int]:
    found = _GEMINI.search(model)
    return (int(found[1]), int(found[2] or 0)) if found else _LATEST


def thinks(model: str) -> bool:
    return _generation(model) >= (2, 5) and "gemma-3" not in model


def is_before_3(model: str) -> bool:
    """Those think within a budget, give no JSON beside tools, and bill all searches as one."""
    return _generation(model) < (3, 0)


def budgets(model: str) -> tuple[int, int]:
    """The least and the most that it can be told to think for, if it is to think."""
    return (128, 32_768) if "-pro" in model else (512 if "-lite" in model else 1, 24_576)


def always_thinks(model: str) -> bool:
    return "-pro" in model or (3, 0) <= _generation(model) < _LATEST


def level(model: str, effort: str) -> str:
    """Every model has "low" and "high"."""
    if effort == "medium" and "gemini-3-pro" not in model:
        return "medium"
    return "low" if effort in ("minimal", "low") else "high"
