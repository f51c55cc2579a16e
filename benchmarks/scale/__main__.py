"""Whether anything grows faster than the work: each job runs at its usual size, and at ten times that.

    python benchmarks/scale [TOPIC ...]

Every other file here is a topic. Its `JOBS` maps a label to the usual size and a generator function, which takes a size
and an empty folder. The function does one piece of work after another, checks each result, and yields the piece's name
as it ends, or None after preparations that are not to be measured.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
FACTOR = 10


def measure(topic: str, label: str, size: int) -> dict[str, tuple[float, float]]:
    """The CPU seconds of each piece of a job, and this process's peak megabytes by its end."""
    _, job = import_module(topic).JOBS[label]
    costs = {}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOCKGATE_HOME"] = str(Path(folder, "home"))
        start = time.process_time()
        for piece in job(size, Path(folder)):
            if piece is not None:
                costs[piece] = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            start = time.process_time()
    return costs


def measure_apart(topic: str, label: str, size: int) -> dict[str, tuple[float, float]]:
    command = [sys.executable, str(HERE), "--one", topic, label, str(size)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def main(topics: list[str]) -> None:
    print(f"| job | piece | usual size | {FACTOR} times that | growth | peak memory |\n|---|---|--:|--:|--:|--:|")
    for topic in topics or sorted(file.stem for file in HERE.glob("[!_]*.py")):
        for label, (size, _) in import_module(topic).JOBS.items():
            usual, large = measure_apart(topic, label, size), measure_apart(topic, label, size * FACTOR)
            job = f"{size * FACTOR:,} {label}"
            for piece, (seconds, megabytes) in large.items():
                before = usual[piece][0]
                times = f"{before * 1000:,.1f} ms | {seconds * 1000:,.1f} ms | {seconds / before:.1f}"
                print(f"| {job} | {piece} | {times} | {megabytes:,.0f} MB |", flush=True)
                job = ""


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--one", topic, label, size]:
            print(json.dumps(measure(topic, label, int(size))))
        case topics:
            main(topics)
