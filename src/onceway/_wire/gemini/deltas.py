"""Gemini's chunks that only add a piece of text, and the counts so far."""

from operator import attrgetter

import msgspec
from msgspec import Struct

from onceway._wire.deltas import Deltas
from onceway._wire.fields import Json


class _Part(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    text: str
    thought: bool | msgspec.UnsetType = msgspec.UNSET


class _Parts(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    only: _Part


class _Content(Struct, gc=False):
    parts: _Parts


class _Candidate(Struct, rename="camel", gc=False):
    content: _Content
    index: int = 0
    finish_reason: None = None
    grounding_metadata: None = None


class _Candidates(Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    only: _Candidate


class _Chunk(Struct, rename="camel", gc=False):
    candidates: _Candidates
    usage_metadata: Json = {}
    model_version: str = ""
    prompt_feedback: None = None
    error: None = None


_PART = "candidates.only.content.parts.only"
_place = attrgetter(f"{_PART}.thought", "candidates.only.index", "model_version")
_text = attrgetter(f"{_PART}.text")


def _together(run: list[_Chunk]) -> _Chunk:
    whole = run[0]
    for chunk in run[1:]:
        whole.usage_metadata |= chunk.usage_metadata
    whole.candidates.only.content.parts.only.text = "".join(map(_text, run))
    return whole


DELTAS = Deltas(msgspec.json.Decoder(_Chunk).decode, _place, _together)
