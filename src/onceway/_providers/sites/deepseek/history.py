"""Find the reply to a generation in a conversation's history."""

from typing import Any

from onceway._core import keys
from onceway._core.events import Event, Located, Lost
from onceway._core.prompts import Cursor
from onceway._core.shapes import at, word
from onceway._providers.account import Sent
from onceway._providers.sites.deepseek.message import FILTERED, Message
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.reader import Answer
from onceway._providers.sites.refusals import unknown_shape


def find(history: Any, conversation: str, sent: Sent) -> list[Event]:
    """Raises Lost unless just one reply has the prompt and the parent that were sent, and is finished."""
    messages = at(history, "chat_messages")
    if not isinstance(messages, list) or at(history, "chat_session", "id") not in (None, conversation):
        raise unknown_shape("a history that is not this conversation's")
    numbered = {each["message_id"]: each for each in messages if type(at(each, "message_id")) is int}
    replies = [each for number, each in numbered.items() if _answers(number, numbered, sent)]
    if not replies:
        raise Lost("the site's history holds no reply to this prompt")
    if len(replies) > 1:
        raise Lost("the site's history holds more than one reply to this prompt")
    return _events(replies[0], conversation, OwnTools.of(sent))


def _answers(number: int, messages: dict[int, Any], sent: Sent) -> bool:
    """A history need not name parents. Its messages count upwards: a prompt, then the reply to it."""
    parent = int(sent.parent.message or 0) if sent.parent else 0
    known = sent.located.message if sent.located and sent.located.message != str(parent) else None
    reply = messages[number]
    if reply.get("role") != "ASSISTANT" or str(number) in sent.taken or known not in (None, str(number)):
        return False
    asked = reply.get("parent_id") or number - 1
    if type(asked) is not int or not parent < asked < number or not _says(messages.get(asked), sent.prompt):
        return False
    if "parent_id" in messages[asked]:
        return word(messages[asked]["parent_id"] or 0) == str(parent)
    # The order does not show where a branch began, so only the id that the stream gave vouches for one.
    earlier = (other for other, each in messages.items() if other < asked and each.get("role") == "ASSISTANT")
    return known is not None or max(earlier, default=0) == parent


def _says(message: Any, digest: str) -> bool:
    if at(message, "role") != "USER":
        return False
    fragments = message.get("fragments")
    if not isinstance(fragments, list):
        return keys.digest_of(message.get("content")) == digest
    texts = [at(each, "content") for each in fragments if at(each, "type") == "REQUEST"]
    return all(isinstance(text, str) for text in texts) and keys.digest_of("".join(texts)) == digest


def _events(reply: dict[str, Any], conversation: str, own_tools: OwnTools) -> list[Event]:
    if reply.get("status") != "FINISHED":
        raise Lost("the reply in the site's history is not finished")
    message = Message(answer := Answer(own_tools))
    events = list(message.replace(reply))
    if message.status == FILTERED:
        raise Lost("the site has taken back the reply in its history")
    if not answer.text.strip():
        raise unknown_shape("a finished reply without text")
    return [Located(Cursor(conversation, str(reply["message_id"]))), *events, *answer.end("stop")]
