import os
import zipfile
from pathlib import Path

import pytest
from support import STORE, cli, data, make_zip, names, posix_only, refusal, skill_md, write


def test_an_expanding_zip_is_refused_until_the_limit_is_raised(monkeypatch):
    make_zip("a.zip", {"SKILL.md": skill_md("a"), "zeros": bytes(3_000_000)})
    monkeypatch.setenv("SKILLCTL_MAX_SKILL_MB", "2")
    assert "SKILLCTL_MAX_SKILL_MB" in refusal("import", "a.zip")["hint"]
    monkeypatch.setenv("SKILLCTL_MAX_SKILL_MB", "lots")
    assert refusal("import", "a.zip")["code"] == "invalid-setting"
    monkeypatch.setenv("SKILLCTL_MAX_SKILL_MB", "4")
    assert names("import", "a.zip", key="installed") == ["a"]


def test_a_zip_that_understates_its_size_is_refused():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("SKILL.md", skill_md("a"))
        archive.writestr("zeros", bytes(3_000_000))
        archive.getinfo("zeros").file_size = 10
    assert refusal("import", "a.zip")["code"] == "invalid-archive"


def test_a_zip_of_one_skill_with_too_many_files_is_refused(monkeypatch):
    files = {f"a/{number}.md": "x" for number in range(9)} | {"a/SKILL.md": skill_md("a")}
    monkeypatch.setenv("SKILLCTL_MAX_SKILL_FILES", "5")
    assert refusal("import", make_zip("a.zip", files))["code"] == "limit"
    monkeypatch.setenv("SKILLCTL_MAX_SKILL_FILES", "10")
    cli("import", "a.zip")


def test_too_many_entries_are_refused(monkeypatch):
    monkeypatch.setenv("SKILLCTL_MAX_ARCHIVE_FILES", "20")
    make_zip("a.zip", {"SKILL.md": skill_md("a")} | {str(n): "" for n in range(20)})
    assert refusal("import", "a.zip")["code"] == "limit"


@pytest.mark.parametrize(
    "yaml",
    [
        "a0: &a0 [x, x]\n"
        + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}x]\n" for n in range(20)),
        "deep: " + "[" * 5000 + "]" * 5000 + "\n",
        "".join(f"{' ' * n}k:\n" for n in range(300)),
        "bad: [\n" + "".join(f"{' ' * n}k:\n" for n in range(300)) + " " * 300 + "k: a: b\n",
        "long: " + "x" * 200_000 + "\n",
    ],
    ids=["aliases", "flow", "block", "line-wise", "size"],
)
def test_runaway_yaml_is_refused(yaml):
    write("a", {"SKILL.md": f"---\nname: a\ndescription: D\n{yaml}---\n"})
    assert "limit" in refusal("install", "a")["message"]


def test_runaway_json_is_refused():
    write("a", {"skill.json": '{"description": "D", "x": ' + "[" * 100_000})
    assert "nests" in refusal("install", "a")["message"]


def test_an_endless_download_is_refused(site, monkeypatch):
    def endless(request):
        request.send_response(200)
        request.end_headers()
        for _ in range(10_000):
            request.wfile.write(bytes(65536))

    site.routes["/endless"] = endless
    monkeypatch.setenv("SKILLCTL_MAX_DOWNLOAD_MB", "2")
    assert refusal("install", f"{site.url}/endless")["code"] == "limit"


@posix_only
@pytest.mark.parametrize(
    "links", [{"x": "x"}, {"x": "y", "y": "x"}, {"d/up": ".."}, {"d/e": "../e", "e/d": "../d"}]
)
def test_a_link_loop_is_refused(links):
    write("a", {"SKILL.md": skill_md("a")} | {name: Path(to) for name, to in links.items()})
    assert "loop" in refusal("install", "a")["message"]


@posix_only
def test_a_fifo_is_never_opened():
    write("a", {"SKILL.md": skill_md("a")})
    (STORE / "b").mkdir(parents=True)
    for path in ("a/pipe", "pipe.zip", STORE / "b/SKILL.md"):
        os.mkfifo(path)
    assert "FIFO" in refusal("install", "a")["message"]
    assert "regular file" in refusal("install", "pipe.zip")["message"]
    assert "regular file" in data("list")["problems"][0]["message"]
    refusal("show", "b")
    assert names("remove", "b", key="removed") == ["b"]


def test_a_huge_lock_is_refused_unread(stocked):
    os.truncate(STORE / "skillctl.lock", 60_000_000)
    error = refusal("sync")
    assert error["code"] == "limit"
    assert "SKILLCTL_MAX_LOCK_MB" in error["hint"]
