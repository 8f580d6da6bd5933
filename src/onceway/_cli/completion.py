"""`onceway completion`."""

from typing import Literal

from onceway._cli.main import application


def completion(shell: Literal["bash", "zsh", "fish", "powershell"], /) -> None:
    """Print the script that completes commands and flags. Save it where your shell looks for such scripts.

    Example: `onceway completion bash > ~/.local/share/bash-completion/completions/onceway`

    Parameters
    ----------
    shell
        The shell that the script is for.
    """
    print(application({}).generate_completion(shell=shell))
