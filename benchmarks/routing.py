"""Measure how often `route` puts the right skill first.

    python benchmarks/routing.py --toole DIR
    python benchmarks/routing.py --long-tasks REPO REPO...

DIR holds ToolE's catalog.jsonl and queries.jsonl. For the long tasks, give clones of the
repositories that benchmarks/README.md names; the last one only fills the store up.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import tempfile
import time
import zlib
from pathlib import Path

from skillctl import SkillError, SkillsManagementManager, SkillsManager

LONG_TASKS = ("direct", "indirect")
STORE_SIZE = 1100
EXAMPLES_EACH = 3


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def toole_store(folder, scratch):
    """Returns the store, and the queries with each tool called by its name in that store."""
    tools = read_lines(folder / "catalog.jsonl")
    for number, tool in enumerate(tools):
        source = scratch / "toole-source" / str(number)
        source.mkdir(parents=True)
        header = "".join(f"{key}: {json.dumps(tool[key], ensure_ascii=False)}\n" for key in tool)
        (source / "SKILL.md").write_text(f"---\n{header}---\n", encoding="utf-8")
    manager = SkillsManagementManager(scratch / "toole")
    manager.install_skill(scratch / "toole-source", skills=["*"])
    names = {skill.frontmatter["name"]: skill.name for skill in manager.list_skills()}
    queries = read_lines(folder / "queries.jsonl")
    return scratch / "toole", [
        query | {"relevant": [names[name] for name in query["relevant"]]} for query in queries
    ]


def give_examples(store, queries, seed):
    """Write up to three queries of each tool into its skill, as examples, and return them."""
    examples = {}
    for query in random.Random(seed).sample(queries, len(queries)):
        texts = examples.setdefault(query["relevant"][0], [])
        texts += [query["query"]] * (len(texts) < EXAMPLES_EACH)
    for name, texts in examples.items():
        cases = [{"query": text, "should_trigger": True} for text in texts]
        (store / name / "eval_queries.json").write_text(json.dumps(cases), encoding="utf-8")
    return {text for texts in examples.values() for text in texts}


def is_held_out(query):
    """Half of the queries. The weights of examples were chosen with the other half as the test."""
    return zlib.crc32(query["query"].encode()) % 2 == 1


def real_store(repositories, scratch):
    """All the skills of each repository, then a seeded sample of the last, up to STORE_SIZE."""
    store = scratch / "real"
    store.mkdir()
    for number, repository in enumerate(repositories):
        manager = SkillsManagementManager(scratch / f"real-{number}")
        manager.install(repository, all=True, approve=True)
        skills = [skill for skill in manager.list_skills() if not (store / skill.name).exists()]
        room = max(STORE_SIZE - len(os.listdir(store)), 0)
        for skill in random.Random(0).sample(skills, min(room, len(skills))):
            skill.base_dir.rename(store / skill.name)
    return store


def measure(title, store, queries):
    manager = SkillsManager(store)
    size = len(manager.get_skills_metadata())
    for mode in ("default", "semantic"):
        try:
            manager.route("warm up", semantic=mode == "semantic")
        except SkillError as error:
            print(f"{title:<12}{mode:<10}missing: {error}")
            continue
        first = among_five = 0
        times = []
        for query in queries:
            began = time.perf_counter()
            found = [m.name for m in manager.route(query["query"], semantic=mode == "semantic")]
            times.append(time.perf_counter() - began)
            first += bool(set(found[:1]) & set(query["relevant"]))
            among_five += bool(set(found) & set(query["relevant"]))
        print(
            f"{title:<12}{mode:<10}{size:>6}{len(queries):>9}{first / len(queries):>7.3f}"
            f"{among_five / len(queries):>7.3f}{statistics.median(times) * 1000:>8.1f} ms"
        )


def measure_toole(store, queries, draws):
    """Measure all the queries without examples; then the held-out ones, without and with them.

    Examples that are drawn from all the queries use up those of the rare tools, which are the
    easier ones. Drawn from the other half they do not, but a rare tool may get fewer than three.
    """
    measure("ToolE", store, queries)
    other_half = [query for query in queries if not is_held_out(query)]
    for title, pool in (("from all", queries), ("from half", other_half)):
        for seed in range(1, draws + 1):
            copy = shutil.copytree(store, store.with_name(f"{title} {seed}"))
            given = give_examples(copy, pool, seed)
            rest = [q for q in queries if is_held_out(q) and q["query"] not in given]
            if seed == 1:
                measure("without", store, rest)
            measure(f"{title} {seed}", copy, rest)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--toole", type=Path, metavar="DIR")
    parser.add_argument("--draws", type=int, default=3, help="how often to draw ToolE's examples")
    parser.add_argument("--long-tasks", nargs="+", metavar="REPO")
    options = parser.parse_args()
    if not (options.toole or options.long_tasks):
        parser.error("give --toole, --long-tasks or both")
    print(
        f"{'set':<12}{'mode':<10}{'skills':>6}{'queries':>9}{'hit@1':>7}{'hit@5':>7}{'median':>11}"
    )
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SKILLCTL_CACHE_DIR"] = f"{scratch}/cache"
        if options.toole:
            measure_toole(*toole_store(options.toole, Path(scratch)), options.draws)
        if options.long_tasks:
            store = real_store(options.long_tasks, Path(scratch))
            for kind in LONG_TASKS:
                measure(kind, store, read_lines(Path(__file__).with_name(f"{kind}-tasks.jsonl")))


if __name__ == "__main__":
    main()
