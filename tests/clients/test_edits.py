"""The code that every set-up shares, on a TOML file and on several files."""

import stat

import pytest

from onceway._clients import changes
from onceway._clients.edits import SettingsFile
from onceway._clients.toml import Toml
from onceway._core.errors import Problem

THEIRS = '# Mine\nmodel = "theirs"  # why\n\n[providers.other]\nurl = "x"\n'
WANTED = {("model",): "m1", ("providers", "onceway", "token"): "a-token", ("features", "titles"): False}


@pytest.fixture
def file(tmp_path):
    (tmp_path / "config.toml").write_text(THEIRS)
    return SettingsFile(tmp_path / "config.toml", Toml)


def test_undo_gives_back_the_earlier_values_and_keeps_later_ones(file):
    changes.write(file.edit(WANTED))
    assert {key: file.get(key) for key in WANTED} == WANTED
    file.path.write_text(file.path.read_text().replace('url = "x"', 'url = "y"'))
    changes.write(file.undo())
    assert file.path.read_text().rstrip() == THEIRS.replace('"x"', '"y"').rstrip()


def test_a_change_between_two_runs_outlasts_the_undo(file):
    changes.write(file.edit(WANTED))
    file.path.write_text(file.path.read_text().replace('"m1"', '"later"'))
    changes.write(file.edit(WANTED))
    changes.write(file.undo())
    assert file.get(("model",)) == "later"


def test_backups_and_the_record_are_private(file):
    file.path.chmod(0o644)
    changes.write(file.edit(WANTED))
    changes.write(file.edit(WANTED | {("model",): "m2"}))
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in file.path.parent.iterdir()}
    assert (modes.pop("config.toml"), list(modes.values())) == (0o644, [0o600] * 3)


def test_a_file_that_changes_after_it_was_read_is_not_overwritten(file):
    planned = file.edit(WANTED)
    file.path.write_text("# Newer\n")
    with pytest.raises(Problem, match="has just changed"):
        changes.write(planned)
    assert [path.read_text() for path in file.path.parent.iterdir()] == ["# Newer\n"]


def test_if_one_of_several_files_cannot_be_written_the_others_are_put_back(file, tmp_path):
    first = changes.own_file(tmp_path / "in-the-way", b"a file")
    with pytest.raises(Problem, match="cannot be written"):
        changes.write([*file.edit(WANTED), first, changes.own_file(first.path / "second", b"")])
    assert (file.path.read_text(), first.path.exists()) == (THEIRS, False)
