"""Have twenty tenants run, cancel and overrun their limits, and fail if the host's use grows.

python benchmarks/tenants.py [SECONDS]

It needs glibc and bubblewrap. After each of ten rounds the tenants pause, and the host is measured.
Memory is judged by what is in use: malloc's bytes, and Python's blocks and objects. Resident memory
is only shown.
"""

import asyncio
import ctypes
import gc
import os
import random
import re
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from skillctl import SkillsManager, Workspace

TENANTS, ROUNDS = 20, 10
# Python has caches, which fill slowly.
SLACK = {"allocated MB": 0.5, "objects": 500, "blocks": 2000}
# The allocator keeps what the busiest moment needed, so this says nothing of a leak.
NOT_JUDGED = "resident MB"
LIMITS = {"timeout": 90, "memory_mb": 100, "max_output": 10_000, "disk_mb": 4, "max_processes": 8}
# Each with what its answer must hold.
COMMANDS = {
    "write": ("echo $TENANT > note; cat note", "\n{tenant}\n"),
    "python": ('python "$SKILL_DIR/x.py"', "\n42\n"),
    "fail": ("exit 7", "Exit status 7."),
    "orphan": ("setsid sleep 600 & echo left", "\nleft\n"),
    "output": ("yes", "limit on output"),
    "disk": ("for n in 1 2 3; do head -c 2M /dev/zero > big$n; done; sleep 600", "limit on disk"),
    "processes": ("for n in $(seq 20); do sleep 600 & done; wait", "limit on processes"),
    "memory": ('for n in 1 2; do python "$SKILL_DIR/hold.py" & done; wait', "limit on memory"),
}
SKILL = {
    "SKILL.md": "---\nname: a\ndescription: Does a thing.\n---\nSteps.\n",
    "x.py": "print(42)",
    "hold.py": "import time\nheld = b'x' * 60_000_000\ntime.sleep(600)",
}


async def conversation(manager, tenant, chance, done):
    is_hasty = chance.random() < 0.1
    limits = LIMITS | {"timeout": 0.3} if is_hasty else LIMITS
    async with Workspace(shell=True, env={"TENANT": tenant}, **limits) as workspace:
        _, read_skill, _, _, run = manager.as_functions(workspace, asynchronous=True)
        assert "Steps." in await read_skill("a")
        if is_hasty:
            assert "limit on time" in await run("a", "sleep 600")
            done["time"] += 1
            return
        for kind in chance.choices([*COMMANDS, "cancel", "cancel"], k=4):
            if kind == "cancel":
                with suppress(TimeoutError):
                    await asyncio.wait_for(
                        run("a", "setsid sleep 600 & sleep 600"), chance.random()
                    )
            else:
                command, expected = COMMANDS[kind]
                answer = await run("a", command)
                assert expected.format(tenant=tenant) in answer, (kind, answer)
            if kind == "disk":
                assert "Exit status 0" in (answer := await run("a", "rm big*")), answer
            done[kind] += 1


async def tenant_until(deadline, tenant, chance, done):
    manager = SkillsManager()
    manager.on("script_finished", lambda _: done.update(["events"]))
    while time.monotonic() < deadline:
        await conversation(manager, tenant, chance, done)


def sandboxed_processes():
    """Count the processes that have a tenant's variable, whoever has adopted them."""
    found = 0
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            found += f"TENANT={os.getpid()}-".encode() in path.read_bytes()
    return found


class Mallinfo(ctypes.Structure):
    _fields_ = [("counts", ctypes.c_size_t * 10)]


def allocated():
    """Count the bytes that malloc has handed out, without those that it only keeps."""
    mallinfo2 = ctypes.CDLL(None).mallinfo2
    mallinfo2.restype = Mallinfo
    counts = mallinfo2().counts
    mapped, in_arenas = counts[4], counts[7]
    return mapped + in_arenas


def measure(state):
    gc.collect()
    status = Path("/proc/self/status").read_text()
    return {
        "processes": sandboxed_processes(),
        "threads": len(os.listdir("/proc/self/task")),
        "descriptors": len(os.listdir("/proc/self/fd")),
        "files and folders": len(list(state.rglob("*"))),
        "objects": len(gc.get_objects()),
        "blocks": sys.getallocatedblocks(),
        "allocated MB": round(allocated() / 2**20, 2),
        "resident MB": round(int(re.search(r"VmRSS:\s*(\d+)", status)[1]) / 1024, 1),
    }


async def main(seconds, top):
    state, chance, done, rounds = top / "state", random.Random(1), Counter(), []
    os.environ.update(SKILLCTL_STATE_DIR=str(state), SKILLCTL_CACHE_DIR=str(top / "cache"))
    os.chdir(top)
    (skill := top / ".skills/a").mkdir(parents=True)
    for name, text in SKILL.items():
        (skill / name).write_text(text)
    for _ in range(ROUNDS):
        deadline = time.monotonic() + seconds / ROUNDS
        names = (f"{os.getpid()}-{number}" for number in range(TENANTS))
        await asyncio.gather(*(tenant_until(deadline, name, chance, done) for name in names))
        await asyncio.sleep(1)
        rounds.append(measure(state))
        print(rounds[-1], flush=True)
    print(dict(done))
    # The first round loads the modules.
    first, last = rounds[1], rounds[-1]
    grown = [
        key for key in last if key != NOT_JUDGED and last[key] > first[key] + SLACK.get(key, 0)
    ]
    print(f"Resident, and not judged: {first[NOT_JUDGED]} MB, then {last[NOT_JUDGED]} MB")
    if grown or last["processes"]:
        sys.exit(f"Grown: {', '.join(grown) or 'processes'}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        asyncio.run(main(float(sys.argv[1]) if len(sys.argv) > 1 else 600, Path(folder)))
