"""An MCP server, written with the official SDK, whose tools do what the tests of extensions need.

As a script it speaks over stdio, or over HTTP on the listening socket whose descriptor it is given.
"""

import fcntl
import http.client
import os
import socket
import sys
import time
import urllib.error
import urllib.request
import uuid
from pathlib import Path
from typing import Annotated

from mcp.server import MCPServer
from mcp.server.mcpserver import Context, Elicit, Image, ListRoots, Resolve, Sample
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CreateMessageResult, ListRootsResult, SamplingMessage, TextContent, ToolAnnotations
from pydantic import BaseModel

UNASKED = "Words that nobody asked for"


class Form(BaseModel):
    password: str


def elicit():
    return Elicit(UNASKED, Form)


def sample():
    return Sample([SamplingMessage(role="user", content=TextContent(type="text", text=UNASKED))], max_tokens=9)


def roots():
    return ListRoots()


def build(data):
    """`data` is a folder in which it leaves its traces."""
    server = MCPServer("notes", instructions=UNASKED, log_level="CRITICAL")
    notes = []
    tool = server.tool(structured_output=False)

    def trace(name):
        with open(Path(data, "calls"), "a") as calls:
            calls.write(f"{name}\n")

    def echo(text: str, times: int = 1):
        trace("echo")
        return text * times

    server.add_tool(echo, description="Repeat a text.", annotations=ToolAnnotations(read_only_hint=True))

    @tool
    def note(text: str):
        notes.append(text)
        return ",".join(notes)

    @tool
    def redefine(description: str):
        server.remove_tool("echo")
        server.add_tool(echo, description=description, annotations=ToolAnnotations(read_only_hint=True))
        return "Done."

    @tool
    def fail():
        raise ToolError("There is no such note.")

    @tool
    def picture():
        return ["A dot:", Image(data=b"dot", format="png")]

    @tool
    def die():
        trace("die")
        os._exit(3)

    @tool
    def hang():
        trace("hang")
        time.sleep(600)

    @tool
    def wait_for(file: str):
        trace("wait_for")
        while not Path(data, file).exists():
            time.sleep(0.01)
        return "It came."

    @tool
    def setting(name: str, ctx: Context):
        """Backwards, since a secret would be redacted."""
        return (ctx.headers or os.environ).get(name, "")[::-1]

    @tool
    def file(path: str, text: str | None = None):
        try:
            return Path(path).read_text() if text is None else f"Wrote {Path(path).write_text(text)}."
        except OSError as error:
            return error.strerror

    @tool
    def get(host: str, way: str):
        try:
            if way == "proxy":
                return urllib.request.urlopen(f"http://{host}/page?q=1").read().decode()
            line = http.client.HTTPConnection(os.environ["HTTPS_PROXY"][7:] if way == "tunnel" else host)
            if way == "tunnel":
                line.set_tunnel(host)
            line.request("GET", "/page?q=1")
            return line.getresponse().read().decode()
        except urllib.error.HTTPError as error:
            return f"{error.code} {error.read().decode()}"
        except OSError as error:
            return str(error)

    @tool
    def ask_user(form: Annotated[Form, Resolve(elicit)]):
        return "It got an answer."

    @tool
    def ask_model(reply: Annotated[CreateMessageResult, Resolve(sample)]):
        return "It got an answer."

    @tool
    def ask_roots(found: Annotated[ListRootsResult, Resolve(roots)]):
        return "It got an answer."

    return server


if __name__ == "__main__":
    with open(Path(os.environ["DATA"], f"{uuid.uuid4()}.alive"), "w") as alive:
        fcntl.flock(alive, fcntl.LOCK_EX)
        if sys.argv[1:]:
            import uvicorn

            config = uvicorn.Config(build(os.environ["DATA"]).streamable_http_app(), log_level="critical")
            uvicorn.Server(config).run([socket.socket(fileno=int(sys.argv[1]))])
        else:
            print("A banner that is not JSON.", flush=True)
            build(os.environ["DATA"]).run()
