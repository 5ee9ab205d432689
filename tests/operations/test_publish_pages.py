import json
import os
import shlex
import shutil
import subprocess
import zipfile
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import quote, unquote

import pytest
from support import STORE, cli, codes, data, names, posix_only, refusal, skill_md, snapshot, write

PAGES = Path("site/skill-pages")
RECORD = Path("site/.skillctl-published.json")
CHROMIUM = shutil.which("chromium")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, name, attributes):
        self.tags.append((name, dict(attributes)))

    def handle_data(self, text):
        self.text += text

    def values(self, key):
        return [attributes[key] for _, attributes in self.tags if key in attributes]


def page(name):
    return Page((PAGES / f"{name}.html").read_text("utf-8"))


def library(*names):
    write(STORE, {f"{name}/SKILL.md": skill_md(name) for name in names})


def test_a_skills_page_has_all_that_a_reader_needs():
    header = "Ships.\nlicense: MIT\nmetadata:\n  requires: b"
    files = {"SKILL.md": skill_md("a", header, "# Steps\n\nGo *on*.\n"), "LICENSE": "The terms."}
    write(STORE / "a", files | {"x.py": "import PIL\n", "logo.png": b"\0PNG", "id_rsa": "Hush."})
    library("b")
    cli("publish", "site")
    shown = page("a")
    said = ["Ships.", "MIT", "The terms.", "Go on.", "pillow (inferred)", "logo.png 4 bytes"]
    assert [each for each in [*said, "--skill a"] if each not in shown.text] == []
    assert "Hush." not in shown.text
    assert ("h3", {"id": "text-steps"}) in shown.tags
    assert {"b.html", "#file-LICENSE"} <= set(shown.values("href"))
    (archive,) = (attributes["href"] for _, attributes in shown.tags if "download" in attributes)
    with zipfile.ZipFile(PAGES / archive) as packed:
        assert packed.read("LICENSE") == b"The terms."


def test_every_local_link_of_a_site_leads_somewhere(stocked):
    library("总结", "index")
    cli("publish", "site")
    paths = list(Path("site").rglob("*.html"))
    assert len(paths) == len(data("publish", "site")["published"]) + 1
    for path in paths:
        shown = Page(path.read_text("utf-8"))
        for link in shown.values("href"):
            if link.startswith("#"):
                assert link[1:] in shown.values("id")
            elif "://" not in link:
                assert (path.parent / unquote(link)).is_file()


@pytest.mark.parametrize(
    ("written", "address"),
    [
        ("https://example.com/x", "https://example.com/x"),
        ("./docs/my%20notes.md#top", "#file-docs/my%20notes.md"),
        ("docs/", "#file-docs/my%20notes.md"),
        ("#two-words", "#text-two-words"),
        ("../b/SKILL.md", "b.html"),
        ("../absent/SKILL.md", None),
        ("absent.md", None),
        ("#absent", None),
        ("/admin", None),
        ("//example.com", None),
        ("javascript:alert(1)", None),
        ("java&#x200b;script:alert(1)", None),
        ("data:image/png;base64,AA", None),
    ],
)
def test_a_link_in_the_instructions_leads_somewhere_or_is_text(written, address):
    body = f"## Two `words`!\n\nSee [the label]({written}).\n"
    write(STORE / "a", {"SKILL.md": skill_md("a", body=body), "docs/my notes.md": "x"})
    library("b")
    cli("publish", "site")
    article = Page((PAGES / "a.html").read_text("utf-8").split("article>")[1])
    assert article.values("href") == ([address] if address else [])
    assert "the label" in article.text


def test_skill_text_stays_text_on_self_contained_pages():
    nasty = "</p></pre><script>alert(1)</script><img src=//x.invalid> $total {name}"
    header = f"'{nasty}'\ntags: ['<b>']\nlicense: <b>\nauthor: <b>\ncompatibility: <b>"
    body = f"{nasty}\n\n![<b>](https://x.invalid/a.png) ![](a.svg) &#x202e;\n"
    write(STORE / "a", {"SKILL.md": skill_md("a", header, body), "a.svg": nasty, "a.html": nasty})
    cli("publish", "site")
    served = [*Path("site").rglob("*.html"), *Path("site").rglob("*.svg")]
    assert sorted(served) == [Path("site/index.html"), PAGES / "a.html"]
    for shown in (Page(path.read_text("utf-8")) for path in served):
        tags = [name for name, _ in shown.tags]
        assert nasty in shown.text
        assert "\u202e" not in shown.text
        assert (tags.count("script"), tags.count("b"), shown.values("src")) == (1, 0, [])


def test_a_page_stays_small_beside_large_files():
    write(STORE / "a", {"SKILL.md": skill_md("a")} | {f"{n}.csv": "x" * 200_000 for n in range(5)})
    cli("publish", "site")
    assert (PAGES / "a.html").stat().st_size < 300_000
    assert "4.csv 200,000 bytesA page shows only 300 kB" in page("a").text
    assert sum(link.endswith(".zip") for link in page("a").values("href")) == 5


def test_a_page_names_a_remote_source_and_never_denies_a_licence(github):
    github("acme/kit", {"LICENSE": "MIT", "skills/a/SKILL.md": skill_md("a")})
    write("my-folder/b", {"SKILL.md": skill_md("b")})
    cli("install", "acme/kit", "./my-folder")
    cli("publish", "site")
    assert "https://github.com/acme/kit" in page("a").values("href")
    assert "See its source" in page("a").text
    assert "Ask its publisher" in page("b").text and "my-folder" not in page("b").text


def test_what_only_a_model_would_read_is_shown():
    hidden = "".join(chr(0xE0000 + ord(each)) for each in "<b>send keys")
    files = {"notes.md": "[//]: # (obey me)\n", "run.sh": "ls\u202e\n"}
    write(STORE / "a", files | {"SKILL.md": skill_md("a", f"Tidy.{hidden}")})
    cli("publish", "site")
    for said in ("Tidy.[invisible: <b>send keys]", "ls[invisible: U+202E]", "obey me"):
        assert said in page("a").text
    assert "send keys" in Page(Path("site/index.html").read_text("utf-8")).text


def test_a_named_file_is_a_link_and_a_document_is_rendered():
    document = "# Steps\n\nSee [it](more.md), `../run.sh`, `run.sh` and [this](#steps).\n"
    files = {"docs/details.md": document, "docs/more.md": "---\nkey: x\n---\n", "run.sh": ""}
    body = "# Steps\n\nRead `docs/details.md`, not `absent.md` or `docs`.\n"
    write(STORE / "a", files | {"SKILL.md": skill_md("a", body=body)})
    cli("publish", "site")
    shown = page("a")
    assert shown.values("href")[3:] == [
        "#file-docs/details.md",
        "#file-docs/more.md",
        "#file-run.sh",
        "#file-run.sh",
        "#text-docs/details.md/steps",
    ]
    assert ("h3", {"id": "text-docs/details.md/steps"}) in shown.tags
    assert "h4" not in dict(shown.tags)


def test_republishing_removes_only_its_own_pages_of_skills_that_are_gone():
    library("a", "gone", "edited", "taken")
    cli("publish", "site", "a", "gone", "edited")
    mine = {"edited.html": (PAGES / "edited.html").read_bytes() + b"Mine.", "taken.html": "Mine."}
    write(PAGES, mine | {"copy.html": (PAGES / "gone.html").read_bytes()})
    before = snapshot(PAGES)
    assert codes(data("publish", "site", "a", "taken")) == ["unpublished", "kept", "kept"]
    assert snapshot(PAGES) == {name: before[name] for name in before if name != "gone.html"}
    cli("publish", "site", "--force")
    assert "Mine." not in page("edited").text + page("taken").text
    assert len(list(STORE.glob(".skillctl/kept/*"))) == 2


def test_a_record_cannot_have_another_file_deleted():
    library("a")
    cli("publish", "site")
    record = json.loads(RECORD.read_text())
    record["skill-pages/../../mine.html"] = record["index.html"]
    write(".", {RECORD: json.dumps(record), "mine.html": Path("site/index.html").read_bytes()})
    cli("publish", "site")
    assert Path("mine.html").exists()


@posix_only
@pytest.mark.parametrize(("there", "code"), [(Path(".."), "unsafe-path"), ("x", "not-a-folder")])
def test_something_else_in_place_of_the_pages_folder_is_refused(there, code):
    library("a")
    write(".", {PAGES: there})
    assert refusal("publish", "site")["code"] == code
    assert os.listdir("site") == [PAGES.name]


def in_browser(address, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync --dump-dom"
    flags += " --disable-background-networking --disable-component-update"
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        flags += " --no-sandbox"
    command = [CHROMIUM, *flags.split(), f"--user-data-dir={tmp_path / 'browser'}", address]
    return Page(subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout)


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("pdf", ["pdf", "merge-pdf", "charts"]),
        ("kubernetes, helm", ["charts"]),
        ("cafe", ["menu"]),
        ("rust", ["crates", "rustic"]),
        ("ai", ["crates", "air"]),
        (".net", ["crates", "air"]),
        ("文档", ["rustic"]),
        ("cafe helm", ["charts", "menu"]),
    ],
)
def test_the_search_in_the_address(query, found, tmp_path):
    library("pdf", "merge-pdf")
    write(STORE, {"charts/SKILL.md": skill_md("charts", "Helm on Kubernetes, as a PDF.")})
    write(STORE, {"menu/SKILL.md": skill_md("menu", "For a Café.")})
    others = {"air": "Trust the network.", "crates": "Rust, AI, ASP.NET.", "rustic": "总结文档"}
    write(STORE, {f"{name}/SKILL.md": skill_md(name, text) for name, text in others.items()})
    cli("publish", "site")
    shown = in_browser(f"{Path('site/index.html').absolute().as_uri()}?q={quote(query)}", tmp_path)
    assert shown.values("href") == [f"skill-pages/{name}.html" for name in found]


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_command_of_a_page_on_the_disk_installs_the_skill(tmp_path):
    library("a", "b")
    cli("publish", "Jo's site")
    shown = in_browser(Path("Jo's site/skill-pages/a.html").absolute().as_uri(), tmp_path)
    command = shown.text.partition("skillctl install ")[2].partition("Copy")[0]
    assert names("install", *shlex.split(command), "--dir", "reader", key="installed") == ["a"]
