"""Measures what a call of `python()` costs through the gate, on a SQLite journal.

    python benchmarks/code_tool.py

Times are milliseconds. CPU time is this process's, without the worker's. See docs/code.md.
"""

import asyncio
import os
import statistics
import sys
import tempfile
import time
from typing import TypedDict

from lockgate import START, Limits, StateGraph, tool
from lockgate.core.messages import ToolCall
from lockgate.gate.gate import perform
from lockgate.gate.scope import current
from lockgate.isolation.drivers import ASYNC, SYNC, finish
from lockgate.isolation.sandbox import Bubblewrap
from lockgate.journal.journal import Journal
from lockgate.toolbox.code import python, workers

CALLS = 300
TARGET_MS = 5
LIMITS = Limits(tool_calls=10**6, repeats=10**6)


class State(TypedDict):
    x: int


@tool(effect="read")
def double(number: int) -> int:
    return 2 * number


async def timed(made, code, count, driver, before):
    """The wall and CPU time of each of `count` calls, made as a model's are."""
    call, times = ToolCall(made.name, f'{{"code": "{code}"}}'), []
    for _ in range(count):
        before()
        wall, cpu = time.perf_counter(), time.process_time()
        await perform(made.operation(call), current.get(), driver)
        times.append((1000 * (time.perf_counter() - wall), 1000 * (time.process_time() - cpu)))
    return times[1:]


def measure(name, made, code, *, count=CALLS, is_async=False, before=lambda: None):
    times = []

    def node(state):
        times.extend(finish(timed(made, code, count + 1, SYNC, before)))

    async def anode(state):
        times.extend(await timed(made, code, count + 1, ASYNC, before))

    with Journal() as journal:
        builder = StateGraph(State).add_node("calls", anode if is_async else node).add_edge(START, "calls")
        graph, args = builder.compile(checkpointer=journal), ({"x": 0}, {"configurable": {"thread_id": name}})
        if is_async:
            asyncio.run(graph.ainvoke(*args, limits=LIMITS))
        else:
            graph.invoke(*args, limits=LIMITS)
    walls, cpus = zip(*times, strict=True)
    median, tail = statistics.median(walls), statistics.quantiles(walls, n=20, method="inclusive")[-1]
    print(f"{name:<36}{median:>8.2f}{tail:>8.2f}{statistics.mean(cpus):>8.2f}")
    return median


def main():
    sandbox = Bubblewrap()
    plain, with_tools = python(sandbox=sandbox), python(tools=[double], sandbox=sandbox)
    print(f"{'':<36}{'median':>8}{'p95':>8}{'CPU':>8}")
    warm = [
        measure("warm", plain, "sum(range(100))"),
        measure("warm, async", plain, "sum(range(100))", is_async=True),
    ]
    measure("warm, with one tool call", with_tools, "double(1)")
    measure("warm, with ten tool calls", with_tools, "[double(n) for n in range(10)]", count=100)
    measure("cold, with a new sandbox", plain, "sum(range(100))", count=10, before=workers.close_idle)
    workers.close_idle()
    if max(warm) >= TARGET_MS:
        sys.exit(f"A warm call should take under {TARGET_MS} ms.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["LOCKGATE_HOME"] = home
        main()
