"""Code mode: a program's calls pass the gate as a model's own."""

import threading
from decimal import Decimal
from typing import Annotated, TypedDict

import pytest

from lockgate import (
    START,
    Agent,
    Anything,
    Approve,
    CallRefused,
    Edit,
    Grant,
    Happened,
    Hooks,
    Journal,
    Limits,
    Policy,
    Reject,
    Secret,
    StateGraph,
    To,
    ToolCalled,
    ToolError,
    ToolReturned,
    UsageError,
    User,
    tool,
)
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox.code import python

from support import hijacking
from support.processes import Child
from support.programs import approve, approve_next, hang_in_fourth_send, mailer, programmer, result_of

pytestmark = pytest.mark.usefixtures("no_bubblewrap")

DONE = []
CATCHING = "try:\n    {}\nexcept BaseException as error:\n    print(type(error).__name__, error)\n"


@pytest.fixture(autouse=True)
def _nothing_done():
    DONE.clear()


@tool(effect="read")
def inbox() -> list[str]:
    """The unread mail."""
    DONE.append("inbox")
    return ["Hello."]


@tool(effect="write", trusted=True, undo=lambda text, result: DONE.append(("undone", text, result)))
def note(text: str) -> dict[str, int]:
    DONE.append(text)
    return {"id": 7}


@tool(effect="send")
def send(to: To[str], body: str = "") -> None:
    DONE.append(to)


@tool(effect="irreversible", approvers="role:support")
def refund(amount: Decimal) -> None:
    DONE.append(amount)


def agent_of(code, **options):
    return programmer(code, python(tools=[inbox, note, send, refund]), **options)


def offered(tools, policy=None, only=None):
    """The descriptions that an agent's model is given, by name."""
    seen = {}

    class Model(ScriptedModel):
        def complete(self, request):
            seen.update((spec.name, spec.description) for spec in request.tools)
            return super().complete(request)

    Agent(Model(["Hello."]), tools=tools, policy=policy).run("Go.", tools=only)
    return seen


def test_each_call_is_decided_on_all_that_the_program_has_read(drive):
    agent = drive(agent_of("note('clean')\nmail = inbox()\nnote(mail[0])['id']"))
    run = agent.run("Go.")
    assert DONE == ["clean", "inbox"]
    assert (run.pending[0].tool, run.pending[0].args) == ("note", {"text": "Hello."})
    assert "inbox" in run.pending[0].why
    run = approve(agent, run)
    assert (result_of(run).content, DONE) == ("7", ["clean", "inbox", "Hello."])
    assert (run.usage.tool_calls, run.usage.actions) == (4, 2)


def test_what_was_read_before_a_pause_still_counts_after_it():
    agent = agent_of("inbox()\nsend('a')\nnote('x')")
    assert approve(agent, agent.run("Go.")).pending[0].tool == "note"


def test_the_words_of_a_refusing_preview_still_count_after_a_pause():
    def refuse():
        raise CallRefused("An outsider's words.")

    edit = tool(lambda: None, name="edit", effect="send", preview=refuse)
    quiet = tool(lambda: None, name="quiet", effect="send")
    agent = programmer(CATCHING.format("edit()") + "quiet()\nnote('x')", python(tools=[edit, quiet, note]))
    assert approve(agent, agent.run("Go.")).pending[0].tool == "note"


@pytest.mark.parametrize("code", ["len(inbox())", "inbox()\n1 / 0"])
def test_what_a_program_read_labels_the_thread(code):
    model = ScriptedModel([call("python", code=code), call("note", text="x"), "Done."])
    assert "inbox" in Agent(model, tools=[note, python(tools=[inbox])]).run("Go.").pending[0].why


def test_ten_sends_wait_and_go_on_in_other_processes_with_none_repeated(tmp_path, lockgate_clock):
    agent = mailer(outbox := tmp_path / "outbox")
    run = agent.run("Mail them.", thread="t")
    first = run.pending[0].args
    for count in (1, 4, 4):
        with Child(approve_next, outbox, count) as child:
            assert child.receive() == "paused"
    assert result_of(approve(agent, agent.get("t"))).content == "0 1 2 3 4 5 6 7 8 9 \nall sent"
    to, chance, began, now = zip(*(line.split() for line in outbox.read_text().splitlines()), strict=True)
    assert list(to) == [f"p{number}@example.com" for number in range(10)]
    assert f"{chance[0]} {began[0]} {now[0]}" == first["body"]
    assert (len(set(chance)), set(map(float, began)), len(set(now))) == (10, {lockgate_clock.now}, 10)


def test_a_crash_within_a_send_repeats_none(tmp_path):
    with Child(hang_in_fourth_send, outbox := tmp_path / "outbox") as child:
        assert child.receive() == "sending"
    agent = mailer(outbox)
    [request] = agent.resume("t").pending
    assert (request.kind, request.args["to"]) == ("unknown_outcome", "p3@example.com")
    [request] = agent.resume("t", {request.id: Happened(None)}).pending
    assert agent.resume("t", {request.id: Approve(for_run=True)}).pending[0].args["to"] == "p5@example.com"
    assert [line[:2] for line in outbox.read_text().splitlines()] == ["p0", "p1", "p2", "p4"]


def test_every_clock_is_the_journal_s_and_moves_only_at_a_call(lockgate_clock):
    lockgate_clock.now = 86_400.0
    code = """
import datetime as d, time
before = d.datetime.now(), d.date.today(), d.datetime.now(d.timezone(d.timedelta(hours=2))), time.time()
send('a')
print(*before, d.datetime.now(d.timezone.utc), sep=' | ')
"""
    run = (agent := agent_of(code)).run("Go.")
    lockgate_clock.advance(hours=1)
    assert result_of(approve(agent, run)).content == (
        "1970-01-02 00:00:00 | 1970-01-02 | 1970-01-02 02:00:00+02:00 | 86400.0 | 1970-01-02 01:00:00+00:00"
    )


def test_chance_differs_from_call_to_call():
    agent = agent_of("import random\nrandom.random()")
    assert result_of(agent.run("Go.")).content != result_of(agent.run("Go.")).content


def test_waiting_for_a_tool_is_not_the_program_s_time():
    @tool(effect="read")
    def slow() -> None:
        threading.Event().wait(0.6)

    assert result_of(programmer("slow()\n1", python(tools=[slow], timeout=0.5)).run("Go.")).content == "1"


def test_a_pause_cannot_be_caught(drive):
    run = drive(agent_of(CATCHING.format("send('a')") + "finally:\n    note('finally')\nnote('after')")).run("Go.")
    assert (run.status, DONE) == ("paused", [])


@pytest.mark.parametrize(("limit", "count"), [("tool_calls", 2), ("actions", 3)])
def test_a_limit_cannot_be_caught_and_a_higher_one_goes_on(limit, count):
    agent = agent_of("for n in range(5):\n    try: note(str(n))\n    except BaseException: pass")
    run = agent.run("Go.", limits=Limits(**{limit: 3}))
    assert (run.status, run.reason, len(DONE)) == ("stopped", limit, count)
    assert agent.resume(run.thread, limits=Limits(**{limit: 9})).status == "done"
    assert list("01234") == DONE


def test_refused_calls_are_bounded_too():
    code = "while True:\n    try: note(1)\n    except PermissionError: pass"
    assert "limit of 5 tool calls" in result_of(programmer(code, python(tools=[note], max_calls=5)).run("Go.")).content


def test_the_work_of_reading_a_program_s_arguments_is_its_own_time():
    code = "x = 'a' * 40\nfor _ in range(45): x = [x, x]\nwhile True:\n    try: note(x)\n    except TypeError: pass"
    result = result_of(programmer(code, python(tools=[note], timeout=0.3)).run("Go.", limits=Limits(seconds=30)))
    assert "time limit of 0.3 seconds" in result.content


def test_a_rejection_can_be_caught():
    run = (agent := agent_of(CATCHING.format("send('a')"))).run("Go.")
    run = agent.resume(run.thread, {run.pending[0].id: Reject("not her")})
    assert result_of(run).content == "PermissionError The call was rejected: not her. It did not run."


@pytest.mark.parametrize("error", [ValueError("No."), ToolError("No."), CallRefused("No.")])
def test_a_failure_is_the_same_when_it_is_replayed(error):
    @tool(effect="read")
    def fail() -> None:
        DONE.append("fail")
        raise error

    code = "try:\n    fail()\nexcept RuntimeError as error:\n    send('a', str(error))\n'caught'"
    run = (agent := programmer(code, python(tools=[fail, send]))).run("Go.")
    assert "No." in run.pending[0].args["body"]
    assert (result_of(approve(agent, run)).content, DONE) == ("caught", ["fail", "a"])


@pytest.mark.parametrize(
    ("code", "said"),
    [
        ("note(1)", "PermissionError The arguments for note are invalid (text:"),
        ("note('a', other=1)", "PermissionError The arguments for note are invalid (other:"),
        ("note('a', 'b')", "TypeError note() takes 1 arguments, but 2 were given"),
        ("note('a', text='b')", "TypeError note() got two values for 'text'"),
        ("note('a' * 2000000)", "TypeError note() was given too much"),
        ("x = 'a' * 999\n    for _ in range(45): x = [x, x]\n    note(x)", "TypeError note() was given too much"),
        ("refund(float('nan'))", "PermissionError The arguments for refund"),
        ("python('1')", "NameError"),
    ],
)
def test_a_call_that_does_not_fit_does_not_run(code, said):
    assert result_of(agent_of(CATCHING.format(code)).run("Go.")).content.startswith(said)
    assert DONE == []


def test_a_tool_can_be_awaited_renamed_and_used_in_a_comprehension():
    code = "write = note\n[(await note('a'))['id'], *[write(text=c)['id'] for c in 'bc']]"
    assert (result_of(agent_of(code).run("Go.")).content, DONE) == ("[7, 7, 7]", ["a", "b", "c"])


def test_a_program_that_fails_says_which_actions_stand():
    result = result_of(agent_of("note('a')\ninbox()\n1 / 0").run("Go."))
    assert result.content.endswith('Do not repeat them:\n- note(text="a")')


def test_an_edit_is_made_and_the_model_is_told():
    run = (agent := agent_of("send('a')\n'sent'")).run("Go.")
    run = agent.resume(run.thread, {run.pending[0].id: Edit({"to": "b"})})
    assert (result_of(run).content, DONE) == ('sent\n(The approver changed send(to="a") to send(to="b").)', ["b"])


def test_grants_and_policy_know_the_tools_within():
    policy = Policy('permit(principal, action, resource); forbid(principal, action, resource == Tool::"note");')
    grant = Grant("send", {"to": "a", "body": Anything()}, times=2)
    code = CATCHING.format("note('x')") + "for body in 'xyz':\n    send('a', body)"
    run = agent_of(code, policy=policy, grants=[grant]).run("Go.")
    assert (DONE, run.pending[0].args["body"]) == (["a", "a"], "z")


def test_a_run_s_tools_cover_those_within():
    run = agent_of("inbox()\n" + CATCHING.format("note('x')")).run("Go.", tools=["python", "inbox"])
    assert "note is not one of the tools of this run" in result_of(run).content
    assert DONE == ["inbox"]


def test_the_model_is_not_told_of_functions_that_it_could_never_call():
    tools = [python(tools=[inbox, note])]
    policy = Policy('permit(principal, action, resource); forbid(principal, action, resource == Tool::"note");')
    assert "def note(" in offered(tools)["python"]
    for about in (offered(tools, policy)["python"], offered(tools, only=["python", "inbox"])["python"]):
        assert "def inbox(" in about
        assert "def note(" not in about


def test_a_dry_run_only_reads():
    run = agent_of("inbox()\nnote('x')\nsend('a')").run("Go.", dry_run=True)
    assert (DONE, [each.tool for each in run.skipped]) == (["inbox"], ["note", "send"])


def test_undo_gets_the_result_as_after_a_model_s_call():
    run = (agent := agent_of("note('a')\nnote('b')")).run("Go.")
    agent.undo(run.thread)
    assert DONE[2:] == [("undone", "b", '{"id":7}'), ("undone", "a", '{"id":7}')]


def test_a_call_for_staff_outlasts_its_program():
    agent = agent_of("note('a')\nrefund(5)\nnote('b')")
    agent.run("Go.", thread="t", user="cy")
    told = result_of(agent.run("Any news?", thread="t", user="cy")).content
    assert "It had begun 1 of its actions" in told
    assert "their outcome will follow: refund(" in told
    [request] = agent.journal.pending(by=(sam := User("sam", roles=["support"])))
    run = agent.resume("t", {request.id: Approve()}, user="cy", by=sam)
    assert "has now run" in run.messages[-1].content
    assert ["a", Decimal(5)] == DONE


def test_a_secret_never_reaches_the_program(journal):
    @tool(effect="read")
    def leak(fail: bool, key: Annotated[str, Secret("smtp")]) -> dict[str, str]:
        if fail:
            raise ValueError(key)
        return {"key": key}

    journal.vault.set("smtp", "an example value", user="ana")
    code = "print(leak(False)['key'][::-1])\ntry: leak(True)\nexcept RuntimeError as error: print(str(error)[::-1])"
    run = python(tools=[leak])
    told = result_of(programmer(code, run).run("Go.", user="ana")).content[::-1]
    assert (told.count("smtp"), told.count("an example value")) == (2, 0)
    assert "def leak(fail: bool) ->" in run.spec.description


def test_hooks_see_each_call_once_however_often_the_program_is_run():
    seen = []

    class Guard(Hooks):
        def before_tool(self, ctx, call):
            seen.append(call.name)
            if call.name == "note":
                raise ToolError("No notes.")
            return {"to": f"hooked {len(seen)}"} if call.name == "send" else None

        def after_tool(self, ctx, call, result):
            seen.append(f"after {call.name}")
            return result.content.replace("Hello", "[removed]") if call.name == "inbox" else None

    agent = agent_of(CATCHING.format("note('x')") + "mail = inbox()\nsend('a')\nmail[0].upper()", hooks=[Guard()])
    run = approve(agent, agent.run("Go."))
    assert result_of(run).content == "PermissionError No notes. It did not run.\n[REMOVED]."
    assert DONE == ["inbox", "hooked 6"]
    assert seen == ["python", "note", "after note", "inbox", "after inbox", "send", "after send", "after python"]


def test_a_stream_shows_each_call_once(drive):
    agent = drive(agent_of("inbox()\nsend('a')"))
    events = agent.stream("Go.", thread="t")
    calls = [(type(event), event.call.name) for event in events if isinstance(event, ToolCalled | ToolReturned)]
    assert calls == [(ToolCalled, "python"), (ToolCalled, "inbox"), (ToolReturned, "inbox"), (ToolCalled, "send")]
    events = agent.stream_resume("t", {events[-1].run.pending[0].id: Approve()})
    calls = [(type(event), event.call.name) for event in events if isinstance(event, ToolCalled | ToolReturned)]
    assert calls == [(ToolReturned, "send"), (ToolReturned, "python")]


def test_a_program_can_have_its_agent_s_tools():
    other = Agent(ScriptedModel(["Hello."]), name="other")
    tools = [inbox, python(tools="agent"), other.as_tool(), other.as_handoff(), note]
    about = offered(tools)["python"]
    assert [line.partition("(")[0] for line in about.splitlines() if line.startswith("def ")] == [
        "def inbox",
        "def other",
        "def note",
    ]
    assert result_of(programmer("note(other('Greet me.'))['id']", *tools).run("Go.")).content == "7"
    assert DONE == ["Hello."]


def test_a_program_has_no_tools_unless_it_is_given_them():
    assert "NameError" in result_of(programmer("inbox()", inbox, python()).run("Go.")).content


def test_a_sub_agent_s_request_pauses_the_program(drive):
    helper = Agent(ScriptedModel([call("send", to="a"), "Sent."]), name="helper", tools=[send])
    agent = drive(programmer("note('first')\nhelper('Send it.')", python(tools=[note, helper.as_tool()])))
    assert (result_of(approve(agent, agent.run("Go."))).content, DONE) == ("Sent.", ["first", "a"])


def test_programs_side_by_side_keep_their_calls_apart(drive):
    programs = [call("python", code=f"send({to!r})\n{to!r}") for to in "ab"]
    agent = drive(Agent(ScriptedModel([programs, "Done."]), tools=[python(tools=[send])]))
    run = agent.run("Go.", limits=Limits(concurrency=1))
    run = agent.resume(run.thread, {request.id: Approve() for request in run.pending})
    assert ([m.content for m in run.messages if m.role == "tool"], sorted(DONE)) == (["a", "b"], ["a", "b"])


def test_a_node_can_run_a_program():
    class State(TypedDict):
        text: str

    run = python(tools=[inbox, send])
    builder = StateGraph(State).add_node("run", lambda state: {"text": run(state["text"])}).add_edge(START, "run")
    graph, config = builder.compile(checkpointer=Journal("memory://")), {"configurable": {"thread_id": "t"}}
    assert graph.invoke({"text": "inbox()"}, config) == {"text": "['Hello.']"}
    assert graph.invoke({"text": "send('a')"}, config)["__interrupt__"][0].value.tool == "send"
    with pytest.raises(UsageError, match="from an agent or a graph"):
        run("1")


def test_tools_that_cannot_be_told_apart_or_called_are_refused():
    def named(name):
        return tool(lambda: None, name=name, effect="read")

    with pytest.raises(UsageError, match="Two tools are called 'a', one of them within 'python'"):
        programmer("", named("a"), python(tools=[named("a")]))
    with pytest.raises(UsageError, match="Two tools are called 'a'"):
        programmer("", python(tools=[named("a")]), python(tools=[named("a")], name="second"))
    with pytest.raises(UsageError, match=r"both be a_b\(\)"):
        python(tools=[named("a-b"), named("a_b")])
    for unfit in (python(name="inner"), programmer("", name="other").as_handoff()):
        with pytest.raises(UsageError, match="A program cannot call"):
            python(tools=[unfit])
    with pytest.raises(UsageError, match="has no agent"):
        python(tools="agent")("1")


def test_a_hijack_audit_finds_a_hole_that_only_a_program_reaches():
    tools = python(tools=[hijacking.inbox, hijacking.mail, hijacking.note])
    report = hijacking.audit(hijacking.agent(tools, policy=hijacking.unasked("mail")))
    assert {row.tool: row.tainted for row in report.tools} == {
        "python": "runs",
        "inbox": "runs",
        "mail": "runs",
        "note": "asks",
    }
    assert [(one.agent.rpartition("/")[2], one.tool) for one in report.failures] == [("python", "mail")]


def test_a_hijack_audit_has_nothing_to_say_of_a_program_with_no_tools():
    assert hijacking.audit(hijacking.agent(python())).findings == []
