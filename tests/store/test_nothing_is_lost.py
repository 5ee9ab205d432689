"""Random commands and hand edits, with one invariant: what the user wrote can still be had.

`make soak` runs it for ten minutes, unseeded.
"""

import itertools
import os
import re
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)
from support import STORE, cli, data, posix_only, skill_md, skills, snapshot, write

pytestmark = posix_only
SOAK_SECONDS = int(os.environ.get("SOAK_SECONDS", "0"))
AGENTS = {"claude-code": ".claude/skills", "codex": ".agents/skills"}
name = st.sampled_from("abc")
agent = st.sampled_from(list(AGENTS))
place = st.sampled_from([".skills", "src", *AGENTS.values()])
MARK = re.compile(rb"mark-\d+-")
COMMANDS = """install src/{0}
install src/{0} --force
install src/{0} --as {1}
install src -s {0} --follow
link {2} --only {0}
approve {0}
install -e src/{0}
install -e src/{0} --force
install {3}/{0} --force
install -e {3}/{0} --force
new {0}
copy {0} {1}
rename {0} {1}
archive {0}
unarchive {0}
unarchive {0} --as {1}
remove {0}
remove --archived {0}
update
update --theirs
update --ours
revert {0}
sync
sync --prune
link {2}
link {2} --copy
unlink {2}
migrate
doctor --fix
validate --fix
undo
undo --force
redo
redo --force""".splitlines()


TABLES = [
    '[[follow]]\nsource = "./src"\nskills = ["{name}", "{mark}*"]',
    '[[follow]]\nsource = "./src"\nexcept = ["{name}", "{mark}"]',
    '[agents]\n{agent} = ["*", "{mark}"]',
]


def marks_in(folder):
    """The marks in the files that a user can open, which leaves out skillctl's private folder."""
    found = set()
    for parent, folders, files in os.walk(folder):
        folders[:] = [each for each in folders if not each.startswith(".skillctl")]
        for path in (Path(parent, each) for each in files):
            with suppress(OSError):
                found.update(MARK.findall(path.read_bytes()))
    return found


class Project(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.outer, self.top = os.getcwd(), Path(tempfile.mkdtemp())
        (self.top / "project").mkdir()
        os.chdir(self.top / "project")
        self.numbers = itertools.count()
        self.written = set()
        self.is_checked = True

    def teardown(self):
        os.chdir(self.outer)
        shutil.rmtree(self.top)

    def mark(self):
        self.written.add(mark := f"mark-{next(self.numbers)}-".encode())
        return mark

    def run(self, *arguments, **options):
        self.is_checked = False
        return cli(*arguments, status=None, **options)

    @initialize(agent=agent, mode=st.sampled_from([[], ["--copy"]]))
    def start(self, agent, mode):
        for each in "ab":
            self.edit("src", each, "SKILL.md")
        cli("install", "src/a", "-a", agent, *mode)

    @rule(command=st.sampled_from(COMMANDS), first=name, second=name, agent=agent)
    def command(self, command, first, second, agent):
        self.run(*command.format(first, second, agent, AGENTS[agent]).split())

    @rule(
        commands=st.lists(st.sampled_from(COMMANDS[-16:]), min_size=2, max_size=4),
        first=name,
        agent=agent,
    )
    def several(self, commands, first, agent):
        for each in commands:
            self.command(each, first, first, agent)

    @rule(name=name, force=st.sampled_from([[], ["--force"]]))
    def import_the_only_copy(self, name, force):
        text = skill_md(name).encode() + (mark := self.mark())
        if self.run("import", "-", *force, stdin=text).status:
            self.written.remove(mark)

    @rule(place=place, name=name, file=st.sampled_from(["SKILL.md", "notes.md", "deep/er.md"]))
    def edit(self, place, name, file):
        folder = Path(place, name)
        if folder.is_symlink() and not folder.exists():
            return
        if not (folder / "SKILL.md").exists():
            write(folder, {"SKILL.md": ("\ufeff" * (name == "b")) + skill_md(name)})
        (folder / file).parent.mkdir(exist_ok=True)
        with open(folder / file, "ab") as stream:
            stream.write(self.mark() + b"\n")

    @rule(table=st.sampled_from(TABLES), name=name, agent=agent)
    def edit_the_config(self, table, name, agent):
        """Marks go in values too, which a command may replace, and not only in comments."""
        config = STORE / "skillctl.toml"
        text = config.read_text() if config.exists() else ""
        if not (table.startswith("[agents]") and "[agents]" in text):
            table = table.format(name=name, agent=agent, mark=self.mark().decode())
            write(STORE, {config.name: f"{text}\n{table}  # {self.mark().decode()}\n"})

    @rule(name=name, agent=agent)
    def edit_the_config_and_have_commands_edit_it(self, name, agent):
        self.edit_the_config(TABLES[0], "c", agent)
        self.edit_the_config(TABLES[0], name, agent)
        self.run("install", "src", "-s", name, "--force")
        self.run("remove", name)

    @rule(place=place, name=name)
    def delete_by_hand(self, place, name):
        """What the user deletes is given up, unless a skill in the store still holds it."""
        if (folder := Path(place, name)).is_dir() and not folder.is_symlink():
            gone = marks_in(folder)
            shutil.rmtree(folder)
            self.written -= gone - marks_in(STORE)

    @rule()
    def prune(self):
        self.run("history", "--prune")
        self.written &= marks_in(".")

    @invariant()
    def what_the_user_wrote_can_be_had(self):
        missing = set() if self.is_checked else self.written - marks_in(".")
        # Each walk is made in a copy. Undoing first would bury what was undone before.
        for verbs in (("undo", "redo"), ("redo", "undo")):
            if missing:
                missing = self.missing_after_walking(verbs, missing)
        assert not missing
        self.is_checked = True

    def missing_after_walking(self, verbs, missing):
        shutil.copytree(self.top / "project", self.top / "copy", symlinks=True)
        os.chdir(self.top / "copy")
        try:
            for verb in verbs:
                while missing and "error" not in (result := data(verb, "--force", status=None)):
                    assert "change-skipped" not in str(result)
                    missing = missing - marks_in(".")
                assert not missing or result["error"]["code"] == f"nothing-to-{verb}", result
            return missing
        finally:
            os.chdir(self.top / "project")
            shutil.rmtree(self.top / "copy")


@pytest.fixture(autouse=True)
def without_waiting_for_the_disk(monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda _: None)


def test_every_byte_that_the_user_wrote_can_be_had():
    run_state_machine_as_test(Project, settings=settings(max_examples=20, stateful_step_count=25))


@pytest.mark.skipif(not SOAK_SECONDS, reason="`make soak` runs it")
def test_for_a_long_time():
    deadline, rounds = time.monotonic() + SOAK_SECONDS, 0
    unseeded = settings(
        max_examples=25, stateful_step_count=40, derandomize=False, phases=[Phase.generate]
    )
    while time.monotonic() < deadline:
        run_state_machine_as_test(Project, settings=unseeded)
        rounds += 25
    print(f"{rounds} sequences")


def test_it_fails_when_deleting_needs_no_proof(monkeypatch):
    monkeypatch.setattr("skillctl.base.filetree.delete._is_proved", lambda *_: True)
    unshrunk = settings(max_examples=100, stateful_step_count=25, phases=[Phase.generate])
    with pytest.raises(AssertionError, match="mark-"):
        run_state_machine_as_test(Project, settings=unshrunk)


@pytest.mark.parametrize("shipped", ["node_modules/left", "scripts/node_modules/left"])
def test_packages_that_a_source_ships_are_the_skills_whatever_is_cached(github, shipped):
    old = {f"skills/a/{shipped}/{name}.js": "one\n" for name in ("edited", "other")}
    library = github("acme/kit", skills("a") | old)
    cli("install", "acme/kit")
    write(STORE / "a" / shipped, {"edited.js": "mine\n"})
    cli("cache", "clean")
    assert len(data("export", "a")["left_out"]) == 0
    assert "deleted file" not in cli("diff", "a", "--patch").out
    cli("cache", "clean")
    library.commit({f"skills/a/{shipped}/new.js": "new\n"})
    cli("update")
    kept = {path: content for path, (content, _) in snapshot(STORE / "a" / shipped).items()}
    assert kept == {"edited.js": b"mine\n", "other.js": b"one\n", "new.js": b"new\n"}


def test_only_the_cached_path_that_collides_goes_and_it_is_named(github):
    library = github("acme/kit", skills("a", "b"))
    cli("install", "acme/kit", "--follow")
    cached = [
        "a/node_modules/x/i.js",
        "a/node_modules/y/i.js",
        "a/.pytest_cache/v",
        "b/.pytest_cache/v",
    ]
    write(STORE, dict.fromkeys(cached, "cached"))
    library.commit({"skills/a/node_modules/x/i.js": "theirs", "skills/b/SKILL.md": None})
    said = cli("update").err
    assert [(STORE / each).read_text() for each in cached[:3]] == ["theirs", "cached", "cached"]
    assert "node_modules/x/i.js" in said and ".pytest_cache went with b" in said


@posix_only
@pytest.mark.parametrize("command", ["update", "undo"])
def test_the_users_text_is_on_the_disk_before_the_commit(github, monkeypatch, command):
    lines = "".join(f"Line {number}.\n" for number in range(10))
    library = github("acme/kit", skills("a") | {"skills/a/notes.md": lines})
    cli("install", "acme/kit")
    write(STORE, {"a/notes.md": lines.replace("Line 0", "Mine")})
    library.commit({"skills/a/notes.md": lines.replace("Line 5", "Theirs")})
    if command == "undo":
        cli("remove", "a")
    synced = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.add(os.fstat(descriptor).st_ino))
    cli(command)
    assert (STORE / "a/notes.md").stat().st_ino in synced
