"""Retries, error handlers, timeouts and caching."""

import asyncio
from datetime import timedelta
from types import SimpleNamespace

import pytest
from graph.kit import THREAD, Log, One, boom, inc, line, quickly, says

from lockgate import (
    END,
    Approve,
    CachePolicy,
    Command,
    InMemoryCache,
    NodeCancelledError,
    NodeError,
    NodeTimeoutError,
    RetryPolicy,
    Send,
    StateGraph,
    StepTimeoutError,
    TimeoutPolicy,
    UsageError,
    interrupt,
)


class Flaky:
    """A node that raises each of its errors in turn, and then returns."""

    def __init__(self, *errors):
        self.errors, self.attempts = list(errors), []

    def __call__(self, state, runtime):
        self.attempts.append(runtime.execution_info.node_attempt)
        if self.errors:
            raise self.errors.pop(0)
        return {"log": ["worked"]}


class HttpError(Exception):
    def __init__(self, status):
        self.response = SimpleNamespace(status_code=status)


def report(state, error: NodeError):
    return {"log": [(error.node, type(error.error).__name__)]}


async def forever(state):
    await asyncio.Event().wait()


@pytest.mark.parametrize(
    ("error", "policy"),
    [
        (ConnectionError(), quickly()),
        (HttpError(503), quickly()),
        (KeyError(), quickly(retry_on=LookupError)),
        (KeyError(), quickly(retry_on=lambda error: True)),
        (KeyError(), [quickly(retry_on=OSError, max_attempts=1), quickly(retry_on=[KeyError])]),
    ],
)
def test_a_node_is_tried_again_and_streams_one_update(drive, error, policy):
    node = Flaky(error, error)
    assert drive(line(Log, node, retry_policy=policy).compile()).stream({}) == [{"a": {"log": ["worked"]}}]
    assert node.attempts == [1, 2, 3]


@pytest.mark.parametrize(
    ("error", "attempts"), [(ValueError(), [1]), (HttpError(404), [1]), (ConnectionError(), [1, 2])]
)
def test_a_bug_is_not_retried_and_attempts_run_out(drive, error, attempts):
    node = Flaky(error, error)
    with pytest.raises(type(error)):
        drive(line(Log, node, retry_policy=quickly(max_attempts=2)).compile()).invoke({})
    assert node.attempts == attempts


def test_the_wait_grows_to_its_bound():
    policy = RetryPolicy(initial_interval=1, backoff_factor=3, max_interval=10, jitter=False)
    assert [policy.delay(failures) for failures in (1, 2, 3, 4, 5000)] == [1, 3, 9, 10, 10]


def test_a_failing_edge_is_retried_with_its_node_whose_writes_count_once(drive):
    edge = Flaky(ConnectionError())
    builder = line(Log, says("a"), retry_policy=quickly())
    builder.add_conditional_edges("a", lambda state, runtime: edge(state, runtime) and END)
    assert (drive(builder.compile()).invoke({}), edge.attempts) == ({"log": ["a"]}, [1, 2])


def test_a_retry_repeats_neither_an_action_nor_a_question(drive, journal, office):
    flaky = Flaky(ConnectionError())

    def node(state, runtime):
        office.note(interrupt("What?"))
        return flaky(state, runtime)

    graph = drive(line(Log, node, retry_policy=quickly()).compile(journal))
    graph.invoke({}, THREAD)
    assert (graph.invoke(Command(resume="milk"), THREAD), office.did) == ({"log": ["worked"]}, ["note milk"])


def test_an_error_names_its_node_and_shows_in_the_snapshot(drive, journal):
    graph = drive(line(One, inc, boom).compile(journal))
    with pytest.raises(ValueError, match="boom\nDuring task with name 'b'"):
        graph.invoke({"x": 0}, THREAD)
    assert [(task.name, task.error) for task in graph.get_state(THREAD).tasks] == [("b", "ValueError('boom')")]


def test_a_node_that_raises_cancellation_itself_has_failed(drive, journal):
    async def node(state):
        raise asyncio.CancelledError

    with pytest.raises(NodeCancelledError, match="Node 'a'"):
        drive(line(Log, node).compile(journal)).invoke({}, THREAD)
    assert [run.status for run in journal.runs()] == ["failed"]


def test_a_handler_runs_after_the_last_retry_in_place_of_the_node_and_its_edges(drive):
    node = Flaky(*[ConnectionError()] * 3)
    graph = line(Log, node, boom, retry_policy=quickly(), error_handler=report).compile()
    assert drive(graph).stream({}) == [{"__error_handler__a": {"log": [("a", "ConnectionError")]}}]
    assert node.attempts == [1, 2, 3]


def test_a_handler_may_ask_and_go_elsewhere(drive, journal, office):
    def handler(state):
        return Command(update={"log": [office.mail("ops")]}, goto="b")

    graph = drive(line(Log, boom, error_handler=handler).add_node("b", says("b")).compile(journal))
    (asked,) = graph.invoke({}, THREAD)["__interrupt__"]
    assert graph.invoke(Command(resume={asked.id: Approve()}), THREAD) == {"log": ["sent", "b"]}


def test_a_handlers_own_error_ends_the_run(drive):
    with pytest.raises(ZeroDivisionError):
        drive(line(Log, boom, error_handler=lambda state: 1 / 0).compile()).invoke({})


def test_defaults_serve_nodes_added_before_or_after_that_have_none_of_their_own(drive):
    before, after = Flaky(ConnectionError()), Flaky(ConnectionError())
    builder = line(Log, before).set_node_defaults(retry_policy=quickly()).set_node_defaults(error_handler=report)
    builder.add_node("b", after, retry_policy=quickly(max_attempts=1)).add_edge("a", "b")
    assert drive(builder.compile()).stream({}) == [
        {"a": {"log": ["worked"]}},
        {"__default_error_handler__": {"log": [("b", "ConnectionError")]}},
    ]


@pytest.mark.parametrize(
    ("timeout", "kind"), [(0.01, "run"), (timedelta(seconds=0.01), "run"), (TimeoutPolicy(idle_timeout=0.01), "idle")]
)
def test_a_timeout_says_which_it_was(drive, timeout, kind):
    with pytest.raises(NodeTimeoutError) as caught:
        drive(line(Log, forever, timeout=timeout).compile()).invoke({})
    assert (caught.value.node, caught.value.kind, caught.value.timeout) == ("a", kind, 0.01)


def test_a_send_brings_its_own_timeout_and_a_timeout_is_retried_and_handled(drive):
    builder = StateGraph(Log).add_node(forever, timeout=3600, retry_policy=quickly(), error_handler=report)
    graph = builder.set_conditional_entry_point(lambda state: Send("forever", {}, timeout=0.01)).compile()
    assert drive(graph).invoke({}) == {"log": [("forever", "NodeTimeoutError")]}


@pytest.mark.parametrize(
    ("sign", "refresh_on", "kind"),
    [("beat", "heartbeat", "run"), ("write", "auto", "run"), ("write", "heartbeat", "idle")],
)
def test_a_sign_of_life_puts_off_the_idle_timeout(drive, monkeypatch, sign, refresh_on, kind):
    clock = SimpleNamespace(now=1.0, time=lambda: 1.0, monotonic=lambda: clock.now)
    for module in ("attempts", "frame", "runtime"):
        monkeypatch.setattr(f"lockgate.graph.{module}.time", clock)

    async def node(state, runtime):
        clock.now += 0.04
        runtime.heartbeat() if sign == "beat" else runtime.stream_writer(1)
        clock.now += 0.04
        if kind == "run":  # The clock stands still past the first idle deadline, and then jumps past the run's.
            await asyncio.sleep(0.1)
            clock.now += 100
        await forever(state)

    policy = TimeoutPolicy(run_timeout=50, idle_timeout=0.05, refresh_on=refresh_on)
    with pytest.raises(NodeTimeoutError) as caught:
        drive(line(Log, node, timeout=policy).compile()).invoke({})
    assert caught.value.kind == kind


def test_a_step_that_outlasts_step_timeout_names_what_still_ran(drive, hold):
    graph = line(Log, lambda state: hold()).compile()
    graph.step_timeout = 0.01
    with pytest.raises(StepTimeoutError, match="still ran a"):
        drive(graph).invoke({})


class Cached:
    """A graph of one cached node, with the inputs that it really ran on."""

    def __init__(self, policy=None, **options):
        self.ran, self.now = [], 0
        cache = InMemoryCache(clock=lambda: self.now, **options)
        self.graph = line(One, self.node, cache_policy=policy or CachePolicy()).compile(cache=cache)

    def node(self, state):
        self.ran.append(state["x"])
        return {"x": [state["x"]]}


def test_a_cached_result_is_marked_and_cannot_be_changed_through_an_earlier_one(drive):
    cached = Cached()
    drive(cached.graph).invoke({"x": 1})["x"].append("changed")
    assert drive(cached.graph).stream({"x": 1}) == [{"a": {"x": [1]}, "__metadata__": {"cached": True}}]
    assert cached.ran == [1]


def test_an_entry_serves_one_user_and_one_key_until_it_expires_or_is_cleared(drive):
    cached = Cached(CachePolicy(key_func=lambda state: str(state["x"] % 2), ttl=10))
    graph = drive(cached.graph)
    for x, user in ((1, "ada"), (3, "ada"), (2, "ada"), (5, "bob")):
        graph.invoke({"x": x}, user=user)
    cached.now = 10
    graph.invoke({"x": 7}, user="ada")
    graph.clear_cache(["a"])
    graph.invoke({"x": 9}, user="ada")
    assert cached.ran == [1, 2, 5, 7, 9]


def test_a_full_cache_drops_the_entry_used_longest_ago(drive):
    cached = Cached(max_entries=2)
    for x in (1, 2, 1, 3, 1, 2):
        drive(cached.graph).invoke({"x": x})
    assert cached.ran == [1, 2, 3, 2]


def test_a_cached_node_still_leads_on_and_still_taints(drive, journal, office):
    builder = line(Log, lambda state: {"log": [office.inbox()]}, cache_policy=CachePolicy())
    builder.add_node("b", lambda state: office.note("milk")).add_conditional_edges("a", lambda state: "b")
    graph = drive(builder.compile(journal, cache=InMemoryCache()))
    for thread in ("first", "second"):
        assert [asked.value.tool for asked in graph.invoke({}, {"thread_id": thread})["__interrupt__"]] == ["note"]
    assert office.did == ["inbox"]


def test_clearing_needs_a_cache():
    with pytest.raises(UsageError, match="no cache"):
        line(One, inc).compile().clear_cache()
