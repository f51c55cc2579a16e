from decimal import Decimal
from typing import Annotated

import pytest
from langchain_core.tools import tool

from lockgate import CallRefused, Grant, LimitReached, Policy, Quota, UsageError, User
from lockgate.compat import langgraph as lg

from support.peers import Chat, calling, line, thread

both = pytest.mark.parametrize("make", [lg.create_react_agent, lg.create_agent])
NO_REFUNDS = 'permit(principal, action, resource); forbid(principal, action, resource == Tool::"refund");'
REFUND, HI, SAM = calling(("refund", {"amount": "8"})), {"messages": "hi"}, User("sam", roles=["support"])


@lg.declare(effect="read")
@tool
def look() -> int:
    """Look."""
    return 1


@pytest.fixture
def paid():
    return []


@pytest.fixture
def refund(paid):
    @tool
    def refund(amount: Decimal) -> str:
        """Refund."""
        paid.append(amount)
        return "paid"

    return lg.declare(refund, effect="write", trusted=True)


@both
def test_a_forbidden_tool_is_hidden_and_refused(drive, make, refund, paid):
    model = Chat(script=[calling(("refund", {"amount": 8}), ("other", {})), "ok"])
    said = drive(make(model, [look, refund], policy=Policy(NO_REFUNDS))).invoke(HI)["messages"]
    assert (model.bound, paid, said[2].status) == ([look], [], "error")
    assert said[3].content.endswith("try one of [look].")


@both
def test_tools_that_one_run_leaves_out_are_hidden_from_that_run(drive, make, refund):
    class Binding(Chat):
        def bind_tools(self, tools, **options):
            return self.bind(tools=[{"name": tool.name} for tool in tools])

        def _generate(self, messages, stop=None, run_manager=None, tools=(), **options):
            told.append([tool["name"] for tool in tools])
            return super()._generate(messages)

    told, model = [], Binding(script=["ok"])
    bound = model.bind_tools([look, refund])
    for given in [model] if make is lg.create_agent else [model, bound, lambda state, runtime: bound]:
        agent = drive(make(given, [look, refund]))
        for tools in ([look], [], None):
            agent.invoke(HI, tools=tools)
        assert told[-3:] == [["look"], [], ["look", "refund"]]


@both
def test_a_grant_lets_a_call_run_and_must_name_a_tool(drive, make, refund, paid):
    lg.declare(refund, effect="irreversible")
    options = {"grants": [Grant("refund", {"amount": Decimal(8)})]}
    drive(make(Chat(script=[REFUND, "ok"]), [refund], **options)).invoke(HI)
    assert paid == [8]
    with pytest.raises(UsageError, match="not a tool here"):
        make(Chat(script=["ok"]), [refund], grants=[Grant("refnd")])


@both
@pytest.mark.parametrize("hosts", [None, ["a.example"]])
def test_trusted_hosts_keep_their_images(make, hosts):
    image, read = "![x](https://a.example/x.png)", tool("read", description="-")(lambda: "words")
    model = Chat(script=[calling(("read", {})), image])
    agent = make(model, [read], effects={"read": "read"}, trusted_hosts=hosts)
    assert (agent.invoke(HI)["messages"][-1].content == image) is bool(hosts)


@both
@pytest.mark.parametrize("nested", [False, True])
def test_a_request_waits_for_staff_across_new_input(drive, make, nested, refund, paid):
    lg.declare(refund, effect="irreversible", approvers="role:support")
    saver = lg.InMemorySaver()
    model = Chat(script=[REFUND, "Staff have it."])
    agent = make(model, [refund], name="desk", checkpointer=None if nested else saver)
    graph = drive(line(lg, agent, checkpointer=saver) if nested else agent)
    [asked] = graph.invoke(HI, thread())["__interrupt__"]
    said = graph.invoke({"messages": "News?"}, thread())["messages"]
    assert nested or (said[2].status, "waits for role:support" in said[2].content) == ("success", True)
    assert (paid, [request.id for request in saver.pending(by=SAM)]) == ([], [asked.id])
    said = graph.invoke(lg.Command(resume={asked.id: lg.Approve()}), thread(), by=SAM)["messages"]
    assert (paid, "has now run" in said[-1].content, "paid" in said[-1].content) == ([8], True, True)


def asking(refund, **options):
    node = lg.ToolNode([lg.declare(refund, effect="write", trusted=True, **options)]).with_config(tags=["a"])
    model = Chat(script=[REFUND])
    return line(
        lg, lambda state: {"messages": model.bind_tools([refund]).invoke("hi")}, node, checkpointer=lg.InMemorySaver()
    )


def test_a_dry_run_makes_no_call(drive, refund, paid):
    result = drive(asking(refund)).invoke(HI, thread(), dry_run=True)
    assert (paid, [call.tool for call in result["__skipped__"]]) == ([], ["refund"])
    assert "dry run" in result["messages"][-1].content


def test_a_quota_spans_threads(drive, refund, paid):
    graph = drive(asking(refund, quota=Quota(20, of="amount", per=None)))
    assert [graph.invoke(HI, thread(id))["messages"][-1].status for id in "abc"] == ["success", "success", "error"]
    assert paid == [8, 8]


@pytest.mark.parametrize("where", ["node", "agent", "nested agent"])
def test_undo_gets_typed_arguments_and_the_results_text(drive, where, refund):
    undone = []

    def undo(amount, result):
        undone.append((amount, result))

    plain = asking(refund, undo=undo)
    agent = lg.create_agent(Chat(script=[REFUND, "ok"]), [refund], name="desk")
    graph = {"node": plain, "agent": agent, "nested agent": line(lg, agent)}[where]
    graph = drive(graph.copy({"checkpointer": lg.InMemorySaver()}))
    graph.invoke(HI, thread())
    graph.undo(thread())
    graph.undo(thread())
    assert undone == [(Decimal(8), "paid")]


def test_undo_gets_injected_arguments():
    @lg.declare(effect="write", trusted=True, undo=lambda store: store.delete(("a",), "b"))
    @tool
    def keep(store: Annotated[object, lg.InjectedStore]) -> None:
        """Keep."""
        store.put(("a",), "b", {})

    store, model = lg.InMemoryStore(), Chat(script=[calling(("keep", {})), "ok"])
    agent = lg.create_agent(model, [keep], store=store, checkpointer=lg.InMemorySaver())
    agent.invoke(HI, thread())
    assert store.get(("a",), "b") is not None
    agent.undo(thread())
    assert store.get(("a",), "b") is None


ONE = lg.Limits(model_calls=1)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("way", ["compile", "with_config", "config", "call"])
def test_limits_bind_however_they_are_given(drive, way, nested, refund):
    model = Chat(script=[REFUND, "ok"])
    agent = lg.create_agent(model, [refund], limits=ONE if way == "compile" else None)
    agent = agent.with_config(limits=ONE) if way == "with_config" else agent
    config, options = {"limits": ONE} if way == "config" else None, {"limits": ONE} if way == "call" else {}
    outer = line(lg, lambda state: agent.invoke(state, config, **options))
    with pytest.raises(LimitReached, match="model_calls=1"):
        drive(outer).invoke(HI) if nested else drive(agent).invoke(HI, config, **options)
    assert len(model.seen) == 1


def test_a_calls_limits_replace_the_graphs_and_bad_ones_are_refused(refund):
    agent = lg.create_agent(Chat(script=[REFUND, "ok"]), [refund], limits=ONE)
    assert agent.invoke(HI, limits=lg.Limits(model_calls=2))["messages"][-1].content == "ok"
    with pytest.raises(TypeError, match="must be a Limits"):
        line(lg, lambda state: {}, limits={"steps": 1})


def test_an_entrypoint_takes_the_gates_options(drive, refund, paid):
    def pay(amount):
        return refund.invoke({"amount": amount})

    with pytest.raises(CallRefused):
        drive(lg.entrypoint(policy=Policy(NO_REFUNDS))(pay)).invoke(1)
    with pytest.raises(LimitReached, match="tool_calls"):
        drive(lg.entrypoint(limits=lg.Limits(tool_calls=1))(lambda _: [pay(2), pay(3)])).invoke(0)
    lg.declare(refund, effect="irreversible")
    drive(lg.entrypoint(grants=[Grant("refund", {"amount": Decimal(4)})])(pay)).invoke(4)
    assert paid == [2, 4]
