"""Workflows as plain functions: `@entrypoint` and `@task`."""

import asyncio
import threading
from dataclasses import dataclass
from functools import partial

import pytest
from agent.office import PATIENCE
from graph.kit import OTHER, THREAD, One, inc, line, questions, quickly, steps_of

from lockgate import (
    CachePolicy,
    Command,
    InMemoryCache,
    NodeTimeoutError,
    UsageError,
    entrypoint,
    interrupt,
    task,
)


@task
def double(number):
    return number * 2


def test_each_task_and_then_the_entrypoint_streams_its_result(drive, journal):
    @entrypoint(checkpointer=journal)
    def flow(number: int) -> list[int]:
        return [double(double(number).result()).result()]

    assert drive(flow).stream(1, THREAD) == [{"double": 2}, {"double": 4}, {"flow": [4]}]
    assert drive(flow).stream(1, OTHER, stream_mode="values") == [[4]]
    history = drive(flow).get_state_history(THREAD)
    assert (steps_of(history), history[0].values) == ([(0, "loop", ()), (-1, "input", ("flow",))], [4])
    assert (flow.get_input_jsonschema()["type"], flow.get_output_jsonschema()["type"]) == ("integer", "array")


@pytest.mark.parametrize("value", [None, 0, {}, []])
def test_an_empty_result_comes_back_as_it_is(drive, value):
    assert drive(entrypoint()(lambda _: value)).invoke(0) == value


def test_previous_is_what_the_threads_last_run_returned_or_saved(drive, journal):
    plain = drive(entrypoint(journal)(lambda number, previous: number + (previous or 0)))
    assert [plain.invoke(number, THREAD) for number in (1, 2, 3)] == [1, 3, 6]
    late = drive(entrypoint(journal)(lambda number, previous: entrypoint.final(value=previous, save=number)))
    assert [late.invoke(number, OTHER) for number in (1, 2, 3)] == [None, 1, 2]
    late.update_state(OTHER, 10)
    assert late.invoke(4, OTHER) == 10


def test_sync_tasks_run_side_by_side(drive):
    meet = task(threading.Barrier(2, timeout=PATIENCE).wait)
    assert drive(entrypoint()(lambda _: sorted(future.result() for future in [meet(), meet()]))).invoke(0) == [0, 1]


def test_async_code_awaits_tasks_of_either_kind(drive):
    @task
    async def negate(number):
        return -number

    @entrypoint()
    async def flow(number):
        return await asyncio.gather(negate(number), double(number))

    assert drive(flow).invoke(2) == [-2, 4]


@pytest.mark.parametrize("durability", ["sync", "exit"])
def test_a_finished_task_is_not_run_again_after_a_pause_and_keeps_its_type(drive, journal, durability):
    ran = []

    @dataclass
    class Draft:
        text: str

    @task
    def write(text):
        ran.append(text)
        return Draft(text)

    @entrypoint(journal)
    def flow(text):
        return [write(text).result() == Draft(text), interrupt("first"), interrupt("second")]

    invoke = partial(drive(flow).invoke, config=THREAD, durability=durability)
    assert (questions(invoke("hi")), questions(invoke(Command(resume=1)))) == (["first"], ["second"])
    assert (invoke(Command(resume=2)), ran) == ([True, 1, 2], ["hi"])


def test_tasks_that_ask_side_by_side_are_all_listed_and_answered_by_id(drive, journal):
    ask = task(interrupt)
    flow = drive(entrypoint(journal)(lambda _: [future.result() for future in [ask("a"), ask("b")]]))
    ids = {asked.value: asked.id for asked in flow.invoke(0, THREAD)["__interrupt__"]}
    assert questions(flow.invoke(Command(resume={ids["b"]: "B"}), THREAD)) == ["a"]
    assert flow.invoke(Command(resume={ids["a"]: "A"}), THREAD) == ["A", "B"]


def test_after_a_failure_only_the_task_that_failed_runs_again(drive, journal):
    ran = []

    @task
    def step(name):
        ran.append(name)
        if ran == ["a", "b"]:
            raise ConnectionError
        return name

    flow = drive(entrypoint(journal)(lambda _: step("a").result() + step("b").result()))
    with pytest.raises(ConnectionError):
        flow.invoke(0, THREAD)
    assert (flow.invoke(None, THREAD), ran) == ("ab", ["a", "b", "b"])


def test_a_retried_entrypoint_keeps_its_tasks_results_with_no_checkpointer(drive):
    ran, errors = [], [ConnectionError()]

    @entrypoint(retry_policy=quickly())
    def flow(text):
        task(ran.append)(text).result()
        if errors:
            raise errors.pop()
        return "done"

    assert (drive(flow).invoke("once"), ran) == ("done", ["once"])


def test_a_task_has_its_own_name_retries_and_cache(drive):
    ran, cache = [], InMemoryCache()

    @task(name="fetch", retry_policy=quickly(), cache_policy=CachePolicy())
    def get(page):
        ran.append(page)
        if len(ran) == 1:
            raise ConnectionError
        return page

    flow = drive(entrypoint(cache=cache)(lambda page: get(page).result() + get(page).result()))
    assert flow.stream(1)[:2] == [{"fetch": 1}, {"fetch": 1, "__metadata__": {"cached": True}}]
    get.clear_cache(cache)
    assert (flow.invoke(1), ran) == (2, [1, 1, 1])


def test_a_task_has_its_own_timeout(drive, hold):
    slow = task(timeout=0.01, name="slow")(lambda: hold())
    with pytest.raises(NodeTimeoutError, match="'slow'"):
        drive(entrypoint()(lambda _: slow().result())).invoke(0)


def test_a_task_gets_the_engines_parameters_unless_its_caller_gives_them(drive):
    @task
    def where(store, config, *, writer):
        writer("working")
        return store, config["metadata"]["langgraph_node"]

    flow = drive(entrypoint()(lambda _: where("my own").result()))
    assert flow.stream(0, stream_mode=["custom", "values"]) == [("custom", "working"), ("values", ("my own", "where"))]


def test_a_method_and_a_partial_can_be_tasks(drive):
    class Shop:
        price = 3

        @task
        def cost(self, count):
            return self.price * count

    square = task(partial(pow, exp=2))
    assert drive(entrypoint()(lambda n: square(Shop().cost(n).result()).result())).stream(1)[:2] == [
        {"cost": 3},
        {"pow": 9},
    ]


def test_tasks_graphs_and_entrypoints_call_each_other(drive, journal):
    graph = line(One, inc, lambda state: {"x": double(state["x"]).result()}).compile()
    flow = entrypoint()(lambda state: graph.invoke(state))
    assert drive(line(One, flow, inc).compile(journal)).invoke({"x": 1}, THREAD) == {"x": 5}


def test_what_a_task_read_taints_whoever_takes_its_result(drive, journal, office):
    read = task(lambda: office.inbox())
    flow = drive(entrypoint(journal)(lambda _: office.note(read().result())))
    assert [request.tool for request in questions(flow.invoke(0, THREAD))] == ["note"]


def test_misuse_says_what_to_do():
    def generator(number):
        yield number

    with pytest.raises(RuntimeError, match=r"outside a run.*double\.func"):
        double(1)
    with pytest.raises(UsageError, match="parentheses"):
        entrypoint(inc)
    with pytest.raises(UsageError, match="is a generator"):
        entrypoint()(generator)


@pytest.mark.parametrize("started", [False, True])
def test_a_task_whose_future_is_cancelled_is_not_waited_for(drive, journal, started):
    running = asyncio.Event()

    @task
    async def forever():
        running.set()
        await asyncio.Event().wait()

    @entrypoint(journal)
    async def flow(number):
        futures = [forever(), forever(), double(number)]
        if started:
            await running.wait()
        for future in futures[:2]:
            future.cancel()
        return await futures[2]

    assert drive(flow).invoke(1, THREAD | {"max_concurrency": 1}) == 2
