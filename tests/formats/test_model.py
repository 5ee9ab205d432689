"""Random sequences of operations, checked against a model made of dictionaries."""

import copy
import shutil
import tempfile
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule
from support import cli, data, lock, skill_md, write

name = st.sampled_from(["a", "b", "c"])


class StoreMachine(RuleBasedStateMachine):
    """A skill is modelled as its description and whether it has a lock entry."""

    def __init__(self):
        super().__init__()
        self.scratch = Path(tempfile.mkdtemp())
        self.store = self.scratch / "store"
        self.live, self.archived, self.past = {}, {}, []
        self.sources = 0

    def teardown(self):
        shutil.rmtree(self.scratch)

    def attempt(self, succeeds, *command):
        result = data(*command, "--dir", self.store, status=0 if succeeds else 1)
        if succeeds:
            self.past.append(copy.deepcopy((self.live, self.archived)))
        return result if succeeds else None

    @rule(skill=name, force=st.booleans())
    def install(self, skill, force):
        self.sources += 1
        description = f"From source {self.sources}."
        source = write(self.scratch / str(self.sources), {"SKILL.md": skill_md(skill, description)})
        if self.attempt(force or skill not in self.live, "install", source, *["--force"] * force):
            self.live[skill] = (description, True)

    @rule(old=name, new=name)
    def copy(self, old, new):
        if self.attempt(old in self.live and new not in self.live, "copy", old, new):
            self.live[new] = (self.live[old][0], False)

    @rule(old=name, new=name)
    def rename(self, old, new):
        if old != new and self.attempt(
            old in self.live and new not in self.live, "rename", old, new
        ):
            self.live[new] = self.live.pop(old)

    @rule(skill=name)
    def archive(self, skill):
        if result := self.attempt(skill in self.live, "archive", skill):
            self.archived[result["archived"][0]["id"]] = self.live.pop(skill)

    @rule(new=name)
    def unarchive(self, new):
        oldest = next(iter(self.archived), "none")
        if self.attempt(
            oldest != "none" and new not in self.live, "unarchive", oldest, "--as", new
        ):
            self.live[new] = self.archived.pop(oldest)

    @rule(skill=name)
    def remove(self, skill):
        if self.attempt(skill in self.live, "remove", skill):
            del self.live[skill]

    @rule()
    def undo(self):
        cli("undo", "--dir", self.store, status=0 if self.past else 1)
        if self.past:
            self.live, self.archived = self.past.pop()

    @invariant()
    def the_store_matches(self):
        on_disk = {path.parent.name: path.read_text() for path in self.store.glob("[a-z]/SKILL.md")}
        assert on_disk == {skill: skill_md(skill, about) for skill, (about, _) in self.live.items()}
        locked = lock(self.store)["skills"] if (self.store / "skillctl.lock").exists() else {}
        assert set(locked) == {skill for skill, (_, has_entry) in self.live.items() if has_entry}
        assert {path.name for path in self.store.glob(".archived/*/")} == set(self.archived)


TestStore = StoreMachine.TestCase
TestStore.settings = settings(max_examples=25, stateful_step_count=25)
