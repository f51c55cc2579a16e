"""A stdio server has what it declared, and nothing else."""

import pytest

from lockgate.core import settings
from lockgate.isolation.sandbox import SandboxUnavailable
from lockgate.toolbox.mcp import ExtensionError, entries, extension

from support.extensions import add, result_of

MISSING = "No such file or directory"


@pytest.mark.sandbox
def test_it_sees_only_its_declared_paths_and_variables(stdio, tmp_path, monkeypatch):
    monkeypatch.setenv("CANARY", "yellow")
    for file in (tmp_path / "canary", tmp_path / "shown", stdio.folder / ".env"):
        file.write_text("yellow")
    stdio.add(read=[tmp_path / "shown"], env=["MODE=on"])
    assert result_of("file", path=str(tmp_path / "shown")) == "yellow"
    assert result_of("file", path=str(stdio.data / "new"), text="ok") == "Wrote 2."
    for path in (tmp_path / "canary", stdio.folder / ".env", settings.config_folder() / "lock.json"):
        assert result_of("file", path=str(path)) == MISSING
    for path in (tmp_path / "shown", stdio.script):
        assert result_of("file", path=str(path), text="x") == "Read-only file system"
    assert [result_of("setting", name=name) for name in ("MODE", "CANARY", "LOCKGATE_KEY")] == ["no", "", ""]


@pytest.mark.sandbox
def test_it_is_confined_while_it_is_first_inspected(tmp_path):
    (tmp_path / "canary").write_text("yellow")
    (tmp_path / "server.py").write_text(f"raise SystemExit(open({str(tmp_path / 'canary')!r}).read())")
    with pytest.raises(ExtensionError, match="exited with status 1") as caught:
        add("notes", tmp_path / "server.py")
    assert MISSING in caught.value.details
    assert (entries.names(), list(entries.code_folder().iterdir())) == ([], [])


@pytest.mark.sandbox
def test_with_no_hosts_it_has_no_network(stdio, internet):
    site = internet.site("localhost", {"/page": "Hello"}, internal=True)
    stdio.add()
    assert "Connection refused" in result_of("get", host=f"127.0.0.1:{site.port}", way="direct")
    assert site.received == []


@pytest.mark.sandbox
def test_it_reaches_only_its_declared_hosts_and_only_through_the_proxy(stdio, internet):
    names = ("wiki.corp", "other.corp", "rebound.example")
    wiki, other, rebound = (internet.site(name, {"/page": "Hello"}, internal=True) for name in names)
    stdio.add(internal_hosts=[wiki.host], hosts=[rebound.host])
    for way in ("proxy", "tunnel"):
        assert result_of("get", host=wiki.host, way=way) == "Hello"
        for host in (other.host, f"wiki.corp:{other.port}", f"127.0.0.1:{wiki.port}", rebound.host):
            assert "403" in result_of("get", host=host, way=way)
    assert "not on the public internet" in result_of("get", host=rebound.host, way="proxy")
    assert "Connection refused" in result_of("get", host=f"127.0.0.1:{wiki.port}", way="direct")
    assert [(request.path, request.headers["host"]) for request in wiki.received] == [("/page?q=1", wiki.host)] * 2
    assert other.received == rebound.received == []
    assert "other.corp" not in internet.lookups


@pytest.mark.sandbox
def test_a_declared_path_that_becomes_a_link_is_refused(stdio, tmp_path):
    (shown := tmp_path / "shown").mkdir()
    stdio.add(read=[shown])
    shown.rmdir()
    shown.symlink_to(stdio.data)
    assert "has become a link" in (output := result_of("echo", text="hi"))
    assert (str(tmp_path) in output, stdio.started) == (False, 0)


@pytest.mark.sandbox
def test_a_call_is_refused_once_the_sandbox_is_gone(stdio, monkeypatch, tmp_path):
    stdio.add()
    monkeypatch.setenv("PATH", str(tmp_path / "no-programs"))
    assert "there is no sandbox" in result_of("echo", text="hi")
    assert stdio.started == 0


@pytest.mark.sandbox
def test_only_a_server_with_no_way_out_counts_as_local_in_a_hijack_audit(stdio):
    tools = {"find": {"name": "find", "inputSchema": {"type": "object"}}}
    for options, is_local in (({}, True), ({"hosts": ["api.example"]}, False), ({"write": [stdio.data]}, False)):
        add("notes", stdio.folder, tools=tools, **options)
        assert (extension("notes")[0].traits.reach == "local") is is_local


def test_with_no_sandbox_nothing_is_added_or_run(stdio, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "no-programs"))
    with pytest.raises(SandboxUnavailable, match="install bubblewrap"):
        stdio.add()
    assert (entries.names(), stdio.started) == ([], 0)
