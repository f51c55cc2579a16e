import re
import shlex

import pytest

from lockgate.core import settings
from lockgate.core.errors import UsageError
from lockgate.toolbox.mcp.permissions import declared
from lockgate.toolbox.mcp.sources import parse

KEY = "ghp_" + "a1B2c3D4e5" * 4


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "notes").mkdir()
    (tmp_path / "empty").mkdir()
    (tmp_path / "notes" / "server.py").touch()
    (tmp_path / "binary").touch(0o755)
    (tmp_path / "plain").touch(0o644)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("line", "kind", "where", "program", "command"),
    [
        ("clock==1.2.3 --utc", "pypi", "clock==1.2.3", None, "--utc"),
        ("clock[cli]==2026.1rc1", "pypi", "clock[cli]==2026.1rc1", None, ""),
        ("@acme/clock@1.2.3-beta.1", "npm", "@acme/clock@1.2.3-beta.1", None, ""),
        ("npx -y clock@1.2.3 /data", "npm", "clock@1.2.3", None, "/data"),
        ("npx --package=clock@1.2.3 tick", "npm", "clock@1.2.3", "tick", ""),
        ("uvx clock@1.2.3", "pypi", "clock==1.2.3", None, ""),
        ("uvx --from clock==1.2.3 tick -v", "pypi", "clock==1.2.3", "tick", "-v"),
        ("./notes", "local", "{}/notes", None, "python server.py"),
        ("./notes python -m app", "local", "{}/notes", None, "python -m app"),
        ("python -u notes/server.py x", "local", "{}/notes/server.py", None, "python -u {}/notes/server.py x"),
        ("notes/server.py", "local", "{}/notes/server.py", None, "python {}/notes/server.py"),
        ("./binary stdio", "local", "{}/binary", None, "{}/binary stdio"),
        ("HTTPS://Notes.example/mcp", "http", "https://notes.example/mcp", None, ""),
    ],
)
def test_each_way_to_name_a_server(tmp_path, line, kind, where, program, command):
    source = parse(shlex.split(line))
    assert (source.kind, source.where, source.program) == (kind, where.format(tmp_path), program)
    assert " ".join(source.command) == command.format(tmp_path)


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        *((spec, "clock==1.2.3 for PyPI") for spec in ("clock", "clock>=1", "clock~=1.2", "clock==1.*", "clock==1,<2")),
        *((f"clock@{v}", "clock@1.2.3 for npm") for v in ("latest", "^1.2.3", "1.2", "1.x", "1.2.3-a.tgz")),
        ("clock==1+a.zip", "clock==1.2.3"),
        ("notes", "A local path starts with ./"),
        ("@acme/clock", "as in @acme/clock@1.2.3 for npm."),
        ("git+https://code.example/clock", "NAME==1.2.3"),
        ("npx -y clock", "as in clock@1.2.3 for npm."),
        ("/opt/npx clock@latest", "as in clock@1.2.3 for npm."),
        ("uvx clock", "as in clock==1.2.3 for PyPI."),
        ("uvx --from clock tick==1.2.3", "as in clock==1.2.3"),
        ("uvx --with other clock==1.2.3", "cannot follow uvx's --with"),
        ("npx -y", "nothing to run"),
        ("'npx -y clock@1.2.3'", "one by one"),
        ("docker run clock", "cannot be pinned"),
        ("./notes uv run server.py", "cannot be pinned"),
        ("./binary npx clock", "cannot be pinned"),
        ("python -m clock plain", "no code to pin"),
        ("sh -c 'npx clock'", "no code to pin"),
        ("./empty", "Give its command too"),
        ("./missing", "no file or folder"),
        ("./plain", "not executable"),
        ("https://notes.example/mcp extra", "takes no arguments"),
        ("https://ana@notes.example/mcp", "hides where it leads"),
        (f"clock==1.2.3 --token {KEY}", "Use --secret"),
        ("''", "Give a pinned package"),
    ],
)
def test_what_cannot_be_pinned_is_refused_with_the_fix(line, fix):
    with pytest.raises(UsageError, match=re.escape(fix)):
        parse(shlex.split(line))


@pytest.mark.parametrize(
    ("source", "options", "fix"),
    [
        ("./notes", {"read": ["missing"]}, "does not exist"),
        ("./notes", {"read": ["~"]}, "home folder"),
        ("./notes", {"write": ["."]}, "change its own code"),
        ("./notes", {"write": ["notes/server.py"]}, "change its own code"),
        ("./notes", {"read": ["empty"], "write": ["empty"]}, "given twice"),
        ("./notes", {"hosts": ["https://notes.example/"]}, "does not name a host"),
        ("./notes", {"hosts": ["*"]}, "does not name a host"),
        ("./notes", {"env": ["MODE"]}, "--env VARIABLE=VALUE"),
        ("./notes", {"env": [f"TOKEN={KEY}"]}, "--secret TOKEN=NAME"),
        ("./notes", {"env": ["A=1"], "secrets": ["A=a"]}, "given twice"),
        ("./notes", {"secrets": [f"TOKEN={KEY}"]}, "looks like its value"),
        ("./notes", {"headers": ["A=1"]}, "with --env"),
        ("https://notes.example/mcp", {"read": ["empty"]}, "do not apply"),
        ("https://notes.example/mcp", {"headers": ["Host=other.example"]}, "the client's own"),
        ("https://notes.example/mcp", {"headers": ["Authorization=x"]}, "--secret Authorization=NAME"),
        ("http://notes.example/mcp", {"secrets": ["Authorization=notes"]}, "unencrypted"),
    ],
)
def test_unsafe_permissions_are_refused_with_the_fix(source, options, fix):
    with pytest.raises(UsageError, match=re.escape(fix)) as caught:
        declared(parse([source]), **options)
    assert KEY not in str(caught.value)


def test_lockgates_own_state_cannot_be_declared():
    (inner := settings.state_folder() / "extensions" / "other").mkdir(parents=True)
    for options in ({"read": [inner]}, {"write": [inner]}, {"write": [settings.home()]}):
        with pytest.raises(UsageError, match="Lockgate's own state"):
            declared(parse(["./notes"]), **options)
