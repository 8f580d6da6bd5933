import pytest
import truststore

from onceway._core.errors import Problem
from onceway._core.wording import is_neutral
from onceway._providers import tls
from tests.support.accounts import table
from tests.support.certificates import behind_tls
from tests.support.sites import DeepSeekSite, sign_in
from tests.support.world import World


async def test_a_site_with_an_untrusted_certificate_is_not_paused_and_works_once_it_is_named(tmp_path):
    home, authority = tmp_path / "home", tmp_path / "ca.pem"
    async with DeepSeekSite() as site, behind_tls(site.origin, authority) as origin:
        site.origin = origin
        world = World(home, {"site": table(site)}, model=site.model)
        sign_in(home, "site", site)
        async with world:
            refused = await world.chat()
            assert (refused.status, refused.code) == (400, "upstream_failure")
            assert "certificate" in refused.error["message"]
            assert not site.requests

            (home / ".env").write_text(f"SSL_CERT_FILE={authority}\n")
            assert (await world.chat()).text == "Hello from the site."


@pytest.mark.parametrize("content", [None, b"", b"not a certificate"])
def test_a_file_without_certificates_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "ca.pem").write_bytes(content)
    env = {"SSL_CERT_FILE": str(tmp_path / "ca.pem")}
    with pytest.raises(Problem, match=r"SSL_CERT_FILE must name a file of certificates.*ca\.pem"):
        tls.trust(env, "https://api.example")
    assert tls.trust(env, "http://127.0.0.1:1", None) is True


@pytest.mark.parametrize("models", [{"models": ["m1"]}, {}])
async def test_an_apis_untrusted_certificate_is_named_at_once_and_dotenv_mends_it(tmp_path, upstream, models):
    home, authority = tmp_path / "home", tmp_path / "ca.pem"
    async with behind_tls(upstream.origin, authority) as origin:
        provider = {"kind": "openai", "base_url": f"{origin}/v1", "price_list": "free", **models}
        async with World(home, {"work": provider}) as world:
            refused = await world.chat()
            assert (refused.status, refused.code) == (400, "upstream_failure")
            assert "certificate" in refused.error["message"]
            assert is_neutral(refused.error["message"])

            (home / ".env").write_text(f"SSL_CERT_FILE={authority}\n")
            assert ((await world.chat()).status, upstream.generations) == (200, 1)


async def test_a_system_with_a_store_of_its_own_is_asked_and_a_named_file_still_counts(
    tmp_path, upstream, monkeypatch, request
):
    monkeypatch.setattr(tls, "_HAS_OWN_STORE", True)
    tls._context.cache_clear()
    request.addfinalizer(tls._context.cache_clear)
    assert isinstance(tls.trust({}, "https://api.example"), truststore.SSLContext)

    home, authority = tmp_path / "home", tmp_path / "ca.pem"
    async with behind_tls(upstream.origin, authority) as origin:
        provider = {"kind": "openai", "base_url": f"{origin}/v1", "price_list": "free", "models": ["m1"]}
        async with World(home, {"work": provider}) as world:
            assert "certificate" in (await world.chat()).error["message"]
            (home / ".env").write_text(f"SSL_CERT_FILE={authority}\n")
            assert ((await world.chat()).status, upstream.generations) == (200, 1)
