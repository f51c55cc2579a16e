"""Calls that wait, and clients that give up, repeat themselves or go away."""

import asyncio

import pytest

from lockgate import Agent, Answer, Approve, Edit, Happened, Limits, Policy, Reject, UsageError, User, human, tool
from lockgate.journal.connection import Connection
from lockgate.server.mcp import Desk, Offer, replies
from lockgate.server.mcp.book import Book
from lockgate.server.mcp.lookout import Lookout
from lockgate.testing import ScriptedModel, call

from support.desks import KIM, MAIL, cancel, in_loop, until

UNASKED = Policy('@decision("unasked") permit(principal, action, resource);')


class Slow:
    """A tool that runs until it is let go."""

    def __init__(self, effect):
        self.starts, self.was_cancelled, self.go = 0, False, asyncio.Event()

        @tool(effect=effect)
        async def slow() -> str:
            self.starts += 1
            try:
                await self.go.wait()
            except asyncio.CancelledError:
                self.was_cancelled = True
                raise
            return "At last."

        self.tool = slow

    async def begun(self, desk):
        task = asyncio.create_task(desk.call(KIM, "slow", {}))
        await until(lambda: self.starts)
        return task


def calls_of(monkeypatch, owner, name):
    """A list that grows with each call of a method."""
    calls, method = [], getattr(owner, name)

    def spy(*args, **kwargs):
        calls.append(args)
        return method(*args, **kwargs)

    monkeypatch.setattr(owner, name, spy)
    return calls


def is_over(desk):
    return all(booking.is_over for booking in desk.offer.book(KIM).all())


@in_loop
async def test_a_waiting_call_returns_once_it_is_approved_and_blocks_no_other(office):
    async with office.desk() as desk:
        waiting = await office.asking(desk, "send_mail", MAIL)
        assert (await desk.call(KIM, "payroll", {})).text == "Page 1"
        office.journal.answer(office.pending()[0], Approve(), by=KIM)
        assert await waiting == ("Sent.", False, "")
    assert office.done == ["Hi"]


@in_loop
async def test_repeats_join_the_open_request_and_the_model_is_told_that_it_waits(office):
    async with office.desk(wait=0) as desk:
        while "Waiting" not in (reply := await desk.call(KIM, "send_mail", MAIL)).text:
            pass
        for _ in range(8):
            assert await desk.call(KIM, "send_mail", dict(reversed(MAIL.items()))) == reply
    [request] = office.pending()
    assert reply.is_error
    assert f"Waiting for the user to approve send_mail (request {request.id})" in reply.text


@in_loop
async def test_an_approved_call_runs_with_no_client_waiting_and_its_result_is_delivered_once(office, lockgate_clock):
    async with office.desk() as desk:
        office.journal.answer(await office.left_waiting(desk, "send_mail", MAIL), Approve(), by=KIM)
        await until(lambda: is_over(desk))
    lockgate_clock.advance(hours=20)
    async with office.desk() as desk:
        reply = await desk.call(KIM, "send_mail", MAIL)
        assert (reply.text, reply.is_error) == ("Sent.", False)
        assert reply.note.endswith("Nothing ran just now.")
        lockgate_clock.advance(hours=20)
        assert (await office.left_waiting(desk, "send_mail", MAIL)).why.endswith("the MCP client, send_mail.")
    assert office.done == ["Hi"]


@in_loop
async def test_the_same_server_runs_a_call_that_was_approved_while_it_was_down_and_no_other_does(office):
    async with office.desk() as desk:
        request = await office.left_waiting(desk, "send_mail", MAIL)
    office.journal.answer(request, Approve(), by=KIM)
    async with office.desk(id="other") as other:
        await office.left_waiting(other, "send_mail", MAIL)
        assert office.done == []
        async with office.desk():
            assert await until(lambda: office.done) == ["Hi"]


@in_loop
async def test_two_copies_of_a_server_share_one_request_and_run_it_once(office):
    async with office.desk() as one, office.desk() as two:
        waiting = [await office.asking(desk, "send_mail", MAIL) for desk in (one, two)]
        [request] = office.pending()
        office.journal.answer(request, Approve(), by=KIM)
        assert [reply.text for reply in await asyncio.gather(*waiting)] == ["Sent.", "Sent."]
    assert office.done == ["Hi"]


@in_loop
async def test_one_users_call_is_not_anothers_repeat(office):
    lee = User("lee")
    async with office.desk() as desk:
        office.journal.answer(await office.left_waiting(desk, "send_mail", MAIL), Approve(), by=KIM)
        await cancel(await office.asking(desk, "send_mail", MAIL, lee))
        assert [request.owner.id for request in office.pending(lee)] == ["lee"]


@in_loop
async def test_a_rejection_is_reported_and_stands_for_five_minutes(office, lockgate_clock):
    async with office.desk() as desk:
        office.journal.answer(await office.left_waiting(desk, "send_mail", MAIL), Reject("not her"), by=KIM)
        told = "The call was rejected: not her. It did not run."
        assert (await desk.call(KIM, "send_mail", MAIL))[:2] == (told, True)
        assert await desk.call(KIM, "send_mail", MAIL) == (told, True, replies.NOT_ASKED_AGAIN)
        lockgate_clock.advance(minutes=6)
        await office.left_waiting(desk, "send_mail", MAIL)
    assert office.done == []


@in_loop
async def test_an_expiry_is_reported(office, lockgate_clock):
    async with office.desk() as desk:
        await office.left_waiting(desk, "send_mail", MAIL)
    lockgate_clock.advance(hours=25)
    async with office.desk() as desk:
        reply = await desk.call(KIM, "send_mail", MAIL)
    assert reply[:2] == ("The call was rejected: nobody answered in time. It did not run.", True)


@in_loop
async def test_an_edit_runs_and_the_model_is_told(office):
    async with office.desk() as desk:
        office.journal.answer(await office.left_waiting(desk, "save", {"text": "a"}), Edit({"text": "b"}), by=KIM)
        assert "The approver changed the arguments" in (await desk.call(KIM, "save", {"text": "a"})).text
    assert office.done == ["b"]


@in_loop
async def test_leave_for_the_run_ends_with_the_call(office):
    async with office.desk() as desk:
        office.journal.answer(await office.left_waiting(desk, "save", {"text": "a"}), Approve(for_run=True), by=KIM)
        await until(lambda: office.done)
        await office.left_waiting(desk, "save", {"text": "b"})


@in_loop
async def test_staff_answer_the_calls_that_name_them(office):
    @tool(effect="irreversible", approvers="role:support")
    def refund() -> str:
        return "Refunded."

    sam = User("sam", ["support"])
    async with office.desk(refund) as desk:
        waiting = await office.asking(desk, "refund", {})
        assert office.pending() == []
        office.journal.answer(office.pending(sam)[0], Approve(), by=sam)
        assert (await waiting).text == "Refunded."


@in_loop
async def test_a_question_goes_to_the_person_too(office):
    async with office.desk(human()) as desk:
        request = await office.left_waiting(desk, "ask_user", {"message": "Which?"})
        office.journal.answer(request, Answer("The blue one"), by=KIM)
        assert (await desk.call(KIM, "ask_user", {"message": "Which?"})).text == "The blue one"


@in_loop
async def test_a_persons_stop_ends_a_waiting_call(office):
    async with office.desk() as desk:
        waiting = await office.asking(desk, "send_mail", MAIL)
        office.journal.stop(office.pending()[0].thread, user=KIM)
        assert (await waiting)[:2] == ("The call was stopped. It changed nothing.", True)


@in_loop
async def test_a_long_call_goes_on_and_a_repeat_fetches_its_result(office):
    slow = Slow("write")
    async with office.desk(slow.tool, policy=UNASKED, wait=0) as desk:
        assert (await desk.call(KIM, "slow", {})).text.startswith("The call is still running.")
        slow.go.set()
        await until(lambda: is_over(desk))
        assert ((await desk.call(KIM, "slow", {})).text, slow.starts) == ("At last.", 1)


@in_loop
async def test_a_read_that_nobody_fetched_goes_stale(office, lockgate_clock):
    slow = Slow("read")
    async with office.desk(slow.tool, wait=0) as desk:
        await desk.call(KIM, "slow", {})
        slow.go.set()
        await until(lambda: is_over(desk))
        lockgate_clock.advance(minutes=6)
        await desk.call(KIM, "slow", {})
        await until(lambda: is_over(desk))
    assert slow.starts == 2


@in_loop
async def test_cancelling_stops_the_work_and_a_retry_takes_it_up(office):
    slow = Slow("read")
    async with office.desk(slow.tool) as desk:
        await cancel(await slow.begun(desk))
        slow.go.set()
        assert (await desk.call(KIM, "slow", {})).text == "At last."
    assert slow.starts == 2


@in_loop
async def test_work_goes_on_while_another_client_still_waits_for_it(office):
    slow = Slow("read")
    async with office.desk(slow.tool) as desk:
        first, second = await slow.begun(desk), asyncio.create_task(desk.call(KIM, "slow", {}))
        await asyncio.sleep(0)
        await cancel(first)
        slow.go.set()
        assert ((await second).text, slow.starts) == ("At last.", 1)


@in_loop
async def test_the_retry_of_a_cancelled_action_asks_whether_it_happened(office):
    slow = Slow("send")
    async with office.desk(slow.tool, policy=UNASKED, max_requests=0) as desk:
        await cancel(await slow.begun(desk))
        await until(lambda: slow.was_cancelled)
        request = await office.left_waiting(desk, "slow", {})
        assert request.kind == "unknown_outcome"
        office.journal.answer(request, Happened("It went."), by=KIM)
        assert ((await desk.call(KIM, "slow", {})).text, slow.starts) == ("It went.", 1)


@in_loop
async def test_a_clients_timeout_does_not_cut_an_approved_action_in_half(office):
    slow = Slow("send")
    async with office.desk(slow.tool) as desk:
        waiting = await office.asking(desk, "slow", {})
        office.journal.answer(office.pending()[0], Approve(), by=KIM)
        await until(lambda: slow.starts)
        await cancel(waiting)
        slow.go.set()
        assert ((await desk.call(KIM, "slow", {})).text, slow.starts) == ("At last.", 1)


@in_loop
async def test_a_cancelled_agent_stays_stopped_even_after_an_approval(office):
    slow = Slow("read")
    agent = Agent(ScriptedModel([call("save", text="a"), call("slow"), "Done."]), tools=[office.save, slow.tool])
    async with office.desk(agent) as desk:
        waiting = await office.asking(desk, "agent", {"task": "Go"})
        office.journal.answer(office.pending()[0], Approve(), by=KIM)
        await until(lambda: slow.starts)
        await cancel(waiting)
        await until(lambda: slow.was_cancelled)
    async with office.desk(agent) as desk:
        await office.left_waiting(desk, "send_mail", MAIL)
        assert slow.starts == 1
        slow.go.set()
        assert ((await desk.call(KIM, "agent", {"task": "Go"})).text, office.done) == ("Done.", ["a"])


@in_loop
async def test_an_approved_action_that_the_servers_end_cut_short_is_not_run_again(office):
    slow = Slow("send")
    async with office.desk(slow.tool) as desk:
        office.journal.answer(await office.left_waiting(desk, "slow", {}), Approve(), by=KIM)
        await until(lambda: slow.starts)
    async with office.desk(slow.tool):
        [request] = await until(office.pending)
    assert (request.kind, slow.starts) == ("unknown_outcome", 1)


@in_loop
async def test_cancelling_stops_an_agent_that_another_copy_runs(office):
    slow = Slow("read")
    agent = Agent(ScriptedModel([call("slow"), "Done."]), tools=[slow.tool])
    async with office.desk(agent, wait=0) as runs_it, office.desk(agent) as other:
        await runs_it.call(KIM, "agent", {"task": "Go"})
        await until(lambda: slow.starts)
        joined = asyncio.create_task(other.call(KIM, "agent", {"task": "Go"}))
        await asyncio.sleep(0)
        await cancel(joined)
        await until(lambda: slow.was_cancelled)
        slow.go.set()
        assert (await other.call(KIM, "agent", {"task": "Go"})).text == "Done."


@in_loop
async def test_work_goes_on_while_a_client_of_another_copy_still_waits_for_it(office):
    slow = Slow("read")
    async with office.desk(slow.tool) as one, office.desk(slow.tool) as two:
        first, second = await slow.begun(one), asyncio.create_task(two.call(KIM, "slow", {}))
        await asyncio.sleep(0)
        await cancel(second)
        await until(lambda: not one.offer.book(KIM).all()[0].is_cancelled)
        slow.go.set()
        assert ((await first).text, slow.starts) == ("At last.", 1)


@in_loop
async def test_a_call_that_is_cancelled_before_its_turn_begins_only_when_it_is_repeated(office):
    slow = Slow("read")
    async with office.desk(slow.tool, policy=UNASKED, limits=Limits(concurrency=1)) as desk:
        first, queued = await slow.begun(desk), asyncio.create_task(desk.call(KIM, "save", {"text": "a"}))
        await asyncio.sleep(0)
        await cancel(queued)
        slow.go.set()
        await first
        assert (await desk.call(KIM, "payroll", {})).text == "Page 1"
        assert office.done == []
        assert (await desk.call(KIM, "save", {"text": "a"})).text == "Saved."


@in_loop
async def test_an_approval_counts_though_the_client_timed_out_before_the_agent_could_pause(office):
    slow = Slow("read")
    script = [[call("send_mail", **MAIL), call("slow")], "Done."]
    async with office.desk(Agent(ScriptedModel(script), tools=[office.send_mail, slow.tool])) as desk:
        office.journal.answer(await office.left_waiting(desk, "agent", {"task": "Go"}), Approve(), by=KIM)
        slow.go.set()
        await until(lambda: is_over(desk))
    assert (office.done, slow.starts) == (["Hi"], 1)


@pytest.mark.parametrize("whole_user", [False, True])
@in_loop
async def test_a_waiting_call_that_is_erased_stays_erased(office, whole_user):
    async with office.desk() as desk:
        waiting = await office.asking(desk, "send_mail", MAIL)
        if whole_user:
            office.journal.erase_user(KIM)
        else:
            office.journal.erase(office.pending()[0].thread, user=KIM)
        assert (await waiting).text.startswith("The record of this call was erased")
        assert office.journal.threads(user=KIM) == office.pending() == []
        await office.left_waiting(desk, "send_mail", MAIL)


@in_loop
async def test_an_action_whose_result_was_erased_before_it_was_fetched_is_not_run_again(office):
    async with office.desk() as desk:
        office.journal.answer(request := await office.left_waiting(desk, "send_mail", MAIL), Approve(), by=KIM)
        await until(lambda: is_over(desk))
    office.journal.erase(request.thread, user=KIM)
    async with office.desk(policy=UNASKED) as desk:
        assert "it may have happened" in (await desk.call(KIM, "send_mail", MAIL)).text
    assert office.done == ["Hi"]


@in_loop
async def test_a_waiting_thread_is_read_again_only_when_it_changes(office):
    async with office.desk() as desk:
        request = await office.left_waiting(desk, "send_mail", MAIL)
    lookout = Lookout(office.journal, KIM, request.thread)
    assert lookout.look() is lookout.look()
    office.journal.answer(request, Approve(), by=KIM)
    assert lookout.look().standing.answered == {request.id}


@in_loop
async def test_waiting_and_attending_hold_up_no_writer(office, monkeypatch):
    async with office.desk() as desk:
        await office.left_waiting(desk, "send_mail", MAIL)
        await until(lambda: office.journal.runs(status="paused"))
    async with office.desk() as desk:
        locks, polls = calls_of(monkeypatch, Connection, "transaction"), calls_of(monkeypatch, Book, "owed")
        looks = calls_of(monkeypatch, Lookout, "look")
        await until(lambda: len(polls) > 3 and len(looks) > 5)
        before, seen = len(locks), (len(polls), len(looks))
        await until(lambda: len(polls) > seen[0] + 3 and len(looks) > seen[1] + 5)
        assert len(locks) == before


@in_loop
async def test_an_approved_call_that_meets_a_fault_is_tried_again_now_and_then(
    office, lockgate_clock, monkeypatch, caplog
):
    faults = []

    def policy():
        if faults:
            raise UsageError(*faults)

    async with office.desk(policy=policy) as desk:
        request = await office.left_waiting(desk, "send_mail", MAIL)
        faults.append("The policy is gone.")
        office.journal.answer(request, Approve(), by=KIM)
        await until(lambda: caplog.records)
        polls = calls_of(monkeypatch, Book, "owed")
        for _ in range(5):
            lockgate_clock.advance(seconds=1)
            polls.clear()
            await until(lambda: len(polls) > 1)
        assert len(caplog.records) == 1
        faults.clear()
        lockgate_clock.advance(seconds=30)
        assert await until(lambda: office.done) == ["Hi"]


@in_loop
async def test_huge_arguments_are_refused(office):
    async with office.desk() as desk:
        assert "Send less" in (await desk.call(KIM, "save", {"text": "x" * 1_000_000})).text
    assert office.journal.threads(user=KIM) == []


@in_loop
async def test_a_fault_of_the_journal_goes_to_the_log_and_not_to_the_client(office, monkeypatch, caplog):
    def full(*args, **kwargs):
        raise OSError("/home/kim is full")

    async with office.desk() as desk:
        with monkeypatch.context() as patch:
            patch.setattr(office.journal, "open", full)
            assert (await desk.call(KIM, "payroll", {}))[:2] == (replies.BROKEN, True)
        assert (await desk.call(KIM, "payroll", {})).text == "Page 1"
    assert "/home/kim is full" in caplog.text


@pytest.mark.parametrize("options", [{"wait": -1}, {"wait": float("nan")}, {"max_waiting": "3"}])
def test_odd_options_are_refused(options):
    with pytest.raises(UsageError, match="finite number"):
        Desk(Offer([], id="x"), **options)
