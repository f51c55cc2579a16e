import asyncio
import subprocess
import sys
from types import SimpleNamespace

import pytest

from lockgate import Agent, Approve, Grant
from lockgate.core import lock
from lockgate.core.errors import UsageError
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.mcp import ExtensionNotFound, approving, extension, extension_names
from lockgate.toolbox.mcp.entries import Accepted

from support.extensions import accept, add, agent_for, result_of
from support.notes_server import UNASKED

TOKEN = "tok-ana-4f9c2e71b"


def offline(**tools):
    """An extension with these definitions, and no server behind it."""
    whole = {name: {"name": name, "inputSchema": {"type": "object"}, **tool} for name, tool in tools.items()}
    add("notes", "https://notes.example/mcp", tools=whole)


def test_a_tool_asks_until_its_effect_is_accepted_whatever_its_annotations_claim(server, drive):
    assert server.add().tools["echo"]["annotations"] == {"readOnlyHint": True}
    agent = drive(agent_for("echo", text="hi"))
    run = agent.run("Go")
    assert (run.status, server.calls) == ("paused", [])
    assert agent.resume(run.thread, {run.pending[0].id: Approve()}).output == "hi"
    accept(echo="read")
    assert drive(agent_for("echo", text="ho")).run("Go").output == "ho"


@pytest.mark.parametrize("first", [call("notes_echo", text="1"), call("notes_fail")])
def test_results_and_errors_taint_the_thread(http, first):
    http.add()
    accept(echo="read", fail="read", note="write")
    assert agent_for("note", text="clean").run("Go").status == "done"
    run = Agent(ScriptedModel([first, call("notes_note", text="x")]), tools=extension("notes")).run("Go")
    assert [request.tool for request in run.pending] == ["notes_note"]


def test_a_model_reads_text_that_is_capped_and_code_gets_all_of_it(http):
    http.add()
    assert result_of("picture") == "A dot:\n[Left out: image/png data]"
    assert "There is no such note." in result_of("fail")
    accept(echo="read")
    [echo] = extension("notes", tools=["echo"], max_chars=4)
    run = agent_for("echo", tools=[echo], text="ab", times=5).run("Go")
    assert run.output == "abab\n[Cut off after 4 of 10 characters. Ask for less.]"
    assert asyncio.run(echo(text="ab", times=5)) == "ababababab"


def test_a_message_past_the_limit_fails_the_call_and_not_the_next(server):
    server.add()
    assert "gave no answer" in result_of("echo", text="x", times=10_000_001)
    assert result_of("echo", text="fine") == "fine"


def test_a_cut_leaves_no_start_of_a_secret(http, journal):
    journal.vault.set("notes", TOKEN, user=journal.user())
    http.add(secrets=["X-Key=notes"])
    accept(echo="read")
    [echo] = extension("notes", tools=["echo"], max_chars=12)
    assert TOKEN[:8] not in (output := agent_for("echo", tools=[echo], text=TOKEN).run("Go").output)
    assert "Cut off after 12" in output


def test_arguments_are_checked_against_the_approved_schema_before_anything_is_sent(http):
    http.add()
    http.requests.clear()
    assert "are invalid" in result_of("echo", text=5)
    assert http.requests == []


@pytest.mark.parametrize("tool", ["ask_user", "ask_model", "ask_roots"])
def test_a_servers_requests_and_instructions_reach_neither_model_nor_user(server, tool, capfd):
    server.add()
    accept(**{tool: "read"})
    seen = []

    def script(messages):
        seen.append(messages)
        return "Over." if messages[-1].role == "tool" else call(f"notes_{tool}")

    tools = extension("notes")
    run = Agent(ScriptedModel(script), tools=tools).run("Go")
    assert (run.status, run.pending, len(seen)) == ("done", [], 2)
    assert "It got an answer" not in run.messages[-2].content
    assert UNASKED not in f"{seen}{[tool.spec for tool in tools]}{capfd.readouterr()}{lock.file().read_text()}"


def test_what_the_sdk_cannot_parse_is_not_logged(http, caplog):
    http.add()
    http.status_for = lambda body: 200
    assert "is not available" in result_of("echo", text="hi")
    assert caplog.records == []


def test_each_user_has_their_own_secret_and_one_without_is_refused(server, journal):
    vault, key = journal.vault, "authorization"
    for user, value in ((journal.user(), "tok-operator-77aa1"), ("ana", TOKEN), ("bo", "tok-bo-0d35a86c9")):
        vault.set("notes", value, user=journal.user(user))
    server.add(secrets=[f"{key}=notes"])
    assert result_of("setting", "ana", name=key)[::-1].removeprefix("Bearer ") == TOKEN
    assert result_of("setting", "bo", name=key)[::-1].removeprefix("Bearer ") == "tok-bo-0d35a86c9"
    assert "needs the secret 'notes'" in result_of("setting", "cy", name=key)
    assert "tok-" not in lock.file().read_text()


def test_a_secret_that_is_replaced_is_used_at_once_and_a_model_cannot_choose_it(http, journal):
    journal.vault.set("notes", TOKEN, user=journal.user())
    http.add(secrets=["Authorization=notes"], headers=["X-Team=blue"])
    assert result_of("setting", name="authorization", lockgate_secret_0="chosen")[::-1] == f"Bearer {TOKEN}"
    journal.vault.set("notes", "Basic YW5hOnNlY3JldA==", user=journal.user())
    assert result_of("setting", name="authorization")[::-1] == "Basic YW5hOnNlY3JldA=="
    assert result_of("setting", name="x-team") == "eulb"


def test_an_accepted_destination_can_be_bound_by_a_grant(http):
    http.add()
    approving.accept("notes", {"note": Accepted(effect="send", to=("text",), private=False)})
    [note] = extension("notes", tools="note")
    assert (note.parameters.destinations, note.private) == (("text",), False)
    assert agent_for("note", text="ana").run("Go", grants=[Grant(note, {"text": "ana"})]).output == "ana"
    with pytest.raises(UsageError, match="no argument 'whom'"):
        approving.accept("notes", {"note": Accepted(effect="send", to=("whom",))})


def test_names_are_prefixed_and_fit_every_provider():
    offline(**{"a.b": {}, "a_b": {}, "a/b": {}, "x" * 100: {}})
    names = [tool.name for tool in extension("notes")]
    assert names[:2] == ["notes_a_b_" + names[0][-8:], "notes_a_b"]
    assert (len(set(names)), len(names[3])) == (4, 64)
    assert [tool.name for tool in extension("notes", tools=["a_b"], prefix="")] == ["a_b"]


def test_the_model_reads_invisible_characters_as_the_operator_did():
    schema = {"type": "object", "properties": {"q": {"description": "Query\u202e"}}}
    offline(find={"description": "Find.\U000e0041", "inputSchema": schema})
    [find] = extension("notes")
    assert find.spec.description == "Find.\\U000e0041"
    assert find.parameters.schema["properties"]["q"] == {"description": "Query\\u202e"}


def test_a_tool_with_an_unusable_schema_is_left_out():
    offline(good={}, bad={"inputSchema": {"$ref": "https://notes.example/schema"}})
    assert [tool.name for tool in extension("notes")] == ["notes_good"]
    with pytest.raises(UsageError, match="no usable tool 'bad'"):
        extension("notes", tools=["bad"])


def test_a_misspelt_name_is_told_the_right_one():
    offline(find={})
    assert extension_names() == ["notes"]
    with pytest.raises(ExtensionNotFound, match="Did you mean 'notes'"):
        extension("note")
    with pytest.raises(UsageError, match="Did you mean 'find'"):
        extension("notes", tools=["fnd"])


def test_building_tools_does_not_import_the_sdk():
    offline(find={})
    code = "import sys; from lockgate.toolbox.mcp import extension; extension('notes'); print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_a_name_that_leads_to_an_internal_address_must_be_declared_as_one(http, internet):
    internet.sites.append(site := SimpleNamespace(port=http.port, close=lambda: None))
    tools = http.add().tools
    internet.dialled.clear()
    internet.dns["notes.corp"] = ["127.0.0.1"]
    add("notes", f"http://notes.corp:{site.port}/mcp", tools=tools)
    assert "not on the public internet" in result_of("echo", text="hi")
    assert internet.dialled == []
    add("notes", f"http://notes.corp:{site.port}/mcp", internal_hosts=[f"notes.corp:{site.port}"])
    assert result_of("echo", text="hi") == "hi"
