import operator
from typing import Annotated

import pytest
from langchain_core.callbacks import BaseCallbackHandler, adispatch_custom_event, dispatch_custom_event
from langchain_core.runnables import Runnable, RunnableLambda, RunnableParallel
from langchain_core.tools import tool
from pydantic import BaseModel
from typing_extensions import TypedDict

from lockgate import ApprovalNeeded, LockgateWarning, Policy, Unsupported
from lockgate.compat import langgraph as lg

from support.peers import calling, line, same, thread


class State(TypedDict, total=False):
    x: int
    log: Annotated[list, operator.add]


class Count(BaseModel):
    x: int


def inc(state):
    return {"x": state["x"] + 1, "log": [state["x"]]}


def test_a_node_can_be_invoked_alone(drive):
    def program(library):
        jump = lambda state, config: library.Command(goto="n0", update={"x": config["configurable"]["k"]})  # noqa: E731
        graph = line(library, inc, jump, line(library, inc, state=State), state=State)
        nodes = [*(graph.nodes[f"n{index}"] for index in range(3)), graph.builder.nodes["n0"].runnable]
        return [drive(node).invoke({"x": 1}, {"configurable": {"k": 5}}) for node in nodes]

    assert same(program)[0] == {"x": 2, "log": [1]}


def test_a_node_alone_passes_the_gate_under_its_graphs_policy(drive):
    ran, state = [], {"messages": [calling(("send", {}))]}
    node = lg.ToolNode([tool("send", description="-")(lambda: ran.append(1))], effects={"send": "send"})
    with pytest.raises(ApprovalNeeded):
        drive(line(lg, node, checkpointer=lg.InMemorySaver()).nodes["n0"]).invoke(state)
    graph = line(lg, node, policy=Policy("forbid(principal, action, resource);"))
    assert (drive(graph.nodes["n0"]).invoke(state)["messages"][0].status, ran) == ("error", [])


def test_a_graphs_parts_can_be_read():
    def program(library):
        builder = library.StateGraph(State).add_node("a", inc).add_node("b", inc)
        builder.add_node("c", inc, trace_policy=library.TracePolicy(process_inputs=str))
        builder.add_conditional_edges(library.START, inc, ["a", "b"]).add_edge(["a", "b"], "c")
        graph, branches = builder.compile(), {source: list(some) for source, some in builder.branches.items()}
        return branches, builder.waiting_edges, list(builder.channels), "log" in graph.channels

    same(program)
    graph = line(lg, inc, state=State)
    assert list(graph.input_schema.model_json_schema()["properties"]) == ["x", "log"]
    for owner in (graph, graph.nodes["n0"]):
        assert not hasattr(owner, "triggers")
        with pytest.raises(Unsupported, match="no attribute 'triggers'"):
            owner.triggers  # noqa: B018


@pytest.mark.filterwarnings("ignore:This API is in beta")
@pytest.mark.parametrize(
    "compose",
    [
        lambda graph: graph.as_tool(name="inc", description="-"),
        lambda graph: graph.with_types(input_type=Count).with_retry(),
        lambda graph: graph.pipe(graph),
        lambda graph: RunnableParallel(a=graph),
        lambda graph: RunnableLambda(lambda _: 1 / 0).with_fallbacks([graph]),
    ],
)
def test_a_graph_is_a_runnable(drive, compose):
    assert isinstance(line(lg, inc, state=State), Runnable)
    state = TypedDict("state", {"x": int})  # noqa: UP013
    same(lambda lib: drive(compose(line(lib, lambda s: {"x": s["x"] + 1}, state=state))).invoke({"x": 1}))


def test_a_batch_takes_turns_on_one_thread(drive):
    graph, inputs = drive(line(lg, inc, state=State, checkpointer=lg.InMemorySaver())), [{"x": 1}, {"x": 2}, {"x": 3}]
    assert [one["log"] for one in graph.batch(inputs, [thread(), thread("u"), thread()])] == [[1], [2], [1, 3]]
    assert dict(graph.batch_as_completed(inputs, thread("v")))[2]["log"] == [1, 2, 3]
    assert dict(graph.batch_as_completed(inputs, list(map(thread, "abc"))))[2]["log"] == [3]


def test_a_node_can_dispatch_custom_events(drive):
    async def later(state, config):
        await adispatch_custom_event("b", 2, config=config)

    class Listener(BaseCallbackHandler):
        def on_custom_event(self, name, data, **more):
            heard.append((name, data))

    heard = []
    graph = line(lg, lambda state: dispatch_custom_event("a", 1), later, state=State)
    drive(graph).invoke({"x": 1}, {"callbacks": [Listener()]})
    assert heard == [("a", 1), ("b", 2)]
    with pytest.raises(RuntimeError, match="parent run"):
        dispatch_custom_event("a", 1)


def test_a_pause_on_empty_input_shows_the_reducers_keys(drive):
    def program(library):
        graph = line(library, lambda state: library.interrupt("?"), state=State, checkpointer=library.InMemorySaver())
        return drive(graph).invoke({}, thread())

    assert same(program)["log"] == []


@pytest.mark.parametrize(("schema", "parsed"), [(Count, Count(x=1)), (State, {"x": 1})])
def test_an_answer_that_does_not_fit_its_schema_is_asked_for_again(schema, parsed):
    got = []
    ask = lambda state: got.append(lg.interrupt("?", response_schema=schema))  # noqa: E731
    graph = line(lg, ask, state=State, checkpointer=lg.InMemorySaver())
    graph.invoke({}, thread())
    with pytest.warns(LockgateWarning, match="asked again"):
        assert graph.invoke(lg.Command(resume={"x": "many"}), thread())["__interrupt__"][0].value == "?"
    graph.invoke(lg.Command(resume={"x": "1"}), thread())
    assert got == [parsed]
