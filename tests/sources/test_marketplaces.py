import hashlib
import json
from pathlib import Path

import pytest
from support import STORE, cli, data, git, lock, make_zip, names, refusal, skill_md, skills, write

CLAUDE = ".claude-plugin/marketplace.json"


def market(*plugins, at=CLAUDE, **more):
    return {at: json.dumps({"name": "market", "plugins": plugins, **more})}


def entry(name, source, **more):
    return {"name": name, "source": source, **more}


def manifest(folder, **fields):
    return {f"{folder}/.claude-plugin/plugin.json".lstrip("/"): json.dumps(fields)}


def picked(*arguments):
    return [each["path"] for each in data("install", *arguments, "--dry-run")["installed"]]


def codes(result):
    return [each["code"] for each in result.get("warnings", ())]


@pytest.fixture
def far(github):
    """A plugin in another repository, which has moved on since its tag."""
    repo = github("far/kit", skills("top") | skills("one", "two", under="plugin/skills"))
    repo.pinned = repo.commit({"plugin/commands/go.md": "Go."}, tag="v1")
    repo.commit({"plugin/skills/one/SKILL.md": skill_md("one", "Later.")} | skills("new"))
    return repo


@pytest.mark.parametrize(
    "at",
    [CLAUDE]
    + [f"{f}/marketplace.json" for f in (".agents/plugins", ".github/plugin", ".cursor-plugin")],
)
def test_a_plugin_is_followed_at_its_pin_and_its_real_origin_is_locked(github, far, at):
    source = {"source": "git-subdir", "url": "far/kit", "path": "plugin", "ref": "deleted"}
    github("o/m", market(entry("kit", source | {"sha": far.pinned}), at=at))
    # A folder of that name must not stand in for the repository.
    write("far/kit", skills("impostor"))
    result = data("install", "o/m", "-s", "kit")
    assert names() == ["one", "two"]
    assert "kit (commands)" in result["warnings"][0]["message"]
    locked = lock()["skills"]["one"]
    assert (locked["source"], locked["path"]) == ("github:far/kit", "plugin/skills/one")
    assert locked["ref"] == locked["commit"] == far.pinned
    assert names("update", key="unchanged") == names("install", "o/m@kit", key="unchanged")
    (STORE / "one/SKILL.md").unlink()
    cli("sync")
    assert (STORE / "one/SKILL.md").read_text() == skill_md("one")


@pytest.mark.parametrize(
    ("source", "more", "expected"),
    [
        ({"source": "github", "repo": "far/kit"}, {}, ["new", "top"]),
        ({"source": "github", "repo": "far/kit", "ref": "v1"}, {}, ["top"]),
        ({"source": "github", "repo": "far/kit", "path": "./plugin/"}, {}, ["one", "two"]),
        ({"source": "github", "repo": "far/kit", "path": ".github/plugin"}, {}, ["new", "top"]),
        ({"source": "url", "url": "https://github.com/far/kit.git", "ref": "v1"}, {}, ["top"]),
        ({"source": "url", "url": "git@github.com:far/kit", "ref": "v1"}, {}, ["top"]),
        (
            {"source": "git-subdir", "url": "far/kit", "path": "plugin/skills"},
            {"skills": ["./two"]},
            ["two"],
        ),
    ],
)
def test_each_spelling_of_a_repository_is_followed(github, far, source, more, expected):
    github("o/m", market(entry("kit", source, **more)))
    assert names("install", "o/m", "-s", "kit", key="installed") == expected
    assert lock()["skills"][expected[0]]["ref"] == source.get("ref")


def test_a_pin_that_moved_is_followed_by_the_command_in_the_warning(github, far):
    source = {"source": "git-subdir", "url": "far/kit", "path": "plugin", "sha": far.pinned}
    repo = github("o/m", market(entry("kit", source)))
    cli("install", "o/m", "-s", "kit")
    repo.commit(market(entry("kit", source | {"sha": far.head})))
    command = cli("install", "o/m", "-s", "kit", status=1).err.split("`")[1]
    cli(*command.split()[1:])
    assert "Later." in (STORE / "one/SKILL.md").read_text()


def test_a_ref_that_is_spelled_like_the_pinned_commit_is_not_taken_for_it(github, far):
    git(far.path, "tag", far.pinned[:10])
    source = {"source": "github", "repo": "far/kit", "sha": far.pinned[:10]}
    github("o/m", market(entry("kit", source)))
    assert refusal("install", "o/m", "-s", "kit")["code"] == "digest-mismatch"


def test_an_archive_is_checked_against_its_digest_and_stays_pinned(github, site):
    content = Path(make_zip("p.zip", skills("a", under="p/skills") | manifest("p"))).read_bytes()
    source = {"source": "archive", "url": f"{site.url}/latest"}
    pin = hashlib.sha256(content).hexdigest().upper()
    github("o/m", market(entry("p", source | {"sha256": pin}), entry("loose", source)))
    changed = make_zip("q.zip", {"p/skills/a/SKILL.md": skill_md("a", "Changed.")})
    site.routes["/latest"] = Path(changed).read_bytes()
    assert refusal("install", "o/m", "-s", "p")["code"] == "digest-mismatch"
    assert picked("o/m", "-s", "loose") == ["skills/a"]
    site.routes["/latest"] = content
    cli("install", "o/m", "-s", "p")
    assert lock()["skills"]["a"]["source"] == source["url"]
    site.routes["/latest"] = Path(changed).read_bytes()
    assert names("update", key="unchanged") == ["a"]
    for command in ("outdated", "status", "sync"):
        cli(command)
    assert (STORE / "a/SKILL.md").read_text() == skill_md("a")


def test_plugins_elsewhere_are_listed_and_never_fetched_unasked(github, site):
    plugins = [
        entry("zip", {"source": "archive", "url": f"{site.url}/p.zip"}, description="Zipped."),
        entry("git", {"source": "url", "url": f"{site.url}/p.git", "ref": "v1"}),
        entry("shell", {"source": "command", "command": "touch ran"}),
    ]
    repo = github("o/m", market(*plugins))
    assert "--list" in refusal("install", "o/m")["hint"]
    assert "Zipped." in cli("install", "o/m", "--list").out
    repo.commit(skills("a"))
    assert "thing.\n\nPlugins in other sources:\n" in cli("install", "o/m", "--list").out
    listing = data("install", "o/m", "--list")
    assert [(each["name"], each["source"]) for each in listing["plugins"]] == [
        ("zip", f"{site.url}/p.zip"),
        ("git", f"{site.url}/p.git"),
        ("shell", None),
    ]
    assert codes(listing) == []
    assert names("install", "o/m", "--list", "-s", "git", key="plugins") == ["git"]
    assert codes(data("install", "o/m", "-s", "*", "--dry-run")) == []
    assert codes(data("install", "o/m", "--all")) == ["plugins-elsewhere"]
    assert "runs nothing" in refusal("install", "o/m", "-s", "shell")["message"]
    assert "'zip'" in refusal("install", "o/m", "-s", "zipp")["hint"]
    assert (site.requests, Path("ran").exists()) == ([], False)


def test_the_policy_refuses_a_plugins_source_before_it_is_contacted(github, site):
    github("o/m", market(entry("p", {"source": "archive", "url": f"{site.url}/p.zip"})))
    write(STORE, {"skillctl.toml": '[policy]\nallow = ["github:o/*"]\n'})
    assert refusal("install", "o/m", "-s", "p", status=3)["code"] == "policy"
    assert site.requests == []


def test_only_a_local_marketplace_may_name_a_path(github, far):
    sources = [
        str(far.path),
        {"source": "url", "url": far.path.as_uri()},
        {"source": "url", "url": f"git+{far.path.as_uri()}"},
        {"source": "github", "repo": str(far.path)},
        {"source": "local", "path": str(far.path)},
        "../../github/far/kit",
        {"source": "git-subdir", "url": "../../github/far/kit", "path": "."},
    ]
    files = market(*(entry(f"p{at}", each) for at, each in enumerate(sources)))
    github("o/m", files)
    for at in range(len(sources)):
        assert "on this machine" in refusal("install", "o/m", "-s", f"p{at}")["message"]
        assert picked(write("market", files), "-s", f"p{at}") == ["skills/new", "skills/top"]


def test_a_remote_marketplace_cannot_name_a_server_on_this_machine(site, monkeypatch):
    hosts = [f"{host}:{site.server_port}" for host in ("127.0.0.1", "localhost", "127.1")]
    plugins = [entry(each, {"source": "archive", "url": f"http://{each}/p.zip"}) for each in hosts]
    plugins.append(entry("git", {"source": "url", "url": f"{site.url}/p.git"}))
    # The site is the proxy too, and so stands in for the remote host.
    remote = "http://market.example/m.zip"
    site.routes[remote] = Path(make_zip("m.zip", market(*plugins) | {"README": ""})).read_bytes()
    monkeypatch.setenv("http_proxy", site.url)
    for each in plugins:
        assert "on this machine" in refusal("install", remote, "-s", each["name"])["message"]
    assert set(site.requests) == {remote}


@pytest.mark.parametrize(
    "source",
    [
        {"source": "npm", "package": "kit"},
        {"source": "github"},
        {"source": "github", "repo": ["far/kit"]},
        {"source": "github", "repo": "far/kit", "sha": "main"},
        {"source": "github", "repo": "far/kit", "sha": ["abc"]},
        {"source": "github", "repo": "far/kit", "ref": "--upload-pack=x"},
        {"source": "github", "repo": "far/kit", "path": "../x"},
        {"source": "url", "url": "ext::x"},
        {"source": "url", "url": "https://["},
        {"source": "archive", "url": "far/kit"},
        {"source": "archive", "url": "https://p.example/p.zip", "sha256": "abc"},
        None,
    ],
)
def test_an_entry_that_cannot_be_followed_is_listed_and_refused(github, source):
    github("o/m", market(entry("p", source), "junk") | skills("a"))
    assert data("install", "o/m", "--list")["plugins"][0]["problem"]
    assert refusal("install", "o/m", "-s", "p")["code"] == "invalid-source"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            manifest("p", name="p", skills="./more")
            | skills("a", under="p/skills")
            | skills("b", under="p/more"),
            ["p/skills/a", "p/more/b"],
        ),
        (
            market(entry("p", "./kits/k"), metadata={"pluginRoot": "./kits"})
            | skills("a", under="kits/k/skills"),
            ["kits/k/skills/a"],
        ),
        (
            market(entry("p", "k"), metadata={"pluginRoot": "./kits"})
            | skills("a", under="kits/k/skills"),
            ["kits/k/skills/a"],
        ),
        (market(entry("p", "./kits/k")) | {"kits/k/SKILL.md": skill_md("a")}, ["kits/k"]),
        (market(entry("p", "./")) | {"SKILL.md": skill_md("a")}, ["skills/other"]),
        (market(entry("p", "./", skills=["."])) | {"SKILL.md": skill_md("a")}, ["."]),
        (market(entry("p", "./", skills=["./skills/a"])) | skills("a"), ["skills/a"]),
        (market(entry("p", {"source": "url", "url": "./"})), ["skills/other"]),
        (
            market(entry("p", {"source": "local", "path": "./k"}))
            | skills("a", under="k/skills/x"),
            ["k/skills/x/a"],
        ),
        (
            market(entry("p", "kits/k"), at=".github/plugin/marketplace.json")
            | {"kits/k/plugin.json": '{"extensions": {"any": {"skills": ["./skills/a/"]}}}'}
            | skills("a"),
            ["skills/a"],
        ),
    ],
)
def test_a_plugins_skills_are_those_that_its_agent_would_load(github, files, expected):
    github("o/m", files | skills("other"))
    assert picked("o/m", "-s", "p") == expected


@pytest.fixture
def rivals(github):
    files = market(entry("x", "./x"), entry("y", "./y"))
    for plugin in "xy":
        files |= {f"{plugin}/skills/doctor/SKILL.md": skill_md("doctor", plugin)}
        files |= skills("same", f"only-{plugin}", under=f"{plugin}/skills")
    github("o/m", files)


def test_a_name_that_two_plugins_use_is_reported_with_the_way_to_pick(rivals):
    result = data("install", "o/m@doctor")
    assert result["installed"][0]["path"] == "x/skills/doctor"
    assert "--skill y/skills/doctor" in result["warnings"][0]["message"]
    assert codes(data("install", "o/m@same")) == []


def test_a_pick_by_plugin_gets_all_of_it_but_displaces_nothing(rivals):
    assert picked("o/m", "-s", "y") == ["y/skills/doctor", "y/skills/only-y", "y/skills/same"]
    assert len(picked("o/m", "-s", "y", "-s", "x")) == 4
    cli("install", "o/m", "-s", "y")
    result = data("install", "o/m", "-s", "x")
    found = {key: [each["path"] for each in result[key]] for key in ("installed", "skipped")}
    assert found == {"installed": ["x/skills/only-x"], "skipped": ["x/skills/doctor"]}
    assert lock()["skills"]["doctor"]["path"] == "y/skills/doctor"


def test_a_skill_keeps_its_name_and_the_plugin_of_that_name_has_a_prefix(github):
    github("o/m", market(entry("p", "./p")) | skills("p", "q", under="p/skills"))
    assert "--skill plugin:p" in cli("install", "o/m@p").err
    assert names() == ["p"]
    assert names("install", "o/m", "-s", "plugin:p", key="installed") == ["q"]


def test_only_the_plugin_that_was_asked_for_is_spoken_of(github):
    files = market(entry("p", "./p"), entry("q", "./q"), entry("far", {"source": "npm"}))
    files |= skills("a", under="p/skills") | manifest("p", name="p", mcpServers={"s": {}})
    files |= {"p/hooks/hooks.json": "{}", "p/agents/a.md": "", "p/commands/c.md": ""}
    github("o/m", files | {"q/.claude-plugin/plugin.json": "{{", "q/agents/a.md": ""})
    assert codes(data("install", "o/m@a", "--dry-run")) == []
    (warning,) = data("install", "o/m", "-s", "p", "--dry-run")["warnings"]
    assert "p (commands, subagents, hooks, MCP servers)" in warning["message"]
    assert "no skills, only subagents" in refusal("install", "o/m", "-s", "q")["message"]
    assert codes(data("install", "o/m")) == ["ignored-file", "plugins-elsewhere", "plugin-parts"]


def test_a_marketplace_that_points_at_itself_is_not_elsewhere(github):
    files = market(entry("p", {"source": "url", "url": "https://github.com/O/m.git"})) | skills("a")
    repo = github("o/m", files)
    git(repo.path, "checkout", "-qb", "dev")
    repo.commit(skills("b") | manifest("", name="p"))
    git(repo.path, "checkout", "-q", "main")
    assert data("install", "o/m", "--list")["plugins"] == []
    assert codes(data("install", "o/m", "--dry-run")) == []
    assert picked("o/m#dev", "-s", "p") == ["skills/a", "skills/b"]
    git(repo.path, "checkout", "-q", "dev")
    assert codes(data("install", repo.path)) == []


def test_a_plugin_at_a_path_that_no_system_can_hold_is_refused():
    write("m", market(entry("p", "~a\0")))
    assert refusal("install", "m", "-s", "p")["code"] == "invalid-source"
