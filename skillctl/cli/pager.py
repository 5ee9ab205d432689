"""Showing long output a screen at a time."""

import io
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout


class _Screen(io.StringIO):
    """Collects what is meant for the terminal, colours included."""

    def isatty(self) -> bool:
        return True


@contextmanager
def paged() -> Iterator[None]:
    """Send a block's output through the user's pager, if it does not fit the terminal."""
    with redirect_stdout(screen := _Screen()):
        yield
    text = screen.getvalue()
    if text.count("\n") < shutil.get_terminal_size().lines:
        sys.stdout.write(text)
        return
    import pydoc

    # Without R, less shows colours as escape codes. X leaves the text on the screen.
    os.environ["LESS"] = f"{os.environ.get('LESS', '-X')} -R"
    pydoc.pager(text)
