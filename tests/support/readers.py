"""Follows a page of the manual as a reader would: saves its files, runs its programs and types its commands."""

import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import tomllib
from itertools import takewhile
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch
from urllib.parse import quote, urlsplit

from cli.shell import Shell

from support.chat_server import ChatServer, Reply, tool_call
from support.internet import Site
from support.postgres import query, running_server
from support.processes import Child
from support.scripts import run_python
from support.serving import Program, until
from support.sinks import Sink

ROOT = Path(__file__).parents[2]
SECRET = hashlib.sha256(b"for tests only").hexdigest()  # What `...` stands for. It is the tests' master key too.

_FENCE = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
_SINKS = ("https://witness.example.com", "https://chat.example.com", "http://localhost:4318")
_SERVER = re.compile(r"https?://[^\s/'\"]*|\b(?:localhost|127\.0\.0\.1)(?::\d+)?")
_SETTING = re.compile(r"(\w+)=")
_FOR_A_SHELL = re.compile(r"[$|<>&;*~`]")
_STRICT_CURL = 'curl() { command curl -sS --fail-with-body "$@"; }'
_ID = r"\b(?=[a-f]*\d)[0-9a-f]{12,}\b"
_VARYING = re.compile(rf"({_ID})|\d{{4}}-\d\d-\d\d[ T]\d\d:\d\d(?::\d\d)?(?: [A-Z]{{3,}})?|…| +")


class Block(NamedTuple):
    language: str
    file: str | None
    text: str
    line: int


def blocks_of(page):
    text = page.read_text()
    return [Block(*found.groups(), text.count("\n", 0, found.start(3))) for found in _FENCE.finditer(text)]


def commands_in(block):
    """Each command of a shell block, with the output that is shown under it."""
    lines, commands = iter(block.text.splitlines()), []
    for line in filter(str.strip, lines):
        if block.language == "console" and not line.startswith("$ "):
            commands[-1][1].append(line)
            continue
        while not _is_whole(line):
            line += "\n" + next(lines)
        commands.append((line.removeprefix("$ "), []))
    return commands


def _is_whole(command):
    try:
        shlex.split(command, comments=True)
    except ValueError:  # An open quote, or a backslash at the end.
        return False
    return True


class Reader:
    """`stand_ins` maps what a page says, such as an address or a request's id, to what takes its place here."""

    def __init__(self, page, folder, stack):
        self.page, self.folder, self.stack = page, folder, stack
        self.module = ModuleType(f"example_{page.stem}")
        sys.modules[self.module.__name__] = self.module
        stack.callback(sys.modules.pop, self.module.__name__)
        stack.enter_context(patch.dict(os.environ))
        self.model = stack.enter_context(ChatServer(default="OK."))
        self.stand_ins, self.programs, self.sites = {"...": SECRET}, {}, {}
        self.scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self.shell = Shell(folder)
        (folder / "app.py").unlink()
        if page.parent.parent == ROOT / "examples":
            _copy_example(page.parent, folder)
        else:
            (folder / "examples").symlink_to(ROOT / "examples")
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        os.environ.update(OPENAI_BASE_URL=self.model.url, OPENAI_API_KEY="sk-unused", LOGNAME="kim", PATH=path)
        # A reader has none of this project's other plugins for pytest.
        os.environ.update(HF_HUB_OFFLINE="1", PYTEST_ADDOPTS="--disable-plugin-autoload -p lockgate")
        typed = "".join(block.text for block in blocks_of(page) if block.language in ("sh", "console"))
        for address in _SINKS:
            if address in typed:
                self.stand_ins[address] = stack.enter_context(Sink()).url
        if "db.internal" in typed:
            self._start_postgres()

    def follow(self):
        for block in blocks_of(self.page):
            if block.file == "replies.json":
                self.model.queue(*map(_reply, json.loads(block.text)))
            elif block.file and block.file.startswith("https://"):
                self._publish(block)
            elif block.file:
                (self.folder / block.file).parent.mkdir(parents=True, exist_ok=True)
                (self.folder / block.file).write_text(block.text)
            elif block.language == "python":
                text = re.sub(r"127\.0\.0\.1:2024", lambda found: self.stand_ins.get(found[0], "!"), block.text)
                exec(compile("\n" * block.line + text, self.page, "exec"), vars(self.module))
            elif block.language in ("sh", "console"):
                for command, shown in commands_in(block):
                    self._type(command, shown)
        assert not self.model.script, "no command asked the model for some of its replies"

    def _type(self, command, shown):
        for said, used in self.stand_ins.items():
            command = command.replace(said, used)
        words = shlex.split(command, comments=True)
        if words[:2] == ["pip", "install"]:
            _check_install(words[2:])
        elif words[:2] in (["lockgate", "serve"], ["lockgate", "worker"]):
            self._start(words[1:])
        elif words[-1:] == ["&"]:
            self._start_uvicorn(words[:-1])
        else:
            self._compare(command, shown, *self._run(command, words))

    def _compare(self, command, shown, code, output):
        assert code == 0 or (shown and code == 1), f"{command}\n{output}"
        lines = iter(output.splitlines())
        for line in shown:
            ids = re.findall(_ID, line)
            found = next(filter(None, map(_pattern(line).fullmatch, lines)), None)
            assert found, f"{command}\ndid not print: {line}\nbut:\n{output}"
            self.stand_ins.update(zip(ids, found.groups(), strict=True))

    def _run(self, command, words):
        started = {used.removeprefix("http://") for used in self.stand_ins.values()}
        elsewhere = [named for named in _SERVER.findall(command) if named.removeprefix("http://") not in started]
        assert words[:1] == ["export"] or not elsewhere, f"{command} names a server that this test did not start"
        settings, program = _split_settings(words)
        if not _FOR_A_SHELL.search(command):
            with patch.dict(os.environ, settings):
                if program[:1] == ["lockgate"]:
                    typed = SECRET.encode() if program[1:3] == ["secrets", "set"] else b""
                    return self.shell(shlex.join(program), typed, is_merged=True)[:2]
                if program[:1] == ["python"] and program[1].endswith(".py"):
                    child, log = self._python(program[1:])
                    return child.receive(), log.read_text()
        return self._run_in_bash(command)

    def _run_in_bash(self, command):
        exported, variables = self.scratch / "exported", self.scratch / "variables"
        variables.touch()
        keep = f"declare -p {found[1]} >>{variables}" if (found := _SETTING.match(command)) else ""
        script = [_STRICT_CURL, f". {variables}", command, "code=$?", f"env -0 >{exported}", keep, "exit $code"]
        done = subprocess.run(
            ["bash", "-o", "pipefail", "-c", "\n".join(script)],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        os.environ.update(entry.split("=", 1) for entry in exported.read_text().split("\0") if entry)
        return done.returncode, done.stdout

    def _python(self, args):
        """Starts Python with these arguments. Gives the process, and the file that has what it prints."""
        log = Path(tempfile.mkdtemp(dir=self.scratch), "log")
        log.touch()
        ports = {host: site.port for host, site in self.sites.items()}
        return self.stack.enter_context(Child(run_python, self.folder, args, log, ports)), log

    def _start_uvicorn(self, words):
        settings, program = _split_settings(words)
        assert program[0] == "uvicorn", "only uvicorn can be sent to the background"
        with patch.dict(os.environ, settings):
            _, log = self._python(["-m", *program, "--host", "127.0.0.1", "--port", "0"])
        said = until(lambda: re.search(r"running on http://(\S+) |Traceback|(?i:error)", log.read_text()), "starting")
        assert said[1], log.read_text()
        self.stand_ins["localhost:8000"] = said[1]

    def _publish(self, block):
        url = urlsplit(block.file)
        if url.hostname not in self.sites:
            self.sites[url.hostname] = Site(url.hostname, {})
            self.stack.callback(self.sites[url.hostname].close)
        kind = {"html": "text/html", "json": "application/json"}[block.language]
        self.sites[url.hostname].pages[url.path] = 200, {"Content-Type": kind}, block.text

    def _start(self, args):
        """A server takes a free port on loopback. Each command replaces the one of its kind before it."""
        if before := self.programs.get(args[0]):
            before.kill()
        where = ["--host", "127.0.0.1", "--port", "0"] if args[0] == "serve" else []
        place = SimpleNamespace(folder=self.folder, env=dict(os.environ))
        program = Program(place, [*args, *where], {}, cold=self.page.name in ("README.md", "deployment.md"))
        self.stack.callback(program.kill)
        self.programs[args[0]] = program.wait_until_up()
        if program.url:
            self.stand_ins["127.0.0.1:2024"] = program.url.removeprefix("http://")

    def _start_postgres(self):
        server = self.stack.enter_context(running_server())
        query(server.url("postgres"), f"CREATE ROLE owner LOGIN CREATEROLE CREATEDB PASSWORD '{SECRET}'")
        query(server.url("postgres"), "CREATE DATABASE shop OWNER owner")
        os.environ.update(PGHOST=str(server.folder), PGUSER="owner", PGDATABASE="shop", PGPASSWORD=SECRET)
        self.stand_ins["db.internal"] = quote(str(server.folder), safe="")


def _copy_example(example, folder):
    """A package is run from the folder above it. The project's settings lie above that, as they do in a clone."""
    place = folder / example.name if (example / "__init__.py").exists() else folder
    shutil.copytree(example, place, ignore=shutil.ignore_patterns("__pycache__"), dirs_exist_ok=True)
    shutil.copy(ROOT / "pyproject.toml", folder.parent)


def _split_settings(words):
    """The variables that are set before a command, and the command."""
    settings = list(takewhile(_SETTING.match, words))
    return dict(setting.split("=", 1) for setting in settings), words[len(settings) :]


def _reply(reply):
    return reply if isinstance(reply, str) else Reply(calls=[tool_call(name, **args) for name, args in reply.items()])


def _pattern(line):
    """What matches a line of output, whatever its ids, times and alignment."""
    parts, end = [], 0
    for found in _VARYING.finditer(line):
        varying = "([0-9a-f]+)" if found[1] else " +" if found[0].isspace() else ".*"
        parts += [re.escape(line[end : found.start()]), varying]
        end = found.end()
    return re.compile("".join([*parts, re.escape(line[end:]), " *"]))


def _check_install(wanted):
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    found = re.fullmatch(r"\.(?:\[(.*)\])?", wanted[-1])
    assert found, f"{wanted[-1]} is not this project's path"
    assert set(found[1].split(",") if found[1] else ()) <= set(extras)
