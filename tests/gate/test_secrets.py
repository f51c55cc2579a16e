"""Secrets in a run: who gets one, when, and all the places where it must not show."""

import asyncio
import json
import logging
import traceback
from dataclasses import dataclass
from typing import Annotated

import pydantic
import pytest

from lockgate import (
    START,
    Agent,
    Approve,
    Edit,
    LockgateError,
    MessagesState,
    Secret,
    SecretNotFound,
    StateGraph,
    Text,
    UsageError,
    User,
    get_stream_writer,
    tool,
)
from lockgate.core.redaction.known import redact
from lockgate.testing import ScriptedModel, call

from support.keys import BODY, PEM, PROVIDER_KEY, VALUE

MARK = "[REDACTED:smtp]"


@pytest.fixture
def vault(journal):
    vault = journal.vault
    vault.set("smtp", VALUE, user="ana")
    return vault


@pytest.fixture
def got():
    return []


@pytest.fixture
def send(got):
    @tool(effect="send", preview=lambda body, key: f"{body} with {key}")
    def send(body: str, key: Annotated[str, Secret("smtp")]) -> str:
        got.append(key)
        return f"Sent with {key}."

    return send


def calling(some_tool, **args):
    """An agent that makes one call, and repeats its result."""
    script = ScriptedModel(lambda said: said[-1].content if said[-1].role == "tool" else call(some_tool.name, **args))
    return Agent(script, tools=[some_tool])


def graph_of(node):
    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile()


def noted(journal, user="ana"):
    return [tuple(record.body) for record in journal.records("t", user=user) if record.kind == "noted"]


@pytest.mark.parametrize("answer", [Approve(), Edit({"body": "Hi", "key": "the approver's"})])
def test_a_secret_is_injected_after_approval_and_shows_nowhere(drive, journal, vault, send, got, answer):
    agent = drive(calling(send, body="Hi", key="the model's"))
    [request] = agent.run("Go", thread="t", user="ana").pending
    assert list(send.spec.parameters["properties"]) == ["body"]
    assert (request.args, request.preview, got) == ({"body": "Hi"}, f"Hi with {MARK}", [])
    run = agent.resume("t", {request.id: answer}, user="ana")
    assert got == [VALUE]
    assert run.output.startswith(f"Sent with {MARK}.")
    assert noted(journal) == [("secret used", {"name": "smtp", "tool": "send", "minted": False})]
    assert VALUE not in repr(list(journal.records("t", user="ana")))


@pytest.mark.parametrize(("user", "options"), [("bo", "--user bo"), (User("ana", tenant="x"), "--user ana --tenant x")])
def test_to_anyone_else_it_is_missing_and_nobody_is_asked(vault, send, got, user, options):
    run = calling(send, body="Hi").run("Go", user=user)
    assert (run.status, got, vault.list(user=user)) == ("done", [], ())
    assert f"`lockgate secrets set smtp --tool send {options}`" in run.output


def test_the_narrowest_secret_serves(vault):
    ana = User("ana")
    vault.set("smtp", "for the tenant", user="op", tenant_wide=True)
    vault.set("smtp", "for one tool", user="ana", tool="send")
    assert vault.value_for("smtp", ana, "send") == "for one tool"
    assert vault.value_for("smtp", ana, "other") == VALUE
    vault.remove("smtp", user="ana")
    assert vault.value_for("smtp", ana, "other") == vault.value_for("smtp", User("bo"), "send") == "for the tenant"
    assert vault.value_for("smtp", User("bo", tenant="x"), "send") is None
    with pytest.raises(SecretNotFound, match="secrets list"):
        vault.remove("smtp", user="ana")


def test_changes_are_recorded_by_name(journal, vault):
    vault.remove("smtp", user="ana", by="op")
    facts = {"name": "smtp", "tool": None, "user": "ana", "tenant": "default"}
    changes = [(note.actor.name, *note.body) for note in journal.notes() if note.body.event.startswith("secret")]
    assert changes == [("user:ana", "secret set", facts), ("user:op", "secret removed", facts)]


@pytest.mark.parametrize("value", ["", " a\n", b"bytes", "x" * 40_000, MARK, "a\0bcd"], ids=range(6))
def test_a_value_that_cannot_serve_is_refused(vault, value):
    with pytest.raises(UsageError, match="Nothing was stored"):
        vault.set("smtp", value, user="ana")
    assert vault.value_for("smtp", User("ana"), "send") == VALUE


def test_a_secret_with_no_name_is_not_left_to_the_model():
    @tool(effect="read")
    def look(key: Annotated[str, Secret]) -> None: ...

    with pytest.raises(UsageError, match=r"Secret\('name'\)"):
        calling(look)


def test_nobody_can_test_a_guess_at_another_users_secret(journal, vault):
    echo = Agent(ScriptedModel(lambda said: f"{said[0].content} | {said[-1].content}"), instructions=PROVIDER_KEY)
    assert echo.run(VALUE, user="ana", thread="t").output == f"[REDACTED:api-key] | {MARK}"
    assert echo.run(VALUE, user="bo").output == f"[REDACTED:api-key] | {VALUE}"
    assert redact(VALUE) == VALUE
    assert VALUE not in json.dumps(journal.export("t", user="ana"))


def test_the_model_is_sent_no_secret_in_any_turn():
    sent = []
    agent = Agent(ScriptedModel(lambda said: sent.append([m.content for m in said]) or "OK"), instructions=PEM)
    for prompt in (PROVIDER_KEY, "Again"):
        agent.run(prompt, thread="t")
    assert sent[-1] == ["[REDACTED:private-key]", "[REDACTED:api-key]", "OK", "Again"]


@pytest.mark.parametrize("place", [0, 254, 255, 256, 598])
def test_a_secret_is_found_anywhere_in_a_long_history(place):
    sent, history = [], ["x" * 20] * 600
    history[place] = PROVIDER_KEY
    Agent(ScriptedModel(lambda said: sent.extend(m.content for m in said) or "OK")).run(history)
    assert sent == [*history[:place], "[REDACTED:api-key]", *history[place + 1 :]]


@pytest.mark.parametrize("is_async", [False, True])
def test_a_hook_mints_a_credential_for_each_call(drive, journal, is_async):
    def mint(user, tool, args):
        return f"minted/{user.id}/{tool}/{args['repo']}"

    async def amint(*given):
        await asyncio.sleep(0)
        return mint(*given)

    @tool(effect="read")
    def issues(repo: str, token: Annotated[str, Secret("gh", mint=amint if is_async else mint)]) -> list[str]:
        return [token, token.upper()]

    run = drive(calling(issues, repo="r")).run("Go", thread="t", user="ana")
    assert json.loads(run.output) == ["[REDACTED:gh]", "MINTED/ANA/ISSUES/R"]
    assert noted(journal) == [("secret used", {"name": "gh", "tool": "issues", "minted": True})]


def test_a_call_whose_hook_lost_its_connection_is_known_not_to_have_run(got):
    def mint(user, tool, args):
        raise ConnectionResetError

    @tool(effect="write")
    def push(token: Annotated[str, Secret("gh", mint=mint)]) -> None:
        got.append(token)

    run = calling(push).run("Go")
    assert (run.output, got) == ("push did not run, as the secret 'gh' could not be minted (ConnectionResetError).", [])


@pytest.mark.parametrize("marker", [MARK, "%5BREDACTED%3Asmtp%5D"])
def test_an_action_never_writes_a_marker(vault, send, got, marker):
    run = calling(send, body=f"PASSWORD={marker}").run("Go", user="ana")
    assert (run.status, got) == ("done", [])
    assert "would overwrite real data" in run.output


@dataclass
class Login:
    key: str


def test_a_direct_call_gets_the_secret_and_its_result_keeps_its_type(drive, vault, got):
    @tool(effect="read")
    def login(key: Annotated[str, Secret("smtp")]) -> Login:
        return Login(key)

    drive(graph_of(lambda state: got.append(login()))).invoke({"messages": []}, user="ana")
    assert got == [Login(MARK)]


def test_errors_and_logs_hold_no_secret(drive, vault, caplog):
    @tool(effect="read")
    def login(key: Annotated[str, Secret("smtp")]) -> str:
        try:
            raise KeyError(key)
        except KeyError as error:
            logging.getLogger("app").exception("Failed with %s", key, extra={"key": key})
            raise OSError(2, "No such file", key) from error

    told = drive(calling(login)).run("Go", user="ana").output
    assert told.startswith(f"login failed (FileNotFoundError: [Errno 2] No such file: '{MARK}'). Correct")
    with pytest.raises(FileNotFoundError) as raised:
        drive(graph_of(lambda state: login())).invoke({"messages": []}, user="ana")
    assert (raised.value.filename, raised.value.__cause__.args) == (MARK, (MARK,))
    assert caplog.records[0].key == MARK
    assert f"KeyError: '{MARK}'" in caplog.text
    assert VALUE not in caplog.text


def test_an_error_whose_text_cannot_be_changed_is_replaced(vault, journal):
    graph = StateGraph(MessagesState).add_node("node", lambda state: pydantic.TypeAdapter(int).validate_python(VALUE))
    graph = graph.add_edge(START, "node").compile(journal)
    with pytest.raises(LockgateError, match="ValidationError") as raised:
        graph.invoke({"messages": []}, {"configurable": {"thread_id": "t"}}, user="ana")
    assert VALUE not in "".join(traceback.format_exception(raised.value)) + repr(journal.runs())


def test_a_streamed_reply_is_the_plain_one(drive, vault):
    agent = drive(Agent(ScriptedModel([f"It is {VALUE} and\n{PEM}\nor sk"])))
    *events, last = agent.stream("Go", user="ana")
    streamed = "".join(event.text for event in events if isinstance(event, Text))
    assert streamed == last.run.output == agent.run("Go", user="ana").output
    assert streamed == f"It is {MARK} and\n[REDACTED:private-key]\nor sk"


def test_every_mode_of_a_graphs_stream_is_redacted(drive):
    def node(state):
        for chunk in ("Key: ", PROVIDER_KEY[:12], PROVIDER_KEY[12:], {"key": PROVIDER_KEY}, "3 items ", PROVIDER_KEY):
            get_stream_writer()(chunk)
        return {"messages": [("assistant", PROVIDER_KEY)]}

    modes, mark = ["custom", "values", "updates", "messages", "tasks", "debug"], "[REDACTED:api-key]"
    chunks = drive(graph_of(node)).stream({"messages": []}, stream_mode=modes)
    assert [data for mode, data in chunks if mode == "custom"] == ["Key: ", mark, {"key": mark}, "3 items ", mark]
    assert BODY[:10] not in repr(chunks)


def test_the_key_of_a_model_object_is_known():
    model = ScriptedModel(lambda said: said[-1].content)
    model._api_key = key = "Own-" + BODY[:9]
    assert Agent(model).run(key).output == "[REDACTED:api_key]"


def test_a_keys_first_and_last_line_hide_nothing_else_from_an_approver():
    body, edge = "QUJD" * 16, "-----{} PRIVATE KEY-----".format
    text = f"{edge('BEGIN')}\n{body}\nDROP TABLE orders;\n{edge('END')}"
    run_it = tool(lambda: None, name="run_it", effect="irreversible", preview=lambda: text)
    preview = Agent(ScriptedModel([call("run_it")]), tools=[run_it]).run("Go").pending[0].preview
    assert preview.split("\n")[1:3] == ["[REDACTED:private-key]", "DROP TABLE orders;"]
