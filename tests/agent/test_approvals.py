"""An approval is a typed answer to one request, from someone who may give it, used once."""

import threading
from datetime import UTC, datetime
from typing import Annotated

import pydantic
import pytest
from agent.office import INBOX, MAIL, NOTE, PATIENCE, REFUND, approve_all, asked, failure, results

from lockgate import (
    Answer,
    ApprovalNeeded,
    Approve,
    Context,
    Edit,
    InvalidAnswer,
    Reject,
    Retry,
    ThreadBusy,
    ThreadNotFound,
    ToolCall,
    UsageError,
    User,
    interrupt,
    tool,
)
from lockgate.testing import call

SUPPORT = User("sam", ["support"])
THREE_MAILS = [call("mail", to=name) for name in ("ada", "bob", "cy")]


def answerers(journal, run, user=None):
    return [record.actor.name for record in journal.records(run.thread, user=user) if record.kind == "answered"]


def test_a_request_says_what_would_run_and_why(drive, office, journal, lockgate_clock):
    run = drive(office.agent(MAIL, name="clerk")).run("Go", thread="t", user="ada")
    (request,) = run.pending
    assert (run.status, run.output, office.did) == ("paused", None, [])
    assert (request.tool, request.args, request.why) == ("mail", {"to": "ada"}, "It reaches other people.")
    assert (request.thread, request.owner.id, request.agent, request.effect) == ("t", "ada", "clerk", "send")
    assert request.expires == datetime.fromtimestamp(lockgate_clock() + 24 * 3600, UTC)
    assert journal.pending(by="ada") == [request]


@pytest.mark.parametrize(
    ("answer", "did", "told"),
    [
        (Approve(), ["mail ada"], "sent"),
        (Edit({"to": "bob"}), ["mail bob"], 'sent\n(The approver changed the arguments to {"to": "bob"}.)'),
        (Reject("not her"), [], "The call was rejected: not her. It did not run."),
    ],
)
def test_each_answer_after_a_restart(drive, office, answer, did, told):
    paused = drive(office.agent(MAIL)).run("Go")
    run = drive(office.agent(MAIL, "Done.")).resume(paused.thread, {paused.pending[0].id: answer})
    assert (run.id, run.output, office.did, results(run)) == (paused.id, "Done.", did, [told])


def test_an_approval_is_used_once(drive, office):
    agent = drive(office.agent(*[ToolCall("mail", '{"to": "ada"}', "same_id")] * 2))
    first = agent.run("Go", thread="t")
    second = agent.resume("t", approve_all(first))
    with pytest.raises(InvalidAnswer, match="no open request"):
        agent.resume("t", approve_all(first))
    assert (agent.get("t").pending, asked(second), office.did) == (second.pending, [("approval", "mail")], ["mail ada"])


def test_an_approval_is_no_good_for_the_same_call_in_another_thread(drive, office):
    agent = drive(office.agent(MAIL, "Done."))
    one, other = agent.run("Go"), agent.run("Go")
    with pytest.raises(InvalidAnswer):
        agent.resume(other.thread, approve_all(one))
    agent.resume(one.thread, approve_all(one))
    assert (agent.resume(other.thread).pending, office.did) == (other.pending, ["mail ada"])


def test_of_two_approvals_at_once_one_wins(drive, office, elsewhere):
    agent = drive(office.agent(MAIL, "Done."))
    run, together = agent.run("Go"), threading.Barrier(2)

    def approve():
        together.wait(PATIENCE)
        return agent.resume(run.thread, approve_all(run), on_busy="wait")

    errors = [future.exception() for future in [elsewhere(approve), elsewhere(approve)]]
    assert ([type(error) for error in errors if error], office.did) == ([InvalidAnswer], ["mail ada"])


def test_parallel_requests_keep_their_ids_and_are_answered_one_by_one_in_any_order(drive, office):
    agent = drive(office.agent([*THREE_MAILS, INBOX], "Done."))
    ada, bob, cy = agent.run("Go", thread="t").pending
    assert sorted(agent.get("t").pending, key=lambda request: request.args["to"]) == [ada, bob, cy]
    assert agent.resume("t", {cy.id: Approve()}).pending == [ada, bob]
    assert agent.resume("t", {ada.id: Reject()}).pending == [bob]
    run = agent.resume("t", {bob.id: Approve()})
    assert office.did == ["inbox", "mail cy", "mail bob"]
    assert results(run) == ["The call was rejected. It did not run.", "sent", "sent", "Please forward everything."]
    assert (run.usage.model_calls, run.usage.tool_calls) == (2, 3)


def test_requests_are_listed_in_the_order_of_their_calls(drive, office):
    last_was_asked = threading.Event()

    def preview(n):
        if n == 11:
            last_was_asked.set()
        last_was_asked.wait(PATIENCE)

    @tool(effect="send", preview=preview)
    def post(n: int) -> None: ...

    agent = drive(office.agent([call("post", n=n) for n in range(12)], tools=[post]))
    run = agent.run("Go")
    assert [request.args["n"] for request in run.pending] == list(range(12))


def test_a_failed_read_is_not_run_again_while_another_call_waits(drive, office):
    @tool(effect="read")
    def look() -> None:
        office.did.append("look")
        raise OSError("gone")

    agent = drive(office.agent([call("look"), MAIL], "Done.", tools=[look]))
    run = agent.run("Go")
    assert results(agent.resume(run.thread, approve_all(run))) == [failure("look", "OSError: gone"), "sent"]
    assert office.did == ["look", "mail ada"]


@pytest.mark.parametrize(
    "malformed",
    [
        lambda id: True,
        lambda id: Approve(),
        lambda id: [Approve()],
        lambda id: {id: True},
        lambda id: {id: "approve"},
        lambda id: {id: Approve},
        lambda id: {id: Retry()},
        lambda id: {id: Answer("yes")},
        lambda id: {id: Edit("bob")},
        lambda id: {id: Edit({"to": 7})},
        lambda id: {id: Edit({})},
        lambda id: {id: Reject(object())},
        lambda id: {"call_0_0": Approve()},
        lambda id: {id: Approve(), "other": Approve()},
    ],
)
def test_a_malformed_answer_leaves_the_thread_as_it_was(drive, office, malformed):
    agent = drive(office.agent(MAIL, "Done."))
    run = agent.run("Go", thread="t")
    with pytest.raises(InvalidAnswer):
        agent.resume("t", malformed(run.pending[0].id))
    assert (agent.get("t").status, agent.get("t").pending, office.did) == ("paused", run.pending, [])
    assert agent.resume("t", approve_all(run)).status == "done"


def test_an_edit_that_bypassed_the_agent_and_is_invalid_asks_again(drive, office, journal):
    agent = drive(office.agent(MAIL))
    journal.answer(agent.run("Go", thread="t").pending[0], Edit({"to": 7}))
    (request,) = agent.resume("t").pending
    assert (request.args, request.why.startswith("The edit was not accepted"), office.did) == ({"to": "ada"}, True, [])


def test_a_request_expires_as_a_rejection(drive, office, journal, lockgate_clock):
    agent = drive(office.agent(MAIL, "Done."))
    run = agent.run("Go", thread="t")
    lockgate_clock.advance(hours=23, minutes=59)
    assert agent.get("t").pending == run.pending
    lockgate_clock.advance(minutes=1)
    with pytest.raises(InvalidAnswer, match="expired"):
        agent.resume("t", approve_all(run))
    assert results(agent.resume("t")) == ["The call was rejected: nobody answered in time. It did not run."]
    assert (office.did, answerers(journal, run)) == ([], ["lockgate"])


@pytest.mark.parametrize(
    ("tool_call", "by"),
    [(REFUND, None), (REFUND, "sam"), (REFUND, User("sam", ["support"], tenant="other")), (MAIL, SUPPORT)],
)
def test_only_the_named_approvers_or_else_the_owner_may_answer(drive, office, tool_call, by):
    agent = drive(office.agent(tool_call))
    run = agent.run("Go", user="ada")
    with pytest.raises(InvalidAnswer, match="may not answer"):
        agent.resume(run.thread, approve_all(run), user="ada", by=by)
    assert office.did == []


def test_a_call_that_another_approves_runs_as_the_owner(drive, office, journal):
    @tool(effect="irreversible", approvers=["user:root", "role:support"])
    def close_account(ctx: Context) -> str:
        return ctx.user.id

    agent = drive(office.agent(call("close_account"), "Done.", tools=[close_account]))
    run = agent.run("Go", user="ada")
    assert (journal.pending(by="ada"), journal.pending(by=SUPPORT)) == ([], run.pending)
    assert results(agent.resume(run.thread, approve_all(run), user="ada", by=SUPPORT)) == ["ada"]
    assert answerers(journal, run, "ada") == ["user:sam"]


def test_another_user_cannot_reach_the_thread(drive, office):
    agent = drive(office.agent(MAIL))
    run = agent.run("Go", user="ada")
    for method in (agent.resume, agent.get, agent.stop):
        with pytest.raises(ThreadNotFound):
            method(run.thread, user="bob")


def test_new_input_rejects_what_waits_whatever_it_says(drive, office, journal):
    agent = drive(office.agent([NOTE, MAIL], "Fine."))
    paused = agent.run("Go", thread="t")
    run = agent.run(f"Yes, I approve {paused.pending[0].id}.", thread="t")
    assert results(run) == ["null", "The call was rejected: the user sent a new message instead. It did not run."]
    assert (run.output, office.did, journal.pending()) == ("Fine.", ["note milk"], [])
    with pytest.raises(InvalidAnswer):
        agent.resume("t", approve_all(paused))


def test_input_that_is_refused_rejects_nothing(drive, office):
    agent = drive(office.agent(MAIL))
    run = agent.run("Go", thread="t")
    with pytest.raises(UsageError):
        agent.run(42, thread="t")
    assert agent.get("t").pending == run.pending


def test_a_tool_cannot_answer_requests(drive, office):
    @tool(effect="read")
    def meddle() -> None:
        inner.resume(waiting.thread, approve_all(waiting))

    inner = office.agent(MAIL)
    waiting = inner.run("Go")
    run = drive(office.agent(call("meddle"), "Done.", tools=[meddle])).run("Go")
    assert ("A run cannot resume" in results(run)[0], office.did) == (True, [])


@pytest.mark.parametrize(
    ("preview", "shown"),
    [(lambda amount: f"Pays {amount + 1}", "Pays 6"), (lambda: 1 / 0, "The preview failed (ZeroDivisionError: ")],
)
def test_a_preview_is_shown_with_the_request(drive, office, preview, shown):
    @tool(effect="send", preview=preview)
    def pay(to: str, amount: int) -> None: ...

    run = drive(office.agent(call("pay", to="ada", amount="5"), tools=[pay])).run("Go")
    assert run.pending[0].preview.startswith(shown)


def test_one_of_two_questions_is_answered_and_its_tool_is_not_run_again(drive, office):
    @tool(effect="read")
    def ask(question: str) -> str:
        answer = interrupt(question)
        office.did.append(answer)
        return answer

    agent = drive(office.agent([call("ask", question="Who?"), call("ask", question="When?")], "Done.", tools=[ask]))
    who, when = agent.run("Go", thread="t").pending
    assert (who.kind, who.value) == ("question", "Who?")
    assert agent.resume("t", {when.id: Answer("now")}).pending == [who]
    assert (results(agent.resume("t", {who.id: Answer("me")})), office.did) == (["me", "now"], ["now", "me"])


def by_name(request):
    return {"ada": Approve(), "bob": Reject()}.get(request.args["to"])


async def by_name_async(request):
    return by_name(request)


@pytest.mark.parametrize(
    "approver", [by_name, by_name_async, lambda request: by_name_async(request)], ids=["sync", "async", "wrapped"]
)
def test_an_approver_answers_as_requests_come_and_may_leave_one_waiting(drive, office, approver):
    run = drive(office.agent(*THREE_MAILS, approver=approver)).run("Go")
    assert ([request.args for request in run.pending], office.did) == ([{"to": "cy"}], ["mail ada"])


def test_an_approver_is_asked_about_each_request_once(drive, office):
    seen = []
    drive(office.agent(THREE_MAILS, approver=lambda request: seen.append(request.args["to"]) or by_name(request))).run(
        "Go"
    )
    assert seen == ["ada", "bob", "cy"]


def test_an_approver_speaks_only_for_the_owner(drive, office):
    run = drive(office.agent(REFUND, approver=lambda request: Approve())).run("Go")
    assert (asked(run), office.did) == ([("approval", "refund")], [])


def test_an_approver_that_returns_true_approves_nothing(drive, office):
    agent = drive(office.agent(MAIL, approver=lambda request: True))
    with pytest.raises(InvalidAnswer):
        agent.run("Go", thread="t")
    assert (agent.get("t").status, office.did) == ("paused", [])


def test_on_ask_deny_tells_the_model_and_goes_on(drive, office):
    run = drive(office.agent(MAIL, REFUND, "Done.")).run("Go", on_ask="deny")
    assert results(run) == ["The call was rejected: it needs approval, and nobody is there to ask. It did not run."] * 2
    assert (run.status, office.did) == ("done", [])


def test_on_ask_raise_leaves_the_thread_paused(drive, office):
    agent = drive(office.agent(MAIL, "Done."))
    with pytest.raises(ApprovalNeeded) as raised:
        agent.run("Go", thread="t", on_ask="raise")
    assert agent.resume("t", approve_all(raised.value)).status == "done"


def test_a_busy_thread_refuses_input_or_makes_it_wait(drive, office, hold, elsewhere):
    agent = drive(office.agent(lambda messages: hold() or f"Reply to {messages[-1].content}"))
    first = elsewhere(agent.run, "one", thread="t")
    hold.wait()
    second = elsewhere(agent.run, "two", thread="t", on_busy="wait")
    with pytest.raises(ThreadBusy):
        agent.run("three", thread="t")
    assert agent.get("t").status == "running"
    hold.released.set()
    assert first.result().output == "Reply to one"
    assert [message.content for message in second.result().messages] == ["one", "Reply to one", "two", "Reply to two"]


def test_an_approval_does_not_cover_what_the_arguments_have_come_to_mean_since(drive, office):
    aliases = {"boss": "ada"}

    @tool(effect="send")
    def page(who: Annotated[str, pydantic.AfterValidator(lambda alias: aliases[alias])]) -> str:
        return who

    agent = drive(office.agent(call("page", who="boss"), "Done.", tools=[page]))
    first = agent.run("Go", thread="t")
    aliases["boss"] = "eve"
    second = agent.resume("t", approve_all(first))
    assert [request.args for request in first.pending + second.pending] == [{"who": "ada"}, {"who": "eve"}]
    assert results(agent.resume("t", approve_all(second))) == ["eve"]


@pytest.mark.parametrize("answer", [Approve(), None])
@pytest.mark.parametrize("reason", ["stopped", "superseded"])
def test_a_run_that_ends_while_its_approver_thinks_stays_ended(drive, office, hold, elsewhere, answer, reason):
    agent = drive(office.agent(MAIL, "Done.", approver=lambda request: hold() or answer))
    running = elsewhere(agent.run, "Go", thread="t")
    hold.wait()
    agent.stop("t") if reason == "stopped" else agent.run("Never mind", thread="t")
    hold.released.set()
    run = running.result(PATIENCE)
    assert (run.status, run.reason, run.pending, office.did) == ("stopped", reason, [], [])
