"""The generated reference is current, every command has an example, and every error code is explained."""

import re

from scripts import reference
from tests.support.cli import cli
from tests.test_examples import parse


def test_the_page_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run scripts/reference"


def test_every_code_that_the_source_can_give_is_explained():
    assert set(reference.codes()) - reference.explained().keys() == set()


def test_every_code_in_the_manual_is_found_in_the_source():
    """This also shows that the search of the source misses nothing that we know of."""
    page = reference.PAGE.with_name("stops.md").read_text(encoding="utf-8")
    cells = re.findall(r"^\|(?: [\d, ]+ \|)? (`.*?) \|", page, re.MULTILINE)
    listed = {code for cell in cells for code in re.findall(r"`(\w+)`", cell)}
    assert {"outcome_unknown", "provider_busy"} <= listed <= set(reference.codes())


def test_a_new_code_is_found_however_it_is_named():
    source = (
        'B = "b"\nC = {1: "c"}\nStop("a", m)\nerrors.Stop(B, m)\nRefused(C[n])\nRefused("d" if x else "e")'
    )
    assert sorted(reference.codes_in(source)) == list("abcde")


async def test_every_command_shows_an_example_of_itself_that_parses(tmp_path):
    for words, app in reference.commands():
        shown = await cli(*words, "--help", home=tmp_path)
        assert (shown.code, f"Example: onceway {words[0]}" in shown.out) == (0, True), words
        if app.default_command:
            example = re.search(r"Example: `([^`]+)`", app.default_command.__doc__)[1]
            assert parse(example)[: len(words)] == list(words)


async def test_the_overview_lists_every_command_and_makes_no_home(tmp_path):
    shown = await cli("--help", home=tmp_path / "home")
    listed = set(re.findall(r"^\W+([a-z][a-z-]*)  ", shown.out, re.MULTILINE))
    assert {words[0] for words, _ in reference.commands()} <= listed
    assert not (tmp_path / "home").exists()
