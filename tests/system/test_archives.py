import stat
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from onceway._core import wording
from onceway._core.errors import Problem
from onceway._system.archives import ARCHIVE_BYTES, FILES, Archives


def fill(archives, count):
    return [archives.write(b"%d" % number) for number in range(count)]


def test_an_archive_holds_its_bytes_and_the_same_bytes_give_the_same_file(tmp_path):
    archives = Archives(tmp_path / "new" / "folder")
    archive = archives.write(b"history")
    assert archive.path.read_bytes() == b"history"
    assert archives.write(b"history") == archive
    assert list(archives.root.iterdir()) == [archive.path]
    assert wording.is_neutral(archive.path.name)


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such modes")
def test_archives_are_private_and_a_users_folder_keeps_its_mode(tmp_path):
    tmp_path.chmod(0o755)
    assert stat.S_IMODE(Archives(tmp_path).write(b"a").path.stat().st_mode) == 0o600
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o755
    assert stat.S_IMODE(Archives(tmp_path / "own").write(b"a").path.parent.stat().st_mode) == 0o700


def test_a_changed_or_missing_archive_does_not_verify(tmp_path):
    archives = Archives(tmp_path)
    archive = archives.write(b"history")
    assert archives.verify(str(archive.path), archive.digest)
    archive.path.write_bytes(b"History")
    assert not archives.verify(archive.path, archive.digest)
    assert archives.write(b"history").path.read_bytes() == b"history"
    archive.path.unlink()
    assert not archives.verify(archive.path, archive.digest)


def test_at_the_limit_of_files_nothing_is_deleted_to_make_room(tmp_path):
    archives = Archives(tmp_path)
    written = fill(archives, FILES)
    with pytest.raises(Problem, match="`onceway prune`") as caught:
        archives.write(b"one more")
    assert wording.is_neutral(str(caught.value))
    assert fill(archives, FILES) == written
    assert set(tmp_path.iterdir()) == {archive.path for archive in written}
    assert archives.prune() == FILES
    assert archives.write(b"one more").path.exists()


def test_each_archive_and_all_together_have_a_limit_of_bytes(tmp_path):
    archives = Archives(tmp_path)
    with pytest.raises(Problem, match="16 MiB"):
        archives.write(b"x" * (ARCHIVE_BYTES + 1))
    for letter in b"abcd":
        archives.write(bytes([letter]) * ARCHIVE_BYTES)
    with pytest.raises(Problem, match="`onceway prune`"):
        archives.write(b"e")
    assert archives.prune() == 4


def test_racing_writers_never_pass_the_limit(tmp_path):
    fill(Archives(tmp_path), FILES - 2)
    with ThreadPoolExecutor(8) as pool:
        writes = [pool.submit(Archives(tmp_path).write, b"racer %d" % number) for number in range(8)]
    kept = [write.result() for write in writes if not isinstance(write.exception(), Problem)]
    assert len(list(tmp_path.iterdir())) == FILES - 2 + len(kept) <= FILES


def test_prune_removes_only_its_own_files(tmp_path):
    archives = Archives(tmp_path)
    (archive,) = fill(archives, 1)
    (tmp_path / f".{archive.path.name}.k3_x").write_text("left by a crash")
    theirs = {
        tmp_path / name for name in ("notes.json", "onceway-history-x.json", f"{archive.path.name}.bak")
    }
    for path in theirs:
        path.write_text("the user's")
    assert archives.prune() == 1
    assert set(tmp_path.iterdir()) == theirs
    assert Archives(tmp_path / "absent").prune() == 0


def test_a_folder_that_cannot_be_written_is_a_problem_that_names_it(tmp_path):
    (tmp_path / "file").write_text("")
    with pytest.raises(Problem, match=r"cannot be written in .*file"):
        Archives(tmp_path / "file").write(b"history")
