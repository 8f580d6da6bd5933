"""The userscript as it is written out."""

import pytest

from onceway._core.errors import Problem
from onceway._providers.sites import deepseek, kimi
from onceway._providers.sites.transfer import scripts
from tests.operator.transfer.browser import declared
from tests.support.world import World


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]"])
def test_it_runs_on_the_two_sites_and_may_call_only_the_bridge(host):
    script = scripts(f"http://{host}:8123/")["sign-in-transfer"]
    sites = [*deepseek.Settings(kind="deepseek-web").origins, *kimi.Settings(kind="kimi-web").origins]
    assert declared(script, "match") == [f"{origin}/*" for origin in sites]
    assert declared(script, "connect") == [host]
    assert f'"http://{host}:8123"' in script


async def test_it_also_runs_where_a_providers_base_url_leads(tmp_path):
    providers = {
        "deepseek": {"kind": "deepseek-web", "base_url": "http://127.0.0.1:8200"},
        "qwen": {"kind": "qwen-web", "base_url": "http://localhost:8201"},
    }
    await World(tmp_path / "home", providers, port=8123).cli("userscript", "--output", str(tmp_path))
    script = (tmp_path / "sign-in-transfer.user.js").read_text(encoding="utf-8")
    assert declared(script, "match")[3:] == ["http://127.0.0.1/*"]


@pytest.mark.parametrize(
    "origin",
    ["https://a.example", "http://192.0.2.1", "127.0.0.1:8000", "http://127.0.0.1/v1", "http://[", ""],
)
def test_it_is_made_out_only_for_a_bridge_on_loopback(origin):
    with pytest.raises(Problem, match="loopback"):
        scripts(origin)
