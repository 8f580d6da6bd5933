"""The manual's links lead somewhere, its lists are whole, and its examples are valid."""

import re
import shlex
import tomllib
from pathlib import Path

import pytest

from onceway._app import config
from onceway._cli.main import application
from onceway._core.messages import Tool
from onceway._core.replies import RawReply
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Contract, judge
from tests.support.markup import dsml

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", text_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), (path, anchor)


def test_the_readme_leads_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name}" not in text_of(PAGES[0])] == []


def examples(language):
    for page in PAGES:
        for block in re.findall(rf"^```{language}\n(.*?)^```", text_of(page), re.M | re.S):
            yield pytest.param(block, id=page.name)


@pytest.mark.parametrize("block", list(examples("toml")))
def test_each_config_in_the_manual_is_valid(block):
    assert (
        config.parse(block, {}, Path("config.toml")).providers.keys()
        == tomllib.loads(block)["providers"].keys()
    )


@pytest.mark.parametrize("block", [each for each in examples("sh") if "\nonceway " in f"\n{each.values[0]}"])
def test_each_command_in_the_manual_takes_its_arguments(block):
    for line in re.findall(r"^onceway ([^>|\n]*)", block, re.M):
        command, _, _ = application({}).parse_args(shlex.split(line, comments=True), exit_on_error=False)
        assert command.__module__.startswith("onceway._cli"), line


@pytest.mark.parametrize(
    ("rule", "slip"),
    [
        ("closer-between-parameters", ("a</｜DSML｜parameter>", "a</｜DSML｜parameter></｜DSML｜parameter>")),
        ("misspelt-closer", ("</｜DSML｜invoke>", "<｜DSML｜ /invoke>")),
        ("short-header", ('<｜DSML｜parameter name="limit"', '<｜DSML｜ limit"')),
    ],
)
def test_the_slips_that_the_prior_bridge_refuses_are_accepted_and_named(rule, slip):
    fields = {"path": {"type": "string"}, "limit": {"type": "integer"}}
    schema = {"type": "object", "oneOf": [{"type": "object", "properties": fields}]}
    text = dsml(("read", {"path": "a", "limit": 2})).replace(*slip)
    found = judge(
        RawReply.of(finish="stop", text=text),
        Contract(decode_text=True),
        Catalogue([Tool("read", "", schema)]),
        seed="s",
    )
    assert rule in found.rules
    assert f"`{rule}`" in (ROOT / "docs" / "from-opencode-deepseek.md").read_text(encoding="utf-8")
