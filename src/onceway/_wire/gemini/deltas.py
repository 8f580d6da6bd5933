"""Gemini's chunks that only add a piece of text, and the counts so far."""

import msgspec
from msgspec import Struct

from onceway._wire.deltas import Deltas
from onceway._wire.fields import Json


class _Part(Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    text: str
    thought: bool | msgspec.UnsetType = msgspec.UNSET


class _Content(Struct, gc=False):
    parts: tuple[_Part]


class _Candidate(Struct, rename="camel", gc=False):
    content: _Content
    index: int = 0
    finish_reason: None = None
    grounding_metadata: None = None


class _Chunk(Struct, rename="camel", gc=False):
    candidates: tuple[_Candidate]
    usage_metadata: Json = {}
    model_version: str = ""
    prompt_feedback: None = None
    error: None = None


def _place(chunk: _Chunk) -> object:
    (candidate,) = chunk.candidates
    return candidate.content.parts[0].thought, candidate.index, chunk.model_version


def _together(run: list[_Chunk]) -> _Chunk:
    counts: Json = {}
    for chunk in run:
        counts |= chunk.usage_metadata
    (first,), text = run[0].candidates, "".join([each.candidates[0].content.parts[0].text for each in run])
    content = _Content((_Part(text, first.content.parts[0].thought),))
    return _Chunk((_Candidate(content, first.index),), counts, run[0].model_version)


DELTAS = Deltas(msgspec.json.Decoder(_Chunk).decode, _place, _together)
