"""The most output that a request's fields allow. Fields go on as given, and servers heed different ones.

So it is the largest limit in the request, plus any `prediction`, times `best_of` and its like, also within
`extra_body`.
"""

import itertools
import math
from collections.abc import Iterable, Mapping
from typing import Any

from msgspec import Struct

from onceway._core import jsonio
from onceway._core.shapes import at
from onceway._pricing.billing import MOST_TOKENS

_HOLDERS = ("options", "sampling_params", "extra_body")  # a server or a gateway may lift fields out of these


def _anywhere(*names: str) -> tuple[tuple[str, ...], ...]:
    return (*((name,) for name in names), *itertools.product(_HOLDERS, names))


def _in_gemini(*names: str) -> tuple[tuple[str, str], ...]:
    return tuple((config, name) for config in ("generationConfig", "generation_config") for name in names)


# The fields that bind on each wire, by the key that holds its history.
_STANDARD: dict[str, tuple[tuple[str, ...], ...]] = {
    "messages": (("max_tokens",), ("max_completion_tokens",)),
    "input": (("max_output_tokens",),),
    "contents": _in_gemini("maxOutputTokens", "max_output_tokens"),
}
# One server's own. It may win over a standard limit there, and elsewhere it means nothing.
_PARTICULAR = (
    *_anywhere("n_predict", "num_predict", "max_new_tokens", "max_tokens_to_sample", "max_length"),
    *_anywhere("max_gen_len"),
    *itertools.product(_HOLDERS, ("max_tokens", "max_completion_tokens", "max_output_tokens")),
)
# These may raise a limit, but 0 does not lift it.
_AT_LEAST = (*_anywhere("min_tokens", "min_new_tokens"), ("thinking", "budget_tokens"))
# Reasoning that some servers allow on top of the limit.
_ON_TOP = (*_anywhere("thinking_budget", "thinking_budget_tokens"), ("reasoning", "max_tokens"))
# Each sample is generated and billed, though only one comes back.
_SAMPLES = (
    *_anywhere("n", "best_of", "n_cmpl", "num_beams", "beam_width"),
    *_anywhere("num_return_sequences", "num_generations"),
    *_in_gemini("candidateCount", "candidate_count"),
)


class OutputLimit(Struct, frozen=True):
    tokens: int = 0
    binding: bool = False  # False: the model's own limit may apply instead
    on_top: int = 0
    samples: int = 1

    def most(self, models_own: int) -> int:
        each = self.tokens if self.binding else max(self.tokens, models_own)
        return min((each + self.on_top) * self.samples, MOST_TOKENS)


def read(fields: Mapping[str, Any]) -> OutputLimit:
    standard = {history: _counts(fields, paths) for history, paths in _STANDARD.items()}
    limits = [*itertools.chain(*standard.values()), *_counts(fields, _PARTICULAR)]
    wires = [history for history in _STANDARD if history in fields] or ["messages"]
    return OutputLimit(
        tokens=max([*limits, *_counts(fields, _AT_LEAST)], default=0),
        binding=all(standard[history] for history in wires) and all(limits),
        on_top=sum(_counts(fields, _ON_TOP)) + _predicted(fields),
        samples=math.prod(filter(None, _counts(fields, _SAMPLES))),
    )


def _predicted(fields: Mapping[str, Any]) -> int:
    """What the model rejects of a predicted output is billed as output."""
    return len(jsonio.dumps(content)) if (content := at(fields.get("prediction"), "content")) else 0


def _counts(fields: Mapping[str, Any], paths: Iterable[tuple[str, ...]]) -> list[int]:
    return [_count(value) for path in paths if path[0] in fields and (value := at(fields, *path)) is not None]


def _count(value: Any) -> int:
    """Servers take "64" and 64.0 for 64. 0 stands for no limit, which is how many of them read -1."""
    try:
        return max(math.ceil(min(value if isinstance(value, int) else float(value), MOST_TOKENS)), 0)
    except (TypeError, ValueError, OverflowError):
        return 0
