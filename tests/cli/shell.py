"""Runs `lockgate` as a user does: in a process of its own, with pipes or at a terminal."""

import json
import os
import shlex
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pexpect

from lockgate.cli import main

from support.processes import PATIENCE, Child, redirect

COMMAND = [sys.executable, "-m", "lockgate"]

HEADER = '''
import os
from lockgate import *
from lockgate.testing import ScriptedModel, call

@tool(effect="send")
def send_mail(to: To[str], body: str, copies: int = 1) -> str:
    """Send a mail."""
    with open("outbox.txt", "a", encoding="utf-8") as outbox:
        outbox.write(f"{to}: {body}\\n" * copies)
    return "Sent."

MAIL = call("send_mail", to="ana@example.com", body="Hi")

def mailer(messages):
    """Sends a mail, and then repeats the result."""
    return f"Result: {messages[-1].content}" if messages[-1].role == "tool" else MAIL

agent = Agent(ScriptedModel(mailer), tools=[send_mail], name="mail")
echo = Agent(ScriptedModel(lambda messages: f"Heard {messages[-1].content!a}"), name="echo")
remote = Agent("openai:any", tools=[send_mail], name="remote")
'''


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def error(self):
        """The one line of an error, with nothing else but the tools' activity on stderr."""
        [line] = [line for line in self.err.splitlines() if not line.startswith(("-> ", "<- "))]
        assert line.startswith("error: ")
        return line.removeprefix("error: ")


class Shell:
    """A folder with an app.py, and the commands that are typed in it."""

    def __init__(self, folder):
        self.folder = folder
        self.app()

    def app(self, code=""):
        """Write app.py: the usual agents, and then `code`."""
        (self.folder / "app.py").write_text(HEADER + code, encoding="utf-8")

    @property
    def sent(self):
        outbox = self.folder / "outbox.txt"
        return outbox.read_text(encoding="utf-8").splitlines() if outbox.exists() else []

    def __call__(self, line, stdin=b"", is_merged=False):
        """Run a command line with no terminal. If `is_merged`, `out` has both streams, as a screen would."""
        with tempfile.TemporaryDirectory() as folder:
            streams = [Path(folder, name) for name in ("in", "out", "out" if is_merged else "err")]
            streams[0].write_bytes(stdin)
            with Child(_run, self.folder, shlex.split(line.removeprefix("lockgate ")), streams) as child:
                code = child.receive()
            return Outcome(code, *(stream.read_bytes().decode() for stream in streams[1:]))

    def pause(self, options=""):
        """Start thread t of the mail agent, and give the request at which it pauses."""
        [request] = self(f"run app.py:agent Write --thread t --json {options}").json["pending"]
        return request

    @contextmanager
    def terminal(self, line, columns=100):
        """Run a command line at a terminal with no colours."""
        child = pexpect.spawn(
            COMMAND[0],
            [*COMMAND[1:], *shlex.split(line)],
            cwd=self.folder,
            env=os.environ | {"TERM": "dumb", "PYTHONUTF8": "1", "COLUMNS": str(columns), "LINES": "24"},
            encoding="utf-8",
            codec_errors="surrogateescape",
            timeout=PATIENCE,
        )
        child.delaybeforesend = None
        with child:
            yield Terminal(child)


class Terminal:
    def __init__(self, child):
        self.child = child

    def see(self, text):
        """Wait for `text`, and give what came before it."""
        self.child.expect_exact(text)
        return self.child.before

    def answer(self, prompt, typed):
        shown = self.see(prompt)
        self.child.sendline(typed)
        return shown

    def end(self):
        """The exit code, and the rest of the output with its white space evened out."""
        rest = self.see(pexpect.EOF)
        return self.child.wait(), " ".join(rest.split())


def _run(parent, folder, args, streams):
    os.chdir(folder)
    sys.argv = ["lockgate", *args]
    redirect(*streams)
    try:
        return main(args)
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
