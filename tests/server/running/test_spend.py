"""Daily caps on what a user's runs may spend."""

import pytest

from lockgate.server.project import describe
from lockgate.server.refusals import TooMany

from support.serving import OPERATOR, says
from support.sites import USER, Bench

APP = '''
from decimal import Decimal
from lockgate import END, START, Agent, Message, MessagesState, StateGraph, ToolCall, tool
from lockgate.core.model import ModelReply
from lockgate.testing import ScriptedModel

@tool(effect="read", trusted=True)
def look(page: int) -> None: ...

@tool(effect="send")
def tell(page: int) -> None: ...

def reply(messages):
    """Each call costs a dollar. `loop` never ends, and `ask` pauses first."""
    word, turn = messages[0].content, len(messages)
    name = "tell" if (word, turn) == ("ask", 1) else "look"
    calls = [ToolCall(name, f'{{"page": {turn}}}', f"c{turn}")] if word != "once" else []
    return ModelReply(Message("assistant", "done", calls), 100, 10, cost=Decimal(1))

costly = Agent(ScriptedModel(reply), tools=[look, tell])

def route(state):
    costly.run("once")
    return END

routed = StateGraph(MessagesState).add_node("only", lambda state: None).add_edge(START, "only")
routed.add_conditional_edges("only", route)
'''


@pytest.fixture
def site(journal, tmp_path):
    (tmp_path / "costly_app.py").write_text(APP)
    return Bench(journal, [f"{tmp_path}/costly_app.py:costly"], daily_cost=3)


def spent(site):
    return [(day.runs, day.input_tokens, day.output_tokens, day.cost) for day in site.spend.days(USER, 2)]


def test_runs_are_charged_until_the_cap_refuses_the_next(site):
    for _ in range(3):
        site.submit("costly", says("once"))
        site.work()

    with pytest.raises(TooMany, match=r"daily_cost of \$3") as refused:
        site.submit("costly", says("once"))
    assert spent(site) == [(3, 300, 30, 3)]
    assert 0 < refused.value.seconds <= 86_400


def test_a_run_is_stopped_where_the_day_runs_out(site):
    site.submit("costly", says("once"), thread="t0")
    site.submit("costly", says("loop"))

    assert [run.status for run in site.work()] == ["success", "error"]
    assert spent(site)[0][3] == 3


def test_runs_that_were_queued_together_cannot_pass_the_cap(site):
    for number in range(5):
        site.submit("costly", says("once"), thread=f"t{number}")

    assert [run.status for run in site.work()] == ["success"] * 3 + ["error"] * 2


def test_a_resumed_run_is_charged_only_for_what_is_new_and_gets_a_raised_cap(site):
    site.submit("costly", says("ask"))
    site.work()
    [request] = site.journal.pending(by=USER)
    site.accounts.change(USER, by=OPERATOR, daily_cost=4)

    site.submit("costly", command={"resume": {request.id: {"type": "approve"}}}, may_approve=True)
    site.work()

    assert spent(site) == [(2, 400, 40, 4)]


def test_a_fork_of_a_paused_run_gets_only_what_is_left_of_the_day(site):
    site.submit("costly", says("ask"))
    site.work()
    now = site.targets["costly"].graph.get_state({"configurable": {"thread_id": "t1"}}, user=USER)

    site.submit(
        "costly", is_fork=True, checkpoint={"checkpoint_id": now.parent_config["configurable"]["checkpoint_id"]}
    )
    site.work()

    assert site.journal.read("t1", USER)[1].run.limits["cost"] == 2


def test_what_an_edits_edges_use_is_charged(fronts, tmp_path):
    (tmp_path / "routed_app.py").write_text(APP)
    server = fronts(daily_cost=2)
    server.site.targets |= describe([f"{tmp_path}/routed_app.py:routed"]).load(server.site.journal)[0]
    server.http.post("/threads", json={"thread_id": "t", "metadata": {"graph_id": "routed"}}).raise_for_status()
    server.http.post("/threads/t/state", json={"as_node": "__start__"}).raise_for_status()

    replies = [server.http.post("/threads/t/state", json={"as_node": "only"}) for _ in range(3)]

    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert spent(server.site) == [(0, 200, 20, 2)]


def test_tokens_are_capped_too_for_models_with_no_price(site):
    site.accounts.change(USER, by=OPERATOR, daily_tokens=100)
    site.submit("costly", says("once"))
    site.work()

    with pytest.raises(TooMany, match="daily_tokens of 100"):
        site.submit("costly", says("once"))


def test_the_routes_report_the_days_and_refuse_with_429(shared, person):
    person.sdk.runs.wait(None, "agent", input=says("hello"))
    admin = shared.person("admin").browser()
    [day] = person.http.get("/usage").json()["days"]
    assert (day["runs"], day["output_tokens"] > 0) == (1, True)

    admin.patch(f"/users/{person.id}", json={"daily_tokens": 1}).raise_for_status()

    reply = person.http.post("/runs", json={"assistant_id": "agent", "input": says("hello")})
    assert (reply.status_code, "daily_tokens of 1." in reply.text, "retry-after" in reply.headers) == (429, True, True)
    assert admin.get(f"/users/{person.id}/usage").json()["days"] == [day]
