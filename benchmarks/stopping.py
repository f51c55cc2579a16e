"""Measures how long a stop takes, wherever the run is, and what an isolated call costs.

    python benchmarks/stopping.py

Times are wall-clock milliseconds, from the call of `stop`. See docs/stopping.md.
"""

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import TypedDict

from lockgate import START, Agent, Journal, Limits, RetryPolicy, RunStopped, StateGraph, entrypoint, task, tool
from lockgate.core.model import AsyncModel
from lockgate.isolation.confinement import why_unconfined
from lockgate.isolation.processes import close_idle
from lockgate.testing import ScriptedModel, call

ROUNDS = 5
STOPPER = """
import sys, time, lockgate
journal = lockgate.Journal()
print(flush=True)
for line in sys.stdin:
    print(time.time(), flush=True)
    journal.stop(line.strip())
"""


class State(TypedDict):
    x: int


def announce():
    Path(os.environ["BENCH_FLAG"]).touch()


def blocks(state=None):
    announce()
    time.sleep(2)


def spins(state=None):
    announce()
    while True:
        sum(n for n in range(1000))


async def awaits(state=None):
    announce()
    await asyncio.sleep(60)


def fails(state):
    announce()
    raise ConnectionError


class SlowModel(AsyncModel):
    complete = acomplete = staticmethod(awaits)


def with_tool(fn, **options):
    return Agent(ScriptedModel([call("slow"), "Done."]), tools=[tool(fn, name="slow", effect="write", **options)])


def delegating(agent):
    return Agent(ScriptedModel([call("inner", task="Go"), "Done."]), tools=[agent.as_tool(name="inner")])


def graph_of(journal, *nodes, **options):
    builder = StateGraph(State)
    for index, node in enumerate(nodes):
        builder.add_node(f"n{index}", node, **options).add_edge(START, f"n{index}")
    return builder.compile(checkpointer=journal)


def cases(journal):
    job = task(blocks)
    return {
        "model call": Agent(SlowModel()),
        "async tool": with_tool(awaits),
        "sync tool, running Python": with_tool(spins),
        "sync tool, blocked": with_tool(blocks),
        "isolated tool": with_tool(blocks, isolate=True, env="BENCH_FLAG"),
        "a sub-agent's tool": delegating(with_tool(blocks)),
        "a retry's sleep": graph_of(journal, fails, retry_policy=RetryPolicy(initial_interval=60)),
        "async node": graph_of(journal, awaits),
        "sync node, running Python": graph_of(journal, spins),
        "parallel sync nodes, blocked": graph_of(journal, blocks, blocks),
        "`@task`, blocked": entrypoint(journal)(lambda _: job().result()),
        "lone sync node, blocked": graph_of(journal, blocks),
    }


def run(target, thread, is_async):
    with suppress(RunStopped):
        if isinstance(target, Agent):
            asyncio.run(target.arun("Go", thread=thread)) if is_async else target.run("Go", thread=thread)
        else:
            config = {"configurable": {"thread_id": thread}}
            asyncio.run(target.ainvoke({"x": 0}, config)) if is_async else target.invoke({"x": 0}, config)


def time_to_stop(journal, target, is_async, stop):
    """Until the run's end is in the journal."""
    flag, thread = Path(os.environ["BENCH_FLAG"]), os.urandom(8).hex()
    flag.unlink(missing_ok=True)
    runner = threading.Thread(target=run, args=(target, thread, is_async))
    runner.start()
    while not flag.exists():
        time.sleep(0.005)
    time.sleep(0.02)
    began = stop(thread)
    runner.join()
    return list(journal.records(thread))[-1].time - began


def time_to_call(isolate, calls):
    """The median time of a direct call through the gate, and that of the first."""
    job, times = tool(lambda n: n + 1, name="job", effect="read", isolate=isolate), []

    def node(state):
        for n in range(calls):
            began = time.perf_counter()
            job(n)
            times.append(time.perf_counter() - began)

    close_idle()
    graph_of(None, node).invoke({"x": 0}, limits=Limits(tool_calls=calls))
    return statistics.median(times), times[0]


def measure(journal, stopper):
    def here(thread):
        began = time.time()
        journal.stop(thread)
        return began

    def elsewhere(thread):
        print(thread, file=stopper.stdin, flush=True)
        return float(stopper.stdout.readline())

    print("| the run is in | sync | async | sync, from another process |\n|---|---|---|---|")
    for name, target in cases(journal).items():
        ways = (False, here), (True, here), (False, elsewhere)
        worst = [max(time_to_stop(journal, target, *way) for _ in range(ROUNDS)) for way in ways]
        print(f"| {name} | {' | '.join(f'{seconds * 1000:.0f}' for seconds in worst)} |", flush=True)
    print(f"\nThe worst of {ROUNDS}. Confinement: {why_unconfined() or 'bubblewrap'}.")
    warm, cold = map(statistics.median, zip(*(time_to_call(True, 300) for _ in range(ROUNDS)), strict=True))
    plain = statistics.median(time_to_call(False, 300)[0] for _ in range(ROUNDS))
    print(f"A call: {plain * 1000:.2f} in process, {warm * 1000:.2f} in a warm worker, {cold * 1000:.0f} in a new one.")


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(LOCKGATE_HOME=folder, BENCH_FLAG=f"{folder}/flag")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with Journal() as journal, subprocess.Popen([sys.executable, "-c", STOPPER], **pipes) as stopper:
            stopper.stdout.readline()
            measure(journal, stopper)


if __name__ == "__main__":
    main()
