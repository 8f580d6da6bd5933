"""Ids for steps, attempts and calls."""

import secrets

# No digits and no vowels: an id can spell neither a status code nor a word that a client retries on.
_LETTERS = b"bcdfghjkmnpqrtvw"
_TO_LETTERS = bytes(_LETTERS[byte % len(_LETTERS)] for byte in range(256))


def new_id() -> str:
    return secrets.token_bytes(14).translate(_TO_LETTERS).decode()
