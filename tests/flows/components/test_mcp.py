import pytest

from lockgate.testing import call
from lockgate.toolbox.mcp import close_extensions, entries

from support.extensions import Http, accept, add
from support.tool_nodes import approved, as_step, as_tool, calling, offered, problems


@pytest.fixture
def notes(tmp_path):
    with Http(tmp_path).serving() as server:
        server.add()
        accept(echo="read")
        yield server
        close_extensions()


@pytest.fixture
def offline(internet):
    """An extension with no server behind it."""
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    add("notes", "https://notes.test/mcp", tools={name: {"name": name, "inputSchema": schema} for name in "ab"})
    yield
    assert internet.lookups == []


def test_a_tool_runs_as_a_step_and_for_an_agent_under_its_accepted_effect(notes, drive):
    echo = as_step("mcp_tools", server="notes", tool="echo", arguments={"text": "hi", "times": 2})
    assert drive(calling(echo)).run().output == "hihi"
    fixed = as_tool("mcp_tools", server="notes", only=["echo"], arguments={"times": 2})
    assert drive(calling(fixed, call("n_echo", text="ho", times=9))).run("Go").output == "hoho"

    note = as_step("mcp_tools", server="notes", tool="note", arguments={"text": "x"})
    assert drive(calling(note)).run(dry_run=True).outputs == {}
    run = drive(calling(note)).run()
    assert [request.tool for request in run.pending] == ["n_note"]
    assert approved(drive(calling(note)), run).output == "x"  # The server lists every note that it has had.


def test_an_agent_gets_all_the_tools_or_those_that_are_named(offline):
    assert list(offered(as_tool("mcp_tools", server="notes"))) == ["n_a", "n_b"]
    assert list(offered(as_tool("mcp_tools", server="notes", only=["b"]))) == ["n_b"]


@pytest.mark.parametrize(
    ("flow", "told"),
    [
        (as_tool("mcp_tools", server="time"), "`lockgate extensions add time PACKAGE==VERSION`"),
        (as_tool("mcp_tools", server="uvx time; true"), "`lockgate extensions add NAME PACKAGE==VERSION`"),
        (as_tool("mcp_tools", server="notes", only=["c"]), "no usable tool 'c'"),
        (as_tool("mcp_tools", server="notes", arguments={"test": "x"}), "Did you mean 'text'"),
        (as_step("mcp_tools", server="notes"), "Set `tool` to one of: a, b"),
    ],
)
def test_the_check_names_the_fix_and_starts_nothing(offline, flow, told):
    assert told in problems(flow)


@pytest.mark.filterwarnings("ignore:The extension notes is disabled")
def test_a_disabled_extension_fails_the_check(offline):
    with entries.changing("notes") as (_, changes):
        changes["disabled"] = entries.Disabled(what="code", diff="")
    assert "lockgate extensions approve notes" in problems(as_tool("mcp_tools", server="notes"))
