"""The flags that say what a script may use, which `run`, `serve` and `deps` share."""

from typing import Annotated

import typer

Mounts = Annotated[
    list[str] | None,
    typer.Option(
        "--mount", metavar="PATH", help="Let scripts use this path; PATH:ro for reading only."
    ),
]
Variables = Annotated[
    list[str] | None,
    typer.Option("--env", metavar="NAME", help="Pass this variable on, or set it with NAME=VALUE."),
]
Network = Annotated[bool, typer.Option("--network", help="Let scripts use the network.")]
Timeout = Annotated[
    float,
    typer.Option(
        "--timeout", min=0, metavar="SECONDS", help="End a script after this; 0 for never."
    ),
]
Memory = Annotated[
    int, typer.Option("--memory", min=0, metavar="MB", help="Limit a script's memory; 0 for none.")
]
MaxOutput = Annotated[
    int,
    typer.Option("--max-output", min=0, metavar="BYTES", help="End a script that prints more."),
]
With = Annotated[
    list[str] | None, typer.Option("--with", metavar="PACKAGE", help="Add a Python package.")
]
AllowBuilds = Annotated[
    bool,
    typer.Option(
        "--allow-builds", help="Allow packages with no wheel, whose build runs their code."
    ),
]
