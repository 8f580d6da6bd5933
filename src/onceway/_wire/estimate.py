"""A request's input tokens, estimated without a provider or its tokenizer."""

import math

from onceway._core import jsonio
from onceway._core.messages import Message, Request

_TOKENS_PER_BYTE = 0.3  # DeepSeek's rule of thumb for English. For Chinese it errs on the high side.
_MESSAGE = 4
_ATTACHMENT = 1600


def input_tokens(request: Request) -> int:
    size = sum(map(_size, request.messages)) + (len(jsonio.dumps(request.tools)) if request.tools else 0)
    attachments = sum(len(message.attachments) for message in request.messages)
    return math.ceil(size * _TOKENS_PER_BYTE) + _MESSAGE * len(request.messages) + _ATTACHMENT * attachments


def _size(message: Message) -> int:
    texts = [message.text, message.reasoning or "", *(call.name + call.arguments for call in message.calls)]
    return sum(len(text.encode(errors="surrogatepass")) for text in texts)
