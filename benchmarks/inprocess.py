"""The measurements of the library: routing, rescanning and watching."""

import os
import queue
import statistics
import time
from functools import partial

from measure import medians_in_turn, print_verdict

from skillctl import SkillsManager


def route(store):
    manager, peer = SkillsManager(store), _contextweaver(store)
    with manager.watch(lambda _: None):
        _route(manager, peer)


def _route(manager, peer):
    skills = manager.get_skills_metadata()[::100]
    for length in (12, 200):
        # Each query is new to both, so that neither gains from remembering one.
        texts = [
            " ".join(manager.read_skill(each.name).split()[20 : 20 + length]) for each in skills
        ]
        routers = [manager.route, *([peer] if peer else [])]
        for router in routers:
            router("warm up")
        queries = [(router, iter(texts)) for router in routers]
        times = medians_in_turn([lambda r=r, q=q: r(next(q)) for r, q in queries], len(texts))
        ratio = times[0] / times[1] if peer else None
        print_verdict(
            f"route, 1,100 watched skills, {length} words",
            ratio,
            0.35,
            partial(_on_new_words, manager, texts, times[0]),
        )
        _print_times({"skillctl": times[0], "contextweaver": times[1] if peer else None})


def _on_new_words(manager, texts, at_first):
    again = statistics.median(medians_in_turn([partial(manager.route, t) for t in texts], 1))
    return f"SQLite scoring words that are new to the process {1 - again / at_first:.0%}"


def _contextweaver(store):
    try:
        from contextweaver.adapters.agent_skills import load_skills_catalog
        from contextweaver.routing.router import Router
        from contextweaver.routing.tree import TreeBuilder
    except ImportError:
        return None
    items = load_skills_catalog(str(store)).all()
    return Router(TreeBuilder().build(items), items=items, beam_width=3).route


def _two_stats():
    return "two stat calls a skill, for its folder and its header, where the bare loop makes one"


def rescan(store):
    def bare_loop():
        for entry in os.scandir(store):
            if entry.name[0] != "." and entry.is_dir():
                os.stat(f"{entry.path}/SKILL.md")

    manager = SkillsManager(store)
    manager.get_skills_metadata()
    ours, bare = medians_in_turn([manager.get_skills_metadata, bare_loop], 51)
    print_verdict("rescan, 1,900 skills, nothing changed", ours / bare, 2, _two_stats)
    _print_times({"skillctl": ours, "scandir + stat": bare})


def watch(store):
    manager, heard, delays = SkillsManager(store), queue.Queue(), []
    skills = manager.get_skills_metadata()
    original = skills[0].path.read_bytes()
    with manager.watch(lambda _: heard.put(time.perf_counter())):
        time.sleep(2)
        for number in range(15):
            saved = time.perf_counter()
            skills[0].path.write_bytes(original + b"\n" * (number + 1))
            delays.append(heard.get(timeout=30) - saved)
            time.sleep(0.3)
        cpu = time.process_time()
        time.sleep(3)
        idle = (time.process_time() - cpu) / 3
    skills[0].path.write_bytes(original)
    title = f"save to callback, {len(skills):,} skills"
    print(f"{title:<48}{statistics.median(delays) * 1000:.0f} ms, aim 100 ms; idle CPU {idle:.1%}")


def _print_times(times):
    for name, seconds in times.items():
        print(
            f"    {name:<16}{'missing' if seconds is None else f'{seconds * 1000:>8.1f} ms'}",
            flush=True,
        )
