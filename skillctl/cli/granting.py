"""The flags that say what a script may use, which `run`, `serve` and `deps` share."""

from typing import Annotated

import typer

Mounts = Annotated[
    list[str] | None,
    typer.Option("--mount", metavar="PATH", help="Grant a path; PATH:ro for reading only."),
]
Variables = Annotated[
    list[str] | None, typer.Option("--env", metavar="NAME", help="Grant a variable, or NAME=VALUE.")
]
Network = Annotated[bool, typer.Option("--network", help="Grant the network.")]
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
    bool, typer.Option("--allow-builds", help="Build packages that have no wheel; that runs code.")
]
