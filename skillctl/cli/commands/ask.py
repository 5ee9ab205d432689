import sys
from contextlib import redirect_stdout
from functools import partial
from typing import Any

from skillctl.base import report
from skillctl.cli.options import BUDGET, SCENE, skill_argument
from skillctl.cli.parameters import flag, option, takes
from skillctl.cli.session import Session, wrong_usage
from skillctl.formats.encoding import decode
from skillctl.runtime import dispatch as operation


@takes(
    skill_argument("words", "[NAME] TASK...", "A skill, and what it should do; - is stdin."),
    flag("--auto", "Pick the best skill for the task."),
    option("--backend NAME", "Such as claude or openai; by default ollama."),
    option("--model NAME", "A model of that backend."),
    SCENE,
    BUDGET,
)
def ask(session: Session, words: list[str], auto: bool, **flags: Any) -> None:
    """Ask a model to do a task with one skill's instructions.

    Your own or a trusted skill may name its tools, its model and its backend, the service that runs
    the model. --backend and --model beat the skill's, which beat SKILLCTL_BACKEND and
    SKILLCTL_MODEL. Needs the extra `agent`.

    Examples:
        skillctl ask --auto 'write release notes' --backend ollama --model qwen3:8b
        git diff | skillctl ask code-reviewer 'Review this:' -
    """
    out = session.out
    task = " ".join(_piped() if word == "-" else word for word in (words if auto else words[1:]))
    if not task.strip():
        hint = "Give a skill's name and a task, or --auto and a task."
        raise wrong_usage("ask needs a task", hint)
    show = None if out.as_json else partial(out.stream, sys.stdout)
    # What a tool prints is no part of the answer.
    with redirect_stdout(sys.stderr):
        result = operation.ask(
            session.store,
            None if auto else words[0],
            task,
            on_text=show,
            _on_chosen=lambda name: out.note((f"Asking {name}", "dim")),
            **flags,
        )
    # The answer was shown as it came.
    session.shows(result)


def _piped() -> str:
    piped = decode(sys.stdin.buffer.read())
    if piped.is_legacy:
        report.warn("odd-content", "the input is not UTF-8, so some letters cannot be read")
    return piped.text
