"""The command that adds an extra. tests/test_tool_installs.py runs it with the real tools."""

import json
import shlex
import sys

import pytest

from onceway._system.extras import install_command

GIT = {"url": "https://example.org/o.git", "vcs_info": {"vcs": "git", "commit_id": "abc"}}
WHEEL = {"url": "file:///my%20wheels/o.whl", "archive_info": {}}
RECEIPT = """[tool]
requirements = [{ name = "onceway", extras = ["local"] }, { name = "a-plug-in", specifier = ">=2" }]"""


@pytest.mark.parametrize(
    ("origin", "file", "text", "words"),
    [
        (
            GIT,
            "uv-receipt.toml",
            RECEIPT,
            [
                "uv",
                "tool",
                "install",
                "onceway[local,otel] @ git+https://example.org/o.git",
                "--with",
                "a-plug-in>=2",
            ],
        ),
        (
            WHEEL,
            "pipx_metadata.json",
            json.dumps({"main_package": {"package_or_url": "/my wheels/o.whl[postgres]"}}),
            ["pipx", "install", "--force", "/my wheels/o.whl[otel,postgres]"],
        ),
        (
            GIT,
            "other",
            "",
            [sys.executable, "-m", "pip", "install", "onceway[otel] @ git+https://example.org/o.git@abc"],
        ),
    ],
)
def test_it_uses_the_same_tool_and_source_and_keeps_what_is_installed(
    tmp_path, monkeypatch, origin, file, text, words
):
    (info := tmp_path / "onceway-9.dist-info").mkdir()
    (info / "direct_url.json").write_text(json.dumps(origin))
    (tmp_path / file).write_text(text)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert shlex.split(install_command("otel")) == words
