"""A stop ends a run wherever it is, under every driver, and leaves nothing running in its name."""

import asyncio
import signal
import threading
import time
from functools import partial

import pytest
from agent.office import NOTE, asked, results, scripted
from graph.kit import THREAD, Log, fan, line, says

from lockgate import Agent, Limits, RetryPolicy, RunStopped, Send, StateGraph, entrypoint, task, tool
from lockgate.core.model import AsyncModel, Model
from lockgate.graph.loop import THREADS
from lockgate.isolation.halt import Halted
from lockgate.memory import InMemoryStore
from lockgate.testing import call

from support.drivers import Async, Sync
from support.stuck import PATIENCE, Stuck, beside, until

HOWS = ["blocks", "spins", "awaits"]
UNKNOWN = "The call was cut short. Its outcome is unknown: it may have happened, or may yet."


@pytest.fixture
def stuck():
    stuck = Stuck()
    yield stuck
    stuck.released.set()


@pytest.fixture(params=["run", "arun", "stream", "astream"])
def start(request):
    """Starts an agent on thread t, and gives the future of its run."""
    face = Async if request.param.startswith("a") else Sync
    if request.param.endswith("run"):
        return lambda agent: beside(face(agent).run, "Go", thread="t")
    return lambda agent: beside(lambda: face(agent).stream("Go", thread="t")[-1].run)


@pytest.fixture(params=["invoke", "ainvoke", "stream", "astream", "live stream"])
def invoke(request):
    """Starts a graph on thread t, and gives its future."""
    face = Async if request.param.startswith("a") else Sync
    method = "invoke" if request.param.endswith("invoke") else "stream"
    options = {"stream_mode": "custom"} if request.param == "live stream" else {}
    started = lambda graph: beside(getattr(face(graph), method), {"log": []}, THREAD, **options)  # noqa: E731
    started.is_inline = request.param in ("invoke", "stream")
    return started


def slow(stuck, how, **options):
    return tool(partial(getattr(stuck, how)), name="slow", schema={"properties": {}}, effect="write", **options)


def ending(journal):
    [run] = journal.runs()
    return run.status, run.reason


def stop_graph(journal, stuck, running):
    stuck.wait()
    journal.stop("t")
    assert isinstance(running.exception(PATIENCE), RunStopped)
    assert ending(journal) == ("stopped", "stopped")


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("beside_it", [[], [call("nothing")]], ids=["alone", "parallel"])
def test_an_action_that_is_stopped_has_one_result_and_an_unknown_outcome(start, stuck, how, beside_it):
    agent = scripted([call("slow"), *beside_it], "Done.", tools=[slow(stuck, how)])
    running = start(agent)
    stuck.wait()
    agent.stop("t")
    run = running.result(PATIENCE)
    stuck.check_fate(how)
    assert (run.status, results(run)[0], len(results(run))) == ("stopped", UNKNOWN, 1 + len(beside_it))
    assert asked(agent.resume("t")) == [("unknown_outcome", "slow")]


@pytest.mark.parametrize("how", HOWS)
def test_a_stop_reaches_the_tool_of_a_sub_agent_that_a_tool_runs(start, stuck, how):
    inner = scripted(call("slow"), "Done.", tools=[slow(stuck, how)], name="inner")
    middle = scripted(call("inner", task="Go"), "Done.", tools=[inner.as_tool()])
    asks = tool(lambda: middle.run("Go").output, name="asks", effect="read")
    agent = scripted(call("asks"), "Done.", tools=[asks])
    running = start(agent)
    stuck.wait()
    agent.stop("t")
    assert running.result(PATIENCE).status == "stopped"
    stuck.check_fate(how)


@pytest.mark.parametrize("how", HOWS)
def test_a_stop_ends_a_model_call(start, stuck, how):
    class Slow(AsyncModel if how == "awaits" else Model):
        name = "slow"
        complete = acomplete = getattr(stuck, how)

    agent = Agent(Slow())
    running = start(agent)
    stuck.wait()
    agent.stop("t")
    assert running.result(PATIENCE).status == "stopped"
    stuck.check_fate(how)


def test_a_call_that_waits_for_a_slot_never_starts(drive, stuck, journal, office):
    hog = slow(stuck, "blocks")

    def waits(state):
        stuck.wait()
        queued.set()
        office.note("milk")

    queued = threading.Event()
    graph = fan(Log, a=lambda state: hog(), b=waits).compile(checkpointer=journal)
    running = beside(drive(graph).invoke, {"log": []}, THREAD, limits=Limits(concurrency=1))
    assert queued.wait(PATIENCE)
    stop_graph(journal, stuck, running)
    assert office.did == []


@pytest.mark.parametrize("how", ["spins", "awaits"])
def test_a_tool_that_outlasts_its_timeout_is_cut_short(start, stuck, how):
    run = start(scripted(call("slow"), "Done.", tools=[slow(stuck, how, timeout=0.2)])).result(PATIENCE)
    assert asked(run) == [("unknown_outcome", "slow")]
    stuck.check_fate(how)


@pytest.mark.parametrize("cause", ["stop", "timeout"])
def test_a_tool_that_catches_its_interruption_can_call_nothing_more(start, stuck, office, cause):
    refused, over = [], threading.Event()
    other, store = office.agent(NOTE, "Done."), InMemoryStore()
    remember = partial(store.put, ("notes",), "late", {})

    @tool(effect="write", timeout=0.2 if cause == "timeout" else None)
    def stubborn() -> None:
        for attempt in (stuck.spins, partial(office.note, "late"), partial(other.run, "Go"), remember):
            try:
                attempt()
            except BaseException as error:
                refused.append(isinstance(error, Halted))
        over.set()

    agent = scripted(call("stubborn"), "Done.", tools=[stubborn])
    running = start(agent)
    stuck.wait()
    if cause == "stop":
        agent.stop("t")
    running.result(PATIENCE)
    assert (over.wait(PATIENCE), refused, office.did) == (True, [True] * 4, [])
    assert store.get(("notes",), "late") is None


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("place", ["alone", "parallel", "subgraph", "timed"])
def test_a_stop_ends_a_graph_in_its_own_node(invoke, stuck, journal, how, place):
    node = getattr(stuck, how)
    builder = {
        "alone": lambda: line(Log, says("first"), node),
        "parallel": lambda: fan(Log, a=says("first"), b=node),
        "subgraph": lambda: line(Log, says("first"), line(Log, node).compile()),
        "timed": lambda: line(Log, says("first"), node, timeout=300),
    }[place]()
    graph = builder.compile(checkpointer=journal)
    running = invoke(graph)
    if invoke.is_inline and how == "blocks" and place in ("alone", "subgraph"):
        stuck.wait()
        journal.stop("t")
        until(lambda: ending(journal) == ("stopped", "stopped"))
        until(lambda: not journal.annex.is_held(journal.annex.find("t", journal.user()).number))
        journal.prune("t")  # The thread is free, though the caller is still in the node.
        stuck.check_fate(how)
        stuck.released.set()
        assert isinstance(running.exception(PATIENCE), RunStopped)
    else:
        stop_graph(journal, stuck, running)
        stuck.check_fate(how)
    assert graph.get_state(THREAD).next[-1] == "b"


@pytest.mark.parametrize("how", HOWS)
def test_a_stop_ends_an_entrypoint_that_waits_for_a_task(invoke, stuck, journal, how):
    job = task(getattr(stuck, how))

    def waits(_):
        return job().result()

    async def awaits(_):
        return await job()

    stop_graph(journal, stuck, invoke(entrypoint(journal)(awaits if how == "awaits" else waits)))
    stuck.check_fate(how)


def test_a_stop_ends_an_entrypoints_own_code(invoke, stuck, journal):
    stop_graph(journal, stuck, invoke(entrypoint(journal)(lambda _: stuck.spins())))


def test_a_stop_ends_a_node_that_is_a_generator(invoke, stuck, journal):
    def node(state):
        yield stuck.spins()

    stop_graph(journal, stuck, invoke(line(Log, node).compile(checkpointer=journal)))
    stuck.check_fate("spins")


def test_a_stop_ends_a_conditional_edge(invoke, stuck, journal):
    graph = line(Log, says("a")).add_conditional_edges("a", stuck.spins).compile(checkpointer=journal)
    stop_graph(journal, stuck, invoke(graph))


def test_a_stop_ends_the_sleep_before_a_retry(invoke, stuck, journal):
    def fails(state):
        stuck.entered.set()
        raise ConnectionError

    policy = RetryPolicy(initial_interval=500, max_interval=500)
    stop_graph(journal, stuck, invoke(line(Log, fails, retry_policy=policy).compile(checkpointer=journal)))


def test_a_stop_interrupts_a_langchain_tool(stuck):
    from langchain_core.tools import StructuredTool

    spins = StructuredTool.from_function(lambda: stuck.spins(), name="slow", description="Spins.")
    agent = scripted(call("slow"), "Done.", tools=[tool(spins, effect="read")])
    running = beside(agent.run, "Go", thread="t")
    stuck.wait()
    agent.stop("t")
    assert running.result(PATIENCE).status == "stopped"
    stuck.check_fate("spins")


def test_a_stop_leaves_the_callers_own_task_uncancelled(stuck, journal):
    graph = line(Log, line(Log, stuck.awaits).compile()).compile(checkpointer=journal)

    async def outer(state):
        return await graph.ainvoke(state)

    async def caller():
        with pytest.raises(RunStopped):
            await line(Log, outer).compile(checkpointer=journal).ainvoke({"log": []}, THREAD)
        await asyncio.sleep(0)
        return asyncio.current_task().cancelling()

    running = beside(asyncio.run, caller())
    stuck.wait()
    journal.stop("t")
    assert running.result(PATIENCE) == 0


def test_a_stream_that_nobody_reads_is_stopped_with_its_tool(stuck, journal):
    quick = tool(stuck.wait, name="quick", effect="read")
    agent = scripted([call("slow"), call("quick")], "Done.", tools=[slow(stuck, "spins"), quick])
    events = agent.stream("Go", thread="t")
    next(event for event in events if type(event).__name__ == "ToolReturned")
    agent.stop("t")
    stuck.check_fate("spins")
    until(lambda: ending(journal) == ("stopped", "stopped"))
    assert results(list(events)[-1].run)[0] == UNKNOWN


@pytest.mark.parametrize("how", HOWS)
@pytest.mark.parametrize("what", ["agent", "async agent", "node", "parallel nodes", "batch"])
def test_ctrl_c_ends_a_run(stuck, journal, how, what):
    agent, node = scripted(call("slow"), "Done.", tools=[slow(stuck, how)]), getattr(stuck, how)
    calls_tool = line(Log, lambda state: agent.run("Go") and None).compile(checkpointer=journal)
    run = {
        "agent": partial(agent.run, "Go"),
        "async agent": partial(Async(agent).run, "Go"),
        "node": partial(line(Log, node).compile(checkpointer=journal).invoke, {}, THREAD),
        "parallel nodes": partial(fan(Log, a=says("a"), b=node).compile(checkpointer=journal).invoke, {}, THREAD),
        "batch": partial(calls_tool.batch, [{}], THREAD),
    }[what]

    def press():
        stuck.wait()
        time.sleep(0.05)  # Python misses a signal that comes at the very moment at which it begins to block.
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    beside(press)
    with pytest.raises(KeyboardInterrupt):
        run()
    until(lambda: ending(journal) == ("stopped", "cancelled"))
    stuck.check_fate("spins" if what == "node" and how == "blocks" else how)


def test_an_async_step_gives_its_sync_nodes_only_so_many_threads():
    threads, crowd = set(), threading.Barrier(THREADS)

    def node(state):
        threads.add(running := object())
        most = len(threads)
        crowd.wait(PATIENCE)
        threads.discard(running)
        return {"log": [most]}

    builder = StateGraph(Log).add_node("a", node)
    builder.add_conditional_edges("__start__", lambda state: [Send("a", {})] * 3 * THREADS)
    assert max(Async(builder.compile()).invoke({})["log"]) == THREADS
