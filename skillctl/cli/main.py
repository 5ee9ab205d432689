"""The entry point: one handler turns every failure into a message and an exit status."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

import typer

from skillctl.base import report
from skillctl.base.errors import SkillError, from_os_error
from skillctl.base.hints import acting_on, shell_command, typed_arguments
from skillctl.base.userdirs import current_folder
from skillctl.cli.app import before_dashes, build_app
from skillctl.cli.session import CHECK_FAILED, FAILED, INTERRUPTED, WRONG_USAGE, Session
from skillctl.cli.windows import translate_closed_pipes

_STATUSES = {
    "usage": WRONG_USAGE,
    "audit-failed": CHECK_FAILED,
    "policy": CHECK_FAILED,
    "interrupted": INTERRUPTED,
}


def main() -> NoReturn:
    _insist_on_utf8()
    translate_closed_pipes()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Most of what a command makes lives until it exits, so frequent collections are wasted.
    gc.set_threshold(500_000)
    status = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # Python would try again at exit, and print a traceback.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    # Spares the interpreter a last search for cycles through every object.
    gc.freeze()
    sys.exit(status)


def _insist_on_utf8() -> None:
    """Use UTF-8 for file names and output, whatever the locale says."""
    if os.name == "posix" and sys.getfilesystemencoding() != "utf-8":
        os.execv(
            sys.executable, [sys.executable, "-X", "utf8", "-P", "-m", "skillctl", *sys.argv[1:]]
        )
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def run(arguments: Sequence[str]) -> int:
    # An update may have replaced the folder that the shell stands in.
    with suppress(OSError):
        os.chdir(current_folder())
    session = Session(as_json="--json" in before_dashes(arguments))
    token = typed_arguments.set(arguments)
    with report.listening(session.out):
        error = _invoke(session, arguments)
    typed_arguments.reset(token)
    with suppress(BrokenPipeError):
        session.out.finish(error)
    return session.status


def _invoke(session: Session, arguments: Sequence[str]) -> SkillError | None:
    error = None
    try:
        status = build_app().main(arguments, "skillctl", standalone_mode=False, obj=session)
        if status == INTERRUPTED:
            raise KeyboardInterrupt
    except SkillError as raised:
        error = raised
    except typer.TyperException as raised:
        typed = getattr(getattr(raised, "ctx", None), "command_path", "skillctl")
        said = " ".join(raised.format_message().split()).rstrip(".")
        hint = f"See {shell_command(typed, '--help')}."
        dashed = (each.partition("=")[0] for each in arguments if each.startswith("-"))
        if "--" not in arguments and any(" " in each for each in dashed):
            hint = f"Put -- before text that starts with a dash. {hint}"
        error = SkillError("usage", said[:1].lower() + said[1:], hint)
    except (KeyboardInterrupt, typer.Abort):
        session.status = INTERRUPTED
        # For a command that runs until it is stopped, this is no error.
        if not session.out.is_long_running:
            error = SkillError("interrupted", "interrupted")
    except BrokenPipeError:
        pass
    except OSError as raised:
        with acting_on(session.store_flags):
            error = from_os_error(raised)
    except Exception as raised:
        if session.out.verbose:
            raise
        hint = "This is a bug. Run it again with -v for the traceback, and report that."
        error = SkillError("internal-error", f"{type(raised).__name__}: {raised}", hint)
    if error is not None:
        session.status = _STATUSES.get(error.code, FAILED)
    return error
