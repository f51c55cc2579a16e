"""What a node is given, and the ways to call a graph: configs, batches and draining."""

from dataclasses import dataclass
from functools import partial

import pytest
from graph.kit import OTHER, THREAD, Log, One, inc, line, says

import lockgate
from lockgate import (
    Command,
    EmptyInputError,
    GraphDrained,
    GraphRecursionError,
    InMemoryStore,
    RunControl,
    Runtime,
    StateGraph,
    StreamWriter,
    UsageError,
)


@dataclass
class Shop:
    name: str


def test_a_node_gets_what_its_parameters_name_and_the_getters_agree(drive, journal):
    store = InMemoryStore()

    def node(state, config, runtime: Runtime[Shop], *, store, writer: StreamWriter = None):
        assert lockgate.get_store() is runtime.store is store
        assert lockgate.get_config() == config
        assert lockgate.get_runtime().execution_info == runtime.execution_info
        writer((runtime.context, runtime.user.id, runtime.execution_info.thread_id))
        lockgate.get_stream_writer()(store)

    graph = drive(line(StateGraph(One, Shop), node).compile(journal, store=store))
    chunks = graph.stream({}, THREAD, context={"name": "Ada's"}, user="ada", stream_mode="custom")
    assert chunks == [(Shop("Ada's"), "ada", "t"), store]


def test_a_parameter_that_only_shares_such_a_name_keeps_its_value(drive):
    def node(state, config, store: int = 7, writer: str = "Woolf"):
        return {"x": (config, store, writer)}

    assert drive(line(One, partial(node, config="mine")).compile()).invoke({}) == {"x": ("mine", 7, "Woolf")}


@pytest.mark.parametrize("name", ["get_config", "get_runtime", "get_store", "get_stream_writer"])
def test_a_getter_outside_a_run_is_a_runtime_error(name):
    with pytest.raises(RuntimeError, match=rf"{name}\(\) was called outside a run"):
        getattr(lockgate, name)()


async def later(state):
    return inc(state)


def generator(state):
    yield {"x": "first"}
    yield inc(state)


async def async_generator(state):
    yield {"x": "first"}
    yield inc(state)


@pytest.mark.parametrize("node", [inc, later, lambda state: later(state), generator, async_generator])
def test_every_kind_of_function_runs_under_either_driver(drive, node):
    assert drive(line(One, node).compile()).invoke({"x": 1}) == {"x": 2}


def test_a_runs_config_lies_over_the_graphs(drive):
    plain = line(One, lambda state, config: {"x": config}, metadata={"node": 1}).compile()
    graph = plain.with_config({"configurable": {"a": 1, "b": 1}}, tags=["one"], metadata={"m": 1})
    config = drive(graph).invoke({}, {"b": 2, "tags": ["two"]})["x"]
    assert (config["configurable"]["a"], config["configurable"]["b"], config["tags"]) == (1, 2, ["one", "two"])
    assert config["metadata"].items() >= {"m": 1, "node": 1, "langgraph_node": "a", "langgraph_step": 1}.items()
    assert "a" not in drive(plain).invoke({})["x"]["configurable"]
    with pytest.raises(GraphRecursionError):
        drive(line(One, inc, inc).compile().with_config(recursion_limit=1)).invoke({"x": 0})


@pytest.mark.parametrize(
    ("input", "options", "kind", "message"),
    [
        (None, {}, EmptyInputError, "no input"),
        (Command(resume=1), {}, RuntimeError, "no checkpointer"),
        ({}, {"contex": 1}, UsageError, "no argument 'contex'. Did you mean 'context'"),
        ({}, {"durability": "never"}, UsageError, "not a durability"),
    ],
)
def test_a_call_that_cannot_work_says_why(drive, input, options, kind, message):
    with pytest.raises(kind, match=message):
        drive(line(One, inc).compile()).invoke(input, **options)


def test_threads_need_a_checkpointer_and_a_checkpointer_needs_a_thread(drive, journal):
    with pytest.raises(UsageError, match="No checkpointer set"):
        drive(line(One, inc).compile()).get_state(THREAD)
    with pytest.raises(RuntimeError, match="only for subgraphs"):
        drive(line(One, inc).compile(True)).invoke({"x": 0}, THREAD)
    with pytest.raises(UsageError, match="needs a thread"):
        drive(line(One, inc).compile(journal)).invoke({"x": 0})


def test_a_batch_keeps_its_order_and_raises_or_returns_errors(drive):
    graph = drive(line(One, lambda state: {"x": 6 // state["x"]}).compile())
    assert (graph.batch([]), graph.batch([{"x": 1}, {"x": 2}], output_keys="x")) == ([], [6, 3])
    first, second = graph.batch([{"x": 0}, {"x": 3}], return_exceptions=True)
    assert (type(first), second) == (ZeroDivisionError, {"x": 2})
    with pytest.raises(ZeroDivisionError):
        graph.batch([{"x": 1}, {"x": 0}])


def test_a_batch_takes_a_config_for_each_input(drive, journal):
    graph = drive(line(One, inc).compile(journal))
    graph.batch([{"x": 1}, {"x": 2}], [THREAD, OTHER])
    assert [graph.get_state(config).values for config in (THREAD, OTHER)] == [{"x": 2}, {"x": 3}]
    with pytest.raises(UsageError, match="1 inputs and 2 configs"):
        graph.batch([{"x": 1}], [THREAD, OTHER])


@pytest.mark.parametrize("nested", [False, True])
def test_a_drained_run_stores_its_step_and_can_go_on(drive, journal, nested):
    control = RunControl()

    def node(state, runtime):
        control.request_drain("deploy")
        return {"log": [runtime.drain_reason]}

    builder = line(Log, node, says("b"))
    graph = drive((line(Log, builder.compile()) if nested else builder).compile(journal))
    with pytest.raises(GraphDrained) as caught:
        graph.invoke({}, THREAD, control=control)
    assert caught.value.reason == "deploy"
    assert graph.invoke(None, THREAD) == {"log": ["deploy", "b"]}


def test_a_node_can_drain_its_own_run_unless_nothing_is_left(drive):
    def node(state, runtime):
        runtime.control.request_drain()

    with pytest.raises(GraphDrained):
        drive(line(One, node, inc).compile()).invoke({"x": 0})
    assert drive(line(One, inc, node).compile()).invoke({"x": 0}) == {"x": 1}
