"""Who asked, who acted through whom, and who approved."""

from typing import NamedTuple

from lockgate import Agent, Approve, Reject, User, tool
from lockgate.journal import records as r
from lockgate.journal.trail import trail
from lockgate.testing import ScriptedModel, call

from support.stored import mailer


@tool(effect="irreversible", approvers="role:staff")
def refund(order: str) -> None:
    """Refund an order."""


def test_a_deed_names_the_asker_the_chain_of_agents_and_the_approver(journal, drive):
    agent = Agent(ScriptedModel([call("refund", order="7"), "Done."]), tools=[refund], name="till")
    for name in ("desk", "front"):
        script = ScriptedModel([call(agent.name, task="Refund"), "Done."])
        agent = Agent(script, tools=[agent.as_tool(description="Helps.")], name=name)
    request = drive(agent).run("Go", thread="t", user="ada").pending[0]
    drive(agent).resume("t", {request.id: Approve()}, user="ada", by=User("sam", "staff"))
    deeds = [deed for deed in journal.trail("t", user="ada") if deed.name == "refund"]
    assert [(deed.event, deed.actor, deed.approved_by) for deed in deeds] == [
        ("asked", "agent:till", None),
        ("approved", "user:sam", "user:sam"),
        ("ran", "agent:till", "user:sam"),
        ("finished", "agent:till", "user:sam"),
    ]
    assert {(deed.asked_by, deed.agents) for deed in deeds} == {
        ("user:ada", ("agent:front", "agent:desk", "agent:till"))
    }

    spans = {span.id: span for span in journal.spans("t", user="ada")}
    [span] = [span for span in spans.values() if span.name == "execute_tool refund"]
    above = []
    while span.parent:
        above.append((span := spans[span.parent]).name)
    assert above == ["invoke_agent till", "invoke_agent desk", "invoke_agent front"]


def test_a_rejected_call_has_no_approver_and_a_user_sees_only_their_own(journal):
    agent = mailer()
    agent.resume("t", {agent.run("Go", thread="t", user="ada").pending[0].id: Reject("no")}, user="ada")
    agent.run("Go", thread="t", user="bob")
    deeds = list(journal.trail(user="ada"))
    assert [deed.event for deed in deeds if deed.name == "mail"] == ["asked", "rejected", "refused"]
    assert {(deed.owner, deed.approved_by) for deed in deeds} == {("ada", None)}
    assert {deed.owner for deed in journal.trail()} == {None, "ada", "bob"}


def test_a_kind_that_the_trail_does_not_know_is_shown_with_its_fields(monkeypatch):
    class Lent(NamedTuple):
        ns: str
        book: str
        days: int = 7

    monkeypatch.setitem(r.KINDS, Lent, "lent")
    bodies = [Lent("", "Emma\x1b"), r.Noted("secret used", {"name": "smtp"})]
    deeds = trail(r.Record(1, r.Actor("agent:a", "run"), 0, body) for body in bodies)
    assert [(deed.event, deed.detail) for deed in deeds] == [
        ("lent", 'book="Emma\\u001b"'),
        ("secret used", 'name="smtp"'),
    ]
