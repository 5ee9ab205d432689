"""Hold the pairs of competing skills that `doctor` names to overlap-labels.tsv.

    python benchmarks/overlap.py DIR

DIR holds clones as OWNER/REPO; docs/accuracy.md names them and has the method.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

from skillctl.search.overlap import Profile, competing_pairs
from skillctl.store.scan import StoredSkill, read_skill


def main(clones):
    with open(Path(__file__).with_name("overlap-labels.tsv"), encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    labels = {frozenset((row["first"], row["second"])): row for row in rows}
    profiles = []
    for source in sorted({skill.rpartition("/")[0] for pair in labels for skill in pair}):
        files = sorted((clones / source).rglob("SKILL.md"), reverse=True)
        for name, folder in {file.parent.name: file.parent for file in files}.items():
            if isinstance(skill := read_skill(str(folder), name).result, StoredSkill):
                profiles.append(Profile(name, skill.header.description, source))
    named = {
        frozenset(f"{each.source}/{each.name}" for each in pair)
        for pair in competing_pairs(profiles)
    }
    counts = Counter((row["set"], row["compete"], pair in named) for pair, row in labels.items())
    print(f"{'set':<8}{'named, real':>13}{'named, not':>13}{'real, missed':>14}")
    for part in dict.fromkeys(row["set"] for row in rows):
        right, wrong = counts[part, "yes", True], counts[part, "no", True]
        print(f"{part:<8}{right:>13}{wrong:>13}{counts[part, 'yes', False]:>14}")
    print(f"{len(named - labels.keys())} more pairs among {len(profiles):,} skills have no label")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]).absolute())
