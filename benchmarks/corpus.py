"""Repositories and stores to measure on: made here, unless real ones are given."""

import random
import subprocess
from pathlib import Path

_SYLLABLES = [start + vowel for start in "bdfgklmnprstvz" for vowel in "aeiou"]


class Writer:
    """Seeded text whose word frequencies fall off as a language's do."""

    def __init__(self):
        self.random = random.Random(0)
        self.words = ["".join(self.random.choices(_SYLLABLES, k=3)) for _ in range(20_000)]
        weights = [1 / (rank + 10) for rank in range(len(self.words))]
        self.lines = [
            " ".join(self.random.choices(self.words, weights, k=12)) for _ in range(20_000)
        ]

    def text(self, lines):
        return "\n".join(self.random.choices(self.lines, k=lines))

    def skill(self, name, files, lines):
        description = self.text(2).replace("\n", " ")
        header = f"---\nname: {name}\ndescription: {description}\n---\n"
        extra = {f"references/{number}.md": self.text(lines) for number in range(files - 1)}
        return {"SKILL.md": header + self.text(lines)} | extra


def write_skills(folder, count, files=1, lines=20):
    writer = Writer()
    for number in range(count):
        for path, text in writer.skill(f"skill-{number}", files, lines).items():
            target = folder / f"skill-{number}" / path
            target.parent.mkdir(parents=True, exist_ok=True)
            target.write_text(text, encoding="utf-8")
    return folder


def git(folder, *arguments):
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid"]
    # After a large commit, git's own gc would run in the background and block ours.
    settings = [*identity, "-c", "gc.auto=0", "-c", "maintenance.auto=false"]
    subprocess.run(["git", "-C", folder, *settings, *arguments], check=True, capture_output=True)


def host_repository(hub, slug, given, **shape):
    """A bare repository at `hub/slug.git`, which allows filters as GitHub does."""
    bare = hub / f"{slug}.git"
    bare.parent.mkdir(parents=True, exist_ok=True)
    if given is None:
        given = hub.parent / f"made-{bare.stem}"
        write_skills(given / "skills", **shape)
        for command in (["init"], ["add", "."], ["commit", "-m", "Skills"], ["gc"]):
            git(given, *command)
    git(hub, "clone", "--bare", Path(given).absolute(), bare)
    git(bare, "config", "uploadpack.allowFilter", "true")
    return slug
