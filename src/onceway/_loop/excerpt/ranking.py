"""The passages of a text that share the most with some other words."""

import math
import re
import textwrap
from collections import Counter
from collections.abc import Iterator

_BREAK = re.compile(r"(?<=[.!?])\s++|(?<=[。！？])|\n[ \t\r]*+\n|\n(?=[ \t]*+[-*#|])")
_HEADING = re.compile(r"^(#{1,6} .*+)\n\s*+", re.MULTILINE)  # it goes with the sentence after it
# The start of a word stands for all its forms. Chinese and Japanese have no spaces, so there a sign does.
_TERM = re.compile(r"[\u3040-\u9fff]|(?<![^\W_\u3040-\u9fff])[^\W_\u3040-\u9fff]{1,4}")
_FILLER = re.compile(
    r"\b(?:an?|the|is|are|was|be|do|does|did|of|to|in|on|at|for|and|or|as|it|i|my|this|that"
    r"|what|when|where|which|who|why|how)\b"
)
_LONGEST = 400
_CLOSE = 0.6  # of the best passage's score


def nearest(text: str, *queries: str, count: int) -> list[str]:
    """Best first, each on one line. Rare words count most, and each query half as much as the one before."""
    passages = {passage: _terms(passage) for passage in _passages(text)}
    spread = Counter(term for terms in passages.values() for term in terms)
    weights = {term: math.log(1 + len(passages) / found) ** 2 for term, found in spread.items()}
    scores: dict[str, float] = {}
    for place, query in enumerate(queries):
        wanted = _terms(query) & weights.keys()
        whole = math.fsum(weights[term] for term in wanted) * 2**place
        for passage, terms in passages.items():
            if shared := terms & wanted:
                scores[passage] = scores.get(passage, 0) + math.fsum(weights[term] for term in shared) / whole
    best = sorted(scores, key=lambda passage: -scores[passage])[:count]
    return [passage for passage in best if scores[passage] >= _CLOSE * scores[best[0]]]


def restates(words: str, passage: str) -> bool:
    """Whether most of `words` come from the passage."""
    terms = _terms(words)
    return 2 * len(terms & _terms(passage)) > len(terms)


def _passages(text: str) -> Iterator[str]:
    for sentence in _BREAK.split(_HEADING.sub(r"\1 ", text)):
        for part in [sentence] if len(sentence) <= _LONGEST else sentence.splitlines():
            yield from textwrap.wrap(" ".join(part.split()), _LONGEST)


def _terms(text: str) -> set[str]:
    return set(_TERM.findall(_FILLER.sub(" ", text.casefold())))
