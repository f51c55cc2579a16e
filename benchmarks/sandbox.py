"""Measures what a sandbox costs to start, and how far a job gets past a limit before it is killed.

    python benchmarks/sandbox.py

Each runaway stops by itself at 1 GB or 300 processes. See docs/sandbox.md.
"""

import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from lockgate import Agent
from lockgate.isolation.sandbox import Bubblewrap, Job, SandboxLimits
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox import full_python, shell

STARTS, RUNAWAYS, FILES = 30, 5, 10_000

# Each prints how much it has, after every step.
HOG = "held = []\nfor n in range(1, 1025): held.append(b'x' * 2**20); print(n)"
FILLER = "for n in range(1, 1025): open(str(n), 'wb').write(bytes(2**20)); print(n)"
TREE = "import os, time\nfor n in range(2, 301): print(n) if os.fork() else (time.sleep(5), os._exit(0))"
LOOP = "import time\nwhile (n := time.process_time()) < 5: sum(range(50_000)); print(round(n, 2))"


def timed(what, fn):
    fn()
    times = []
    for _ in range(STARTS):
        began = time.perf_counter()
        fn()
        times.append((time.perf_counter() - began) * 1000)
    print(f"| {what} | {statistics.median(times):.0f} | {min(times):.0f} |")


def turn(tool, **arguments):
    agent = Agent(ScriptedModel([call(tool.name, **arguments), "Done."]), tools=[tool])
    return lambda: agent.run("Go")


def furthest(code, **limit):
    reached = []
    for _ in range(RUNAWAYS):
        with tempfile.TemporaryDirectory() as folder:
            job = Job([sys.executable, "-ISuc", code], folder=folder, limits=SandboxLimits(**limit))
            reached.append(float(Bubblewrap().run(job).stdout.split()[-1]))
    [(name, most)] = limit.items()
    print(f"| `{name}` | {most} | {max(reached):g} |")


def main():
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as full:
        os.environ["LOCKGATE_HOME"] = home
        for number in range(FILES):
            Path(full, str(number)).touch()
        print("| milliseconds | median | best |\n|---|---|---|")
        timed("`true` in a new sandbox", lambda: Bubblewrap().run(Job(["true"])))
        timed(f"the same, in a folder of {FILES:,} files", lambda: Bubblewrap().run(Job(["true"], folder=full)))
        timed('an agent\'s run that calls `shell("true")`', turn(shell(), command="true"))
        timed('an agent\'s run that calls `full_python("pass")`', turn(full_python(), code="pass"))
        print("\n| limit | set to | the furthest that a runaway got |\n|---|---|---|")
        furthest(HOG, memory_mb=256)
        furthest(FILLER, disk_mb=256)
        furthest(TREE, processes=64)
        furthest(LOOP, cpu_seconds=1)


if __name__ == "__main__":
    main()
