"""Messages from plain strings."""

from onceway._core.messages import Message, Reasoning, Result, Text


def message_of(role, content=(), calls=(), reasoning=None, call_id=None, name=None):
    content = tuple(Text(each) if isinstance(each, str) else each for each in content)
    if role == "tool":
        return Message(role, (Result(call_id, content),), name)
    return Message(role, (*(() if reasoning is None else (Reasoning(reasoning),)), *content, *calls), name)


def with_content(message, *content):
    return message_of(message.role, content, message.calls, message.reasoning, message.call_id, message.name)


def flat(messages):
    """Without their order, and what only their own wire can say."""

    def content(message):
        if message.role == "assistant":
            return [message.text] if message.text else []
        return [each.text if isinstance(each, Text) else each.part for each in message.content]

    return [
        (each.role, content(each), [call.plain for call in each.calls], each.reasoning, each.call_id)
        for each in messages
    ]
