"""Naming and reaching a source: forges' pages, logins, certificates, picks and per-skill tags."""

import base64
import ssl

import pytest
import trustme
from support import (
    STORE,
    Site,
    cli,
    codes,
    data,
    git,
    git_over_http,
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

from skillctl.formats.source.canonical import matches
from skillctl.sources.git.tokens import token_for

SIGN_IN = "<!DOCTYPE html><html>Sign in</html>"


@pytest.fixture
def repo(github):
    repo = github("acme/kit", skills("a", "b"))
    git(repo.path, "checkout", "-q", "-b", "feature/x")
    repo.branch = repo.commit({"skills/a/branch.md": "branch"})
    git(repo.path, "checkout", "-q", "main")
    repo.commit({"skills/a/main.md": "main"})
    return repo


def stand_in(repo, address):
    git(".", "config", "--global", f"url.{repo.path.as_uri()}.insteadOf", address)


@pytest.mark.parametrize(
    ("clone", "page"),
    [
        ("/acme/kit", "/acme/kit/tree/feature/x/skills/a"),
        ("/acme/kit", "/acme/kit/blob/feature/x/skills/a/SKILL.md#usage"),
        ("/group/sub/kit", "/group/sub/kit/-/tree/feature/x/skills/a?ref_type=heads"),
        ("/git/acme/kit", "/git/acme/kit/src/branch/feature/x/skills/a"),
        (
            "/o/My%20P/_git/kit",
            "/o/My%20P/_git/kit?path=/skills/a&version=GBfeature%2Fx&_a=contents",
        ),
        ("/scm/ac/kit.git", "/projects/AC/repos/kit/browse/skills/a?at=refs%2Fheads%2Ffeature%2Fx"),
        ("/scm/~me/kit.git", "/users/me/repos/kit/browse/skills/a/SKILL.md?at=feature/x"),
    ],
)
def test_the_pages_of_self_hosted_forges_install_and_sync(repo, site, clone, page):
    git_over_http(site, repo, at=clone)
    assert names("install", site.url + page, key="installed") == ["a"]
    entry = lock()["skills"]["a"]
    assert list(entry.values())[:4] == [site.url + clone, "feature/x", "skills/a", repo.branch]
    assert data("outdated")["skills"][0]["state"] == "current"


def test_bitbuckets_pages_and_an_ssh_address_with_a_pages_path(repo):
    stand_in(repo, "https://bitbucket.org/acme/kit")
    cli("install", "https://bitbucket.org/acme/kit/src/feature/x/skills/a/", "--dir", "one")
    cli("install", "git@github.com:acme/kit/tree/feature/x", "--dir", "two")
    assert [lock(each)["skills"]["a"]["commit"] for each in ("one", "two")] == [repo.branch] * 2
    assert lock("two")["skills"]["b"]["source"] == "git@github.com:acme/kit"


def test_what_only_looks_like_a_page_keeps_its_meaning(site, github):
    site.routes["/my/docs/blob/v1/SKILL.md"] = skill_md("web")
    github("group/sub/tree/dev", skills("deep"))
    cli("install", f"{site.url}/my/docs/blob/v1/SKILL.md", "git@github.com:group/sub/tree/dev")
    assert lock()["skills"]["deep"]["source"] == "git@github.com:group/sub/tree/dev"
    assert [each["state"] for each in data("outdated")["skills"]] == ["current", "current"]


@pytest.mark.parametrize("path", ["/org/project/_git/kit", "/kit"])
def test_a_server_that_sends_all_but_git_to_a_sign_in_page_is_tried_as_git(repo, site, path):
    git_over_http(site, repo, at=path)
    for route, answer in site.routes.items():
        site.routes[route] = lambda request, answer=answer: (
            answer(request) if request.headers["User-Agent"].startswith("git/") else SIGN_IN
        )
    assert names("install", site.url + path, key="installed") == ["a", "b"]


def test_a_certificate_that_only_git_knows_will_do(repo, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "authority.pem")
    server = Site()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    git_over_http(server, repo)
    address = f"{server.url.replace('http', 'https')}/kit"
    with serving(server):
        assert "certificate" in refusal("install", address)["message"]
        git(".", "config", "--global", "http.sslCAInfo", str(tmp_path / "authority.pem"))
        assert names("install", address, key="installed") == ["a", "b"]


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def recorded_logins(site):
    logins, answer = [], site.routes["/kit/info/refs"]
    site.routes["/kit/info/refs"] = lambda request: (
        logins.append(request.headers["Authorization"]) or answer(request)
    )
    return logins


@pytest.mark.parametrize("variable", ["GH_TOKEN", "GITHUB_TOKEN"])
def test_a_token_opens_its_own_host_and_is_never_stored_or_shown(
    repo, site, home, monkeypatch, variable
):
    git_over_http(site, repo, login=basic("x-access-token:t0ken"))
    git(".", "config", "--global", "credential.helper", "store")
    logins = recorded_logins(site)
    monkeypatch.setenv(variable, "t0ken")
    assert refusal("install", f"git+{site.url}/kit")["code"] == "authentication"
    assert not any(logins)
    monkeypatch.setenv("GITHUB_SERVER_URL", site.url)
    result = cli("install", f"{site.url}/kit", "-v")
    assert names() == ["a", "b"]
    assert "t0ken" not in result.err + str(snapshot(".", skip=[])) + str(snapshot(home))
    monkeypatch.setenv(variable, "expired")
    assert variable in refusal("outdated")["hint"]


def test_configured_credentials_come_before_a_token(repo, site, home, monkeypatch):
    git_over_http(site, repo, login=basic("me:mine"))
    git(".", "config", "--global", "credential.helper", "store")
    write(home, {".git-credentials": site.url.replace("//", "//me:mine@") + "\n"})
    monkeypatch.setenv("GITHUB_SERVER_URL", site.url)
    monkeypatch.setenv("GH_TOKEN", "t0ken")
    logins = recorded_logins(site)
    cli("install", f"git+{site.url}/kit")
    assert set(logins) == {None, basic("me:mine")}


def test_each_token_has_the_host_that_gh_gives_it(monkeypatch):
    for name, value in {"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "b", "GH_HOST": "git.test"}.items():
        monkeypatch.setenv(name, value)
    assert token_for("https://github.com/o/r").variable == "GH_TOKEN"
    assert token_for("https://git.test/o/r").variable == "GH_ENTERPRISE_TOKEN"
    for address in ("http://github.com/o/r", "https://github.com.test/o/r", "git@github.com:o/r"):
        assert token_for(address) is None


def test_the_shorthand_is_ambiguous_beside_another_host(repo, monkeypatch):
    monkeypatch.setenv("GH_HOST", "git.test")
    for typed in ("acme/kit", "acme/kit@a#main"):
        error = refusal("install", typed)
        assert "ambiguous" in error["message"]
        assert f"https://git.test/acme/kit, or github:{typed} " in error["hint"]
    assert "ambiguous" in refusal("find", "thing", "--in", "acme/kit")["message"]
    assert codes(data("install", "github:acme/kit")) == []
    assert "https://git.test/acme/absent" in refusal("install", "github:acme/absent")["hint"]


def test_several_skills_in_one_flag(github):
    github("acme/kit", skills("a", "b", "c") | {"skills/b,c/SKILL.md": skill_md("odd")})
    assert names("install", "acme/kit", "-s", "a,b", key="installed") == ["a", "b"]
    assert names("install", "acme/kit", "-s", "b,c", key="installed") == ["odd"]
    assert "'z'" in refusal("install", "acme/kit", "-s", "a,z")["message"]
    assert "--skill a,b" in refusal("install", "acme/kit", "--skill", "a", "b")["hint"]


def test_a_skill_may_follow_the_ref_unless_a_ref_has_that_very_name(repo):
    assert names("install", "acme/kit#feature/x@a", key="installed") == ["a"]
    assert lock()["skills"]["a"]["ref"] == "feature/x"
    assert refusal("install", "acme/kit#nope@a")["code"] == "ref-not-found"
    git(repo.path, "branch", "main@a")
    git(repo.path, "tag", "v1.0.0")
    assert names("install", "acme/kit#main@a", "--dir", "1", key="installed") == ["a", "b"]
    assert names("install", "acme/kit#^1@b", "--dir", "2", key="installed") == ["b"]


def test_any_source_can_name_one_skill(repo, site):
    write("lib", skills("a", "b"))
    site.routes["/x.zip"] = make_zip(STORE.with_name("x.zip"), skills("a", "b")).read_bytes()
    for at, source in enumerate(["./lib", "x.zip", f"{site.url}/x.zip", repo.path.as_uri()]):
        assert names("install", f"{source}#@b", "--dir", at, key="installed") == ["b"]


@pytest.fixture(params=["{}-v{}", "{}--v{}", "{}@{}"])
def release(request, github):
    repo = github("acme/kit", skills("a", "b"))

    def release(name, version):
        repo.commit({f"skills/{name}/version": version}, tag=request.param.format(name, version))

    for each in (("a", "0.1.0"), ("b", "0.1.5"), ("a", "0.2.0"), ("b", "1.0.0")):
        release(*each)
    release.repo = repo
    return release


def versions():
    return {path.parent.name: path.read_text() for path in STORE.glob("*/version")}


@pytest.mark.parametrize(
    "source", ["acme/kit@a#^0.1", "acme/kit/skills/a#^0.1", "acme/kit#^0.1 -s a"]
)
def test_a_range_follows_a_skills_own_tags(release, source):
    cli("install", *source.split())
    assert (versions(), lock()["skills"]["a"]["ref"]) == ({"a": "0.1.0"}, "^0.1")
    release("a", "0.1.1")
    release("b", "0.1.9")
    assert [tag[-5:] for tag in data("outdated")["skills"][0]["newer_tags"]] == ["0.2.0"]
    cli("update")
    assert versions() == {"a": "0.1.1"}


def test_each_skill_of_a_repository_comes_from_its_own_tag_unless_a_plain_one_fits(release):
    cli("install", "acme/kit#^0.1")
    assert versions() == {"a": "0.1.0", "b": "0.1.5"}
    assert "0.2.0" in refusal("install", "acme/kit@a#^3")["hint"]
    release.repo.commit({}, tag="v0.1.0")
    cli("update")
    assert versions() == {"a": "0.2.0", "b": "1.0.0"}


def test_a_followed_library_may_have_a_tag_for_each_skill(release):
    cli("install", "acme/kit#^0.1", "--follow")
    release("b", "0.1.6")
    cli("update")
    assert versions() == {"a": "0.1.0", "b": "0.1.6"}


AZURE = [
    "https://acme@dev.azure.com/acme/kit/_git/kit",
    "https://dev.azure.com/acme/_git/kit",
    "https://acme.visualstudio.com/DefaultCollection/kit/_git/kit",
    "git@ssh.dev.azure.com:v3/acme/kit/kit",
    "acme@vs-ssh.visualstudio.com:v3/acme/kit/kit",
]
BITBUCKET = ["https://bitbucket.org/acme/kit", "ssh://git@altssh.bitbucket.org:443/acme/kit.git"]
BITBUCKET_SERVER = ["https://git.invalid/scm/ac/kit.git", "ssh://git@git.invalid:7999/ac/kit.git"]


@pytest.mark.parametrize(
    ("spellings", "owners"),
    [
        (
            AZURE,
            [
                "dev.azure.com/acme",
                "https://acme.visualstudio.com/*",
                "git@ssh.dev.azure.com:v3/acme/*",
            ],
        ),
        (BITBUCKET, ["bitbucket.org/acme/*"]),
        (
            BITBUCKET_SERVER,
            ["https://git.invalid/scm/ac", "git.invalid/scm/ac/*", "git.invalid/ac"],
        ),
    ],
)
def test_the_ssh_and_https_spellings_are_one_source(repo, spellings, owners):
    for address in spellings:
        git(".", "config", "--global", "--add", f"url.{repo.path.as_uri()}.insteadOf", address)
    cli("install", spellings[0])
    for address in spellings:
        assert names("install", address, key="unchanged") == ["a", "b"]
    for pattern in (*spellings, *owners):
        write("denying", {"skillctl.toml": f'[policy]\ndeny = ["{pattern}"]\n'})
        for address in spellings:
            assert (
                data("install", address, "--dir", "denying", status=3)["error"]["code"] == "policy"
            )


def test_an_allowed_group_called_scm_allows_no_other():
    assert matches("https://git.invalid/scm/tools/kit.git", "git.invalid/scm/*")
    assert not matches("https://git.invalid/other/kit.git", "git.invalid/scm/*")
