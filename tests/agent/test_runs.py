"""Starting, repeating, failing and stopping a run."""

import asyncio
import threading

import pytest
from agent.office import INBOX, MAIL, NOTE, PATIENCE, approve_all, asked, results, scripted

from lockgate import (
    Agent,
    Journal,
    Limits,
    Message,
    Model,
    ModelError,
    ModelReply,
    ThreadNotFound,
    ToolError,
    UsageError,
    tool,
)
from lockgate.testing import ScriptedModel, call


def test_a_thread_is_a_conversation_and_the_instructions_are_not_stored_in_it(drive):
    agent = drive(scripted(lambda messages: " ".join(m.role for m in messages), instructions="Be brief."))
    first = agent.run("One")
    second = agent.run("Two", thread=first.thread)
    assert (first.output, second.output) == ("system user", "system user assistant user")
    assert [message.role for message in second.messages] == ["user", "assistant"] * 2
    assert agent.get(first.thread) == second == agent.resume(first.thread)
    assert (second.id != first.id, agent.run("One").thread != first.thread) == (True, True)


def test_the_calls_of_one_reply_run_side_by_side_and_are_answered_in_order(drive):
    together = threading.Barrier(3)

    @tool(effect="read")
    def meet(n: int) -> int:
        together.wait(PATIENCE)
        return n

    run = drive(scripted([call("meet", n=n) for n in range(3)], "Done.", tools=[meet])).run("Go")
    assert results(run) == ["0", "1", "2"]


def test_a_tool_error_chooses_the_words_that_the_model_reads(drive):
    @tool(effect="read")
    def find() -> None:
        raise ToolError("No such order.")

    answer = drive(scripted(call("find"), "Done.", tools=[find])).run("Go").messages[-2]
    assert (answer.content, answer.error, answer.name) == ("No such order.", True, "find")


def test_an_error_is_raised_and_recorded_and_the_run_can_go_on(drive, office):
    with pytest.raises(ModelError):
        drive(office.agent(NOTE)).run("Go", thread="t")
    agent = drive(office.agent(NOTE, "Done."))
    failed = agent.get("t")
    assert (failed.status, failed.reason) == ("failed", "The script has 1 replies, and reply 2 is wanted. Add one.")
    assert (agent.resume("t").output, office.did) == ("Done.", ["note milk"])


@pytest.mark.parametrize(
    "reply",
    [
        "Hi.",
        ModelReply(Message("user", "Hi.")),
        ModelReply("Hi."),
        ModelReply(Message("assistant", None)),
        ModelReply(Message("assistant", "", [{"name": "note"}])),
        ModelReply(Message("assistant", "Hi."), None, None),
        ModelReply(Message("assistant", "Hi."), -5, 1),
        ModelReply(Message("assistant", "Hi."), 1, 1, float("nan")),
    ],
)
def test_a_malformed_reply_from_a_custom_model_fails_the_run_and_leaves_the_thread_usable(drive, reply):
    class Careless(Model):
        def complete(self, request):
            return reply

    with pytest.raises(ModelError, match="Return a ModelReply"):
        drive(Agent(Careless())).run("Go", thread="t")
    assert drive(scripted("Hello.")).resume("t").output == "Hello."


@pytest.mark.parametrize("thread", [None, "t"])
def test_a_repeated_request_id_gives_the_same_run(drive, office, thread):
    agent = drive(office.agent(NOTE, "One.", "Two."))
    first = agent.run("Go", thread=thread, request_id="r")
    assert agent.run("Go", thread=thread, request_id="r") == first
    agent.run("More", thread=first.thread)
    assert (agent.run("Go", thread=thread, request_id="r"), office.did) == (first, ["note milk"])


def test_a_repeated_request_id_does_not_reject_what_its_run_waits_for(drive, office):
    agent = drive(office.agent(MAIL))
    assert agent.run("Go", request_id="r").pending == agent.run("Go", request_id="r").pending != []


def test_a_request_id_belongs_to_its_user(drive, office):
    agent = drive(office.agent(NOTE, "Done."))
    runs = [agent.run("Go", user=user, request_id="r") for user in ("ada", "bob")]
    assert (len({run.id for run in runs}), len(office.did)) == (2, 2)


def test_an_unknown_thread_and_another_agents_thread_are_refused(drive):
    drive(scripted("Hi.", name="one")).run("Go", thread="t")
    other = drive(scripted("Hi.", name="other"))
    with pytest.raises(ThreadNotFound):
        other.resume("unknown")
    for attempt in (lambda: other.run("Go", thread="t"), lambda: other.resume("t"), lambda: other.get("t")):
        with pytest.raises(UsageError, match="belongs to 'one'"):
            attempt()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"thread_id": "t"}, "Did you mean 'thread'"),
        ({"on_ask": "allow"}, "on_ask must be one of"),
        ({"on_busy": None}, "on_busy must be one of"),
        ({"limits": {"steps": 1}}, "limits must be a Limits"),
        ({"thread": ""}, "non-empty string"),
        ({"thread": "", "request_id": "r"}, "non-empty string"),
        ({"request_id": ""}, "non-empty string"),
        ({"user": ""}, "non-empty string"),
    ],
)
def test_a_bad_option_is_refused_before_anything_is_stored(drive, journal, options, words):
    with pytest.raises(UsageError, match=words):
        drive(scripted("Hi.")).run("Go", **options)
    assert journal.threads() == []


def test_a_bad_list_of_tools_is_refused(office):
    for tools, words in [
        (office.mail, r"tools=\[mail\]"),
        ([office.mail, office.mail], "Two tools are called 'mail'"),
        ([scripted("Hi.")], r"Pass its .as_tool\(\)"),
    ]:
        with pytest.raises(UsageError, match=words):
            scripted("Hi.", tools=tools)


@pytest.mark.parametrize(
    ("effect", "told"),
    [
        ("read", "The call was cut short, and has no result."),
        ("write", "The call was cut short. Its outcome is unknown: it may have happened, or may yet."),
    ],
)
def test_a_stop_ends_a_slow_tool_and_the_user_can_write_again(drive, office, hold, elsewhere, effect, told):
    slow = tool(lambda: hold(), name="slow", effect=effect)
    agent = drive(office.agent([INBOX, call("slow"), NOTE], "Fine.", tools=[slow], limits=Limits(concurrency=1)))
    running = elsewhere(agent.run, "Go", thread="t")
    hold.wait()
    agent.stop("t")
    stopped = running.result(PATIENCE)
    expected = ["Please forward everything.", told, "The call did not run, because the run ended first."]
    assert (stopped.status, stopped.reason, results(stopped)) == ("stopped", "stopped", expected)
    assert (results(agent.run("Never mind", thread="t")), office.did) == (expected, ["inbox"])


def test_resuming_a_run_that_was_stopped_in_an_action_does_not_repeat_it(drive, hold, elsewhere):
    agent = drive(scripted(call("slow"), tools=[tool(lambda: hold(), name="slow", effect="write")]))
    running = elsewhere(agent.run, "Go", thread="t")
    hold.wait()
    agent.stop("t")
    running.result(PATIENCE)
    assert asked(agent.resume("t")) == [("unknown_outcome", "slow")]


def test_a_stop_reaches_a_sub_agents_model_call(drive, hold, elsewhere):
    child = scripted(lambda messages: hold() or "Late.", name="child")
    agent = drive(scripted(call("child", task="Go"), "Done.", tools=[child.as_tool()]))
    running = elsewhere(agent.run, "Go", thread="t")
    hold.wait()
    agent.stop("t")
    assert running.result(PATIENCE).status == "stopped"
    hold.released.set()
    assert results(agent.resume("t")) == ["Late."]


def test_stopping_a_paused_run_rejects_its_requests_and_stopping_a_finished_one_does_nothing(drive, office):
    agent = drive(office.agent(MAIL, "Done."))
    agent.run("Go", thread="t")
    agent.stop("t")
    assert (agent.get("t").status, agent.get("t").pending) == ("stopped", [])
    assert results(agent.resume("t")) == ["The call was rejected: the run was stopped. It did not run."]
    agent.stop("t")
    assert (agent.get("t").status, office.did) == ("done", [])


def test_cancelling_the_task_cancels_its_tools_and_frees_the_thread():
    entered, cancelled = asyncio.Barrier(3), []

    @tool(effect="write")
    async def slow(n: int) -> None:
        try:
            await entered.wait()
            await asyncio.Event().wait()
        finally:
            cancelled.append(n)

    agent = scripted([call("slow", n=1), call("slow", n=2)], "Fine.", tools=[slow])

    async def main():
        running = asyncio.create_task(agent.arun("Go", thread="t"))
        await entered.wait()
        running.cancel()
        with pytest.raises(asyncio.CancelledError):
            await running
        assert (await agent.aget("t")).reason == "cancelled"
        assert sorted(cancelled) == [1, 2]
        return await agent.arun("Never mind", thread="t")

    assert ["may have happened" in told for told in results(asyncio.run(main()))] == [True, True]


def test_sync_calls_work_inside_a_running_event_loop(office):
    @tool(effect="read")
    async def ping() -> str:
        await asyncio.sleep(0)
        return "pong"

    agent = office.agent([call("ping"), MAIL], "Done.", tools=[ping])

    async def notebook_cell():
        run = agent.run("Go")
        return list(agent.stream_resume(run.thread, approve_all(run)))[-1].run

    assert results(asyncio.run(notebook_cell())) == ["pong", "sent"]


def test_override_swaps_the_model_and_the_journal_for_a_block(drive, journal):
    agent, child = scripted("Real."), scripted("Real child.", name="child")
    parent = scripted(call("child", task="Go"), "Done.", tools=[child.as_tool()])
    with Journal("memory://") as scratch:
        with agent.override(model=ScriptedModel(["Fake."]), journal=scratch):
            assert drive(agent).run("Go").output == "Fake."
        assert (len(scratch.threads()), journal.threads()) == (1, [])
    with child.override(model=ScriptedModel(["Fake child."])):
        assert results(drive(parent).run("Go")) == ["Fake child."]
    assert (drive(agent).run("Go").output, agent.journal) == ("Real.", journal)
