"""An update that succeeds keeps every run of lines that the user added, byte for byte."""

import random
import re

import pytest
from support import STORE, data, skills, write

FILES = 60
# Lines that both sides may add, so that neither's can be taken for the other's.
SHARED = [b"- Ask first.", b"- Run the tests.", b"", b"```", b"caf\xe9"]


def versions(pick):
    """Give a base, the user's and upstream's edits of it, and the runs that the user added."""
    end = pick.choice([b"\n", b"\n", b"\r\n"])
    base = [b"Line %d of %d." % (n, pick.getrandbits(32)) for n in range(pick.randint(6, 14))]

    def run(side):
        own = b"%s %d." % (side, pick.getrandbits(32))
        return pick.sample([own, *pick.choices(SHARED, k=2)], k=3)[: pick.randint(1, 3)]

    def place():
        return pick.choice([len(base), pick.randrange(len(base))])

    mine, theirs = list(base), list(base)
    added = {(at, 0): run(b"Mine") for at in (place(), place())}
    for (at, _), lines in sorted(added.items(), reverse=True):
        mine[at:at] = lines
    if pick.random() < 0.2:
        mine[mine.index(base[-1])] += b"/tmp"
        added[len(base) - 1, 1] = [base[-1] + b"/tmp"]
    runs = [added[at] for at in sorted(added)]
    at = place()
    theirs[max(at - pick.randint(0, 1), 0) : at] = run(b"Theirs")

    def text(lines):
        return end.join(lines) + pick.choice([end, b""] if lines[-1] else [end])

    return text(base), text(mine), text(theirs), [end.join(lines) for lines in runs]


@pytest.mark.parametrize("flags", [[], ["--ours"], ["--markers"]], ids=str)
def test_added_lines_are_there_whole_and_in_order(flags):
    pick = random.Random(str(flags))
    cases = {f"s{number}": versions(pick) for number in range(FILES)}
    paths = {}
    for name, (base, *_) in cases.items():
        kind = pick.choice(["md", "md", "sh"])
        paths[name] = f"a.{kind}", pick.choice([f"a.{kind}", f"moved/b.{kind}"])
        write("kit", skills(name) | {f"skills/{name}/{paths[name][0]}": base})
    data("install", "kit", "--all")
    for name, (_, mine, theirs, _) in cases.items():
        old, new = paths[name]
        write(STORE / name, {old: mine})
        write(f"kit/skills/{name}", {old: None} | {new: theirs})

    updated = {each["name"] for each in data("update", *flags, status=None)["updated"]}
    assert len(updated) == FILES if flags else FILES / 3 < len(updated) < FILES
    for name, (_, mine, _, runs) in cases.items():
        old, new = paths[name]
        if name not in updated:
            assert (STORE / name / old).read_bytes() == mine
            continue
        assert old == new or not (STORE / name / old).exists()
        merged = (STORE / name / new).read_bytes()
        # Between markers, the user's side counts.
        merged = re.sub(rb"(?ms)^<{7} local\r?\n|^={7}\r?\n.*?^>{7} upstream\r?\n", b"", merged)
        whole_lines = (rb"^%s\r?$" % re.escape(run) for run in runs)
        assert re.search(b"(?ms)" + b".*".join(whole_lines), merged), (cases[name], merged)
