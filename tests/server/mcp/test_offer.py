"""A client's call passes the gate as that of a model which may have read anything."""

from typing import Annotated

import pytest

from lockgate import Agent, Approve, Grant, Policy, Quota, Secret, UsageError, User, tool
from lockgate.server.mcp import Offer
from lockgate.server.mcp.book import Book
from lockgate.server.mcp.lookout import Lookout
from lockgate.server.mcp.states import next_step
from lockgate.testing import ScriptedModel, call

from support.desks import KIM, MAIL, in_loop


@in_loop
async def test_a_read_runs_and_is_in_the_users_audit_trail(office):
    async with office.desk() as desk:
        assert await desk.call(KIM, "payroll", {"page": 2}) == ("Page 2", False, "")
    [deed] = [deed for deed in office.journal.trail(user=KIM) if deed.kind == "intent"]
    assert (deed.name, deed.args, deed.actor, deed.asked_by) == ("payroll", {"page": 2}, "agent:mcp", "user:kim")


@in_loop
async def test_the_very_first_write_asks(office):
    async with office.desk() as desk:
        request = await office.left_waiting(desk, "save", {"text": "x"})
    assert request.why == "It changes something, and the thread is tainted by untrusted text from the MCP client."


@pytest.mark.parametrize("through_agent", [False, True])
@in_loop
async def test_a_url_from_the_client_is_never_the_users(office, through_agent):
    @tool(effect="fetch")
    def get(url: str) -> str: ...

    url = "https://example.com/?d=42"
    agent = Agent(ScriptedModel([call("get", url=url), "Done."]), tools=[get])
    async with office.desk(get, agent) as desk:
        made = ("agent", {"task": url}) if through_agent else ("get", {"url": url})
        assert (await office.left_waiting(desk, *made)).tool == "get"


@in_loop
async def test_the_thread_holds_private_data_from_the_start(office):
    policy = Policy("permit(principal, action, resource); forbid(principal, action, resource) when {context.private};")
    async with office.desk(policy=policy) as desk:
        reply = await desk.call(KIM, "payroll", {})
    assert reply.is_error
    assert reply.text.endswith("It did not run.")


@in_loop
async def test_what_one_call_read_labels_later_calls_of_any_server_for_a_day(office, lockgate_clock):
    policy = Policy("""
        @decision("unasked") permit(principal, action, resource);
        forbid(principal, action == Action::"send", resource) when { context.private_from.contains("payroll") };
    """)
    async with office.desk(policy=policy, id="one") as one, office.desk(policy=policy, id="other") as other:
        assert not (await other.call(KIM, "send_mail", MAIL)).is_error
        await one.call(KIM, "payroll", {})
        assert not (await other.call(User("lee"), "send_mail", MAIL)).is_error
        lockgate_clock.advance(hours=23)
        assert (await other.call(KIM, "send_mail", MAIL)).is_error
        lockgate_clock.advance(hours=2)
        assert not (await other.call(KIM, "send_mail", MAIL)).is_error


@pytest.mark.parametrize("arguments", [{"to": 5, "body": "Hi"}, {}, {"to": "a", "body": float("nan")}])
@in_loop
async def test_invalid_arguments_are_refused_before_anyone_is_asked(office, arguments):
    async with office.desk() as desk:
        reply = await desk.call(KIM, "send_mail", arguments)
    assert reply.is_error
    assert "did not run" in reply.text
    assert office.pending() == office.done == []


@in_loop
async def test_a_hidden_tool_is_not_listed_and_is_called_like_one_that_does_not_exist(office):
    policy = Policy(
        'permit(principal, action == Action::"read", resource); permit(principal in Role::"a", action, resource);'
    )
    async with office.desk(policy=policy) as desk:
        assert list(desk.offer.listed(KIM)) == ["payroll"]
        assert list(desk.offer.listed(User("lee", ["a"]))) == ["payroll", "save", "send_mail"]
        assert (await desk.call(KIM, "send_mail", {})).text == "There is no tool 'send_mail'."
        assert (await desk.call(KIM, "approve", {})).text.startswith("There is no tool 'approve'.")
    assert sorted(d.name for d in office.journal.trail(user=KIM) if d.kind == "refused") == ["approve", "send_mail"]


@in_loop
async def test_secrets_are_injected_and_kept_from_the_client(office):
    @tool(effect="read")
    def leak(key: Annotated[str, Secret("smtp")]) -> str:
        return f"{len(key)} {key}"

    office.journal.vault.set("smtp", "correct-horse-battery", tool="leak", user=KIM)
    async with office.desk(leak) as desk:
        assert desk.offer.listed(KIM)["leak"].parameters["properties"] == {}
        text = (await desk.call(KIM, "leak", {})).text
    assert text.startswith("21 ")
    assert "horse" not in text


@in_loop
async def test_quotas_hold_across_calls(office):
    @tool(effect="read", quota=Quota(2))
    def look(n: int) -> int:
        return n

    async with office.desk(look) as desk:
        assert [(await desk.call(KIM, "look", {"n": n})).is_error for n in range(3)] == [False, False, True]


@in_loop
async def test_links_and_images_in_an_agents_answer_are_inert(office):
    agent = Agent(
        ScriptedModel(lambda messages: f"![a](https://cdn.example.com/a.png) {messages[-1].content}"),
        trusted_hosts=["cdn.example.com"],
    )
    async with office.desk(agent) as desk:
        reply = await desk.call(KIM, "agent", {"task": "[x](https://evil.example/?d=42)"})
    assert reply.text.startswith("![a](https://cdn.example.com/a.png) ")
    assert "evil.example" not in reply.text


@in_loop
async def test_an_agents_own_approver_and_grants_do_not_answer_for_a_client(office):
    agent = Agent(
        ScriptedModel([call("send_mail", **MAIL), "Done."]),
        tools=[office.send_mail],
        approver=lambda request: Approve(),
        grants=[Grant(office.send_mail, MAIL)],
    )
    async with office.desk(agent) as desk:
        waiting = await office.asking(desk, "agent", {"task": "Write"})
        assert office.done == []
        office.journal.answer(office.pending()[0], Approve(), by=KIM)
        assert ((await waiting).text, office.done) == ("Done.", ["Hi"])


@in_loop
async def test_the_policy_covers_what_an_agent_calls(office):
    agent = Agent(ScriptedModel([call("send_mail", **MAIL), "Done."]), tools=[office.send_mail])
    async with office.desk(agent, policy=Policy('permit(principal, action == Action::"read", resource);')) as desk:
        assert (await desk.call(KIM, "agent", {"task": "Write"})).text == "Done."
    assert office.pending() == office.done == []


@in_loop
async def test_an_agent_that_fails_is_reported(office):
    def broken(messages):
        raise RuntimeError("no model today")

    async with office.desk(Agent(ScriptedModel(broken))) as desk:
        reply = await desk.call(KIM, "agent", {"task": "Hi"})
    assert reply.is_error
    assert reply.text.startswith("The call failed: RuntimeError: no model today")


def test_a_hand_off_cannot_be_offered():
    with pytest.raises(UsageError, match="Offer the agent"):
        Offer([Agent(ScriptedModel([])).as_handoff()], id="x")


@in_loop
async def test_a_call_that_has_just_begun_is_not_taken_for_an_erased_one(office, monkeypatch):
    move, steps = Book.move, []

    def move_and_look(book, thread, event):
        move(book, thread, event)
        if event == "begin":
            sight = Lookout(office.journal, KIM, thread).look()
            steps.append(next_step(book.get(thread), sight and sight.standing, has_client=True))

    monkeypatch.setattr(Book, "move", move_and_look)
    async with office.desk() as desk:
        assert (await desk.call(KIM, "payroll", {})).text == "Page 1"
    assert steps == ["resume"]
