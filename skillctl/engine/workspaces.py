"""The folders in the user's state that runs and conversations use, and which are still in use."""

import os
import re
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from skillctl.base import filelock, userdirs
from skillctl.base.filetree.delete import discard, own_place
from skillctl.base.ignored import is_junk
from skillctl.base.names import random_suffix

_CONVERSATION = re.compile(r"\d{4}-\d\d-\d\d-[0-9a-f]{16}")
_DAY = 24 * 60 * 60

# The scratch folders of `test`, whose sessions are no use of a skill.
TEST_PROJECTS = "testing"


@contextmanager
def scratch_folder(part: str) -> Iterator[Path]:
    """Make a folder, and delete it afterwards along with any that a killed process left.

    It is in the user's state, which no script sees, and not in /tmp, which is often mounted.
    """
    top = userdirs.state_dir() / part
    top.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = top / f"{random_suffix()}{random_suffix()}.lock"
    try:
        with filelock.locked(lock):
            lock.with_suffix("").mkdir()
            yield lock.with_suffix("")
    finally:
        _clear_abandoned(top)


def _clear_abandoned(top: Path) -> None:
    """Delete the scratch folders whose locks nobody holds, and those locks.

    It goes by the folders, since a lock that has none may be one that its owner is about to take.
    """
    for folder in top.glob("[0-9a-f]" * 16):
        lock = folder.with_suffix(".lock")
        with suppress(OSError):
            with filelock.locked(lock, wait=False) as is_over:
                is_gone = is_over and discard(folder, own_place)
            if is_gone:
                discard(lock, own_place)


def conversations_dir() -> Path:
    return userdirs.state_dir() / "conversations"


def new_conversation() -> Path:
    name = f"{time.strftime('%Y-%m-%d')}-{random_suffix()}{random_suffix()}"
    return conversations_dir() / name


@contextmanager
def run_folder() -> Iterator[Path]:
    """Name a new folder for one run. Like a conversation's, it stays if the script wrote there."""
    folder = new_conversation()
    try:
        yield folder
    finally:
        if not any(entries_below(folder, is_incidental)):
            discard(folder, own_place)


def is_incidental(path: str) -> bool:
    """Whether a path is no output: the folder is also a home, where libraries keep caches."""
    return path == ".cache" or is_junk(path)


class _OpenList:
    """A scratch folder with a file for each conversation that this process has open.

    A lock for each conversation would use up a server's descriptors.
    """

    def __init__(self) -> None:
        stack = ExitStack()
        self.folder = stack.enter_context(scratch_folder("open"))
        weakref.finalize(self, stack.close)


_guard = threading.Lock()
_open_lists = weakref.WeakValueDictionary[tuple[int, Path], _OpenList]()


@contextmanager
def kept_open(conversation: Path) -> Iterator[None]:
    """Keep a conversation's folder from being cleaned, until the block or the process ends."""
    pid = os.getpid()
    key = (pid, userdirs.state_dir())
    with _guard:
        listed = _open_lists[key] = _open_lists.get(key) or _OpenList()
    mark = listed.folder / f"{conversation.name}.{random_suffix()}"
    mark.touch()
    try:
        yield
    finally:
        # A forked child must leave its parent's mark.
        if os.getpid() == pid:
            discard(mark, own_place)


def closed_conversations() -> list[Path]:
    """List the conversations' folders that no process has open."""
    top = userdirs.state_dir() / "open"
    _clear_abandoned(top)
    folders = sorted(conversations_dir().glob("*"))
    in_use = {name.partition(".")[0] for _, _, names in os.walk(top) for name in names}
    return [f for f in folders if _CONVERSATION.fullmatch(f.name) and f.name not in in_use]


def is_idle(folder: str | Path) -> bool:
    """Whether a day has passed since a run in a folder, and since any change to what it holds."""
    times = [status.st_mtime for _, status in entries_below(folder)]
    return time.time() - max([os.lstat(folder).st_mtime, *times]) > _DAY


def entries_below(
    folder: str | Path, skip: Callable[[str], bool] = lambda _: False
) -> Iterator[tuple[str, os.stat_result]]:
    """Walk a folder that a script may be changing. No link is followed."""
    pending = [""]
    for parent in pending:
        with suppress(OSError), os.scandir(os.path.join(folder, parent)) as entries:
            for entry in entries:
                if skip(path := parent + entry.name):
                    continue
                with suppress(FileNotFoundError):
                    yield path, entry.stat(follow_symlinks=False)
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(f"{path}/")
