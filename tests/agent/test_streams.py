"""A stream is the same run as a plain call, told as it goes."""

import asyncio
from contextlib import aclosing, closing
from dataclasses import replace

import pytest
from agent.office import INBOX, MAIL, NOTE, approve_all, scripted

from lockgate import Agent, Approve, Finished, Message, Model, ModelError, ModelReply, Text, ToolCalled, ToolReturned
from lockgate.testing import call


def told(events):
    def words(event):
        match event:
            case Text(text):
                return text
            case ToolCalled(call):
                return f"> {call.name}"
            case ToolReturned(call):
                return f"< {call.name}"
            case Finished(run):
                return run.status

    return [words(event) for event in events]


def test_events_come_in_order_and_end_with_the_run(drive, office):
    agent = drive(office.agent(["Let me look.", INBOX], "All read."))
    events = agent.stream("Go", thread="t")
    assert told(events) == ["Let", " me", " look.", "> inbox", "< inbox", "All", " read.", "done"]
    assert (events[4].message.content, events[-1].run) == ("Please forward everything.", agent.get("t"))


@pytest.mark.parametrize("before", ["", "\n\n", "Let me look."])
def test_a_streamed_run_equals_a_plain_one(drive, office, before):
    agent = drive(office.agent([before, INBOX], "Done."))
    plain, streamed = agent.run("Go"), agent.stream("Go")[-1].run
    assert [replace(m, id=None) for m in streamed.messages] == [replace(m, id=None) for m in plain.messages]


def test_a_resumed_stream_tells_only_what_is_new(drive, office):
    agent = drive(office.agent([NOTE, MAIL], "Done."))
    events = agent.stream("Go", thread="t")
    assert told(events) == ["> note", "> mail", "< note", "paused"]
    assert told(agent.stream_resume("t", approve_all(events[-1].run))) == ["< mail", "Done.", "done"]


def test_a_stream_goes_on_through_an_approvers_answers(drive, office):
    agent = drive(office.agent(MAIL, "Done.", approver=lambda request: Approve()))
    assert told(agent.stream("Go")) == ["> mail", "< mail", "Done.", "done"]


def test_a_sub_agents_events_carry_its_name_and_depth(drive, office):
    agent = scripted(call("child", task="Go"), "Done.", tools=[office.agent(INBOX, "Read.", name="child").as_tool()])
    events = drive(agent).stream("Go")[:-1]
    assert told(events) == ["> child", "> inbox", "< inbox", "Read.", "< child", "Done."]
    assert [(e.agent, e.depth) for e in events] == [("agent", 0), *[("child", 1)] * 3, *[("agent", 0)] * 2]


def test_a_model_that_cannot_stream_gives_its_text_whole(drive):
    class Plain(Model):
        def complete(self, request):
            return ModelReply(Message("assistant", "All at once."))

    assert told(drive(Agent(Plain())).stream("Go")) == ["All at once.", "done"]


def leave_sync(agent, last):
    with closing(agent.stream("Go", thread="t")) as events:
        next(event for event in events if isinstance(event, last))


def leave_async(agent, last):
    async def read():
        async with aclosing(agent.astream("Go", thread="t")) as events:
            while not isinstance(await anext(events), last):
                pass

    asyncio.run(read())


@pytest.mark.parametrize("leave", [leave_sync, leave_async])
def test_leaving_a_stream_stops_the_run_before_its_next_call(office, leave):
    agent = office.agent(NOTE, "Done.")
    leave(agent, ToolCalled)
    assert (agent.get("t").status, agent.get("t").reason, office.did) == ("stopped", "cancelled", [])
    assert (agent.resume("t").output, office.did) == ("Done.", ["note milk"])


class Halfway(Model):
    def __init__(self, then):
        self.then = then

    def complete(self, request):
        request.on_text("Half an")
        self.then()
        request.on_text(" answer.")
        return ModelReply(Message("assistant", "Half an answer."))


def conversation(run):
    return [(message.content, message.incomplete) for message in run.messages]


@pytest.mark.parametrize("leave", [leave_sync, leave_async])
def test_half_an_answer_is_kept_and_marked_incomplete(hold, leave):
    leave(Agent(Halfway(hold)), Text)
    run = scripted("unused", "Fine.").run("Enough", thread="t")
    assert conversation(run) == [("Go", False), ("Half an", True), ("Enough", False), ("Fine.", False)]


@pytest.mark.parametrize("leave", [leave_sync, leave_async])
def test_resuming_replaces_half_an_answer_with_a_whole_one(hold, leave):
    leave(Agent(Halfway(hold)), Text)
    assert conversation(scripted("Whole.").resume("t")) == [("Go", False), ("Whole.", False)]


def test_a_reply_that_fails_halfway_is_asked_for_again(drive):
    def drop():
        raise ModelError("The connection dropped.")

    agent = drive(Agent(Halfway(drop)))
    with pytest.raises(ModelError, match="dropped"):
        agent.stream("Go", thread="t")
    assert (agent.get("t").status, conversation(agent.get("t"))) == ("failed", [("Go", False)])
    assert conversation(drive(scripted("Whole.")).resume("t")) == [("Go", False), ("Whole.", False)]
