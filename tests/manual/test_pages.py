"""The manual's links lead somewhere, and what its prose names is there."""

import re

import pytest

from onceway._core.messages import Tool
from onceway._core.replies import RawReply
from onceway._toolcalls.catalogue import Catalogue
from onceway._toolcalls.judge import Contract, judge
from scripts.reference import anchor
from tests.manual.pages import CHANGELOG, PAGES, README, REFERENCE, ROOT, prose_of, text_of
from tests.support.markup import dsml


def leads_somewhere(path, fragment):
    if not fragment:
        return path.exists()
    return path.exists() and fragment in map(anchor, re.findall(r"^#+ (.*)", prose_of(path), re.MULTILINE))


@pytest.mark.parametrize("page", [*PAGES, CHANGELOG], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page))
    assert [(to, at) for to, at in links if not leads_somewhere(page.parent / to if to else page, at)] == []


def test_each_page_that_the_code_names_is_there():
    files = [*ROOT.glob("src/**/*.py"), *ROOT.glob("src/**/*.*js"), *ROOT.glob("src/**/*.html")]
    named = {each for file in files for each in re.findall(r"(docs/[\w-]+\.md)#?([\w-]*)", text_of(file))}
    assert named
    assert [(to, at) for to, at in named if not leads_somewhere(ROOT / to, at)] == []


def test_the_readme_leads_to_every_page():
    others = [page.relative_to(ROOT).as_posix() for page in PAGES if page != README]
    assert [path for path in others if f"({path}" not in text_of(README)] == []


def test_the_manual_stays_short():
    """Words as `wc -w` counts them. What is only looked up belongs in the generated reference."""
    assert sum(len(text_of(page).split()) for page in PAGES if page != REFERENCE) < 20_000


def test_each_command_in_the_prose_has_those_flags():
    pinned = text_of(ROOT / "tests" / "surface.txt").splitlines()
    commands = {line.removeprefix("command ") for line in pinned if line.startswith("command ")}
    for page in PAGES:
        for words in map(str.split, re.findall(r"`onceway\s+([a-z][^`]*)`", prose_of(page))):
            command = pair if (pair := " ".join(words[:2])) in commands and " -" not in pair else words[0]
            flags = [word for word in words if re.match(r"--\w", word)]
            assert {command, *(f"{command} {flag}" for flag in flags)} <= commands, (page.name, words)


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
    assert f"`{rule}`" in text_of(ROOT / "docs" / "accounts.md")
