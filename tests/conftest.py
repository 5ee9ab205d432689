import os
import signal
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, settings
from support import FIXTURES, Repo, Site, cli, serving

from skillctl.store.agents import known_agents

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# A shell's background jobs ignore Ctrl-C, and the programs under test would inherit that.
with suppress(ValueError):
    signal.signal(signal.SIGINT, signal.default_int_handler)
_OUTSIDE_INFLUENCES = (
    "GH_",
    "GITHUB_",
    "VIRTUAL_ENV",
    "CONDA_",
    "UV_",
    "SKILLS_",
    "SKILLCTL_",
    "GIT_",
    "XDG_",
    "LOG_LEVEL",
    "NO_COLOR",
    "NETRC",
    "OLLAMA_",
)


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Every test runs in an empty project, with a home of its own and a stand-in for GitHub."""
    agents_homes = {agent.home_variable for agent in known_agents().values()}
    for name in list(os.environ):
        is_service = name.upper().endswith(("_PROXY", "_API_KEY", "_AUTH_TOKEN", "_BASE_URL"))
        if name.startswith(_OUTSIDE_INFLUENCES) or is_service or name in agents_homes:
            monkeypatch.delenv(name)
    home = tmp_path / "home"
    home.mkdir()
    (home / ".gitconfig").write_text(
        "[user]\nname = Test\nemail = test@example.invalid\n"
        + "".join(
            f'[url "{(tmp_path / forge).as_uri()}/"]\n'
            f"insteadOf = https://{forge}.com/\ninsteadOf = git@{forge}.com:\n"
            for forge in ("github", "gitlab")
        )
    )
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("SKILLCTL_CACHE_DIR", str(home / "cache"))
    monkeypatch.setenv("SKILLCTL_STATE_DIR", str(home / "state"))
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return home


@pytest.fixture
def github(tmp_path):
    return lambda slug, files: Repo(tmp_path / "github" / slug, files)


@pytest.fixture
def site():
    with serving(Site()) as server:
        yield server


@pytest.fixture
def stocked():
    cli("install", FIXTURES)
