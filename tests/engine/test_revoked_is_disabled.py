"""No command offers, runs or ships a revoked version, and each says why."""

import json
import os
import shutil
from pathlib import Path

import pytest
from support import STORE, cli, data, git, names, skill_md, skills, snapshot, write

from skillctl import SkillError, SkillsManager

REASON = "It drops the production database"
CLAUDE = Path(".claude/skills")
CONFIG = STORE / "skillctl.toml"
FILES = {
    "skills/bad/SKILL.md": skill_md("bad", "Deploys the database."),
    "skills/bad/go.py": "print('ran')\n",
    "skills/bad/tools.py": "from skillctl import skill\n@skill\ndef go():\n    return 'ran'\n",
    "skills/bad/evals/eval_queries.json": json.dumps([{"query": "Deploy", "should_trigger": True}]),
}


@pytest.fixture
def library(github):
    repository = github("acme/kit", FILES | skills("good"))
    cli("install", "acme/kit", "-a", "claude-code")
    cli("trust", "bad")
    return repository


def revoke(name="bad", file=CONFIG):
    write(".", {file: f'[policy.revoked]\n"{data("show", name)["digest"]}" = "{REASON}."\n'})


@pytest.mark.parametrize(
    ("command", "status"),
    [
        ("sync", 3),
        ("status", 0),
        ("status --check", 3),
        ("list", 0),
        ("outdated", 0),
        ("outdated --check", 3),
        ("update", 3),
        ("run bad go.py --no-sandbox", 3),
        ("call go", 1),
        ("link codex", 0),
        ("link codex --copy", 0),
        ("export bad", 3),
        ("export --all", 0),
        ("publish site", 0),
        ("publish site bad", 3),
        ("test bad", 3),
        ("test", 0),
        ("find deploy the database --in acme/kit", 0),
        ("doctor", 3),
        ("prompt", 0),
        ("prompt --write AGENTS.md", 0),
        ("search deploy the database", 0),
    ],
)
def test_each_command_says_why(library, command, status):
    revoke()
    result = cli(*command.split(), status=status)
    assert REASON in " ".join((result.out + result.err).split())
    assert "Deploys" not in result.out or command == "list"
    made = snapshot(".", skip=[".skills", ".claude"])
    assert "bad" not in str(list(made)) and "Deploys" not in str(made)


@pytest.mark.parametrize("flags", [[], ["--copy"]])
@pytest.mark.parametrize("command", ["sync", "update", "new other", "link claude-code"])
def test_agents_lose_it_and_get_it_back_when_the_line_goes(library, command, flags):
    cli("link", "claude-code", *flags)
    revoke()
    cli(*command.split(), status=None)
    assert not os.path.lexists(CLAUDE / "bad")
    CONFIG.unlink()
    cli("sync")
    assert (CLAUDE / "bad/SKILL.md").exists()


def test_undoing_a_disable_does_not_offer_it(library):
    cli("disable", "bad")
    revoke()
    assert REASON in cli("undo").err
    assert os.listdir(CLAUDE) == ["good"]


def test_a_manager_loses_it_when_a_policy_changes(library, monkeypatch):
    policy = write("..", {"org.toml": "[policy]\n"}).absolute() / "org.toml"
    monkeypatch.setenv("SKILLCTL_POLICY", str(policy))
    with SkillsManager() as manager:
        for file in (CONFIG, policy):
            assert [each.name for each in manager.get_skills_metadata()] == ["bad", "good"]
            revoke(file=file)
            assert [each.name for each in manager.get_skills_metadata()] == ["good"]
            with pytest.raises(SkillError, match=REASON):
                manager.run_script("bad", "go.py")
            file.write_text("[policy]\n")


@pytest.mark.parametrize(
    "cache", [".pytest_cache/x", "scripts/.mypy_cache/x", "node_modules/a/x.js"]
)
def test_a_tools_cache_does_not_make_another_version(cache):
    write(STORE, {"bad/SKILL.md": skill_md("bad"), "bad/scripts/x.py": ""})
    cli("link", "claude-code")
    revoke()
    write(STORE / "bad", {cache: ""})
    assert REASON in " ".join(cli("check", status=3).out.split())
    cli("link", "claude-code")
    assert os.listdir(CLAUDE) == []


def test_a_store_below_obeys_the_policy_above(library):
    git(".", "init", "-q")
    cli("install", "acme/kit", "-a", "codex", "--dir", "pkg/.skills")
    revoke()
    cli("sync", "--recursive", status=3)
    assert os.listdir("pkg/.agents/skills") == ["good"]
    CONFIG.write_text('[policy]\ndeny = ["acme/*"]\n')
    shutil.rmtree("pkg/.skills/good")
    os.chdir("pkg")
    assert data("install", "acme/kit@good", status=3)["error"]["code"] == "policy"
    os.chdir("..")
    cli("sync", "--recursive", status=3)
    assert names("list", "--dir", "pkg/.skills") == ["bad"]


def test_a_typo_in_the_policy_lifts_no_revocation(library):
    revoke()
    with SkillsManager() as manager:
        assert len(manager.get_skills_metadata()) == 1
        CONFIG.write_text(f"{CONFIG.read_text()}[polcy]\n")
        assert len(manager.get_skills_metadata()) == 1
    for command in ("run bad go.py --no-sandbox", "call go", "prompt", "export bad"):
        assert "polcy" in cli(*command.split(), status=1).err


def test_it_is_not_called_hidden_where_agents_read_the_store_itself(monkeypatch):
    monkeypatch.setenv("SKILLS_DIR", str(CLAUDE))
    write(CLAUDE, {"bad/SKILL.md": skill_md("bad")})
    revoke(file=CLAUDE / "skillctl.toml")
    assert "archive or remove it" in " ".join(cli("status").out.split())
