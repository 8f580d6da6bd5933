import aiohttp
import pytest

from onceway._providers import http
from tests.support.upstream import Upstream, drop, endless, status


@pytest.mark.parametrize(
    "url", ["https://a.example./v1", "http://127.0.0.1:1", "http://[::1]", "http://LOCALHOST"]
)
def test_https_and_loopback_are_fit_for_a_credential(url):
    assert http.check_base_url(url) is None


@pytest.mark.parametrize(
    ("url", "words"),
    [
        ("a.example/v1", "starts with"),
        ("ftp://a.example", "starts with"),
        ("https://", "starts with"),
        ("https://a.example:port", "starts with"),
        ("https://a.example/ v1", "starts with"),
        ("https://api..example", "stray dot"),
        ("https://.example", "stray dot"),
        (f"https://{'a' * 64}.example", "too long"),
        ("https://me:hush@a.example", "no user name"),
        ("https://a.example?key=hush", "query"),
        ("https://a.example/v1?", "query"),
        ("https://a.example/v1#", "fragment"),
        ("http://a.example", "only on loopback"),
        ("http://127.0.0.1.example", "only on loopback"),
    ],
)
def test_any_other_address_is_refused_without_being_repeated(url, words):
    with pytest.raises(ValueError, match=words) as caught:
        http.check_base_url(url)
    assert "hush" not in str(caught.value)


def test_allow_http_is_offered_only_where_it_exists():
    http.check_base_url("http://a.example", allow_http=True)
    with pytest.raises(ValueError, match="allow_http"):
        http.check_base_url("http://a.example", allow_http=False)
    with pytest.raises(ValueError, match=r"use https$"):
        http.check_base_url("http://a.example")


@pytest.mark.parametrize("method", ["GET", "POST"])
async def test_a_request_dropped_on_a_used_connection_is_not_repeated(method):
    async with Upstream() as up, http.new_session() as session:
        url = up.base_url + ("/models" if method == "GET" else "/chat/completions")
        await (await session.request(method, url, json={})).read()
        up.models = up.default = drop()
        with pytest.raises(aiohttp.ClientError) as caught:
            await session.request(method, url, json={})
    assert not isinstance(caught.value, http.NEVER_SENT)
    assert up.generations + len(up.lookups) == 2


async def test_cookies_are_not_kept():
    async with Upstream() as up, http.new_session() as session:
        up.default = status(200, {}, {"Set-Cookie": "a=b"})
        for _ in range(2):
            await (await session.post(f"http://localhost:{up.port}/v1/chat/completions", json={})).read()
    assert "Cookie" not in up.headers[1]


async def test_only_the_start_of_an_endless_body_is_read():
    async with Upstream() as up, http.new_session() as session:
        up.script(endless())
        async with session.post(f"{up.base_url}/chat/completions", json={}) as response:
            assert len(await http.read_up_to(response, 60)) == 60
