"""Bodies that come whole: refusals, a site's history, and a page's own request. No error but Lost."""

from fuzz import inputs
from onceway._core import jsonio, keys
from onceway._core.events import Finished, Lost
from onceway._core.shapes import parsed
from onceway._providers.account import Sent
from onceway._providers.sites.deepseek import envelopes as deepseek
from onceway._providers.sites.deepseek import history
from onceway._providers.sites.kimi import errors as kimi
from onceway._providers.sites.qwen import envelopes as qwen
from onceway._providers.tabs import errors as tab
from onceway._providers.tabs.asked import gist
from onceway._providers.tabs.pages import PAGES
from onceway._wire import errors as api

SEEDS = inputs.seeds("bodies")

SITES = {"deepseek": deepseek, "qwen": qwen, "kimi": kimi, "tab": tab}
KEY = "a-secret-key"
SENT = Sent("m", keys.digest_of("Hi"), None, None)
PATHS = ("/ws/mgw", "/rest/app-chat/conversations/c/responses", "/responses")


def of_api(body):
    refused = api.refusal(400, body, {}, [KEY])
    assert KEY not in refused.detail
    assert len(refused.detail.encode()) <= api.DETAIL_LENGTH
    return refused.code == "context_length_exceeded"


def of_history(body):
    try:
        found = history.find(parsed(body), "c", SENT)
    except Lost:
        return False
    assert isinstance(found[-1], Finished)
    return bool(jsonio.dumps(found))


def of_page(body):
    sent = (body, b"\0" * 5 + body)  # bare, and in a frame
    found = [page.asked(path, each) for page in PAGES.values() for path in PATHS for each in sent]
    return gist("Hi") in {gist(text) for asked in found for text in asked.texts or ()}


def check(data):
    name, body = inputs.parted(data)
    if name in SITES:
        found = [SITES[name].recognise(body, status) for status in (200, 429)]
        jsonio.dumps(found)
        return any(found)
    reader = {"api": of_api, "history": of_history, "page": of_page}.get(name)
    return bool(reader and reader(body))
