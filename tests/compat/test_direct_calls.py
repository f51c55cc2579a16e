from typing import TypedDict

import pytest
from langchain_core.runnables import RunnableConfig, RunnableLambda
from langchain_core.tools import BaseTool, tool
from pydantic import ValidationError

import lockgate
from lockgate import Agent, ApprovalNeeded, Approve, CallRefused, Edit, Reject
from lockgate.compat import langgraph as lg
from lockgate.testing import ScriptedModel, call

from support.peers import calling, line, same, thread


class Mail(BaseTool):
    name: str = "mail"
    description: str = "Send."
    sent: tuple = ()

    def _run(self, to: str):
        self.sent += (to,)
        return f"sent to {to}"


async def awaited(mail):
    return await mail.ainvoke({"to": "bob"})


WAYS = {
    "invoke": lambda mail: mail.invoke({"to": "bob"}),
    "text": lambda mail: mail.run("bob"),
    "await": awaited,
    "chain": lambda mail: (RunnableLambda(str.lower) | mail).invoke("BOB"),
    "batch": lambda mail: mail.batch([{"to": "bob"}])[0],
    "tool call": lambda mail: mail.invoke(calling(("mail", {"to": "bob"})).tool_calls[0]).content,
    "wrapped": lambda mail: lockgate.tool(mail, effect="send")("bob"),
}


@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_a_tool_that_a_node_invokes_asks_and_runs_once(drive, journal, way):
    mail = Mail()

    async def anode(state):
        return [await way(mail), lg.interrupt("more?")]

    node = anode if way is awaited else lambda state: [way(mail), lg.interrupt("more?")]
    graph = drive(line(lg, node, state=list, checkpointer=journal))
    (asked,) = graph.invoke([], thread())["__interrupt__"]
    assert (asked.value.args, mail.sent) == ({"to": "bob"}, ())
    graph.invoke(lg.Command(resume={asked.id: Approve()}), thread())
    assert graph.invoke(lg.Command(resume="no"), thread()) == ["sent to bob", "no"]
    assert mail.sent == ("bob",)


def resumed(journal, way, answer):
    graph = line(lg, lambda state: WAYS[way](Mail()), state=str, checkpointer=journal)
    (asked,) = graph.invoke("", thread(way))["__interrupt__"]
    return graph.invoke(lg.Command(resume={asked.id: answer}), thread(way))


def test_an_edit_replaces_the_arguments(journal):
    assert resumed(journal, "text", Edit({"to": "eve"})) == "sent to eve"


def test_a_rejection_answers_a_models_call_and_is_raised_to_code(journal):
    assert "rejected" in resumed(journal, "tool call", Reject())
    with pytest.raises(CallRefused):
        resumed(journal, "invoke", Reject())


def test_a_declared_tool_runs_with_the_nodes_config():
    @lg.declare(effect="read")
    @tool
    def whose(n: int, config: RunnableConfig):
        """Whose."""
        return config["configurable"]["who"]

    graph = line(lg, lambda n: whose.invoke({"n": n}), state=object)
    assert graph.invoke(1, {"configurable": {"who": "ada"}}) == "ada"
    with pytest.raises(ValidationError):
        graph.invoke("x")


def test_a_read_tool_cannot_carry_an_action_past_the_gate():
    mail = Mail()
    relay = tool("relay", description="-")(lambda: mail.invoke({"to": "bob"}))
    with pytest.raises(ApprovalNeeded, match="mail"):
        lg.ToolNode([relay], effects={"relay": "read"}).invoke([calling(("relay", {}))])
    assert mail.sent == ()


def test_outside_a_run_a_tool_is_unchanged():
    assert Mail().invoke("bob") == "sent to bob"


def test_an_agents_tools_get_its_store(drive):
    @tool
    def recall(key: str, runtime: lg.ToolRuntime):
        """Recall."""
        return runtime.store.get(("notes",), key).value

    store = lg.InMemoryStore()
    store.put(("notes",), "k", {"v": 1})
    model = ScriptedModel([[call("recall", key="k"), call("recall")], "ok"])
    run = drive(Agent(model, tools=[recall], effects={"recall": "read"}, store=store)).run("hi")
    assert [(m.content[:8], m.error) for m in run.messages[2:4]] == [('{"v": 1}', False), ("Error in", True)]


def test_runnables_are_nodes_and_edges(drive):
    class State(TypedDict):
        n: int

    def grow(state, config):
        return {"n": state["n"] + config["configurable"]["by"]}

    def program(library):
        builder = library.StateGraph(State).add_node(RunnableLambda(grow)).add_edge(library.START, "grow")
        builder.add_node("flip", RunnableLambda(lambda state: -state["n"]) | {"n": lambda n: n})
        builder.add_conditional_edges(
            "grow", RunnableLambda(lambda state: state["n"] > 3, name="big"), {True: "flip", False: "grow"}
        )
        return drive(builder.compile()).stream({"n": 0}, {"configurable": {"by": 2}})

    assert same(program)[-1] == {"flip": {"n": -4}}


def test_an_async_runnable_runs_under_either_driver(drive):
    async def end(state):
        return lg.END

    builder = lg.StateGraph(str).add_node("a", RunnableLambda(end)).add_edge(lg.START, "a")
    assert drive(builder.add_conditional_edges("a", RunnableLambda(end)).compile()).invoke("") == lg.END


def test_a_runnable_inherits_the_config_of_the_node_that_it_is_called_in(drive):
    def program(library):
        where = RunnableLambda(lambda _, config: [config["metadata"]["langgraph_node"], config["configurable"]["who"]])
        inner = line(library, lambda state: state, lambda state: where.invoke(0), state=list)
        outer = line(library, RunnableLambda(lambda state: where.invoke(0) + inner.invoke([])), state=list)
        return drive(outer).invoke([], {"configurable": {"who": "ada"}})

    assert same(program) == ["n0", "ada", "n1", "ada"]


def test_a_graph_is_a_link_in_a_chain(drive):
    def program(library):
        graph = line(library, lambda n: n + 1, state=int)
        chain = (lambda n: n * 10) | graph | graph.with_retry() | graph | str
        return drive(chain).invoke(1), drive(line(library, graph | graph, state=int)).invoke(0)

    assert same(program) == ("13", 2)
