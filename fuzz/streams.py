"""The parsers of sites, tabs and programs: one result however the bytes are split, and no error but Lost."""

from fuzz import inputs
from onceway._core import jsonio, keys, wording
from onceway._core.events import Finished, Lost, Refused
from onceway._core.prompts import Cursor
from onceway._providers.account import Sent
from onceway._providers.gemini_cli.acp_events import AcpReader
from onceway._providers.gemini_cli.agy_events import AgyReader
from onceway._providers.sites.deepseek import stream as deepseek
from onceway._providers.sites.kimi import frames
from onceway._providers.sites.kimi import stream as kimi
from onceway._providers.sites.own_tools import OwnTools
from onceway._providers.sites.qwen import stream as qwen
from onceway._providers.tabs import glm, grok, mistral
from onceway._providers.tabs.asked import Opening, gist

SEEDS = inputs.seeds("streams")

OPENING = Opening(gist=gist("Hi"), exact="", chat="c", message=None, status=200, headers={})
PROGRAMS = {"gemini": lambda: AcpReader("m"), "agy": lambda: AgyReader("m", "c", first=True)}
READERS = PROGRAMS | {
    "deepseek": lambda: deepseek.Stream(Cursor("c"), "default"),
    "qwen": lambda: qwen.Stream(Cursor("c")),
    "kimi": lambda: kimi.Stream(Sent("m", keys.digest_of("Hi"), None, None), "m"),
    "glm": lambda: glm.Stream(OPENING, OwnTools()),
    "grok": lambda: grok.Stream(OPENING, OwnTools()),
    "mistral": lambda: mistral.Stream(OPENING, OwnTools()),
}


def framed(body):
    """Kimi's frames are written one to a line, and the last is the trailer."""
    *first, last = [frames.frame(line) for line in body.strip().split(b"\n")]
    return b"".join([*first, bytes([frames.TRAILER]), last[1:]])


def read(reader, chunks):
    found = []
    try:
        for chunk in chunks:
            found.extend(reader.feed(chunk))
        found.extend(reader.close())
    except Lost as lost:
        said = str(lost)
        assert wording.is_neutral(said), said
        return [*found, (said, lost.detail)]
    assert [each for each in found if isinstance(each, Finished | Refused)] == [found[-1]]
    jsonio.dumps(found)
    return found


def check(data):
    name, body = inputs.parted(data)
    if name not in READERS:
        return False
    if name in PROGRAMS:  # they are given whole lines
        return isinstance(read(READERS[name](), body.split(b"\n"))[-1], Finished)
    body = framed(body) if name == "kimi" else body
    whole, split = (read(READERS[name](), chunks) for chunks in ([body], inputs.pieces(body)))
    assert whole == split, (whole, split)
    return isinstance(whole[-1], Finished)
