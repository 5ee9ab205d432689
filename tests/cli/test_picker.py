"""The picker, on a real pseudo-terminal of 80 by 24 whose screen is read as a user sees it."""

import os
import select
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pyte
from support import PROGRAM, names, posix_only, skill_md, skills, write

pytestmark = posix_only
DOWN, RIGHT, PAGE_DOWN, ESCAPE, ENTER = "\x1b[B", "\x1b[C", "\x1b[6~", "\x1b", "\r"
_LOGIN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Terminal:
    def __init__(self, arguments):
        import pty
        import termios

        self.screen, self.raw = pyte.Screen(80, 24), b""
        self._stream = pyte.ByteStream(self.screen)
        self.ours, theirs = pty.openpty()
        termios.tcsetwinsize(theirs, (24, 80))
        command = [sys.executable, "-c", _LOGIN, *PROGRAM, *arguments]
        self.process = subprocess.Popen(command, stdin=theirs, env=os.environ | {"TERM": "xterm"})
        os.close(theirs)

    def _read(self):
        with suppress(OSError):
            if select.select([self.ours], [], [], 0.05)[0]:
                self.raw += (chunk := os.read(self.ours, 65536))
                self._stream.feed(chunk)

    def press(self, keys, until):
        os.write(self.ours, keys.encode())
        deadline = time.monotonic() + 30
        while until not in (shown := "\n".join(self.screen.display)):
            assert time.monotonic() < deadline, shown
            self._read()
        return shown

    def finish(self, keys):
        os.write(self.ours, keys.encode())
        deadline = time.monotonic() + 60
        while self.process.poll() is None and time.monotonic() < deadline:
            self._read()
        return self.process.poll()


@contextmanager
def picker(*arguments):
    terminal = Terminal(arguments)
    try:
        terminal.press("", until="esc leave")
        yield terminal
    finally:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.ours)


def test_filtering_marking_and_previewing_among_2000_skills():
    long = "".join(f"Line {number}.\n" for number in range(40))
    write("src", skills(*(f"skill-{number:04}" for number in range(1999))))
    write("src", {"skills/tea/SKILL.md": skill_md("tea", "Brew in a kettle.", long)})
    with picker("install", "src", "-i") as terminal:
        assert "Type to filter" in terminal.screen.display[0]
        assert "2,000 of 2,000" in "".join(terminal.screen.display)
        terminal.press(f"{PAGE_DOWN}{DOWN}\t", until="[x] skill-0011")
        assert "Line 39." not in terminal.press("kettle", until="Line 0.")
        terminal.press(RIGHT * 9, until="Line 39.")
        terminal.press("\t", until="1 of 2,000, 2 marked")
        terminal.press("z", until="Nothing matches")
        assert terminal.finish(ENTER) == 0
    assert names() == ["skill-0011", "tea"]


def test_escape_and_ctrl_c_change_nothing():
    write("src", skills("a", "b"))
    for key, status in ((ESCAPE, 1), ("\x03", 130)):
        with picker("install", "src", "-i") as terminal:
            terminal.press("\x01", until="2 marked")
            assert terminal.finish(key) == status
        assert os.listdir() == ["src"]


def test_a_skills_text_stays_text():
    body = "\x1b]0;title\x07\x1b[2J<b>bold</b>\n" + "漢" * 100 + "\nThe end.\n"
    write("src", {"a/SKILL.md": skill_md("a", '"Wide \\e[31m' + "漢" * 60 + '"', body)})
    with picker("install", "src", "-i") as terminal:
        assert "\\x1b[2J<b>bold</b>" in terminal.press("", until="The end.")
        assert b"\x1b]0;" not in terminal.raw
        assert "Type to filter" in terminal.screen.display[0]


def test_find_installs_what_is_picked_from_several_catalogs_in_one_change(github):
    github("acme/one", skills("a", "b"))
    github("acme/two", skills("c"))
    write(".skills", skills("own", under="."))
    with picker("find", "thing", "-i", "--in", "acme/one", "--in", "acme/two") as terminal:
        assert "✓  own" in terminal.press(f"\t{DOWN}\t\t", until="own · installed")
        assert terminal.finish(ENTER) == 0
    assert names() == ["a", "c", "own"]
    with picker("find", "-i", "--in", "acme/one") as terminal:
        assert terminal.finish(f"{DOWN}{ENTER}") == 0
    assert names() == ["a", "b", "c", "own"]


def test_a_space_is_text_and_what_is_marked_stays_in_sight():
    write("src", skills("code-golf", "code-review", "a-code-review-kit", "tea"))
    with picker("install", "src", "-i") as terminal:
        assert "> [ ] code-review" in terminal.press("code review", until="2 of 4, 0 marked")
        terminal.press("\t", until="> [ ] a-code-review-kit")
        assert "Marked: code-review" in terminal.press("\x15tea", until="1 of 4, 1 marked")
        assert terminal.finish(ENTER) == 0
    assert names() == ["code-review"]
