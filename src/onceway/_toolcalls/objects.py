"""Calls that are written as JSON objects."""

from onceway._core import regex
from onceway._toolcalls import strict
from onceway._toolcalls.fault import NO_CALLS, NO_END, NOT_AN_OBJECT, NOT_NAMED, TWICE, Fault
from onceway._toolcalls.reader import Found, Reader, Value, tag

API_SHAPE = "api-shape"
"""A call object has `type` and `function`, as in Chat Completions."""
ARGUMENTS_AS_STRING = "arguments-as-string"
"""A string holds the arguments' object."""
NO_ARGUMENTS = "no-arguments"
"""A call object has only a name, in json-fence, hermes or mistral."""

CLOSE_ARRAY = tag(r"\]")
_OPEN_ARRAY = tag(r"\[")
_OPEN = tag(r"\{")
_CLOSE = tag(r"\}")
_COMMA = tag(",")
_COLON = tag(":")
_KEY = tag('(?=")')
_MORE_JSON = regex.compile(r'\s*+(?:\]|,\s*+["{]|[\w.:/-]*+(?:\{|\[(?:ARGS|CALL_ID)\]))|[^{}]*+\}')
UNCLOSED_ARRAY = "the array of calls is not closed"
_BROKEN = "a call is not a well-formed JSON object"
_STRANGE = "a call object holds more than a name and arguments"


def read_array(reader: Reader, *, needs_arguments: bool = False) -> None:
    """Reads an array of call objects, up to its closing bracket."""
    reader.expect(_OPEN_ARRAY, "the envelope does not hold an array of calls")
    if reader.sees(CLOSE_ARRAY):
        raise reader.fault(NO_CALLS)
    read_call(reader, needs_arguments=needs_arguments)
    while reader.take(_COMMA):
        read_call(reader, needs_arguments=needs_arguments)


def check_end(reader: Reader) -> None:
    """Where nothing marks the end, what reads as the rest of the JSON means that it closed too soon."""
    if reader.sees(_MORE_JSON):
        raise Fault(NO_END, reader.at)


def read_call(reader: Reader, *, needs_arguments: bool = False, key: str = "arguments") -> None:
    """`key` is the markup's own word for `arguments`, if it has one."""
    start = reader.skip_blanks()
    members = read_members(reader)
    members.pop("id", None)
    if "type" in members:
        reader.allow(API_SHAPE)
        if members.pop("type").data != "function":
            raise Fault(_STRANGE, start, "type")
    if members.keys() == {"function"} and isinstance(members["function"].data, dict):
        reader.allow(API_SHAPE)
        members = read_members(Reader(members["function"].source, 0, reader.catalogue))
    name, given = members.pop("name", None), members.pop(key, None) or members.pop("arguments", None)
    if name is None or not isinstance(name.data, str):
        raise Fault(NOT_NAMED, start)
    if members:
        raise Fault(_STRANGE, start, ", ".join(members))
    if given is None:
        if needs_arguments:
            raise Fault("a call has no arguments", start)
        reader.allow(NO_ARGUMENTS)
        given = Value({}, "{}")
    add_call(reader, name.data, given, start)


def add_call(reader: Reader, name: str, arguments: Value, offset: int) -> None:
    if isinstance(arguments.data, str):
        reader.allow(ARGUMENTS_AS_STRING)
        try:
            arguments = Value(strict.parse(arguments.data, None), arguments.data)
        except Fault as fault:
            raise Fault(fault.reason, offset, fault.detail) from None
    if not isinstance(arguments.data, dict):
        raise Fault(NOT_AN_OBJECT, offset, arguments.source)
    reader.calls.append(Found(name, arguments, offset))


def read_members(reader: Reader) -> dict[str, Value]:
    """Reads an object member by member, which keeps the text of each."""
    members: dict[str, Value] = {}
    reader.expect(_OPEN, _BROKEN)
    while not reader.take(_CLOSE):
        if members:
            reader.expect(_COMMA, _BROKEN)
        start = reader.expect(_KEY, _BROKEN).end()
        key = reader.json().data
        if key in members:
            raise Fault(TWICE, start, key)
        reader.expect(_COLON, _BROKEN)
        members[key] = reader.json()
    return members
