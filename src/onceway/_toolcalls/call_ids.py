"""Ids for calls that came without one. They follow from the attempt, so judging again gives the same."""

import hashlib
import re

# No digits and no vowels, as for every id of ours. In this order, ids sort as their calls were made.
_LETTERS = str.maketrans("0123456789abcdef", "bcdfghjkmnpqrtvw")
_OURS = re.compile("call_[bcdfghjkmnpqrtvw]{20}")


def stem(seed: str) -> str:
    digest = hashlib.sha256(seed.encode(errors="surrogatepass")).hexdigest()
    return f"call_{digest[:15].translate(_LETTERS)}"


def numbered(stem: str, index: int) -> str:
    return stem + f"{index:05x}".translate(_LETTERS)


def are_one_batch(ids: list[str]) -> bool:
    return all(map(_OURS.fullmatch, ids)) and len({id[:-5] for id in ids}) == 1
