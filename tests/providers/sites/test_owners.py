import pytest

from onceway._providers.sites import owners, signins
from onceway._providers.sites.signins import Credentials, SignInFile


@pytest.fixture
def file(tmp_path):
    return SignInFile(tmp_path, "mine", "deepseek-web")


# Each sign-in is a token, its account's id if known, and the user's answer, with None for "not to be asked".
# In the last column, equal letters are the same owner.
@pytest.mark.parametrize(
    ("sign_ins", "expected"),
    [
        ([("1", "alice", None), ("2", "alice", None)], "AA"),
        ([("1", "alice", None), ("2", "bob", None), ("3", "alice", None)], "ABA"),
        ([("1", None, None), ("1", None, None)], "AA"),
        ([("1", None, None), ("2", None, True), ("3", None, False)], "AAB"),
        ([("1", None, None), ("2", None, False), ("2", None, False), ("2", None, True)], "ABBA"),
        ([("1", None, None), ("2", None, False), ("3", None, True), ("3", None, None)], "ABBB"),
        ([("1", None, None), ("2", "alice", True), ("3", "alice", None), ("4", "bob", None)], "AAAB"),
        ([("1", "alice", None), ("2", None, True), ("3", "bob", None)], "AAB"),
        ([("1", "alice", None), ("2", None, False), ("3", "alice", None)], "ABA"),
        ([("1", "alice", None), ("2", None, False), ("2", "bob", None)], "ABB"),
    ],
)
def test_conversations_pass_only_to_the_same_account(file, sign_ins, expected):
    letters, found = {}, ""
    for token, account, answer in sign_ins:
        answers = [] if answer is None else [answer]
        owners.save(file, Credentials(token=token, account=account), answers.pop)
        assert answers == []
        found += letters.setdefault(file.read().owner.id, "AB"[len(letters) % 2])
    assert found == expected


def test_an_account_finds_its_conversations_after_a_logout(file, tmp_path):
    owners.save(file, Credentials(token="1", account="alice"), bool)
    before = file.read().owner
    signins.remove(tmp_path, "mine")
    owners.save(file, Credentials(token="2", account="alice"), bool)
    assert file.read().owner == before


def test_a_damaged_file_or_another_sites_is_no_sign_in(file, tmp_path):
    owners.save(file, Credentials(token="secret"), bool)
    assert "secret" not in repr(file.read())
    assert SignInFile(tmp_path, "mine", "qwen-web").read() is None
    good = file.path.read_bytes()
    for damaged in (b"", good[:-5], b"\xff", good.replace(b"secret", b"a\\r\\nb")):
        file.path.write_bytes(damaged)
        assert file.read() is None
    file.path.write_bytes(b"\xef\xbb\xbf" + good + b"\r\n")
    assert file.read().credentials.token == "secret"
