"""Which of a source's folders are skills on offer, and which build of each."""

import hashlib
import io
import json
import tarfile
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    data,
    git,
    lock,
    make_zip,
    names,
    posix_only,
    refusal,
    skill_md,
    skills,
    snapshot,
    write,
)

from skillctl.sources.web.index import SCHEMA

AGENTS = (".agent", ".agents", ".claude", ".cursor", ".github")
BUILDS = {f"{each}/skills/a/SKILL.md": skill_md("a", f"For {each}.") for each in AGENTS}


def paths(items):
    return [item["path"] for item in items]


def warnings(result, code):
    return [each["message"] for each in result.get("warnings", ()) if each["code"] == code]


@pytest.mark.parametrize(
    ("agents", "build"),
    [
        ("claude-code", ".claude"),
        ("cursor", ".cursor"),
        ("github-copilot", ".github"),
        ("codex,gemini-cli", ".agents"),
        ("claude-code,cursor", ".agents"),
        ("kiro-cli", ".agents"),
        ("", ".agents"),
    ],
)
def test_the_build_is_the_one_that_the_agents_agree_on(github, agents, build):
    github("o/r", BUILDS | {"source/a/SKILL.md": skill_md("a", "A template.")})
    result = data("install", "o/r@a", *(["-a", agents] if agents else []))
    assert paths(result["installed"]) == [f"{build}/skills/a"]
    (warning,) = warnings(result, "other-builds")
    assert all(each in warning for each in AGENTS)
    assert (len(result["duplicates"]), result["skipped"]) == (4, [])


def test_agents_that_are_linked_already_count_and_a_path_overrules_them(github):
    github("o/r", BUILDS)
    cli("link", "claude-code")
    assert paths(data("install", "o/r", "--list")["skills"]) == [".claude/skills/a"]
    result = data("install", "o/r", "-s", ".agent/skills/a")
    assert (paths(result["installed"]), result.get("warnings")) == ([".agent/skills/a"], None)


def test_identical_mirrors_are_no_builds(github):
    github("o/r", {path: skill_md("a") for path in BUILDS})
    assert "warnings" not in data("install", "o/r", "-a", "claude-code")


@pytest.mark.parametrize("folder", [".agent/skills/a", "tests/fixtures/f"])
def test_a_locked_skill_keeps_working_though_it_would_not_be_offered(github, folder):
    repo = github("o/r", BUILDS | skills("f", under="tests/fixtures"))
    name = folder[-1]
    cli("install", "o/r", "-s", folder)
    assert folder in paths(data("install", "o/r", "-a", "claude-code")["unchanged"])
    assert paths(data("install", f"o/r@{name}")["unchanged"]) == [folder]
    repo.commit({f"{folder}/SKILL.md": skill_md(name, "Newer.")})
    assert names("update", key="updated") == [name]
    (STORE / name / "SKILL.md").unlink()
    cli("sync")
    assert "Newer." in (STORE / name / "SKILL.md").read_text()
    assert lock()["skills"][name]["path"] == folder


@pytest.mark.parametrize(
    "under", ["tests/fixtures/x/skills", "test", "pkg/__fixtures__", "src/testdata/one"]
)
def test_fixtures_are_skipped_unless_asked_for(github, under):
    github("o/r", skills("real") | skills("bad", under=under))
    result = data("install", "o/r")
    assert (names(), paths(result["skipped"])) == (["real"], [f"{under}/bad"])
    assert names("install", "o/r", "--all", "--dry-run", key="installed") == []
    for way in (["o/r", "-s", "bad"], ["o/r", "-s", "b*"], [f"o/r/{under}"]):
        assert names("install", *way, "--dry-run", key="installed") == ["bad"]


def test_what_only_looks_like_a_fixture_is_offered(github):
    market = {"plugins": [{"name": "test", "source": "./plugins/test"}]}
    files = skills("tests") | skills("tdd", under="skills/test") | skills("x", under="latest")
    files |= skills("run", under="plugins/test/skills")
    github("o/r", files | {".claude-plugin/marketplace.json": json.dumps(market)})
    github("o/only", skills("f", under="tests/fixtures"))
    assert names("install", "o/r", "o/only", "--list") == ["f", "run", "tdd", "tests", "x"]


def test_a_fixture_never_takes_a_real_skills_name(github):
    files = skills("a", under="tests") | {".claude/skills/alpha/SKILL.md": skill_md("a", "Real.")}
    github("o/r", files)
    for way in (["o/r@a"], ["o/r", "--all"]):
        assert paths(data("install", *way, "--dry-run")["installed"]) == [".claude/skills/alpha"]


@pytest.mark.parametrize(
    ("file", "under"),
    [("skills-lock.json", ".agents/skills"), (".skills/skillctl.lock", ".skills")],
)
def test_borrowed_skills_install_with_a_warning(github, file, under):
    origins = {"lent": "far/away", "mine": "o/r", "near": "./skills", "twin": "far/away"}
    theirs = {"skills": {name: {"source": origin} for name, origin in origins.items()}}
    github("o/r", skills("twin") | skills(*origins, under=under) | {file: json.dumps(theirs)})
    result = data("install", "o/r")
    assert names() == sorted(origins)
    (warning,) = warnings(result, "borrowed")
    assert "installed lent from far/away. " in warning


@pytest.mark.parametrize(
    ("header", "rule"),
    [(skill_md("pdf"), "name-mismatch"), ("---\ndescription: Reads PDFs.\n---\n", "name-missing")],
)
def test_another_tools_manifest_is_no_role(github, header, rule):
    files = {"pdf/skill.json": '{"name": "pdf", "version": "1"}', "pdf/skill/SKILL.md": header}
    role = '{"description": "Reviews.", "role_prompt": "Review."}'
    github("o/r", files | {"role/skill.json": role} | skills("aid", under="role"))
    result = data("install", "o/r")
    assert paths(result["installed"]) == ["role/aid", "pdf/skill", "role"]
    assert (names(), result["skipped"]) == (["aid", "pdf", "role"], [])
    assert names("install", "o/r@pdf", key="unchanged") == ["pdf"]
    findings = data("validate", write("lib", files) / "pdf", status=3)["findings"]
    assert [(each["skill"], each["rule"]) for each in findings] == [("skill", rule)]


def test_a_submodule_among_skills_is_named_with_its_address_and_commit(github):
    modules = '[submodule "a"]\n\tpath = skills/a\n\turl = https://me:pw@github.com/far/a.git\n'
    repo = github("o/r", skills("b") | {".gitmodules": modules})
    for path in ("skills/a", "vendor/zlib"):
        git(repo.path, "update-index", "--add", "--cacheinfo", f"160000,{repo.head},{path}")
    git(repo.path, "commit", "-qm", "Add submodules")
    (skipped,) = data("install", "o/r")["skipped"]
    where = f"https://github.com/far/a.git at {repo.head}"
    assert (skipped["path"], where in skipped["message"]) == ("skills/a", True)
    assert where in refusal("install", "o/r@a")["message"]
    assert where in refusal("install", "o/r/skills/a")["hint"]
    assert cli("validate", "github:o/r").out.startswith("Checked 1 skill")
    clone = write("clone", skills("c") | {".gitmodules": modules})
    assert paths(data("install", clone)["skipped"]) == ["skills/a"]


@posix_only
@pytest.mark.parametrize(
    "links", [{"x": "x"}, {"x": "y", "y": "x"}, {"d/up": ".."}, {"x": "."}, {"x": "../.."}]
)
def test_a_loop_in_somebodys_repository_is_left_out(github, links):
    github("o/r", skills("a") | {f"skills/a/{name}": Path(to) for name, to in links.items()})
    assert "left out" in cli("install", "o/r").err
    assert list(snapshot(STORE / "a")) == ["SKILL.md"]


@posix_only
@pytest.mark.parametrize("typed", ["o/r", "o/r@a"])
@pytest.mark.parametrize(
    "bad",
    [
        {"skills/a/SKILL.md": Path("../../gone/SKILL.md")},
        {"skills/a/SKILL.md": Path("SKILL.md")},
        {"skills/a/SKILL.md": "../../lib/a/SKILL.md"},
        {"skills/a": Path("../gone")},
        {"skills/a": Path("a")},
    ],
)
def test_a_bad_link_never_wins_over_the_real_file(github, bad, typed):
    github("o/r", skills("a", under="lib") | bad)
    result = data("install", typed)
    assert (paths(result["installed"]), paths(result["skipped"])) == (["lib/a"], ["skills/a"])


@posix_only
def test_a_bad_link_hides_no_skill_below_it_nor_one_that_moved(github):
    repo = github("o/r", {"all/SKILL.md": Path("gone")} | skills("a", under="all"))
    assert names("install", "o/r", key="installed") == ["a"]
    repo.commit({"all/a/SKILL.md": None} | skills("a", under="lib"))
    repo.commit({"all/a/SKILL.md": Path("gone")})
    cli("update")
    assert lock()["skills"]["a"]["path"] == "lib/a"


def archive_with_link(target):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        main, link = tarfile.TarInfo("SKILL.md"), tarfile.TarInfo("link")
        main.size, link.type, link.linkname = len(skill_md("a")), tarfile.SYMTYPE, target
        archive.addfile(main, io.BytesIO(skill_md("a").encode()))
        archive.addfile(link)
    return packed.getvalue()


def serve_index(site, archive):
    entry = {"name": "a", "type": "archive", "description": "A.", "url": "/a.tar.gz"}
    entry["digest"] = f"sha256:{hashlib.sha256(archive).hexdigest()}"
    index = json.dumps({"$schema": SCHEMA, "skills": [entry]})
    site.routes |= {"/.well-known/agent-skills/index.json": index, "/a.tar.gz": archive}


def test_only_an_indexs_archive_is_refused_for_a_link_that_leaves_it(site, monkeypatch, home):
    serve_index(site, archive_with_link("../outside"))
    assert refusal("install", site.url, "-s", "a")["code"] == "unsafe-archive"
    assert "left out link" in cli("install", f"{site.url}/a.tar.gz", "--dry-run").err
    serve_index(site, archive_with_link("nothing"))
    assert "left out link" in cli("install", site.url).err
    # The same files under a lock entry were accepted before, and still restore elsewhere.
    serve_index(site, archive_with_link("../outside"))
    monkeypatch.setenv("SKILLCTL_CACHE_DIR", str(home / "another"))
    write("other", {"skillctl.lock": (STORE / "skillctl.lock").read_text()})
    cli("sync", "--dir", "other")
    assert names("update", "--dir", "other", key="unchanged") == ["a"]


ERRORS = [
    "404: Not Found",
    "403 Forbidden\n",
    '{"message": "Not Found", "status": "404"}',
    '{"error": {"code": 401}}',
    '<?xml version="1.0"?>\n<Error><Code>NoSuchKey</Code></Error>',
    "<!doctype html><title>App</title>",
]


@pytest.mark.parametrize("body", ERRORS)
def test_an_error_served_as_a_file_is_reported_whichever_file_it_is(site, body):
    entries = [{"name": name, "description": "D.", "files": ["SKILL.md"]} for name in "ab"]
    entries[1]["files"] += ["notes.md", "run.py", "data.json", "page.html"]
    site.routes["/.well-known/skills/index.json"] = json.dumps({"skills": entries})
    served = {"a/SKILL.md": body, "b/SKILL.md": skill_md("b"), "b/notes.md": body}
    served |= {"b/run.py": body, "b/data.json": '{"message": "Hi", "to": "all"}'}
    served |= {"b/page.html": "<html></html>"}
    site.routes |= {f"/.well-known/skills/{path}": text for path, text in served.items()}
    refusal("install", f"{site.url}/.well-known/skills/a/SKILL.md")
    result = data("install", site.url)
    assert (names(), paths(result["skipped"])) == (["b"], ["a"])
    assert [each.split()[4] for each in warnings(result, "odd-content")] == ["notes.md", "run.py"]


def test_a_lone_skill_md_says_which_files_did_not_come(site):
    body = "See [r](references/r.md) and [the web](https://example.com/x.md). Run `scripts/x.py`."
    site.routes["/a/SKILL.md"] = skill_md("a", body=body)
    (warning,) = warnings(data("install", f"{site.url}/a/SKILL.md"), "odd-content")
    assert "refers to references/r.md, scripts/x.py, which" in warning
    site.routes["/b/SKILL.md"] = "404 pages: how to write a good one.\n"
    assert "odd-content" not in str(data("install", f"{site.url}/b/SKILL.md"))
    make_zip("c.zip", {"SKILL.md": skill_md("c", body=body)})
    assert "did not come" not in cli("install", "c.zip").err


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (
            {
                "SKILL.md": "---\nname: a\n---\n",
                "metadata.json": '```json\n{"description": "D"}\n```',
            },
            "inside a code fence",
        ),
        (
            {"SKILL.md": "Text.\n", "metadata.json": '```\n{"name": "a"}\n```'},
            "inside a code fence",
        ),
        ({"SKILL.md": "---\nname: a\n\x1b[1mdescription\x1b[0m: D\n---\n"}, "colour codes"),
        ({"SKILL.md": "---\nname: a\ndescription: \x1b[31mD\x1b[0m\n---\n"}, "colour codes"),
    ],
)
def test_a_header_that_cannot_be_read_is_reported_with_its_true_cause(files, cause):
    folder = write("a", files)
    assert cause in cli("validate", "./a", status=3).out
    said = cli("install", folder, status=None).err
    assert cause in said
    assert "has no description" not in said
