"""What the commands that load tools have in common."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Annotated

import typer

SceneName = Annotated[
    str | None,
    typer.Option(
        "--scene",
        metavar="NAME",
        help="Allow only one scene's tools: a name in scenes.yaml, or a YAML file.",
    ),
]
Budget = Annotated[
    float | None,
    typer.Option(
        "--budget",
        min=0,
        metavar="COST",
        help="The most that the tools' declared costs may add up to.",
    ),
]


@contextmanager
def strays_to_stderr() -> Iterator[None]:
    """Send what a tool or its child prints to stderr, since it is no part of the result."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)
