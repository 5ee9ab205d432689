import json
import os
import shutil
import threading
import time
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest
from support import (
    STORE,
    cli,
    codes,
    data,
    git,
    git_over_http,
    make_zip,
    names,
    refusal,
    skill_md,
    skills,
    write,
)

from skillctl import SkillsManagementManager

PDF = {
    "skills/pdf/SKILL.md": skill_md("pdf", "Fill in PDF forms.", "Use the acroform.\n"),
    "skills/pdf/fill.py": "print('fill')\n",
}
XLSX = {"skills/xlsx/SKILL.md": skill_md("xlsx", "Edit spreadsheets.")}
OTHER_PDF = {"skills/pdf/SKILL.md": skill_md("pdf", "Render a PDF.")}


@pytest.fixture
def hub(github):
    """Stand-ins for the built-in catalogs."""
    collections = {
        "anthropics/skills": PDF | XLSX,
        "openai/skills": OTHER_PDF,
        "obra/superpowers": skills("debugging"),
        "github/awesome-copilot": PDF,
        "wshobson/agents": skills("helm"),
        "vercel-labs/agent-skills": skills("react"),
        "mattpocock/skills": skills("tdd"),
        "trailofbits/skills": skills("semgrep"),
    }
    return {slug: github(slug, files) for slug, files in collections.items()}


def found(*arguments):
    return [(each["install"], each["installed"]) for each in data("find", *arguments)["results"]]


def configure(text, store=STORE):
    write(store, {"skillctl.toml": text})


def age(home, hours):
    then = time.time() - hours * 3600
    for path in (home / "cache/catalogs").iterdir():
        os.utime(path, (then, then))


def test_a_newcomer_finds_reads_and_installs_with_nothing_configured(hub):
    result = data("find", "fill in a PDF form")
    assert result["failed"] == []
    first, second = result["results"]
    assert first == {
        "name": "pdf",
        "description": "Fill in PDF forms.",
        "source": "github:anthropics/skills",
        "install": "github:anthropics/skills@pdf",
        "installed": False,
    }
    assert second["source"] == "github:openai/skills"
    assert "acroform" in cli("show", first["install"]).out
    assert os.listdir() == []
    cli("install", first["install"])
    assert found("fill in a PDF form") == [(first["install"], True), (second["install"], False)]


def test_only_headers_are_fetched_and_their_text_is_searched(hub, home):
    assert found("acroform") == [("github:anthropics/skills@pdf", False)]
    script = git(hub["anthropics/skills"].path, "rev-parse", "HEAD:skills/pdf/fill.py")
    for mirror in (home / "cache/git").glob("*/"):
        assert script not in git(mirror, "cat-file", "--batch-all-objects", "--batch-check")


def test_a_headers_example_requests_count_as_they_do_in_a_store():
    write("lib", {"a/SKILL.md": skill_md("a", "Brews.\nwhen_to_use: The kettle is cold.")})
    assert found("kettle", "--in", "./lib") == [("./lib#@a", False)]


def test_an_installed_skill_stands_for_its_copies(hub):
    cli("install", "github/awesome-copilot@pdf")
    (STORE / "pdf/notes.md").write_text("mine")
    write(STORE, {"xlsx/SKILL.md": XLSX["skills/xlsx/SKILL.md"], "own/SKILL.md": skill_md("own")})
    cli("disable", "pdf")
    assert found("forms") == [("github:github/awesome-copilot@pdf", True)]
    assert found("spreadsheets") == [("github:anthropics/skills@xlsx", True)]
    assert data("find", "own")["results"][0]["source"] is None


def test_copies_that_differ_in_any_file_count_apart(hub):
    hub["github/awesome-copilot"].commit({"skills/pdf/fill.py": "other"})
    assert len(found("forms")) == 2


def test_catalogs_are_cached_for_a_day(hub, home):
    assert found("teapot") == []
    hub["wshobson/agents"].commit(skills("teapot"))
    age(home, 23)
    assert found("teapot") == []
    age(home, 25)
    assert found("teapot", "--offline") == []
    assert len(found("teapot")) == 1
    hub["wshobson/agents"].commit(skills("kettle"))
    assert len(found("kettle", "--refresh")) == 1
    cli("cache", "clean")
    assert not list((home / "cache/catalogs").iterdir())
    assert refusal("find", "teapot", "--offline")["code"] == "offline"


def test_a_damaged_cache_is_fetched_again(hub, home):
    expected = found("pdf")
    for damage in (b"", b"[1, 2]\n", b"[[[1]], {}]\n", b"\xff"):
        for path in (home / "cache/catalogs").iterdir():
            path.write_bytes(damage)
        assert found("pdf") == expected


def test_a_catalog_that_fails_is_named_and_the_rest_answer(hub, home):
    shutil.rmtree(hub["openai/skills"].path)
    result = data("find", "pdf")
    assert [each["name"] for each in result["failed"]] == ["github:openai/skills"]
    assert (len(result["results"]), codes(result)) == (1, ["catalog-failed"])
    shutil.rmtree(hub["wshobson/agents"].path)
    age(home, 25)
    result = data("find", "helm")
    assert result["results"][0]["name"] == "helm"
    assert "older listing" in result["failed"][1]["message"]


def test_catalogs_are_fetched_at_once_and_are_not_told_the_query(site):
    both = threading.Barrier(2, timeout=20)
    for name in "ab":
        content = make_zip(Path(f"../{name}.zip"), skills(name)).read_bytes()
        site.routes[f"/{name}.zip"] = lambda _, content=content: [both.wait(), content][1]
    assert len(found("thing", "--in", f"{site.url}/a.zip", "--in", f"{site.url}/b.zip")) == 2
    assert sorted(site.requests) == ["/a.zip", "/b.zip"]


def test_configured_catalogs_replace_the_built_in_ones(hub, home, github, monkeypatch):
    github("acme/kit", skills("pdf-a"))
    write(home / "mine", skills("pdf-b"))
    write("lib", skills("pdf-c"))
    configure('[catalogs]\nmine = "./mine"\n', home / ".skills")
    assert names("find", "pdf", key="results") == ["pdf-b"]
    configure('[catalogs]\nacme = "acme/kit"\nlib = "lib"\nbad = "ftp://x/y"\n')
    git(".", "init", "-q")
    monkeypatch.chdir("lib")
    assert names("find", "pdf", key="results") == ["pdf-a", "pdf-b", "pdf-c"]
    assert names("find", "pdf", key="failed") == ["bad"]
    assert names("find", "pdf", "--in", "acme", key="results") == ["pdf-a"]
    assert names("find", "pdf", "--in", "openai/skills", key="results") == ["pdf"]


def test_a_local_catalog_is_never_stale():
    write("lib", skills("a"))
    assert found("teapot", "--in", "./lib") == []
    write("lib", skills("teapot"))
    assert found("teapot", "--in", "./lib") == [("./lib#@teapot", False)]
    write("lib", {"skills/a/SKILL.md": skill_md("a", "About kettles.")})
    assert found("kettles", "--in", "./lib") == [("./lib#@a", False)]


def test_the_argument_installs_that_one_skill_from_any_kind_of_catalog(github, site):
    repo = github("acme/kit", PDF | XLSX)
    repo.commit({}, tag="v1")
    git_over_http(site, repo, at="/acme/kit")
    cli("install", "acme/kit", "--dir", "../library")
    cli("publish", "../site", "--dir", "../library")
    for path in filter(Path.is_file, Path("../site").rglob("*")):
        site.routes[f"/{path.relative_to('../site').as_posix()}"] = path.read_bytes()
    make_zip("kit.zip", PDF | XLSX)
    page = f"{site.url}/acme/kit/tree/v1/skills"
    catalogs = ["acme/kit/skills#v1", repo.path, repo.path.as_uri(), "kit.zip", site.url, page]
    for at, catalog in enumerate(catalogs):
        ((argument, _),) = found("spreadsheets", "--in", catalog, "--dir", at)
        assert names("install", argument, "--dir", at, key="installed") == ["xlsx"]
        assert found("spreadsheets", "--in", catalog, "--dir", at) == [(argument, True)]


def test_a_marketplace_offers_the_plugins_that_live_elsewhere(github):
    github("acme/sheets", XLSX)
    source = {"source": "github", "repo": "acme/sheets"}
    listed = {"plugins": [{"name": "sheets", "description": "Spreadsheets.", "source": source}]}
    github("acme/market", {".claude-plugin/marketplace.json": json.dumps(listed)})
    ((argument, _),) = found("spreadsheets", "--in", "acme/market")
    assert names("install", argument, key="installed") == ["xlsx"]


def test_policy_and_the_whitelist_filter_the_catalogs(hub):
    assert len(found("pdf")) == 2
    assert found("pdf", "--whitelist", "xlsx") == []
    configure('[policy]\nallow = ["github:openai/*"]\n')
    assert found("pdf") == [("github:openai/skills@pdf", False)]
    assert refusal("find", "pdf", "--in", "anthropics/skills", status=3)["code"] == "policy"
    configure('[policy]\nallow = ["github:acme/*"]\n')
    assert codes(data("find", "pdf")) == ["skipped"]


@pytest.fixture
def directory(hub, site, monkeypatch):
    monkeypatch.setenv("SKILLS_API_URL", site.url)
    return site


def test_the_directory_is_asked_only_on_request(directory):
    listed = [
        {"name": "pdf", "source": "anthropics/skills", "installs": 9},
        {"name": "xlsx", "source": "anthropics/skills", "installs": 8},
        {"name": "Form \x1b[2JFiller", "source": "acme/kit", "installs": 7},
        {"name": "denied", "source": "bad/kit"},
        {"name": "local", "source": "./lib"},
        {"name": None, "source": "acme/kit"},
        "text",
    ]
    directory.routes["/api/search"] = json.dumps({"skills": listed})
    configure('[policy]\ndeny = ["bad/*"]\n')
    assert (len(found("fill & form")), directory.requests) == (1, [])
    results = data("find", "fill & form", "--directory")["results"]
    assert parse_qs(urlsplit(directory.requests[0]).query) == {"q": ["fill & form"], "limit": ["5"]}
    assert [(each["install"], each["description"], each.get("installs")) for each in results] == [
        ("github:anthropics/skills@pdf", "Fill in PDF forms.", None),
        ("github:anthropics/skills@xlsx", "Edit spreadsheets.", 8),
        ("github:acme/kit@form-2jfiller", "", 7),
    ]
    assert "query is sent" in " ".join(cli("find", "--help").out.split())


@pytest.mark.parametrize(
    ("answer", "failed"),
    [('{"skills": []}', []), (500, ["network"]), (404, ["source-not-found"])]
    + [(bad, ["invalid-index"]) for bad in ("", "<html>", "[]", '{"skills": 3}', b"\xff\xfe\xfd")],
)
def test_whatever_the_directory_says_the_catalogs_answer(directory, answer, failed):
    directory.routes["/api/search"] = answer
    result = data("find", "spreadsheets", "--directory")
    assert [each["code"] for each in result["failed"]] == failed
    assert [each["name"] for each in result["results"]] == ["xlsx"]


def test_other_commands_point_here():
    assert "skillctl find pdf" in refusal("install", "pdf")["hint"]
    assert "skillctl find spreadsheets" in cli("search", "spreadsheets").err
    assert refusal("find", status=2)["code"] == "usage"
    assert refusal("find", "a", "--offline", "--refresh", status=2)["code"] == "usage"


def test_search_ranks_every_source_that_it_is_given(hub):
    results = data("search", "pdf", "--in", "anthropics/skills", "--in", "openai/skills")["results"]
    assert {(each["name"], each["source"]) for each in results} == {
        ("pdf", "github:anthropics/skills"),
        ("pdf", "github:openai/skills"),
    }


def test_find_is_a_method(hub):
    result = SkillsManagementManager().find("spreadsheets", sources="anthropics/skills")
    assert [each.install for each in result.results] == ["github:anthropics/skills@xlsx"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({"deep/er/b/SKILL.md": "---\nname: b\n---\n"}, "deep/er/b/SKILL.md"),
        ({"deep/er/b/notes.txt": "No skill yet."}, "deep/er/b/SKILL.md"),
        ({"deep/er/notes.txt": "No folder yet."}, "deep/er/b/SKILL.md"),
    ],
)
def test_a_local_catalog_sees_a_skill_that_it_had_not_offered(before, after):
    library = write("lib", skills("a") | before)
    time.sleep(0.05)
    assert names("find", "zebras", "--in", library, key="results") == []
    write(library, {after: skill_md("b", "Counts zebras.")})
    assert names("find", "zebras", "--in", library, key="results") == ["b"]


def test_configured_catalogs_can_keep_the_built_in_ones(hub, github, home):
    github("acme/kit", skills("tea"))
    configure('[catalogs]\nmattpocock = "acme/kit"')
    assert found("tdd") == []
    configure("[catalogs]\nbuiltin = true", home / ".skills")
    assert names("find", "tea", "tdd", key="results") in (["tea", "tdd"], ["tdd", "tea"])
    assert names("find", "semgrep", "--in", "trailofbits", key="results") == ["semgrep"]
    configure("[catalogs]\nbuiltin = false")
    assert found("tdd") == []
    configure('[catalogs]\nbuiltin = "acme/kit"')
    assert found("tea", "--in", "builtin") == [("github:acme/kit@tea", False)]


@pytest.mark.parametrize("query", ["Präsentation erstellen", "hoja de calculo"])
def test_no_match_suggests_english(query):
    write("kit", XLSX)
    assert "English" in cli("find", query, "--in", "kit").err
