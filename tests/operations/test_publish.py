import shutil
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from support import (
    STORE,
    cli,
    codes,
    data,
    lock,
    make_zip,
    names,
    needs_links,
    refusal,
    serving,
    skill_md,
    skills,
    snapshot,
    write,
)

AUTHOR = ("--dir", "author")


def test_from_a_new_skill_to_a_readers_update():
    cli("new", "deploy", "--description", "Ship it.", *AUTHOR)
    write("author/deploy", {"run.sh": "#!/bin/sh\n", ".env": "KEY=1"})
    cli("validate", "--strict", *AUTHOR)
    cli("publish", "www/team", *AUTHOR)
    handler = partial(SimpleHTTPRequestHandler, directory=Path("www").absolute())
    with serving(ThreadingHTTPServer(("127.0.0.1", 0), handler)) as server:
        cli("install", f"http://127.0.0.1:{server.server_port}/team", "--skill", "deploy")
        write("author/deploy", {".env": None})
        assert snapshot(STORE / "deploy") == snapshot("author/deploy")
        write(STORE, {"deploy/notes.md": "mine"})
        write("author/deploy", {"SKILL.md": skill_md("deploy", "Ship it faster.")})
        cli("publish", "www/team", *AUTHOR)
        cli("outdated", "--check", status=3)
        cli("update")
    assert data("list")["skills"][0]["description"] == "Ship it faster."
    assert (STORE / "deploy/notes.md").exists()
    assert len(list(Path("www").rglob("*.zip"))) == 2


def test_publishing_is_repeatable_and_overwrites_only_its_own(stocked):
    write(
        ".", {"site/index.html": "mine", "site/about.html": "mine", ".skills/broken/SKILL.md": ""}
    )
    assert refusal("publish", "site")["code"] == "file-exists"
    assert "skipped broken" in cli("publish", "site", "--force").err
    before = snapshot("site")
    cli("publish", "site")
    cli("publish", "site", "tidy-csv", "--dry-run")
    assert snapshot("site") == before
    assert Path("site/about.html").read_text() == "mine"
    assert refusal("publish", "site", "broken")["code"] == "invalid-skill"


def served():
    """Every byte that a visitor can get, unpacked."""
    found = b"".join(content for content, _ in snapshot("site").values())
    for path in Path("site").rglob("*.zip"):
        with zipfile.ZipFile(path) as archive:
            found += b"".join(map(archive.read, archive.namelist()))
    return found


def publish(*arguments, **options):
    return data("publish", "site", *arguments, *AUTHOR, **options)


def test_a_locked_version_restores_until_the_site_is_pruned(home):
    write("author", skills("a", "b", "c", under="."))
    publish()
    cli("install", "site")
    write("author/a", {"new.md": "x"})
    for flags in (["--dry-run"], []):
        (warning,) = publish("a", *flags)["warnings"]
        assert (warning["code"], ": b, c." in warning["message"]) == ("unpublished", True)
    assert codes(publish("a")) == []
    for clone in ("early", "late"):
        write(clone, {"skillctl.lock": (STORE / "skillctl.lock").read_bytes()})
    shutil.rmtree(home / "cache")
    assert names("sync", "--dir", "early", key="restored") == ["a", "b", "c"]
    publish("a", "--prune")
    shutil.rmtree(home / "cache")
    assert data("sync", "--dir", "late", status=None)["restored"] == []


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_revoked_version_leaves_the_site(is_replaced):
    write("author", skills("a", "b", under=".") | {"a/steps.md": "Bad advice."})
    publish()
    cli("install", "site")
    if is_replaced:
        write("author", {"a/steps.md": "Good advice."})
        publish()
    bad = lock()["skills"]["a"]["digest"]
    write("author", {"skillctl.toml": f'[policy.revoked]\n"{bad}" = "Wrong"\n'})
    if not is_replaced:
        assert publish("a", status=3)["error"]["code"] == "policy"
    assert "unpublished" in codes(publish())
    assert b"Bad advice." not in served() and bad.encode() not in served()


@pytest.mark.parametrize(
    "files",
    [
        {},
        {"SKILL.md": skill_md("b", "B.\nlicense: Proprietary")},
        {"LICENSE.txt": "(c) Acme. All rights reserved."},
    ],
)
def test_a_disabled_or_reserved_skill_is_published_only_by_name(files):
    write("author", {"a/SKILL.md": skill_md("a", "A.\nlicense: MIT. All rights reserved")})
    write("author/b", {"SKILL.md": skill_md("b")} | files)
    if not files:
        cli("disable", "b", *AUTHOR)
    result = publish()
    assert ([each["name"] for each in result["published"]], codes(result)) == (["a"], ["skipped"])
    assert len(publish("a", "b")["published"]) == 2


def test_private_files_reach_neither_a_zip_nor_a_page():
    private = ["prod.env", "id_ed25519", ".aws/credentials", "client_secret_1.json", "token.json"]
    write("author/a", {"SKILL.md": skill_md("a"), ".gitignore": "token.json\n"})
    write("author/a", dict.fromkeys(private, "Hush."))
    (warning,) = publish()["warnings"]
    assert all(each.partition("/")[0] in warning["message"] for each in private)
    assert b"Hush." not in served()


@pytest.mark.parametrize("file", ["run.sh", "prod.env"])
def test_a_secret_is_served_only_while_it_is_included(file):
    key = "ghp_" + "aB3dE9xK2mQ7" * 3
    write("author/a", {"SKILL.md": skill_md("a"), file: f"TOKEN={key}\n"})
    if file == "run.sh":
        assert publish(status=3)["error"]["code"] == "audit-failed"
        assert not Path("site").exists()
    publish("--include", file)
    assert key.encode() in served()
    write("author/a", {file: None})
    assert codes(publish()) == ["unpublished"]
    assert key.encode() not in served()


def test_a_required_skill_that_the_site_lacks_is_named():
    write("author", skills("b", under="."))
    write("author", {"a/SKILL.md": skill_md("a", "A.\nmetadata:\n  requires: b")})
    assert "lacks b" in publish("a")["warnings"][0]["message"]
    assert codes(publish("a", "b")) == []


@needs_links
@pytest.mark.parametrize("flags", [[], ["--for", "kode"], ["-o", "latest.zip"]])
def test_a_skill_that_is_the_project_does_not_ship_its_own_export(flags):
    write(".", {"SKILL.md": skill_md("a")})
    make_zip("sample.zip", {"data.csv": "1"})
    cli("install", "-e", ".")
    first = Path(data("export", "a", *flags)["path"]).read_bytes()
    again = data("export", "a", "--force", *flags)
    assert Path(again["path"]).read_bytes() == first
    assert b"sample.zip" in first and again["left_out"]
