"""The model of each agent, held to what the real one listed. `make agents` records that anew."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from probes import BY_NAME, QUESTIONS
from support import ROOT, data, needs_links, require

from skillctl.agents.reading import read_on_disk
from skillctl.rules import agent_rules
from skillctl.store.agents import known_agents, modelled_agents

RECORDINGS = Path(__file__).with_name("recordings")
ABOUT_ROOM = (
    *("crowded", "small_model", "larger_share", "short_descriptions", "names_only"),
    *("more_tokens", "crowded_by_plugins"),
)


def recording(question):
    return json.loads((RECORDINGS / f"{question}.json").read_text(encoding="utf-8"))


def enter(question, root, monkeypatch):
    scenario = question.make(question.agent)
    if any(isinstance(each, Path) for each in scenario.files.values()):
        require(needs_links)
    for path, text in recording(question).get("written", {}).items():
        scenario.set(path, text)
    for name, value in scenario.build(root).items():
        monkeypatch.setenv(name, value)
    return scenario


@pytest.mark.parametrize("question", BY_NAME, ids=str)
def test_the_list_has_the_names_that_the_agent_sent(question, tmp_path, monkeypatch):
    enter(question, tmp_path, monkeypatch)
    listed = [
        " ".join([each["name"], *re.findall("zq[a-z0-9]+qz", each["description"])])
        for each in data("list", "--agent", question.agent)["skills"]
        if each["state"] == "offered" or "stays in the list" in each["reason"]
    ]
    assert sorted(listed) == recording(question)["listed"]


@pytest.mark.parametrize(
    "question",
    [each for each in QUESTIONS if each.make.__name__ not in ABOUT_ROOM and each not in BY_NAME],
    ids=str,
)
def test_the_model_offers_what_the_agent_listed(question, tmp_path, monkeypatch):
    enter(question, tmp_path, monkeypatch)
    skills = data("list", "--agent", question.agent)["skills"]
    offered = {
        Path(each["path"]).relative_to(tmp_path).as_posix()
        for each in skills
        if each["state"] == "offered" and not each.get("builtin")
    }
    listed = set(recording(question)["listed"])
    if question.make.__name__ == "untrusted":
        # With no terminal it will not start there, so its per-user skills go unseen.
        offered = {each for each in offered if each.startswith("project/")}

    def tie(path):
        """Of two in one folder any may win, and for OpenCode of two anywhere."""
        is_any = known_agents()[question.agent].same_name == "any" and "/pair" in path
        return path.rpartition("/")[2] if is_any else re.sub(r"/twin-[ab]$", "/twin", path)

    ours, theirs = Counter(map(tie, offered)), Counter(map(tie, listed))
    assert (list(ours - theirs), list(theirs - ours)) == ([], [])


@pytest.mark.parametrize(
    "question", [each for each in QUESTIONS if each.make.__name__ in ABOUT_ROOM], ids=str
)
def test_the_estimate_of_room_is_within_three_skills(question, tmp_path, monkeypatch):
    scenario = enter(question, tmp_path, monkeypatch)
    data("link", question.agent)
    lines = recording(question)["listed"].values()
    whole = [each for each in lines if question.agent == "codex" or not each.endswith(":")]
    problems = data("doctor")["problems"]
    title = known_agents()[question.agent].name
    messages = "\n".join(each["message"] for each in problems)
    said = re.search(rf"{title} has room.*leave out about (\d+)", messages)
    dropped = len(scenario.probes) - len(whole)
    if question.make.__name__ == "names_only":
        # These have no description by the user's choice.
        dropped -= 15
    assert bool(said) == bool(dropped)
    assert abs((int(said[1]) if said else 0) - dropped) <= 3


def test_every_rule_is_probed(tmp_path, monkeypatch):
    broken = set()
    for question in QUESTIONS:
        if str(question) in ("codex/headers", "codex/folders"):
            root = tmp_path / question.make.__name__
            probes = enter(question, root, monkeypatch).probes.values()
            broken |= {rule.id for each in probes for rule in read_on_disk(str(root / each)).rules}
    assert {rule.id for rule in agent_rules._rules()} - broken == set()


def test_the_docs_name_the_recorded_versions():
    page = (ROOT / "docs/agents.md").read_text(encoding="utf-8")
    assert {each.agent for each in QUESTIONS} == set(modelled_agents())
    for question in QUESTIONS:
        assert f"{known_agents()[question.agent].name} {recording(question)['version']}" in page
