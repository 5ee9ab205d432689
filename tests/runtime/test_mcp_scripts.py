"""`skillctl serve --run`, through the SDK's real client."""

import asyncio
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from support import PROGRAM, STORE, cli, skill_md, write

pytestmark = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


@pytest.fixture(autouse=True)
def store():
    write(STORE / "a", {"SKILL.md": skill_md("a"), "sh.sh": 'eval "$1"'})


def over_stdio(*options):
    arguments = [*PROGRAM[1:], "serve", *options]
    return Client(StdioServerParameters(command=PROGRAM[0], args=arguments, env=dict(os.environ)))


async def sh(client, command, **more):
    arguments = {"name": "a", "path": "sh.sh", "args": [command]} | more
    return (await client.call_tool("run_skill_script", arguments)).content[0].text


def test_it_is_off_by_default():
    async def conversation():
        async with over_stdio() as client:
            assert "run_skill_script" not in [t.name for t in (await client.list_tools()).tools]
            assert (await sh(client, "true")).startswith("Error")

    asyncio.run(conversation())


def test_the_flags_grant_and_limit_and_a_cancelled_call_ends_its_script():
    beat = write("out", {"beat": ""}).absolute() / "beat"

    async def conversation():
        options = ["--run", "--mount", "out", "--env", "A=granted", "--max-output", "50"]
        async with over_stdio(*options) as client:
            assert "run_skill_script" in [t.name for t in (await client.list_tools()).tools]
            answer = await sh(client, "echo $A; cat > made", input="text")
            assert "\ngranted\n" in answer
            assert Path(re.search(r"changed, in (.*):\]", answer)[1], "made").read_text() == "text"
            assert "limit on output" in await sh(client, "yes")
            assert "no argument `network`" in await sh(client, "true", network=True)

            call = asyncio.create_task(sh(client, f"while sleep 0.05; do echo >> {beat}; done"))
            while not beat.stat().st_size:
                await asyncio.sleep(0.05)
            call.cancel()
            size = None
            while size != (size := beat.stat().st_size):
                await asyncio.sleep(1)

    asyncio.run(asyncio.wait_for(conversation(), 90))


def test_each_client_has_its_own_folder():
    async def conversations(url):
        async with Client(url) as one, Client(url) as other:
            await sh(one, "echo mine > note")
            assert "\nmine\n" in await sh(one, "cat note")
            assert "printed nothing" in await sh(other, "ls")

    command = [*PROGRAM, "serve", "--http", "--port", "0", "--per-client", "--run"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            asyncio.run(conversations(process.stderr.readline().split()[-1]))
        finally:
            process.terminate()


def test_it_does_not_start_if_no_script_could_run(monkeypatch, tmp_path):
    assert "cannot mount" in cli("serve", "--run", "--mount", "absent", status=1).err
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "without --run" in cli("serve", "--run", status=1).err


def test_the_shell_and_its_limits_have_flags():
    async def conversation():
        async with over_stdio("--run") as client:
            assert "run_command" not in [t.name for t in (await client.list_tools()).tools]
        async with over_stdio("--run", "--shell", "--disk", "1", "--max-processes", "3") as client:
            tool = (await client.list_tools()).tools[-1]
            assert (tool.name, tool.input_schema["required"]) == (
                "run_command",
                ["name", "command"],
            )
            assert "$SKILL_DIR" in tool.description and tool.annotations is None
            for command, expected in {
                "ls $SKILL_DIR": "sh.sh",
                "for n in 1 2 3; do sleep 100 & done; wait": "limit on processes",
                "yes > big": "limit on disk",
            }.items():
                answer = await client.call_tool("run_command", {"name": "a", "command": command})
                assert expected in answer.content[0].text

    asyncio.run(conversation())
