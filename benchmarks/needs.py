"""Scores the finding of required skills against needs-labels.toml, and checks bundles' links.

    python benchmarks/needs.py FOLDER [--bundle]
    python benchmarks/needs.py --cost SOURCE

FOLDER holds a checkout of each labelled repository, as OWNER+NAME, at the labelled commit. Every
skill is installed by itself into an empty store. --cost times an install of all of a source.
"""

import logging
import os
import re
import sys
import tempfile
import time
import tomllib
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

from skillctl import SkillsManagementManager
from skillctl.engine.install import installer

LABELS = tomllib.loads(Path(__file__).with_name("needs-labels.toml").read_text(encoding="utf-8"))
# Kept apart from skillctl's own reader of paths, so that it can see what that one misses.
LINK = re.compile(r"\]\(([^)#\s:]+)[)#\s]")


def closure(needs, skill, *, with_conditional):
    reached = [skill]
    for each in reached:
        for name in needs.get(each, "").split():
            if (with_conditional or name[0] != "?") and name.lstrip("?") not in reached:
                reached.append(name.lstrip("?"))
    return set(reached[1:])


def dead_links(skill, original, checkout):
    """The links of an installed skill that lead nowhere, though the repository has the file."""
    for file in skill.rglob("*.md"):
        inner = file.relative_to(skill)
        was = (
            checkout.joinpath(*inner.parts[1:])
            if inner.parts[0] == "_bundled"
            else original / inner
        )
        for link in map(unquote, LINK.findall(file.read_text(encoding="utf-8", errors="replace"))):
            meant = (was.parent / link).resolve()
            if (
                not (file.parent / link).exists()
                and meant.is_relative_to(checkout)
                and meant.is_file()
            ):
                yield f"{inner}: {link}"


def score(checkout, needs, bundle):
    totals = Counter()
    for main in sorted(checkout.rglob("SKILL.md")):
        name, path = main.parent.name, main.parent.relative_to(checkout).as_posix()
        if "tests" in path.split("/"):
            continue
        with tempfile.TemporaryDirectory() as store:
            result = SkillsManagementManager(store).install(
                checkout, skills=[path], bundle=bundle, approve=True
            )
            asked, *others = result.installed
            dead = list(dead_links(Path(store, asked.name), main.parent, checkout))
        brought = {each.path.rpartition("/")[2] for each in others}
        required = closure(needs, name, with_conditional=False)
        allowed = closure(needs, name, with_conditional=True)
        totals.update(
            skills=1,
            required=len(required),
            brought=len(brought),
            found=len(brought & required),
            conditional=len(brought & allowed - required),
            dead_links=len(dead),
        )
        notes = {"missed": required - brought, "extra": brought - required, "dead": bundle and dead}
        for what, items in notes.items():
            if items:
                print(f"  {name}: {what} {', '.join(sorted(items))}")
    return totals


def cost(source):
    """Time the finding inside each install, so that a busy machine slows both parts alike."""
    spent = []

    def timed(step):
        def run(*arguments):
            start = time.process_time()
            result = step(*arguments)
            spent.append(time.process_time() - start)
            return result

        return run

    installer.needs_of_all, installer.conclude = (
        timed(installer.needs_of_all),
        timed(installer.conclude),
    )
    for _ in range(3):
        spent.clear()
        with tempfile.TemporaryDirectory() as store:
            start = sum(os.times()[:4])
            installed = SkillsManagementManager(store).install(source, all=True).installed
            rest = sum(os.times()[:4]) - start - sum(spent)
        print(f"{len(installed)} skills: {sum(spent):.2f} s on top of {rest:.2f} s of CPU")


def main():
    logging.disable(logging.WARNING)
    if sys.argv[1] == "--cost":
        cost(sys.argv[2])
        return
    folder, overall = Path(sys.argv[1]).resolve(), Counter()
    for repository, labels in LABELS.items():
        if (checkout := folder / repository.replace("/", "+")).is_dir():
            totals = score(checkout, labels["needs"], "--bundle" in sys.argv)
            print(repository, dict(totals))
            overall.update(totals)
    found = overall["found"]
    print(f"recall {found}/{overall['required']}, precision {found}/{overall['brought']}")


if __name__ == "__main__":
    main()
