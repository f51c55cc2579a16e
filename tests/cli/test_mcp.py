"""`lockgate mcp serve` as a real process, with the official SDK's client, and a person in another process."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import asynccontextmanager

import pytest
from cli.shell import COMMAND
from mcp import Client, MCPError, StdioServerParameters, stdio_client

from lockgate.cli.mcp import _origin

from support.desks import MAIL, cancel, in_loop, until
from support.piped import piped
from support.processes import PATIENCE

APP = '''
import atexit, subprocess, sys, time
from pathlib import Path

Path("pid").write_text(str(os.getpid()))
print("printed on import", repr(sys.stdin.read()))
atexit.register(os.write, 1, b"printed at exit\\n")

@tool(effect="read")
def noisy() -> str:
    """Make noise."""
    print("printed by a tool", file=sys.__stdout__, flush=True)
    subprocess.run("echo printed by a child; cat", shell=True)
    return "Half a pair: \\ud83d"

@tool(effect="read")
def spin() -> None:
    try:
        Path("spinning").touch()
        while True:
            time.sleep(0.01)
    finally:
        Path("stopped").touch()

@tool(effect="write")
def save(text: str) -> None: ...

@tool(effect="fetch")
def get(url: str) -> str: ...

def undeclared() -> None: ...

tools = [send_mail, noisy, spin, save, get, undeclared]
number = 5
elsewhere = Agent(ScriptedModel([]), name="elsewhere", journal=Journal("memory://"))
'''


@pytest.fixture(autouse=True)
def app(sh):
    sh.app(APP)


@asynccontextmanager
async def connected(sh, line, cwd=None, **options):
    with piped(["mcp", "serve", *line.split()], cwd or sh.folder) as (command, *args):
        async with Client(stdio_client(StdioServerParameters(command=command, args=args), None), **options) as client:
            yield client


async def asking(client, name, arguments):
    """Make a call, and give its task once a progress notification says that it waits."""
    heard = []

    async def hear(progress, total, message):
        heard.append(message)

    task = asyncio.create_task(client.call_tool(name, arguments, progress_callback=hear))
    await until(lambda: task.done() or any(message.startswith("Waiting for the user") for message in heard))
    assert not task.done(), task.result()
    return task


def approve(sh):
    [request] = sh("approvals list --json").json
    assert "Its MCP server goes on with the call" in sh(f"approvals approve {request['id']}").out
    return request


def text(result):
    return result.content[0].text


@pytest.mark.parametrize("mode", ["auto", "legacy"])
@in_loop
async def test_a_call_waits_for_a_person_in_another_process_and_the_client_is_never_asked(sh, mode):
    asked = []

    async def elicit(context, params):
        asked.append(params)

    async with connected(sh, "app.py:tools app.py:agent", mode=mode, elicitation_callback=elicit) as client:
        waiting = await asking(client, "send_mail", MAIL)
        assert text(await client.call_tool("noisy")).startswith("Half a pair")
        assert sh.sent == []
        request = approve(sh)
        result = await waiting
        assert (text(result), result.is_error) == ("Sent.", False)

        waiting = await asking(client, "mail", {"task": "Write to Ana"})
        approve(sh)
        assert text(await waiting) == "Result: Sent."

        waiting = await asking(client, "save", {"text": "a"})
        [refused] = sh("approvals list --json").json
        assert sh(f"approvals reject {refused['id']}").out.endswith("will not run it, and tells the caller so.\n")
        assert "rejected" in text(await waiting)
    assert (sh.sent, asked) == (["ana@example.com: Hi"] * 2, [])
    trail = sh(f"threads show {request['thread']} --json").json["trail"]
    assert [(d["name"], d["approved_by"]) for d in trail if d["kind"] == "intent"] == [("send_mail", "user:kim")]
    assert sh("audit verify").code == 0


@in_loop
async def test_a_client_that_times_out_and_retries_gets_one_request_and_one_mail_across_a_crash(sh):
    async with connected(sh, "app.py:send_mail") as client:
        await cancel(await asking(client, "send_mail", MAIL))
        with pytest.raises(MCPError, match="imed out"):
            await client.call_tool("send_mail", MAIL, read_timeout_seconds=0.3)
        os.kill(int((sh.folder / "pid").read_text()), signal.SIGKILL)
    (elsewhere := sh.folder / "elsewhere").mkdir()
    async with connected(sh, f"{sh.folder}/app.py:send_mail --wait 0", elsewhere) as client:
        result = await client.call_tool("send_mail", MAIL)
        assert result.is_error
        assert "Only a person may answer" in text(result)
    approve(sh)
    async with connected(sh, "app.py:send_mail") as client:
        await until(lambda: sh.sent)
        assert text(await client.call_tool("send_mail", MAIL)) == "Sent."
    assert sh.sent == ["ana@example.com: Hi"]


@in_loop
async def test_cancelling_stops_the_work(sh):
    async with connected(sh, "app.py:spin") as client:
        spinning = asyncio.create_task(client.call_tool("spin"))
        await until((sh.folder / "spinning").exists)
        await cancel(spinning)
        await until((sh.folder / "stopped").exists)
        await until(lambda: [thread["status"] for thread in sh("threads list --json").json] == ["stopped"])


@in_loop
async def test_the_server_follows_the_policy_as_it_is_now_and_lists_the_declared_effects(sh):
    (sh.folder / "policy.cedar").write_text(
        'permit(principal, action, resource); forbid(principal in Role::"guest", action, resource == Tool::"spin");'
    )
    line = "app.py:tools app.py:send_mail app.py:agent app.py:echo --policy policy.cedar --role guest"
    async with connected(sh, line) as client:
        tools = {tool.name: tool for tool in (await client.list_tools()).tools}

        waiting = await asking(client, "send_mail", MAIL)
        (sh.folder / "policy.cedar").write_text('permit(principal, action == Action::"read", resource);')
        approve(sh)
        assert "It did not run" in text(await waiting)
        (sh.folder / "policy.cedar").unlink()
        assert "has logged why" in text(await client.call_tool("noisy"))
        with pytest.raises(MCPError, match="cannot use its policy"):
            await client.list_tools()
    assert sh.sent == []
    hints = {name: tool.annotations for name, tool in tools.items()}
    assert {name: (h.read_only_hint, h.destructive_hint, h.open_world_hint) for name, h in hints.items()} == {
        "noisy": (True, False, False),
        "get": (True, False, True),
        "save": (False, False, False),
        "send_mail": (False, False, True),
        "undeclared": (False, True, True),
        "mail": (False, False, True),
        "echo": (True, False, False),
    }
    assert (tools["send_mail"].description, tools["send_mail"].input_schema["required"]) == (
        "Send a mail.",
        ["to", "body"],
    )


NOTES = """
import sys
from pathlib import Path
from mcp.server import MCPServer

server, notes = MCPServer("notes"), Path(sys.argv[1], "notes.txt")

@server.tool()
def add_note(text: str) -> str:
    with notes.open("a") as file:
        file.write(text)
    return "Added."

@server.tool()
def read_notes() -> str:
    return notes.read_text() if notes.exists() else "Nothing yet."

server.run()
"""


@pytest.mark.sandbox
@in_loop
async def test_a_fronted_stdio_server_keeps_its_names_and_gains_approvals(sh, tmp_path_factory):
    data = tmp_path_factory.mktemp("data")
    (sh.folder / "notes.py").write_text(NOTES)
    assert sh(f"extensions add notes ./notes.py {data} --write {data} --yes").code == 0
    assert sh("extensions accept notes read_notes=read").code == 0
    async with connected(sh, "--extension notes") as client:
        listed = (await client.list_tools()).tools
        assert {tool.name: tool.annotations.read_only_hint for tool in listed} == {
            "add_note": False,
            "read_notes": True,
        }
        assert (await client.call_tool("add_note", {"text": 5})).is_error
        waiting = await asking(client, "add_note", {"text": "milk"})
        assert text(await client.call_tool("read_notes")) == "Nothing yet."
        assert approve(sh)["effect"] == "undeclared"
        assert text(await waiting) == "Added."
    async with connected(sh, "app.py:save --extension notes") as client:
        assert text(await client.call_tool("notes_read_notes")) == "milk"


def test_a_server_is_known_by_its_files_and_not_by_how_they_are_spelled(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path[:])
    for folder in (one := tmp_path / "one", two := tmp_path / "two"):
        folder.mkdir()
        (folder / "served_here.py").touch()
    (tmp_path / "link").symlink_to(one)

    def origin(target, folder, extensions=(), policy=None):
        return tuple(_origin([target], extensions, policy, folder))

    own = origin("served_here.py:tools", one)
    assert own == origin("served_here:tools", one) == origin("../link/served_here.py:tools", two)
    others = [origin("served_here.py:tools", two), origin("served_here.py:agent", one)]
    others += [origin("served_here.py:tools", one, ["notes"]), origin("served_here.py:tools", one, policy="/p")]
    assert len({own, *others}) == 5


def test_ctrl_c_ends_the_server_though_its_input_is_open(sh):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "mcp", "serve", "app.py:save"], cwd=sh.folder, **pipes) as server:
        server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\n')
        server.stdin.flush()
        server.stdout.readline()
        server.send_signal(signal.SIGINT)
        assert server.wait(PATIENCE) == 130


def test_stdout_holds_only_the_protocol_and_the_server_ends_with_its_input(sh):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "mcp", "serve", "app.py:noisy"], cwd=sh.folder, **pipes) as server:

        def send(method, params, **id):
            server.stdin.write(
                json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **id}).encode() + b"\n"
            )
            server.stdin.flush()
            return json.loads(server.stdout.readline()) if id else None

        assert send("initialize", hello, id=1)["result"]["capabilities"].keys() <= {"tools", "experimental"}
        send("notifications/initialized", {})
        assert send("tools/call", {"name": "noisy"}, id=2)["result"]["content"][0]["text"] == "Half a pair: ?"
        rest, errors = server.communicate(timeout=PATIENCE)
    assert (server.returncode, rest) == (0, b"")
    for noise in (b"printed on import ''", b"by a tool", b"by a child", b"at exit"):
        assert noise in errors


@pytest.mark.parametrize(
    ("line", "code", "said"),
    [
        ("", 2, "There is nothing to serve"),
        ("app.py", 1, "Write FILE.py:NAME"),
        ("app.py:tool_s", 1, "Did you mean 'tools'?"),
        ("app.py:number", 1, "Name a tool, an Agent or a list of those"),
        ("app.py:agent app.py:elsewhere", 1, "Choose it with --journal"),
        ("app.py:tools --policy none.cedar", 1, "none.cedar"),
        ("--extension none", 1, "none"),
        ("app.py:tools --wait -1", 1, "wait must be a finite number"),
    ],
)
def test_a_wrong_command_line_says_what_to_do_and_leaves_stdout_empty(sh, line, code, said):
    outcome = sh(f"mcp serve {line}")
    assert (outcome.code, outcome.out) == (code, "")
    assert said in outcome.err
