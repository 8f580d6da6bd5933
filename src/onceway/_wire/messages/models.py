"""What Claude's generations take. A model of another maker is taken to be like the earlier ones."""

import re

_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d+)(?:[-.](\d)(?!\d))?")
# The most output tokens, from each generation on.
_OUTPUT = (
    ((4, 6), 128_000),
    ((4, 5), 64_000),
    ((4, 0), 32_000),
    ((3, 7), 64_000),
    ((3, 5), 8192),
    ((3, 0), 4096),
)
_OTHERS_OUTPUT = 32_000


def generation(model: str) -> tuple[int, int]:
    found = _CLAUDE.search(model)
    return (int(found[1][:4]), int(found[2] or 0)) if found else (0, 0)


def most_output(model: str) -> int:
    if "sonnet" in model and (4, 0) <= generation(model) <= (4, 6):
        return 64_000
    return next((most for since, most in _OUTPUT if generation(model) >= since), _OTHERS_OUTPUT)


def thinks(model: str) -> bool:
    return not (3, 0) <= generation(model) < (3, 7)


def thinks_adaptively(model: str) -> bool:
    return generation(model) >= (4, 6)


def goes_on_from_its_own_words(model: str) -> bool:
    return generation(model) < (4, 6)


def takes_sampling(model: str) -> bool:
    return generation(model) < (4, 7)
