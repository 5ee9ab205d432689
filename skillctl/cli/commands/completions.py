from typing import Annotated, Literal

import typer

from skillctl.cli.session import Session


def completions(
    session: Session,
    shell: Annotated[
        Literal["bash", "zsh", "fish", "powershell"],
        typer.Argument(metavar="SHELL", help="bash, zsh, fish or powershell."),
    ],
) -> None:
    """Print the script that completes commands and skill names.

    Examples:
        skillctl completions bash >> ~/.bashrc
        skillctl completions zsh >> ~/.zshrc
        skillctl completions fish > ~/.config/fish/completions/skillctl.fish
        skillctl completions powershell >> $PROFILE
    """
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    script = get_completion_script(
        prog_name="skillctl", complete_var="_SKILLCTL_COMPLETE", shell=shell
    )
    session.out.data(script=script)
    session.out.line(script)
