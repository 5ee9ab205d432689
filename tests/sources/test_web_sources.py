import hashlib
import io
import json
import shutil
import time

import pytest
from support import (
    STORE,
    Site,
    cli,
    data,
    lock,
    make_zip,
    names,
    refusal,
    serving,
    skill_md,
    skills,
    snapshot,
    write,
)

INDEX = "/.well-known/agent-skills/index.json"
SCHEMA = "https://schemas.agentskills.io/discovery/0.2.0/schema.json"
PAGE = "<!doctype html><title>Docs</title>"


def zipped(files):
    return make_zip(io.BytesIO(), files).getvalue()


def entry(site, name, kind, content):
    site.routes[f"/files/{name}"] = content
    digest = f"sha256:{hashlib.sha256(content).hexdigest()}"
    return {
        "name": name,
        "type": kind,
        "description": "D",
        "url": f"../../files/{name}",
        "digest": digest,
    }


@pytest.fixture
def library(site):
    entries = [
        entry(site, "a", "skill-md", skill_md("a").encode()),
        entry(site, "b", "archive", zipped({"SKILL.md": skill_md("b"), "notes.md": "n"})),
        {"name": "c", "type": "hologram"},
    ]
    site.routes |= {INDEX: json.dumps({"$schema": SCHEMA, "skills": entries}), "/docs": PAGE}
    return site


@pytest.mark.parametrize("path", ["", "/", INDEX, "/.well-known/agent-skills/", "/index.html"])
def test_a_site_with_an_index(library, path):
    result = data("install", library.url + path)
    assert names() == ["a", "b"]
    assert (STORE / "b/notes.md").exists()
    assert "hologram" in result["skipped"][0]["message"]


def test_only_the_picked_skill_is_downloaded(library):
    assert names("install", library.url, "--list") == ["a", "b"]
    cli("install", library.url, "-s", "b")
    assert [path for path in library.requests if "files" in path] == ["/files/b"]


def test_a_wrong_digest_installs_nothing(library):
    library.routes["/files/b"] = zipped({"SKILL.md": skill_md("b", "Tampered.")})
    assert refusal("install", library.url)["code"] == "digest-mismatch"


def test_the_older_index_and_its_escaping_paths(site):
    listed = [
        {"name": "a", "files": ["SKILL.md", "my docs/x.md"]},
        {"name": "b", "files": ["../x"]},
    ]
    site.routes |= {
        "/.well-known/skills/index.json": json.dumps({"skills": listed}),
        "/.well-known/skills/a/SKILL.md": skill_md("a"),
        "/.well-known/skills/a/my%20docs/x.md": "x",
    }
    assert "escapes" in cli("install", site.url).err
    assert sorted(snapshot(STORE)) == ["a/SKILL.md", "a/my docs/x.md", "skillctl.lock"]


@pytest.mark.parametrize("index", ['{"$schema": "next", "skills": []}', '{"skills": ', "[]", "{}"])
def test_an_unusable_index_is_refused(site, index):
    site.routes[INDEX] = index
    assert refusal("install", site.url)["code"] == "invalid-index"


def test_an_index_cannot_point_at_local_files(site, tmp_path):
    listed = entry(site, "a", "skill-md", skill_md("a").encode())
    listed["url"] = (write(tmp_path, {"SKILL.md": skill_md("a")}) / "SKILL.md").as_uri()
    site.routes[INDEX] = json.dumps({"$schema": SCHEMA, "skills": [listed]})
    assert "not an http" in refusal("install", site.url)["message"]


def test_an_archive_or_skill_md_behind_a_redirect(site):
    site.routes |= {
        "/latest": lambda request: request.reply(b"", 302, {"Location": "/v2"}),
        "/v2": zipped(skills("a")),
        "/b/SKILL.md": "Described, but not named.\n",
    }
    cli("install", f"{site.url}/latest?token=s3cret&v=2", f"{site.url}/b/SKILL.md")
    assert names() == ["a", "b"]
    assert lock()["skills"]["a"]["source"] == f"{site.url}/latest?v=2"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (404, "404"),
        (401, "authentication"),
        (403, "authentication"),
        (PAGE, "HTML"),
        (500, "500"),
        (lambda request: request.reply(b"", 302, {"Location": "/a.zip"}), "loop"),
        (lambda request: request.reply(b"PK", headers={"Content-Length": 99}), "truncated"),
        (lambda request: time.sleep(3), "timed out"),
    ],
)
def test_failures_are_told_apart_and_retries_are_bounded(library, answer, cause, monkeypatch):
    monkeypatch.setenv("SKILLCTL_TIMEOUT", "1")
    library.routes["/a.zip"] = answer
    assert cause in refusal("install", f"{library.url}/a.zip")["message"]
    assert len(library.requests) <= 5


def test_a_missing_page_does_not_install_the_whole_site(library):
    assert "404" in refusal("install", f"{library.url}/typo")["message"]


@pytest.mark.parametrize("path", ["/docs", "/s/list/?page=2"])
def test_a_page_is_not_taken_for_its_hosts_catalogue(library, path):
    library.routes["/s/list/"] = PAGE
    assert f"install {library.url}/ --list" in refusal("install", library.url + path)["hint"]


def test_a_lock_that_names_such_a_page_still_restores(library, home):
    cli("install", library.url)
    write(
        "clone", {"skillctl.lock": json.dumps(lock()).replace(library.url, f"{library.url}/docs")}
    )
    shutil.rmtree(home / "cache")
    assert names("sync", "--dir", "clone", key="restored") == ["a", "b"]


def test_a_passing_failure_is_retried(site):
    answers = iter([503, zipped(skills("a"))])
    site.routes["/a.zip"] = lambda _: next(answers)
    assert names("install", f"{site.url}/a.zip", key="installed") == ["a"]


def test_the_proxy_comes_from_the_environment(site, monkeypatch):
    site.routes["http://skills.invalid/a.zip"] = zipped(skills("a"))
    monkeypatch.setenv("http_proxy", site.url)
    assert names("install", "http://skills.invalid/a.zip", key="installed") == ["a"]


def test_a_login_does_not_follow_a_redirect_to_another_server(site):
    with serving(Site()) as other:
        other.routes["/a.zip"] = lambda r: (
            400 if r.headers["Authorization"] else zipped(skills("a"))
        )
        site.routes["/a.zip"] = lambda r: (
            r.reply(b"", 302, {"Location": f"{other.url}/a.zip"})
            if r.headers["Authorization"]
            else 401
        )
        cli("install", site.url.replace("//", "//me:s3cret@") + "/a.zip")
    assert "s3cret" not in str(lock())


def test_a_skill_with_a_missing_file_stops_no_other(site):
    entries = [{"name": n, "description": "D", "files": ["SKILL.md"]} for n in ("a", "b")]
    site.routes["/.well-known/skills/index.json"] = json.dumps({"skills": entries})
    site.routes["/.well-known/skills/a/SKILL.md"] = skill_md("a")
    result = data("install", site.url)
    assert [each["path"] for each in result["installed"] + result["skipped"]] == ["a", "b"]
    assert refusal("install", site.url, "--skill", "b")["code"] == "source-not-found"


@pytest.mark.parametrize("query", ["token=s3cret", "code=s3cret", "jwt=a.s3cret.c", "s3cret"])
def test_a_parameter_that_may_be_secret_stays_out_of_the_lock(site, query):
    site.routes["/a/SKILL.md"] = skill_md("a")
    said = cli("install", f"{site.url}/a/SKILL.md?ref=main&{query}&plain=1").err
    assert "may be secrets" in said
    assert lock()["skills"]["a"]["source"] == f"{site.url}/a/SKILL.md?ref=main&plain=1"
    assert "s3cret" not in said + str(snapshot(".", skip=[]))


def test_a_lock_that_has_such_a_parameter_still_uses_and_matches_it(site):
    site.routes["/a.zip"] = lambda request: zipped(skills("a")) if "code=x" in request.path else 403
    cli("install", address := f"{site.url}/a.zip?code=x")
    older = lock()
    older["skills"]["a"]["source"] = address
    write(STORE, {"skillctl.lock": json.dumps(older)})
    assert data("outdated")["skills"][0]["state"] == "current"
    assert names("install", address, key="unchanged") == ["a"]
