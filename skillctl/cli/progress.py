"""The progress bar."""

import time

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn

_FRAME_SECONDS = 0.1


class ProgressBar:
    def __init__(self) -> None:
        self._progress = Progress(
            SpinnerColumn(),
            TextColumn("{task.description}", markup=False),
            BarColumn(bar_width=20),
            TaskProgressColumn(),
            console=Console(stderr=True),
            transient=True,
            # With Rich's own thread running, no workers could be forked.
            auto_refresh=False,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._stage: tuple[str, int | None] = ("", None)
        self._task = self._progress.add_task("")
        self._next_frame = 0.0
        self._progress.start()

    def show(self, label: str, done: int, total: int | None) -> None:
        # Rich cannot take a task back from a known total to an unknown one.
        if (label, total) != self._stage:
            self._stage = (label, total)
            self._progress.remove_task(self._task)
            self._task = self._progress.add_task(label, total=total)
        self._progress.update(self._task, completed=done)
        if time.monotonic() >= self._next_frame:
            self._next_frame = time.monotonic() + _FRAME_SECONDS
            self._progress.refresh()

    def close(self) -> None:
        self._progress.stop()
