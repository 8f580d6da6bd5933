"""Whatever is pasted, stored, claimed, transferred or saved gives a sign-in that fits, or none."""

import base64
from contextlib import suppress

from fuzz import inputs
from onceway._core import jsonio
from onceway._core.errors import Problem
from onceway._core.shapes import parsed
from onceway._providers.sites import capture
from onceway._providers.sites.deepseek import settings as deepseek
from onceway._providers.sites.kimi import settings as kimi
from onceway._providers.sites.qwen import settings as qwen
from onceway._providers.sites.signins import Credentials, SignIn
from onceway._providers.sites.transfer import offers

SEEDS = inputs.seeds("signins")


def pasted(site, body):
    with suppress(Problem):
        return capture.from_text(site, body.decode(errors="surrogateescape"))


def claims(site, body):
    return pasted(site, b"a." + base64.urlsafe_b64encode(body).rstrip(b"=") + b".c")


def storage(site, body):
    if not isinstance(items := parsed(body), dict):
        return None
    texts = {
        key: each if isinstance(each, str) else jsonio.dumps(each).decode() for key, each in items.items()
    }
    return capture.from_page(
        site, texts, texts, origin="https://a.example", user_agent=texts.get("token", "")
    )


def transferred(site, body):
    try:
        offer = jsonio.load(body, offers.Offer)
    except ValueError:
        return None
    return offers.credentials_of(offer, offers.SOURCES["kimi-web" if site.renews else "deepseek-web"])


def saved(site, body):
    with suppress(ValueError):
        return jsonio.load(body, SignIn).credentials


READERS = {reader.__name__: reader for reader in (pasted, claims, storage, transferred, saved)}


def check(data):
    name, body = inputs.parted(data)
    if name not in READERS:
        return False
    found = [each for module in (deepseek, qwen, kimi) if (each := READERS[name](module.SITE, body))]
    for credentials in found:
        assert jsonio.load(jsonio.dumps(credentials), Credentials) == credentials
    return bool(found)
