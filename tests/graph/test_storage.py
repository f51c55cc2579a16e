"""Threads that outlive the code that wrote them, values that must come back exactly, and threads that are long."""

import operator
from collections import OrderedDict
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum
from typing import Annotated, TypedDict

import pytest
from graph.kit import THREAD, Log, One, asks, inc, line, says

from lockgate import CodecError, Command, StateGraph, UsageError, interrupt
from lockgate.journal.codec import Codec

from support.stored import count_to, drop_bookmark, rows_read


class Size(Enum):
    LARGE = "L"


@dataclass
class Item:
    size: Size


class Old(TypedDict):
    name: str
    item: Item


class New(TypedDict):
    title: str


def paused(schema, journal, **options):
    """A graph that waits at its one node, which then hands back the state that it sees."""
    return line(schema, lambda state, writer: interrupt("?") and writer(state)).compile(journal, **options)


def seen_on_resuming(graph):
    (state,) = graph.stream(Command(resume=True), THREAD, stream_mode="custom")
    return state


def test_a_thread_opens_after_its_schema_gained_a_key_and_lost_one_with_its_class(drive, journal):
    @dataclass
    class Later:
        name: str
        notes: Annotated[list, operator.add]
        level: int = 3

    drive(paused(Old, journal)).invoke({"name": "Ada", "item": Item(Size.LARGE)}, THREAD)
    later = drive(paused(Later, journal))
    assert [snapshot.values for snapshot in later.get_state_history(THREAD, limit=1)] == [{"name": "Ada", "notes": []}]
    assert seen_on_resuming(later) == Later("Ada", [], 3)


def test_the_history_opens_too_and_a_lost_key_comes_back_with_its_schema(drive, journal):
    old = drive(line(Old, lambda state: {"item": Item(Size.LARGE)}).compile(journal))
    old.invoke({"name": "Ada"}, THREAD)
    new = drive(line(New, lambda state: {"title": "Dr"}).compile(journal))
    new.invoke({}, THREAD)
    assert [snapshot.values for snapshot in new.get_state_history(THREAD)] == [{"title": "Dr"}, *[{}] * 5]
    assert old.get_state(THREAD).values == {"name": "Ada", "item": Item(Size.LARGE)}


def test_the_history_opens_when_an_input_held_a_class_that_is_gone(drive, journal):
    drive(line(Old, lambda state: None).compile(journal)).invoke({"item": Item(Size.LARGE)}, THREAD)
    history = drive(line(New, lambda state: None).compile(journal)).get_state_history(THREAD)
    assert [snapshot.values for snapshot in history] == [{}, {}, {}]


def rename(values):
    return {"title": values.pop("name"), **values} if "name" in values else values


def test_migrate_gets_the_lost_keys_and_its_result_is_stored_with_the_next_step(drive, journal):
    drive(paused(Old, journal)).invoke({"name": "Ada", "item": Item(Size.LARGE)}, THREAD)
    migrating = drive(paused(New, journal, migrate=rename))
    assert migrating.get_state(THREAD).values == {"title": "Ada"} == seen_on_resuming(migrating)
    assert journal.export("t")["state"] == {"title": "Ada"}


def test_a_migration_that_returns_nothing_loses_nothing(drive, journal):
    drive(paused(Old, journal)).invoke({"name": "Ada"}, THREAD)
    with pytest.raises(UsageError, match="Return the state's values"):
        seen_on_resuming(drive(paused(New, journal, migrate=lambda values: None)))
    assert seen_on_resuming(drive(paused(Old, journal))) == {"name": "Ada"}


def test_a_key_whose_class_is_gone_names_both(drive, journal):
    class Plain(TypedDict):
        item: dict

    drive(paused(Old, journal)).invoke({"item": Item(Size.LARGE)}, THREAD)
    with pytest.raises(CodecError, match=r"(?=.*'item')(?=.*(Item|Size))"):
        drive(paused(Plain, journal)).get_state(THREAD)


def test_a_thread_that_waits_at_a_lost_node_says_so_and_takes_new_input(drive, journal):
    drive(line(Log, says("a"), asks("?")).compile(journal)).invoke({}, THREAD)
    shorter = drive(line(Log, says("again")).compile(journal))
    with pytest.raises(UsageError, match="waits at the node 'b'"):
        shorter.invoke(Command(resume=1), THREAD)
    assert shorter.invoke({}, THREAD) == {"log": ["a", "again"]}


def test_a_changed_reducer_does_not_change_what_is_stored(drive, journal):
    class Reversed(TypedDict):
        log: Annotated[list, lambda old, new: new + old]

    drive(line(Log, says(1), says(2)).compile(journal)).invoke({}, THREAD)
    assert drive(line(Reversed, says(3)).compile(journal)).invoke({}, THREAD) == {"log": [3, 1, 2]}


def test_a_thread_refuses_a_graph_of_another_name(drive, journal):
    drive(line(One, inc).compile(journal, name="first")).invoke({"x": 0}, THREAD)
    with pytest.raises(UsageError, match="belongs to 'first'"):
        drive(line(One, inc).compile(journal, name="second")).invoke({"x": 0}, THREAD)


@pytest.mark.parametrize(
    "value",
    [Size.LARGE, Item(Size.LARGE), {1}, (1, (2,)), Decimal("1.10"), date(2030, 1, 2), OrderedDict(b=1, a=2)],
    ids=repr,
)
def test_a_value_comes_back_exactly_after_a_pause(drive, journal, value):
    class State(One, Old): ...

    drive(paused(State, journal)).invoke({"x": value}, THREAD)
    assert repr(seen_on_resuming(drive(paused(State, journal)))) == repr({"x": value})


def test_a_value_that_would_not_is_refused_and_the_thread_keeps_its_last_step(drive, journal):
    class Odd(dict): ...

    with pytest.raises(CodecError, match=r"(?=.*'x')(?=.*Odd)"):
        drive(line(One, inc, lambda state: {"x": Odd()}).compile(journal)).invoke({"x": 0}, THREAD)
    assert drive(line(One, inc, inc).compile(journal)).invoke(None, THREAD) == {"x": 2}


def test_a_thread_pruned_while_it_waits_resumes_whole(drive, journal):
    graph = drive(line(StateGraph(Log), says(1), says(2), asks("?")).compile(journal))
    (asked,) = graph.invoke({}, THREAD)["__interrupt__"]
    journal.prune("t")
    assert [snapshot.interrupts for snapshot in graph.get_state_history(THREAD)] == [(asked,)]
    assert graph.invoke(Command(resume=3), THREAD) == {"log": [1, 2, 3]}


@pytest.fixture
def read(monkeypatch):
    return rows_read(monkeypatch)


def test_a_long_thread_is_read_and_goes_on_from_its_last_few_hundred_records(drive, journal, read):
    graph, config = count_to(journal, 1500)
    acts = [
        lambda: drive(graph).update_state(config, {"n": 1498}),
        lambda: drive(graph).invoke(None, config),
        lambda: drive(graph).get_state(config),
    ]
    for act in acts:
        drop_bookmark(journal)
        read.clear()
        latest = act()
        assert 0 < len(read) < 500
    assert latest.metadata["step"] == 1503
    read.clear()
    assert len(drive(graph).get_state_history(config, limit=3)) == 3
    assert drive(graph).get_state(latest.parent_config).values["n"] == 1499
    assert len(read) < 1500


def test_a_history_is_whole_across_a_snapshot_and_decodes_a_growing_list_once(journal, monkeypatch):
    graph, config = count_to(journal, 450, line="x" * 100)
    decoded, decode = [], Codec.decode
    monkeypatch.setattr(Codec, "decode", lambda *args: decoded.append(len(args[1])) or decode(*args))

    history = list(graph.get_state_history(config))

    assert [snapshot.metadata["step"] for snapshot in history] == list(range(450, -2, -1))
    assert [snapshot.values["lines"] for snapshot in history[:-1]] == [["x" * 100] * n for n in range(450, -1, -1)]
    assert [s.tasks[0].result for s in history[1:-1]] == [{"n": n, "lines": ["x" * 100]} for n in range(450, 0, -1)]
    assert sum(decoded) < 10 * 450 * 100


def test_a_snapshot_that_is_changed_changes_no_other(journal):
    graph, config = count_to(journal, 3, line="x" * 100)
    history = graph.get_state_history(config)

    next(history).values["lines"].clear()

    assert next(history).values["lines"] == ["x" * 100] * 2
