"""What a service is known to take or refuse on one wire. Each wire has its usual ones."""

from msgspec import Struct

from onceway._wire.attachments import Kind
from onceway._wire.counts import Side

# What a client's request may use that not every service of its wire has.
CUSTOM_TOOLS = "custom tools"
FLAT_TOOLS = "flat tools"  # in Chat Completions, but in the form of Responses
NAMESPACES = "namespaces"
BUILT_IN_TOOLS = "built-in tools"
COMPACTION = "compaction"


class Quirks(Struct, frozen=True, kw_only=True):
    # A request that uses one of these features is converted, even on the same wire.
    lacks: frozenset[str] = frozenset()
    refused_fields: frozenset[str] = frozenset()  # at the top of the body
    # Whether it takes a system message in mid-history. None: the client of its own wire knows best.
    late_system: bool | None = None
    # It is known to refuse a history with broken arguments, or with ids and names that miss the patterns.
    # Then they are mended in a forwarded request too.
    checks_history: bool = False
    call_ids: str | None = None  # a pattern; an id must then also be unique in the history
    tool_names: str | None = None  # a pattern
    attachments: frozenset[Kind] = frozenset({"image", "file"})
    output_schemas: bool = True  # False: the bridge puts the schema into the prompt, and checks the reply
    forced_choice_while_thinking: bool = True
    cache_marks: bool = False  # it takes `cache_control` on a part
    # Chat Completions
    plain_messages: bool = False  # only the standard roles and keys, and text as one string
    reasoning_field: str | None = "reasoning_content"  # in which it takes a history's reasoning back
    needs_reasoning: bool = False  # with thinking and tools, each assistant message must come with its own
    only_in_total: Side | None = None  # some tokens of this side are in no count but `total_tokens`
    omits_finish: bool = False  # a stream may end with [DONE] and no finish reason
