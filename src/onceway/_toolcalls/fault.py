"""Why a reply cannot be released."""


class Fault(Exception):
    """`reason` is in our own words, fit for a stop. `detail` may quote the model or the validator."""

    def __init__(self, reason: str, offset: int | None = None, detail: str = "") -> None:
        super().__init__(reason)
        self.reason = reason
        self.offset = offset
        self.detail = detail[:_LONGEST_DETAIL]


_LONGEST_DETAIL = 500

NOT_OFFERED = "a call names a tool that was not offered"
NOT_NAMED = "a call names no tool"
NO_CALLS = "the envelope holds no call"
BAD_TAG = "a tag is damaged or out of place"
NO_END = "a value has no certain end"
TWICE = "a call gives the same parameter or key twice"
TWO_READINGS = "a value could be a string or another type, and the schema allows both"
TOO_DEEP = "a call's arguments are nested too deeply"
NO_SECTION = "a call stands outside its section"
BREAKS_SCHEMA = "a call's arguments do not meet the tool's schema"
NOT_AN_OBJECT = "a call's arguments are not a JSON object"


def line_and_column(text: str, offset: int | None) -> tuple[int, int] | tuple[None, None]:
    """Both count from 1."""
    if offset is None:
        return None, None
    return text.count("\n", 0, offset) + 1, offset - text.rfind("\n", 0, offset)
