"""The graphs that both servers serve. `BENCHMARK_LIBRARY` says whose classes they are made of."""

import asyncio
import importlib
import os
from typing import TypedDict

if os.environ["BENCHMARK_LIBRARY"] == "lockgate":
    from lockgate import START, StateGraph, interrupt
else:
    START, StateGraph = (getattr(importlib.import_module("langgraph.graph"), name) for name in ("START", "StateGraph"))
    interrupt = importlib.import_module("langgraph.types").interrupt


class State(TypedDict):
    n: int


async def wait_for_go(state: State) -> State:
    while not await asyncio.to_thread(os.path.exists, os.environ["BENCHMARK_GO"]):
        await asyncio.sleep(0.5)
    return {"n": state["n"] + 1}


def _of(node):
    return StateGraph(State).add_node("only", node).add_edge(START, "only").compile()


step = _of(lambda state: {"n": state["n"] + 1})
held = _of(wait_for_go)
pause = _of(lambda state: {"n": state["n"] + interrupt("How much?")})
