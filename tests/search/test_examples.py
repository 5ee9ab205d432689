"""Routing by example requests, and the index that whitelists share."""

import json
import time

import pytest
from support import STORE, cli, data, names, skill_md, write

from skillctl import SkillsManager

CASES = [
    {"query": "book a zeppelin", "should_trigger": True},
    {"query": "hire a submarine", "should_trigger": False},
]


def header(lines):
    return {"SKILL.md": f"---\nname: trips\ndescription: Plan travel.\n{lines}\n---\nSteps.\n"}


def routed(query, manager=None):
    return [match.name for match in (manager or SkillsManager()).route(query)]


@pytest.mark.parametrize(
    "files",
    [
        header("when_to_use: To book a zeppelin. Do NOT use for a submarine."),
        header("when-to-use: |\n  A zeppelin.\n  Don't use when:\n  - a submarine"),
        header("triggers: [zeppelin, not for a submarine]"),
        header("triggers: {positive: [zeppelin], negative: [submarine]}"),
        header("metadata:\n  triggers: airship, zeppelin"),
        header(f"examples: {json.dumps(CASES)}"),
        header("examples:\n- {input: zeppelin, output: submarine}"),
        {"eval_queries.json": json.dumps(CASES)},
        {"eval_queries.json": f"// Mine.\n{json.dumps(CASES)[:-1]},]".encode("utf-16")},
        {"evals/sets/train.json": json.dumps([*CASES, {"query": "submarine"}, 7, {"query": []}])},
        {"evals/a.json": json.dumps([CASES[0], CASES[1] | {"should_trigger": "false"}])},
        {
            "evals/evals.json": json.dumps(
                {
                    "evals": [
                        {"prompt": "book a zeppelin", "expected_output": "submarine"},
                        {"prompt": "a submarine", "should_trigger": False},
                        {"prompt": "hire a submarine"},
                    ]
                }
            ),
            "evals/negative.json": json.dumps(CASES[1:]),
            "evals/broken.json": b"[\xff" * 9000,
            "other.json": '[{"query": "submarine", "should_trigger": true}]',
        },
    ],
    ids=range(12),
)
def test_examples_count_but_never_those_that_should_not_trigger(files):
    write(STORE / "trips", header("") | files)
    assert (routed("zeppelin"), routed("submarine")) == (["trips"], [])


def test_a_description_outweighs_an_example():
    write(STORE / "trips", header("triggers: [zeppelin]"))
    write(STORE, {"z/SKILL.md": skill_md("z", "Repair a zeppelin.")})
    assert routed("zeppelin") == ["z", "trips"]


def test_the_index_follows_the_files_of_examples():
    write(STORE / "trips", header("") | {"evals/deep/old.json": "[]"})
    manager = SkillsManager()
    for path, word in [("deep/old", "zeppelin"), ("deep/old", "gondola"), ("deep/new", "blimp")]:
        time.sleep(0.05)
        assert routed(word, manager) == []
        write(STORE, {f"trips/evals/{path}.json": json.dumps([CASES[0] | {"query": word}])})
        assert routed(word, manager) == names("search", word, key="results") == ["trips"]
    assert routed("zeppelin", manager) == []


def test_new_scaffolds_a_file_that_routing_reads():
    assert "evals/eval_queries.json" in data("new", "trips", "--examples")["files"]
    cli("validate", "trips")
    file = STORE / "trips/evals/eval_queries.json"
    assert {case["should_trigger"] for case in json.loads(file.read_text())} == {True, False}
    file.write_text(file.read_text().replace('""', '"book a zeppelin"', 1))
    assert routed("zeppelin") == ["trips"]


def test_whitelists_share_one_index_and_see_only_their_own_skills(home):
    write(STORE, {f"s{n}/SKILL.md": skill_md(f"s{n}", f"Fly zeppelin {n}.") for n in range(30)})
    cli("disable", "s0")
    everything = {match.name: match for match in SkillsManager().route("zeppelin", 99)}
    managers = [SkillsManager(whitelist=[f"s{n}"]) for n in range(30)]
    found = [manager.route("zeppelin") for manager in managers]
    assert found == [[], *([everything[f"s{n}"]] for n in range(1, 30))]
    write(STORE, {"s1/SKILL.md": skill_md("s1", "Dive."), "s2/SKILL.md": skill_md("s2", "Dive.")})
    assert [routed("dive", manager) for manager in managers[1:4]] == [["s1"], ["s2"], []]
    assert len(list((home / "cache/search").iterdir())) == 1
