"""`skillctl serve`, through the SDK's real client."""

import asyncio
import json
import os
import subprocess
import urllib.request
from contextlib import AsyncExitStack, contextmanager
from urllib.error import HTTPError

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.extensions.skills.client import SkillsClientExtension
from support import PROGRAM, STORE, cli, skill_md, write

from skillctl import SkillError, SkillRegistry, SkillsManagementManager, SkillsManager

NOISY = '''
import os
from skillctl import skill

print("noise at import")

@skill(cooldown=600)
def shout(text: str) -> str:
    """Shout."""
    print("noise", flush=True)
    os.write(1, b"raw noise")
    return text.upper()
'''


@pytest.fixture(autouse=True)
def store(stocked):
    write(STORE, {"noisy/SKILL.md": skill_md("noisy"), "noisy/tools.py": NOISY})
    write(STORE / "tidy-csv", {".env": "KEY=1", "a b.bin": b"\0\xff"})
    write(STORE / "tidy-csv", {"id_ed25519": "", ".gitignore": "token.json", "token.json": ""})
    cli("trust", "noisy")


@contextmanager
def server(transport, *options):
    if transport == "stdio":
        yield StdioServerParameters(
            command=PROGRAM[0], args=[*PROGRAM[1:], "serve", *options], env=dict(os.environ)
        )
        return
    command = [*PROGRAM, "serve", "--http", "--port", "0", *options]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            yield process.stderr.readline().split()[-1]
        finally:
            process.terminate()
            assert "Traceback" not in process.communicate(timeout=30)[1]


def converse(conversation, address):
    asyncio.run(asyncio.wait_for(conversation(address), 90))


async def answer(client, tool, **arguments):
    result = await client.call_tool(tool, arguments)
    assert result.is_error == result.content[0].text.startswith("Error")
    return result.content[0].text


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_searches_reads_calls_and_hears_of_a_new_skill(transport, mode):
    async def conversation(address):
        heard = asyncio.Queue()
        async with (
            Client(address, mode=mode, message_handler=heard.put) as client,
            AsyncExitStack() as stack,
        ):
            listed = [tool.name for tool in (await client.list_tools()).tools]
            assert listed == ["search_skills", "read_skill", "read_skill_file", "shout"]
            assert client.server_capabilities.tools.list_changed
            assert "tidy-csv" in await answer(client, "search_skills", query="duplicate rows")
            assert (await answer(client, "read_skill", name="tidy-csv")).startswith(
                "<skill_content"
            )
            assert "# Rules" in await answer(
                client, "read_skill_file", name="tidy-csv", path="references/rules.md"
            )
            assert "private" in await answer(
                client, "read_skill_file", name="tidy-csv", path=".env"
            )
            assert await answer(client, "shout", text="hi") == "HI"
            assert "cooldown" in await answer(client, "shout", text="hi")
            receive = heard.get
            if mode == "auto":
                receive = (
                    await stack.enter_async_context(client.listen(resources_list_changed=True))
                ).__anext__
            cli("install", write("src", {"SKILL.md": skill_md("airship", "Fly a zeppelin.")}))
            while "Resource" not in type(await receive()).__name__:
                pass
            assert "airship" in await answer(client, "search_skills", query="zeppelin")
            assert "airship" in [each.name for each in (await client.list_resources()).resources]

    with server(transport) as address:
        converse(conversation, address)


def test_the_skills_extension_and_the_whitelist():
    write(
        STORE,
        {
            "typed/SKILL.md": "---\nname: typed\ndescription: D\n"
            + "x: [1, 1.10, no, true, ~, '2']\n---\n"
        },
    )

    async def conversation(address):
        async with Client(address, extensions=[SkillsClientExtension()]) as client:
            extension = client.extension(SkillsClientExtension)
            listed = (await extension.list_skills()).skills
            assert [each.name for each in listed] == ["tidy-csv", "typed"]
            assert (await extension.get_skill("skill://tidy-csv/SKILL.md")).skill == listed[0]
            # The SDK checks the digests, and SKILL.md against the frontmatter.
            files = [
                await extension.read_file(skill, each.uri)
                for skill in listed
                for each in skill.resources
            ]
            assert b"\0\xff" in [file.content for file in files]
            private = [f"tidy-csv/{path}" for path in (".env", "id_ed25519", "token.json")]
            for uri in ("noisy/SKILL.md", "tidy-csv/..%2Fnoisy%2FSKILL.md", *private):
                for request in (client.read_resource, extension.get_skill):
                    with pytest.raises(MCPError) as raised:
                        await request(f"skill://{uri}")
                    assert raised.value.code == -32602
            assert "whitelist" in await answer(client, "read_skill", name="noisy")
            assert "no tool" in await answer(client, "shout", text="hi")

    with server("stdio", "--whitelist", "tidy-csv,typed,release-notes") as address:
        converse(conversation, address)


def test_http_checks_host_and_origin_and_keeps_to_the_budget():
    async def conversation(address):
        async with Client(address) as client:
            assert "over the budget" in await answer(client, "shout", text="hi")

    with server("http", "--budget", "0.5") as address:
        for headers, status in (
            ({"Host": "evil.invalid"}, 421),
            ({"Origin": "http://evil.invalid"}, 403),
        ):
            request = urllib.request.Request(
                address, b"{}", headers | {"Content-Type": "application/json"}
            )
            with pytest.raises(HTTPError) as raised:
                urllib.request.urlopen(request)
            assert raised.value.code == status
        converse(conversation, address)
        write("other", {"a/SKILL.md": skill_md("a"), "a/mcp.json": json.dumps({"url": address})})
        with SkillsManager("other") as manager:
            search = manager.load_tools(SkillRegistry(), trust="a")[0]
            assert (search.name, "tidy-csv" in search.func(query="rows")) == (
                "a_search_skills",
                True,
            )


STEPS = """
import os, time
from skillctl import skill

@skill(name="log in")
def log_in(): return "in"

@skill(prerequisites=["log in"], cooldown=600)
def pay(): return "paid"

@skill(cost=0)
def slow(number: int):
    open(f"began-{number}", "w").close()
    while not os.path.exists("go"):
        time.sleep(0.05)
    return "done"
"""


@pytest.fixture
def steps():
    write(STORE, {"steps/SKILL.md": skill_md("steps"), "steps/tools.py": STEPS})
    cli("trust", "steps")


def test_each_client_has_its_own_conversation_on_request(steps):
    async def conversation(address):
        named = f"{address}&conversation=c"
        for options in (
            {"server": address},
            {"server": address, "mode": "legacy"},
            {"server": named},
        ):
            async with Client(options.pop("server"), **options) as one, Client(address) as other:
                assert "log_in" in [tool.name for tool in (await one.list_tools()).tools]
                assert await answer(one, "log_in") == "in"
                assert "prerequisite" in await answer(other, "pay")
                assert await answer(one, "pay") == "paid"
                assert "budget" in await answer(one, "log_in")
        async with Client(named) as again:
            assert again.protocol_version == "2026-07-28"
            assert "budget" in await answer(again, "log_in")
        async with Client(address, mode="2026-07-28") as nameless:
            with pytest.raises(MCPError, match="conversation=NAME"):
                await nameless.call_tool("log_in", {})

    with server("http", "--per-client", "--budget", "2") as address:
        converse(conversation, address)


def test_a_reader_never_queues_behind_tools(steps):
    async def conversation(address):
        async with Client(address) as client:
            calls = asyncio.gather(*(answer(client, "slow", number=n) for n in range(40)))
            while sum(name.startswith("began-") for name in os.listdir()) < 40:
                await asyncio.sleep(0.05)
            assert "# Tidy CSV" in await answer(client, "read_skill", name="tidy-csv")
            write(".", {"go": ""})
            assert await calls == ["done"] * 40

    with server("stdio") as address:
        converse(conversation, address)


def test_lists_keep_to_the_specification():
    write(STORE, {f"s{n}/SKILL.md": skill_md(f"s{n}") for n in range(110)})
    write(STORE, {"2048/SKILL.md": "---\nname: 2048\ndescription: Play.\n---\n"})

    async def conversation(address):
        async with Client(address, extensions=[SkillsClientExtension()]) as client:
            first = await client.list_resources()
            second = await client.list_resources(cursor=first.next_cursor)
            listed = [each.name for each in first.resources + second.resources]
            assert (listed, second.next_cursor) == (sorted(set(listed)), None)
            assert {"2048", "s99", "tidy-csv"} < set(listed)
            for ask in (client.list_resources, client.list_tools, client.list_resource_templates):
                with pytest.raises(MCPError) as raised:
                    await ask(cursor="zzz")
                assert raised.value.code == -32602
            (template,) = (await client.list_resource_templates()).resource_templates
            assert template.uri_template == "skill://{name}/{+path}"
            extension = client.extension(SkillsClientExtension)
            assert "2048" not in [each.name for each in (await extension.list_skills()).skills]
            with pytest.raises(MCPError, match="put it in quotes"):
                await extension.get_skill("skill://2048/SKILL.md")

    with server("stdio") as address:
        converse(conversation, address)


def test_a_port_that_cannot_exist_is_refused():
    with pytest.raises(SkillError, match="cannot listen on port 70000"):
        SkillsManagementManager().serve(http=True, port=70000)


def test_a_served_file_has_its_true_type():
    types = {
        "a.ts": "text/typescript",
        "a.YAML": "application/yaml",
        "a.json": "application/json",
        "a.py": "text/x-python",
        "a.rs": "text/plain",
        "LICENSE": "text/plain",
    }
    write(STORE / "tidy-csv", dict.fromkeys(types, "text") | {"a.png": b"\0", "data": b"\0"})
    types |= {"a.png": "image/png", "data": "application/octet-stream"}

    async def conversation(address):
        async with Client(address) as client:
            read = {path: await client.read_resource(f"skill://tidy-csv/{path}") for path in types}
        return {path: each.contents[0].mime_type for path, each in read.items()}

    with server("stdio") as address:
        assert asyncio.run(conversation(address)) == types


def test_http_needs_the_token_in_the_url_or_as_a_bearer(home):
    async def conversation(address):
        async with Client(address) as client:
            assert "tidy-csv" in await answer(client, "search_skills", query="rows")

    async def as_bearer(url):
        async with httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http:
            await conversation(streamable_http_client(url, http_client=http))

    with server("http") as address:
        url, _, token = address.partition("?token=")
        for query, header in [("", ""), ("?token=", "Bearer"), ("?token=é", f"Bearer {token[1:]}")]:
            for method in ("GET", "POST"):
                refused = httpx2.request(method, url + query, headers={"Authorization": header})
                assert (refused.status_code, token in refused.text) == (401, False)
        converse(as_bearer, url)
    file = home / "state/serve/token"
    assert (file.read_text(), len(token)) == (token, 64)
    assert os.name == "nt" or file.stat().st_mode & 0o777 == 0o600
    with server("http") as again, server("http", "--no-auth") as open_to_all:
        assert again.endswith(f"/mcp?token={token}") and open_to_all.endswith("/mcp")
        converse(conversation, open_to_all)
