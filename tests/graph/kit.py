"""Small states, nodes and graphs for tests to build on."""

import operator
from itertools import pairwise
from typing import Annotated, Any, TypedDict

from lockgate import START, RetryPolicy, StateGraph, interrupt

THREAD = {"configurable": {"thread_id": "t"}}
OTHER = {"configurable": {"thread_id": "other"}}


class One(TypedDict):
    x: Any


class Log(TypedDict):
    log: Annotated[list, operator.add]


def inc(state):
    return {"x": state["x"] + 1}


def boom(state):
    raise ValueError("boom")


def says(*words):
    """A node that adds these to the log."""
    return lambda state: {"log": list(words)}


def asks(question):
    """A node that adds the answer to the log."""
    return lambda state: {"log": [interrupt(question)]}


def quickly(**options):
    """A retry policy that does not wait."""
    return RetryPolicy(initial_interval=0, jitter=False, **options)


def line(schema, *nodes, **node_options):
    """A builder whose nodes, named a, b, c and so on, run one after another. `schema` may be a builder."""
    builder = schema if isinstance(schema, StateGraph) else StateGraph(schema)
    for (before, name), node in zip(pairwise([START, *"abcdef"]), nodes, strict=False):
        builder.add_node(name, node, **node_options).add_edge(before, name)
    return builder


def fan(schema, **nodes):
    """A builder whose nodes all run in the first step."""
    builder = StateGraph(schema)
    for name, node in nodes.items():
        builder.add_node(name, node).add_edge(START, name)
    return builder


def steps_of(history):
    """The step, source and next nodes of each snapshot."""
    return [(snapshot.metadata["step"], snapshot.metadata["source"], snapshot.next) for snapshot in history]


def questions(result):
    """The values of the interrupts in what `invoke` returned."""
    return [asked.value for asked in result["__interrupt__"]]
