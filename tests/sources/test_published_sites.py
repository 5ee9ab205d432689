import json
import shutil
from pathlib import Path

import pytest
from support import STORE, cli, data, lock, names, posix_only, refusal, skill_md, skills, write

INDEX = ".well-known/agent-skills/index.json"


@pytest.fixture(autouse=True)
def published():
    write("author", skills("a", "b", under=".") | {"a/run.sh": "#!/bin/sh\n"})
    cli("publish", "www", "--dir", "author")


def serve(site, at=""):
    for path in filter(Path.is_file, Path("www").rglob("*")):
        site.routes[f"{at}/{path.relative_to('www').as_posix()}"] = path.read_bytes()
    site.requests.clear()


def outdated(*flags):
    found = data("outdated", *flags)["skills"]
    return [each["name"] for each in found if each["state"] != "current"]


def edit_first_entry(change):
    index = json.loads(Path("www", INDEX).read_text())
    change(index["skills"][0])
    write("www", {INDEX: json.dumps(index)})


def test_outdated_downloads_only_the_index_and_what_has_changed(site, home):
    serve(site)
    cli("install", site.url)
    write("clone", {"skillctl.lock": (STORE / "skillctl.lock").read_bytes()})
    shutil.rmtree(home / "cache")
    serve(site)
    assert outdated() == outdated("--dir", "clone") == []
    assert set(site.requests) == {f"/{INDEX}"}
    write("author/b", {"SKILL.md": skill_md("b", "New.")})
    cli("publish", "www", "--dir", "author")
    serve(site)
    assert outdated() == ["b"]
    assert [Path(each).name[:2] for each in site.requests if each.endswith(".zip")] == ["b-"]


@posix_only
def test_a_changed_executable_bit_is_an_update():
    cli("install", "www")
    Path("author/a/run.sh").chmod(0o644)
    cli("publish", "www", "--dir", "author")
    assert outdated() == ["a"]


def test_a_record_that_is_about_another_archive_is_not_believed():
    cli("install", "www")
    old = json.loads(Path("www", INDEX).read_text())["skills"][0]["x-skillctl"]
    write("author/a", {"new.md": "x"})
    cli("publish", "www", "--dir", "author")
    edit_first_entry(lambda entry: entry.update({"x-skillctl": old}))
    assert outdated() == ["a"]


@pytest.mark.parametrize("page", ["b.html#files", "b"])
@pytest.mark.parametrize("at", ["", "/team"])
def test_the_address_of_a_skills_page_installs_that_skill(site, at, page):
    serve(site, at)
    cli("install", f"{site.url}{at}/skill-pages/{page}")
    assert names() == ["b"]
    assert lock()["skills"]["b"]["source"] == site.url + at


@pytest.mark.parametrize("is_url", [False, True])
def test_a_site_on_the_disk_installs_updates_and_restores(is_url, home):
    cli("install", Path("www", INDEX).absolute().as_uri() if is_url else "www", "--skill", "a")
    write("clone", {"skillctl.lock": (STORE / "skillctl.lock").read_bytes()})
    write("author/a", {"new.md": "x"})
    cli("publish", "www", "--dir", "author", "--keep")
    assert names("update", key="updated") == ["a"]
    shutil.rmtree(home / "cache")
    assert names("sync", "--dir", "clone", key="restored") == ["a"]
    assert (STORE / "a/new.md").exists()
    assert not Path("clone/a/new.md").exists()


def test_a_folder_with_skills_is_read_as_a_folder_though_it_holds_a_site():
    write("www", skills("c"))
    assert names("install", "www", "--list") == ["c"]


def test_an_index_on_the_disk_reads_nothing_outside_its_folder():
    (archive,) = Path("www").rglob("a-*.zip")
    archive.rename("outside.zip")
    edit_first_entry(lambda entry: entry.update(url="../../../outside.zip"))
    assert "does not hold" in refusal("install", "www", "--skill", "a")["message"]
