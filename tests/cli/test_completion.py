"""Shell completion. Bash really runs its script."""

import shutil
import subprocess

import pytest

from tests.support.cli import cli
from tests.support.needs import need

ASK = """
offer() {
    COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE="$*"
    COMP_POINT=${#COMP_LINE}
    "$(complete -p onceway | sed 's/.*-F \\([^ ]*\\).*/\\1/')" 2> /dev/null
    echo "${COMPREPLY[*]}"
}
offer onceway doc
offer onceway setup ha
offer onceway doctor --se
offer onceway setup harness --profile he
"""


async def test_bash_completes_commands_flags_and_choices(tmp_path):
    script = (await cli("completion", "bash", home=tmp_path)).out
    bash = need(shutil.which("bash"), "bash")
    done = subprocess.run([bash, "--norc"], input=script + ASK, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["doctor", "harness", "--self-test", "headless"]


@pytest.mark.parametrize("shell", ["zsh", "fish", "powershell"])
async def test_the_other_shells_get_a_script_with_the_same_words(tmp_path, shell):
    script = (await cli("completion", shell, home=tmp_path)).out
    assert all(word in script for word in ("doctor", "self-test", "headless"))
