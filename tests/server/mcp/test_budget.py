"""A hijacked client gains nothing by making many calls, by making them at once, or by restarting the server."""

import asyncio

from lockgate import Agent, Approve, Limits, Policy, Reject, User, interrupt, tool
from lockgate.testing import ScriptedModel, call

from support.desks import KIM, MAIL, cancel, in_loop, until

UNASKED = Policy('@decision("unasked") permit(principal, action, resource);')


@in_loop
async def test_calls_share_one_budget_across_restarts_for_an_hour(office, lockgate_clock):
    async def errors(user=KIM):
        async with office.desk(policy=UNASKED, limits=Limits(actions=2)) as desk:
            return [(await desk.call(user, "save", {"text": text})).is_error for text in "abc"]

    assert await errors() == [False, False, True]
    lockgate_clock.advance(minutes=59)
    assert await errors() == [True, True, True]
    assert await errors(User("lee")) == [False, False, True]
    lockgate_clock.advance(minutes=2)
    assert await errors() == [False, False, True]


@in_loop
async def test_agents_side_by_side_in_two_servers_cannot_overshoot(office):
    script = [[call("save", text=text) for text in "abc"], "Done."]
    agent, terms = Agent(ScriptedModel(script), tools=[office.save]), {"policy": UNASKED, "limits": Limits(actions=4)}
    async with office.desk(agent, **terms) as one, office.desk(agent, **terms) as two:
        calls = [desk.call(KIM, "agent", {"task": str(n)}) for n, desk in enumerate([one, two] * 3)]
        told = [reply.text for reply in await asyncio.gather(*calls) if reply.is_error]
    assert 0 < len(office.done) <= 4
    assert len(told) >= 5
    assert all(text.startswith("The limit of actions=4 is reached.") for text in told)


@in_loop
async def test_model_calls_are_shared(office):
    async with office.desk(Agent(ScriptedModel(["Hi."])), limits=Limits(model_calls=2)) as desk:
        told = [(await desk.call(KIM, "agent", {"task": str(n)})).text for n in range(3)]
        assert (await desk.call(KIM, "payroll", {})).text == "Page 1"
    assert told[:2] == ["Hi.", "Hi."]
    assert told[2].startswith("The limit of model_calls=2 is reached. It covers all calls of the last hour.")


@in_loop
async def test_the_operators_ceilings_bind_the_shared_budget(office, monkeypatch):
    monkeypatch.setenv("LOCKGATE_CEILINGS_TOOL_CALLS", "2")
    async with office.desk(limits=Limits(tool_calls=100)) as desk:
        assert [(await desk.call(KIM, "payroll", {"page": n})).is_error for n in range(3)] == [False, False, True]


@in_loop
async def test_refused_calls_count_so_that_they_cannot_fill_the_journal(office):
    async with office.desk(limits=Limits(tool_calls=3)) as desk:
        for n in range(20):
            await desk.call(KIM, f"nothing{n}", {})
    assert len(office.journal.threads(user=KIM)) == 3
    assert [note.body.facts["tool"] for note in office.journal.notes() if "mcp" in note.body.event] == ["nothing3"]


@in_loop
async def test_the_same_call_in_quick_succession_is_bounded(office, lockgate_clock):
    async with office.desk(limits=Limits(repeats=2)) as desk:
        errors = [(await desk.call(KIM, "payroll", {"page": page})).is_error for page in (1, 1, 1, 2, 1, 1, 1)]
        assert errors == [False, False, True, False, False, False, True]
        lockgate_clock.advance(61)
        assert not (await desk.call(KIM, "payroll", {"page": 1})).is_error


@in_loop
async def test_concurrency_spans_calls(office):
    running, most = set(), []

    @tool(effect="read")
    async def look(n: int) -> None:
        running.add(n)
        most.append(len(running))
        await until(lambda: len(most) >= 2)
        running.remove(n)

    async with office.desk(look, limits=Limits(concurrency=2)) as desk:
        await asyncio.gather(*(desk.call(KIM, "look", {"n": n}) for n in range(6)))
    assert (len(most), max(most)) == (6, 2)


@in_loop
async def test_nobody_is_asked_about_an_action_that_the_budget_has_no_room_for(office):
    async with office.desk(limits=Limits(actions=1)) as desk:
        office.journal.answer(await office.left_waiting(desk, "save", {"text": "a"}), Approve(), by=KIM)
        await desk.call(KIM, "save", {"text": "a"})
        assert "actions=1" in (await desk.call(KIM, "save", {"text": "b"})).text


@in_loop
async def test_only_so_many_requests_are_open_at_once(office):
    async with office.desk(max_waiting=2) as desk:
        calls = [asyncio.create_task(desk.call(KIM, "save", {"text": str(n)})) for n in range(6)]
        await until(lambda: sum(task.done() for task in calls) == 4)
        assert all("too many requests" in task.result().text for task in calls if task.done())
        first, _ = office.pending()
        office.journal.answer(first, Reject(), by=KIM)
        await office.left_waiting(desk, "save", {"text": "more"})


@in_loop
async def test_only_so_many_requests_are_made_in_an_hour(office, lockgate_clock):
    async with office.desk(max_requests=2) as desk:
        for text in "ab":
            office.journal.answer(await office.left_waiting(desk, "save", {"text": text}), Reject(), by=KIM)
        assert "too many requests" in (await desk.call(KIM, "save", {"text": "c"})).text
        lockgate_clock.advance(minutes=61)
        await office.left_waiting(desk, "save", {"text": "c"})


@in_loop
async def test_an_agent_cannot_ask_in_bulk_for_its_client(office):
    agent = Agent(ScriptedModel([[call("save", text=str(n)) for n in range(9)], "Done."]), tools=[office.save])
    async with office.desk(agent, max_waiting=2) as desk:
        waiting = await office.asking(desk, "agent", {"task": "Go"})
        requests = office.pending()
        assert len(requests) == 2
        for request in requests:
            office.journal.answer(request, Approve(), by=KIM)
        assert ((await waiting).text, len(office.done)) == ("Done.", 2)


@in_loop
async def test_requests_are_rationed_though_the_agent_never_gets_to_pause(office):
    @tool(effect="read")
    async def forever() -> None:
        await asyncio.Event().wait()

    script = [[call("forever"), *(call("save", text=str(n)) for n in range(9))]]
    async with office.desk(Agent(ScriptedModel(script), tools=[office.save, forever]), max_waiting=2) as desk:
        waiting = await office.asking(desk, "agent", {"task": "Go"})
        await until(lambda: len(office.pending()) == 2)
        await cancel(waiting)
    assert len(office.pending()) == 2


@in_loop
async def test_questions_are_rationed_too(office):
    @tool(effect="read")
    def wonder(n: int) -> str:
        return interrupt("Well?")

    async with office.desk(wonder, max_waiting=1) as desk:
        await office.left_waiting(desk, "wonder", {"n": 1})
        reply = await desk.call(KIM, "wonder", {"n": 2})
    assert reply.is_error
    assert len(office.pending()) == 1


@in_loop
async def test_a_call_does_not_go_through_the_days_bookings(office, lockgate_clock, monkeypatch):
    async with office.desk() as desk:
        await desk.call(KIM, "payroll", {})
        [old] = desk.offer.book(KIM).all()
        lockgate_clock.advance(hours=2)
        await desk.call(KIM, "payroll", {"page": 2})
        thread, touched = old.thread, set()

        def spy(booking, name):
            touched.add(booking[0])
            return object.__getattribute__(booking, name)

        monkeypatch.setattr(type(old), "__getattribute__", spy)
        assert (await office.left_waiting(desk, "send_mail", MAIL)).why.endswith("the MCP client, payroll.")
    assert touched
    assert thread not in touched


@in_loop
async def test_old_bookings_are_dropped(office, lockgate_clock):
    async with office.desk() as desk:
        await desk.call(KIM, "payroll", {})
        lockgate_clock.advance(hours=25)
        await desk.call(KIM, "payroll", {})
        assert len(desk.offer.book(KIM).all()) == 1
