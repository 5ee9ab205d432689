import os
import subprocess
import time
from pathlib import Path

import pytest
from support import (
    PROGRAM,
    STORE,
    Repo,
    cli,
    data,
    git,
    git_over_http,
    lock,
    names,
    needs_git,
    on_terminal,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    write,
)

from skillctl.sources.source import Source


@pytest.fixture
def repo(github):
    repo = github("acme/kit", skills("a", "b"))
    repo.first = repo.commit({"skills/a/run.sh": "#!/bin/sh\n"}, tag="v1")
    git(repo.path, "checkout", "-q", "-b", "feature/x")
    repo.branch = repo.commit({"skills/a/branch.md": "branch"})
    git(repo.path, "checkout", "-q", "main")
    repo.commit({"skills/a/main.md": "main", "README.md": ""})
    return repo


@pytest.mark.parametrize(
    ("source", "expected", "ref"),
    [
        ("github:acme/kit", "ab", None),
        ("acme/kit", "ab", None),
        ("acme/kit@b", "b", None),
        ("github.com/acme/kit@b", "b", None),
        ("acme/kit@b#v1", "b", "v1"),
        ("acme/kit/skills/a", "a", None),
        ("github:acme/kit/skills/a#feature/x", "a", "feature/x"),
        ("github.com/acme/kit", "ab", None),
        ("https://github.com/acme/kit.git", "ab", None),
        ("https://github.com/acme/kit/?tab=readme-ov-file#readme", "ab", None),
        ("github.com/acme/kit?tab=readme-ov-file#install", "ab", None),
        ("https://github.com/acme/kit/blob/main/skills/a/main.md", "a", "main"),
        ("https://github.com/acme/kit/blob/main/README.md", "ab", "main"),
        ("https://github.com/acme/kit/tree/v1", "ab", "v1"),
        ("https://github.com/acme/kit/tree/feature/x/skills/a", "a", "feature/x"),
        ("https://github.com/acme/kit/blob/main/skills/b/SKILL.md#usage", "b", "main"),
    ],
)
def test_every_spelling_of_a_github_source(repo, source, expected, ref):
    assert names("install", source, key="installed") == list(expected)
    commit = {"v1": repo.first, "feature/x": repo.branch}.get(ref, repo.head)
    for name, entry in lock()["skills"].items():
        assert entry.pop("tag", None) == (ref if ref == "v1" else None)
        assert list(entry) == ["source", "ref", "path", "commit", "digest"]
        assert list(entry.values())[:4] == ["github:acme/kit", ref, f"skills/{name}", commit]


@pytest.mark.parametrize(
    "source",
    [
        "gitlab:acme/kit/skills/a",
        "gitlab:group/sub/kit.git/skills/a",
        "https://gitlab.com/acme/kit/-/tree/main/skills/a?ref_type=heads",
        "https://gitlab.com/group/sub/kit/-/blob/main/skills/a/SKILL.md",
    ],
)
def test_gitlab_sources(tmp_path, source):
    for slug in ("acme/kit", "group/sub/kit"):
        Repo(tmp_path / "gitlab" / slug, skills("a", "b"))
    assert names("install", source, key="installed") == ["a"]


@pytest.mark.parametrize("page", ["tags", "releases"])
def test_the_page_of_a_gitlab_tag(tmp_path, page):
    repo = Repo(tmp_path / "gitlab/acme/kit", {})
    repo.commit(skills("a"), tag="v1")
    repo.commit(skills("b"))
    assert names("install", f"gitlab.com/acme/kit/-/{page}/v1", key="installed") == ["a"]


@pytest.mark.parametrize("typed", ["git.invalid/group/sub/kit", "git.invalid:8443/acme/kit"])
def test_an_address_without_its_scheme_is_spelled_out(typed):
    assert f"https://{typed}" in refusal("install", typed)["hint"]


def test_a_subgroup_that_was_taken_for_the_repository_is_explained(tmp_path):
    Repo(tmp_path / "gitlab/group/sub/kit", skills("a"))
    assert "group/sub/repo.git" in refusal("install", "gitlab:group/sub/kit")["hint"]


def test_a_repository_that_only_ssh_reaches_gets_that_spelling(repo, home, tmp_path):
    config = (home / ".gitconfig").read_text().replace("insteadOf = https://github.com/\n", "")
    closed = f'[url "{(tmp_path / "closed").as_uri()}/"]\ninsteadOf = https://github.com/\n'
    write(home, {".gitconfig": config + closed})
    assert "write git@github.com:acme/kit," in refusal("install", "acme/kit")["hint"]
    assert names("install", "git@github.com:acme/kit", key="installed") == ["a", "b"]


def test_other_git_addresses(repo, home):
    git(
        ".",
        "config",
        "--global",
        f"url.{repo.path.as_uri()}.insteadOf",
        "https://example.invalid/kit",
    )
    sources = [
        "git@github.com:acme/kit",
        repo.path.as_uri(),
        str(repo.path),
        "https://example.invalid/kit",
    ]
    for number, source in enumerate(sources):
        cli("install", f"{source}#v1", "--dir", number)
        assert lock(str(number))["skills"]["a"]["commit"] == repo.first


@pytest.mark.parametrize("length", [40, 8])
@pytest.mark.parametrize("protocol", ["2", "0"])
def test_a_commit_installs_even_where_the_server_refuses_ids(repo, length, protocol):
    git(".", "config", "--global", "protocol.version", protocol)
    older = repo.commit({"skills/a/main.md": "older"})
    repo.commit({"skills/a/main.md": "newer"})
    cli("install", f"acme/kit#{older[:length]}")
    assert (STORE / "a/main.md").read_text() == "older"


def test_wrong_refs_paths_and_repositories_are_explained(repo):
    assert "#v1" in refusal("install", "acme/kit@v1")["hint"]
    assert "main" in refusal("install", "acme/kit#mian")["hint"]
    assert refusal("install", f"acme/kit#{'1' * 40}")["code"] == "ref-not-found"
    assert "skills/z" in refusal("install", "acme/kit/skills/z")["message"]
    assert refusal("install", "acme/absent")["code"] == "source-not-found"
    for source in ("acme/kit#--upload-pack=x", "ext::sh -c x", "github:acme/kit/../x", "ftp://x/y"):
        assert refusal("install", source)["code"] == "invalid-source"


def test_an_existing_path_wins_over_the_shorthand(repo):
    write("acme/kit", skills("local"))
    assert names("install", "acme/kit", key="installed") == ["local"]


def test_files_are_the_repositorys_whatever_git_is_told_to_convert(github):
    files = {
        "SKILL.md": skill_md("root"),
        "scripts/run": "#!/bin/sh\n",
        "dos.txt": "a\r\nb",
        "é $HOME": "",
    }
    repo = github("acme/root", files | {".gitattributes": "scripts export-ignore\n*.md eol=crlf\n"})
    git(".", "config", "--global", "core.autocrlf", "true")
    cli("install", "acme/root")
    assert snapshot(STORE / "root") == snapshot(repo.path, skip=[".git"])


def test_hundreds_of_files_of_every_size_arrive_whole(github):
    files = {f"skills/a/notes/{number}.md": f"{number}\n" * number for number in range(300)}
    others = {"skills/a/large.bin": bytes(range(256)) * 9000, "skills/a/run.sh": "#!/bin/sh\n"}
    repo = github("acme/many", skills("a") | files | others)
    cli("install", "acme/many")
    assert snapshot(STORE / "a") == snapshot(repo.path / "skills/a")


def test_only_the_wanted_skills_blobs_are_fetched(github, home):
    repo = github("acme/big", skills("a", "b") | {"skills/b/big": "b" * 99, "video.bin": "v" * 99})

    def has(path):
        (cache,) = (home / "cache/git").glob("*/")
        blob = git(repo.path, "rev-parse", f"HEAD:{path}")
        return blob in git(cache, "cat-file", "--batch-all-objects", "--batch-check")

    cli("install", "acme/big@a")
    assert has("skills/a/SKILL.md")
    assert not has("skills/b/SKILL.md")
    cli("install", "acme/big", "--list")
    assert has("skills/b/SKILL.md")
    assert not has("skills/b/big")
    cli("install", "acme/big")
    assert not has("video.bin")


def test_a_server_without_filters_and_a_stale_lock_are_no_obstacle(repo, home):
    git(repo.path, "config", "uploadpack.allowFilter", "false")
    cli("install", "acme/kit@a#v1")
    (cache,) = (home / "cache/git").glob("*/")
    (cache / "shallow.lock").touch()
    assert names("install", "acme/kit@b", key="installed") == ["b"]


def test_inside_a_git_hook_the_users_repository_is_left_alone(repo, monkeypatch):
    git(".", "init", "-q")
    before = snapshot(".git")
    for name, path in {
        "DIR": "",
        "INDEX_FILE": "index",
        "OBJECT_DIRECTORY": "objects",
        "WORK_TREE": "..",
    }.items():
        monkeypatch.setenv(f"GIT_{name}", os.path.abspath(f".git/{path}"))
    assert names("install", "acme/kit", key="installed") == ["a", "b"]
    assert snapshot(".git") == before


def test_a_submodule_is_left_out_with_a_warning(github):
    repo = github("acme/sub", skills("a"))
    git(repo.path, "update-index", "--add", "--cacheinfo", f"160000,{repo.head},skills/a/vendor")
    git(repo.path, "commit", "-qm", "Add a submodule")
    assert "vendor, a git submodule" in cli("install", "acme/sub").err


def test_a_plain_url_is_recognised_as_git_and_its_password_is_never_stored(repo, site, home):
    git_over_http(site, repo, login="Basic bWU6czNjcmV0")
    result = cli("install", site.url.replace("//", "//me:s3cret@") + "/kit", "-v")
    assert lock()["skills"]["a"]["source"] == f"{site.url}/kit"
    assert "s3cret" not in result.err + str(snapshot(".", skip=[])) + str(snapshot(home))


def test_a_remote_that_wants_a_password_fails_at_once_without_a_terminal(repo, site):
    git_over_http(site, repo, login="Basic bWU6czNjcmV0")
    assert refusal("install", f"git+{site.url}/kit")["code"] == "authentication"


@posix_only
def test_on_a_terminal_git_may_ask_for_the_password(repo, site):
    git_over_http(site, repo, login="Basic bWU6czNjcmV0")
    git(".", "config", "--global", "credential.helper", "store")
    askpass = write(
        "..", {"askpass": '#!/bin/sh\n[ "$GIT_TERMINAL_PROMPT" != 0 ] && echo s3cret\n'}
    )
    address = site.url.replace("//", "//me@")
    env = {"GIT_ASKPASS": os.path.abspath(askpass / "askpass")}
    assert on_terminal("install", f"git+{address}/kit", env=env)[0] == 0
    assert names() == ["a", "b"]


@needs_git
def test_a_timeout_is_called_a_timeout(site, monkeypatch):
    site.routes["/kit.git/info/refs"] = lambda _: time.sleep(5)
    monkeypatch.setenv("SKILLCTL_TIMEOUT", "1")
    assert refusal("install", f"{site.url}/kit.git")["code"] == "timeout"


@posix_only
def test_ctrl_c_ends_a_hanging_fetch(site):
    site.routes["/kit.git/info/refs"] = lambda _: time.sleep(30)
    process = subprocess.Popen([*PROGRAM, "install", f"{site.url}/kit.git"], stderr=subprocess.PIPE)
    while not site.requests:
        time.sleep(0.02)
    process.send_signal(2)
    assert b"Traceback" not in process.communicate(timeout=20)[1]
    assert process.returncode == 130
    assert not Path(".skills").exists()


def test_the_same_repository_spelled_otherwise_or_a_lost_entry_is_no_clash(repo):
    cli("install", repo.path.as_uri())
    assert names("install", f"{repo.path.as_uri()}/", key="unchanged") == ["a", "b"]
    entries = lock()
    (STORE / "skillctl.lock").unlink()
    cli("install", repo.path.as_uri())
    assert lock() == entries


POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'0' * 64}\nsize 812\n"


def test_a_file_that_moves_to_lfs_keeps_its_old_version(repo):
    cli("install", "acme/kit")
    repo.commit({"skills/a/main.md": POINTER, "skills/b/new.md": "x"})
    assert "Git LFS" in cli("update", status=1).err
    assert (STORE / "a/main.md").read_text() == "main"
    assert (STORE / "b/new.md").exists()


def test_a_skill_with_lfs_pointers_is_not_installed(repo):
    repo.commit({"skills/a/model.bin": POINTER})
    for source in ("acme/kit", repo.path):
        assert "model.bin" in refusal("install", source, "--skill", "a")["message"]
    assert names("install", "acme/kit", key="installed") == ["b"]


def test_pointers_that_were_stored_come_back_from_a_lock_or_an_export(repo, monkeypatch):
    repo.commit({"skills/a/model.bin": POINTER})
    with monkeypatch.context() as as_released:
        as_released.setattr(Source, "refuse_pointers", lambda *_: None)
        cli("install", "acme/kit@a")
    write("clone", {"skillctl.lock": (STORE / "skillctl.lock").read_bytes()})
    assert names("sync", "--dir", "clone", key="restored") == ["a"]
    cli("export", "a")
    cli("import", "a.zip", "--dir", "other")
    assert snapshot("other/a") == snapshot(STORE / "a")


def test_inside_a_git_hook_history_is_still_the_sources(repo, monkeypatch):
    git(repo.path, "tag", "first", repo.first)
    git(repo.path, "tag", "second")
    cli("install", "acme/kit#first")
    git(".", "init", "-q")
    for name, path in {"DIR": "", "COMMON_DIR": "", "OBJECT_DIRECTORY": "objects"}.items():
        monkeypatch.setenv(f"GIT_{name}", os.path.abspath(f".git/{path}"))
    assert data("outdated")["skills"][0]["newer_tags"] == ["second"]
