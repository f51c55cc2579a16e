"""The application of the tests with many machines. Its effects, and what it waits for, are files in `SERVED_DIR`."""

import operator
import os
import time
from itertools import cycle
from pathlib import Path
from typing import Annotated, TypedDict

from lockgate import END, START, StateGraph, tool
from lockgate.journal import leases

# Processes with different homes pass for being on different machines, and so cannot tell that the other is dead.
leases._machine = lambda: os.environ["LOCKGATE_HOME"]

_FOLDER = Path(os.environ["SERVED_DIR"])
_spots = cycle(["within", "between"])


def _record(name, line):
    with (_FOLDER / name).open("a") as file:
        file.write(f"{line}\n")


def _hold(gate, order, spot):
    _record(f"{gate}.held", f"{os.getpid()} {spot} {order}")
    while not (_FOLDER / f"{gate}.open").exists():
        time.sleep(0.02)


@tool(effect="write")
def book(order: str, step: str, gate: str = "") -> None:
    """Nothing would keep this from happening twice, if it were called twice."""
    _record("effects", f"{order} {step}")
    if gate:
        _hold(gate, order, "within")


class State(TypedDict, total=False):
    """With a `gate` the run waits there, at its `spot`: within its second effect, or between that and the first."""

    order: str
    gate: str
    spot: str
    done: Annotated[list, operator.add]


def reserve(state):
    book(state["order"], "reserve")
    return {"done": ["reserve"], "spot": state.get("gate") and (state.get("spot") or next(_spots))}


def charge(state):
    if state["spot"] == "between":
        _hold(state["gate"], state["order"], "between")
    book(state["order"], "charge", state["gate"] if state["spot"] == "within" else "")
    return {"done": ["charge"]}


def ship(state):
    book(state["order"], "ship")
    return {"done": ["ship"]}


_graph = StateGraph(State).add_sequence([reserve, charge, ship])
orders = _graph.add_edge(START, "reserve").add_edge("ship", END).compile()
