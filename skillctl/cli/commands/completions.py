import io
import os
from contextlib import redirect_stdout, suppress
from typing import Literal

from skillctl.cli.app import COMPLETION_VARIABLE, build_app
from skillctl.cli.parameters import argument, takes
from skillctl.cli.session import Session

_SHELLS = Literal["bash", "zsh", "fish", "powershell"]


@takes(argument("shell", "SHELL", "bash, zsh, fish or powershell.", _SHELLS))
def completions(session: Session, shell: str) -> None:
    """Print the script that completes commands and skill names.

    Examples:
        skillctl completions bash >> ~/.bashrc
        skillctl completions zsh >> ~/.zshrc
        skillctl completions fish > ~/.config/fish/completions/skillctl.fish
        skillctl completions powershell >> $PROFILE
    """
    script = _script_for(shell)
    session.out.data(script=script)
    session.out.text(script)


def _script_for(shell: str) -> str:
    """Ask Typer for the script as a shell would, which is the only public way to name the shell."""
    os.environ[COMPLETION_VARIABLE] = f"source_{shell}"
    try:
        with redirect_stdout(io.StringIO()) as printed, suppress(SystemExit):
            build_app().main([], "skillctl")
    finally:
        del os.environ[COMPLETION_VARIABLE]
    return printed.getvalue().strip()
