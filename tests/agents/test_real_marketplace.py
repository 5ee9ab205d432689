"""Real agents install what `publish --marketplace` and `export` wrote, by their own commands."""

import os
from pathlib import Path

import pytest
from support import STORE, Repo, cli, data, skills, write

pytestmark = pytest.mark.skipif(not os.environ.get("REAL_AGENTS"), reason="needs `make agents`")
URL = "https://git.test/acme.git"
UPDATES = {
    "claude-code": "claude plugin marketplace update acme && claude plugin update {}@acme",
    "codex": "codex plugin marketplace upgrade",
    "github-copilot": "copilot plugin update {}@acme",
    "gemini-cli": "yes | gemini extensions update {}",
}


@pytest.fixture
def agents(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent)
    import real_agents

    return real_agents


def fill_store(edition):
    """Each edition adds skills, since Codex lists a plugin's skills only by their names."""
    write(STORE, skills(f"zqloose{edition}", under="."))
    files = skills(f"zqplugin{edition}")
    write(
        STORE / "kit", files | {".claude-plugin/plugin.json": '{"name": "kit", "version": "1.0.0"}'}
    )


@pytest.mark.parametrize("agent", UPDATES)
def test_an_agent_installs_a_marketplace_and_gets_the_next_commit(agent, agents, tmp_path):
    repo = Repo(tmp_path / "acme", {})
    home = write(
        tmp_path / "theirs", {".gitconfig": f'[url "file://{repo.path}"]\ninsteadOf = {URL}\n'}
    )
    project = write(tmp_path / "elsewhere", {"README.md": ""})
    plugins = {"acme": "zqloose"} | ({} if agent == "gemini-cli" else {"kit": "zqplugin"})
    # Copilot unpacks itself into the cache, which takes longer than a run.
    cache = {"XDG_CACHE_HOME": str(agents.INSTALLATION.resolve() / "cache")}
    for edition in ("one", "two"):
        fill_store(edition)
        commands = data("publish", repo.path, "--marketplace")["install"][agent]
        repo.commit({})
        commands = [f"yes | {each.replace('URL', URL)}" for each in commands]
        if edition == "two":
            commands = list(dict.fromkeys(map(UPDATES[agent].format, plugins)))
        if agent == "claude-code":
            commands.append(f"claude plugin validate --strict {repo.path}")
        done = agents.run(["sh", "-c", " && ".join(commands)], home, project, cache)
        assert done.status == 0, done.out + done.err
        sent = str(agents.ask(agent, "hello", home, project, cache).requests)
        assert [word for word in plugins.values() if word + edition not in sent] == []


def test_claude_code_loads_a_plugins_zip(agents, tmp_path):
    fill_store("one")
    cli("export", "kit")
    command = ["claude", "--plugin-dir", Path("kit.zip").resolve(), "-p", "hello"]
    assert "kit:zqpluginone" in str(agents.run(command, tmp_path / "theirs").requests)
