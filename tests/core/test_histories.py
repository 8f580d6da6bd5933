import pytest

from onceway._core import histories, jsonio, keys, limits
from onceway._core.messages import Call, Message


@pytest.mark.parametrize("odd", ['"', "\n\x01\x7f", "😀", "\ud83d"])
def test_a_long_text_has_the_key_of_its_whole_json(odd):
    text = "x" * (limits.MIB - 1) + odd * 3 + '"" end'
    message = Message.of("assistant", text, [Call("", "read", "{}"), Call("b", "read", "{}")])
    assert histories.trail([message])[1] == keys.digest(jsonio.dumps(("assistant", text, "", "b")))
