"""What the commands that load tools have in common."""

import os
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager, redirect_stdout
from typing import Annotated

import typer

from skillctl.cli.session import Session
from skillctl.runtime.tools.gate import Gate
from skillctl.runtime.tools.loader import ToolLoader
from skillctl.runtime.tools.registry import SkillRegistry
from skillctl.runtime.tools.scene import Scene

SceneName = Annotated[
    str | None,
    typer.Option(
        "--scene", metavar="NAME", help="A scene in the store's scenes.yaml, or a YAML file."
    ),
]
Budget = Annotated[
    float | None,
    typer.Option("--budget", min=0, metavar="COST", help="The most that calls may cost."),
]


@contextmanager
def open_gate(
    session: Session, scene: str | None, budget: float | None
) -> Iterator[tuple[Gate, ToolLoader]]:
    rules = Scene(scene, None, session.store) if scene else None
    with closing(ToolLoader(session.layers, SkillRegistry())) as loader:
        yield Gate(loader.registry, rules, budget, loader), loader


@contextmanager
def strays_to_stderr() -> Iterator[None]:
    """What a tool prints, or has a child process print, is no part of the result."""
    sys.stdout.flush()
    original = os.dup(1)
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        os.dup2(original, 1)
        os.close(original)
