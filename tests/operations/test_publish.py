from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support import STORE, cli, data, refusal, serving, skill_md, snapshot, write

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
    assert len(list(Path("www").rglob("*.zip"))) == 1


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
