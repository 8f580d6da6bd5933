"""The generated reference is current, every command has an example, and every error code is explained."""

import re
import shlex

from onceway._cli.main import _parted, application
from scripts import reference
from scripts.sections import codes, commands, http, settings
from tests.support.cli import cli


def test_the_page_is_current():
    assert reference.PAGE.read_text(encoding="utf-8") == reference.page(), "run scripts/reference"


def test_every_code_that_the_source_can_give_is_explained():
    assert set(codes.codes()) - codes.in_the_guide() - codes.FROM_SITES.keys() == set()


def test_every_setting_and_route_has_its_meaning():
    rows = [row for rows in settings.by_kind().values() for row in rows]
    assert [row[0] for row in (*settings.at_the_top(), *rows, *http.route_rows()) if not row[-1]] == []


def test_every_code_in_the_manual_is_found_in_the_source():
    """This also shows that the search of the source misses nothing that we know of."""
    cells = re.findall(r"^(?:\| `.*? \||- \d{3} .*)", codes.GUIDE.read_text(encoding="utf-8"), re.MULTILINE)
    listed = {code for cell in cells for code in re.findall(r"`([a-z_]+)`", cell)}
    assert {"outcome_unknown", "provider_busy"} <= listed <= set(codes.codes())


def test_a_new_code_is_found_however_it_is_named():
    source = (
        'B = "b"\nC = {1: "c"}\nStop("a", m)\nerrors.Stop(B, m)\nRefused(C[n])\nRefused("d" if x else "e")'
    )
    assert sorted(codes.codes_in(source)) == list("abcde")


async def test_every_command_shows_an_example_of_itself_that_parses(tmp_path):
    command_line = application({})
    for words, app in commands.commands():
        shown = await cli(*words, "--help", home=tmp_path)
        assert (shown.code, f"Example: onceway {words[0]}" in shown.out) == (0, True), words
        if app.default_command:
            example = re.search(r"Example: `([^`]+)`", app.default_command.__doc__)[1]
            given = _parted(
                shlex.split(example.rpartition("onceway ")[2].partition(" < ")[0].partition(" > ")[0])
            )[0]
            assert command_line.parse_args(given, exit_on_error=False)[0] is app.default_command


async def test_the_overview_lists_every_command_and_makes_no_home(tmp_path):
    shown = await cli("--help", home=tmp_path / "home")
    listed = set(re.findall(r"^\W+([a-z][a-z-]*)  ", shown.out, re.MULTILINE))
    assert {words[0] for words, _ in commands.commands()} <= listed
    assert not (tmp_path / "home").exists()
