"""Find the reply to a generation in a conversation's history."""

from typing import Any

from onceway._core import keys
from onceway._providers.account import Sent
from onceway._providers.protocol import Cursor, Event, Located, Lost
from onceway._providers.sites.deepseek.message import Message
from onceway._providers.sites.reader import Answer
from onceway._providers.sites.refusals import unknown_shape
from onceway._providers.sites.shapes import at, word


def find(history: Any, conversation: str, sent: Sent) -> list[Event]:
    """Raises Lost unless just one reply has the prompt and the parent that were sent, and is finished."""
    messages = at(history, "chat_messages")
    if not isinstance(messages, list) or at(history, "chat_session", "id") not in (None, conversation):
        raise unknown_shape("a history that is not this conversation's")
    parent = sent.parent.message if sent.parent else None
    known = sent.located.message if sent.located and sent.located.message != parent else None
    asked = {word(each.get("message_id")) for each in messages if _is_prompt(each, parent, sent.prompt)}
    replies = [
        each
        for each in messages
        if at(each, "role") == "ASSISTANT"
        and type(each.get("message_id")) is int
        and word(each.get("parent_id")) in asked - {None}
        and known in (None, word(each["message_id"]))
    ]
    if not replies:
        raise Lost("the site's history holds no reply to this prompt")
    if len(replies) > 1:
        raise Lost("the site's history holds more than one reply to this prompt")
    return _events(replies[0], conversation)


def _is_prompt(message: Any, parent: str | None, digest: str) -> bool:
    if at(message, "role") != "USER" or word(message.get("parent_id")) != parent:
        return False
    fragments = message.get("fragments")
    if not isinstance(fragments, list):
        return keys.digest_of(message.get("content")) == digest
    texts = [at(each, "content") for each in fragments if at(each, "type") == "REQUEST"]
    return all(isinstance(text, str) for text in texts) and keys.digest_of("".join(texts)) == digest


def _events(reply: dict[str, Any], conversation: str) -> list[Event]:
    if reply.get("status") != "FINISHED":
        raise Lost("the reply in the site's history is not finished")
    message = Message(answer := Answer())
    events = list(message.replace(reply))
    if not answer.text.strip():
        raise unknown_shape("a finished reply without text")
    return [Located(Cursor(conversation, str(reply["message_id"]))), *events, answer.finished("stop")]
