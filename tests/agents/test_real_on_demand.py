"""Each real agent finds and reads a skill that it does not list, with the printed permission.

ON_DEMAND_SOURCE may name a real collection, which is installed beside the skill.
"""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
from support import ROOT, cli, data, git, skill_md, skills, write

from skillctl.formats.tokens import estimate_tokens

pytestmark = pytest.mark.skipif(not os.environ.get("REAL_AGENTS"), reason="needs `make agents`")
# Each agent's call that takes up the small skill, its shell tool, and that tool's argument.
TOOLS = {
    "claude-code": (["Skill", {"skill": "skillctl"}], "Bash", "command"),
    "codex": (
        ["exec_command", {"cmd": "cat .agents/skills/skillctl/SKILL.md"}],
        "exec_command",
        "cmd",
    ),
    "gemini-cli": (["activate_skill", {"name": "skillctl"}], "run_shell_command", "command"),
    "github-copilot": (["skill", {"skill": "skillctl"}], "bash", "command"),
    "opencode": (["skill", {"name": "skillctl"}], "bash", "command"),
}
PATH = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def ask(agent, prompt, home):
    import real_agents

    # Gemini CLI would be allowed every skill.
    drop = ("--allowed-tools", "activate_skill")
    program, *rest = (each for each in real_agents.COMMANDS[agent] if each not in drop)
    command = ["env", f"PYTHONPATH={ROOT}", program, *rest, prompt]
    done = real_agents.run(command, home)
    assert done.status == 0, done.err
    return [json.dumps(each["body"]) for each in done.requests if each["body"].get("tools")]


def grant(printed, home):
    """Do as the printed permission says."""
    first, _, rule = printed.partition("\n")
    if "login shell" in first:
        write(home, {".bash_profile": f"export PATH={shlex.quote(PATH)}\n"})
    elif "~/" in first:
        write(home, {first.partition("~/")[2].removesuffix(":"): rule})


@pytest.mark.parametrize("agent", TOOLS)
def test_a_model_finds_and_reads_a_skill(agent, home, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PATH", PATH)
    git(Path.cwd(), "init")
    files = skills(*(f"filler-{n}" for n in range(200))) | {
        "skills/zither/SKILL.md": skill_md("zither", "Tunes a zither.", "Turn the third peg.\n"),
        "skills/secret/SKILL.md": skill_md("secret", "Off.", "Not for models.\n"),
    }
    cli("install", write(tmp_path / "source", files), "--all")
    if source := os.environ.get("ON_DEMAND_SOURCE"):
        cli("install", source, "--all", "--approve")
    cli("disable", "secret")
    before = ask(agent, "hello", home)[0]
    (linked,) = data("link", agent, "--on-demand")["linked"]
    growth = estimate_tokens(ask(agent, "hello", home)[0]) - estimate_tokens(before)
    print(f"{agent}: {len(os.listdir('.skills')) - 3} skills add {growth} tokens")
    assert 0 < growth < 200

    take_up, shell, key = TOOLS[agent]
    commands = ["search --for-model 'tune a zither'", "show --for-model zither"]
    commands += ["show --for-model secret"]
    # The other two run any command unasked, with or without skillctl.
    if "needs no permission" not in linked["permission"]:
        commands += ["show secret", "enable secret", "show --for-model secret"]
        commands += [f"show --for-model zither{end} skillctl show secret" for end in ";\n"]
    about = {"description": "A step"} if shell == "bash" else {}
    steps = [take_up, *([shell, {key: f"skillctl {each}", **about}] for each in commands)]
    write(home, {"script.json": json.dumps(steps)})
    grant(linked["permission"], home)
    last = ask(agent, "hello [script]", home)[-1]
    for text in ("Install nothing unasked", "zither: Tunes a zither", "Turn the third peg"):
        assert text in last
    assert "Not for models" not in last
    used = {each["name"]: each["agents"] for each in data("usage")["skills"] if each["uses"]}
    assert used == {"zither": {agent: 1}}


def test_a_fresh_clone_has_its_skills_in_the_first_conversation(home, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    monkeypatch.setenv("PATH", PATH)
    git(Path.cwd(), "init")
    cli("install", write(tmp_path / "source", skills("zither")), "-a", "claude")
    for each in (".claude/skills", ".skills/zither", ".skills/.skillctl"):
        shutil.rmtree(each)
    page = (ROOT / "docs/teams.md").read_text(encoding="utf-8")
    write(".", {".claude/settings.json": re.search(r"(?s)```json\n(.*?)```", page)[1]})
    assert "zither: Does a thing" in ask("claude-code", "hello", home)[0]
