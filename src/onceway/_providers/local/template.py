"""A model's own chat template. It comes with the model, so it runs in a sandbox."""

import re
import secrets
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NoReturn

from jinja2 import TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from onceway._core.errors import Problem
from onceway._core.messages import Message
from onceway._providers.local.header import Header

# The bridge writes these into messages, and a model that has a token for one expects that token.
TOOL_TAGS = tuple(f"<{end}{tag}>" for tag in ("tools", "tool_call", "tool_response") for end in ("", "/"))
_SURROGATE = re.compile("[\ud800-\udfff]")


class Template:
    def __init__(self, header: Header) -> None:
        self._header = header
        guarded = [token for token in header.specials if token not in TOOL_TAGS and len(token.strip()) > 1]
        spelled = "|".join(map(re.escape, guarded)) or "(?!)"
        self._inside_special = re.compile(f"(?={spelled}).", re.DOTALL)
        sandbox = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        try:
            # `generation` only marks the part that a trainer is to learn from.
            self._template = sandbox.from_string(
                re.sub(r"{%-?\s*(end)?generation\s*-?%}", "", header.template)
            )
        except TemplateError as error:
            raise Problem(f"The model's chat template cannot be read: {error}") from None

    def render(self, messages: Sequence[Message], now: float) -> list[str]:
        """The prompt, in pieces to tokenize one by one. Raises Problem.

        It is cut inside each control token that a message spells, so that text never passes for a role.
        """
        cut = secrets.token_hex(16)
        turns = [
            {"role": role, "content": self._inside_special.sub(rf"\g<0>{cut}", text)}
            for role, text in _turns(messages)
        ]
        try:
            prompt = self._template.render(
                messages=turns,
                add_generation_prompt=True,
                enable_thinking=False,
                bos_token=self._header.bos,
                eos_token=self._header.eos,
                raise_exception=_refuse,
                strftime_now=datetime.fromtimestamp(now, UTC).strftime,
            )
        except Exception as error:  # a template is a program, and may fail in any way
            raise Problem(f"The model's chat template refused these messages: {error}") from None
        return prompt.split(cut)


def _turns(messages: Sequence[Message]) -> list[tuple[str, str]]:
    """Neighbours of one role become one turn, since many templates insist that roles alternate."""
    turns: list[tuple[str, list[str]]] = []
    for message in messages:
        if not turns or turns[-1][0] != message.role:
            turns.append((message.role, []))
        turns[-1][1].append(_SURROGATE.sub("\ufffd", message.text))
    return [(role, "\n\n".join(texts)) for role, texts in turns]


def _refuse(message: str) -> NoReturn:
    raise TemplateError(message)
