"""Puts the same load on `lockgate serve` and on `langgraph dev`, and prints what each costs.

    python benchmarks/server.py [--peer PATH/TO/langgraph] [--journal URL]

Both run with their defaults, and share the machine's cores with this program. See docs/speed.md.
"""

import argparse
import asyncio
import json
import os
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import httptools
import psutil

SERVED = Path(__file__).with_name("served.py")
LOCKGATE = [sys.executable, "-m", "lockgate"]
CALLERS, STREAMS, PAUSED = 32, 1_000, 10_000
LOAD_SECONDS, MOST_SECONDS = 20, 180
QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}


class Connection:
    """An HTTP client that costs next to nothing, so that the cores go to the server."""

    def __init__(self, server: "Server") -> None:
        self._server, self._streams = server, None

    async def begin(self, method: str, path: str, body: object = None) -> None:
        """Send a request, and read the head of its reply."""
        self._streams = self._streams or await asyncio.open_connection("127.0.0.1", self._server.port)
        data = b"" if body is None else json.dumps(body).encode()
        head = f"Host: localhost\r\nX-Api-Key: {self._server.key}\r\nContent-Type: application/json"
        self._streams[1].write(
            f"{method} {path} HTTP/1.1\r\n{head}\r\nContent-Length: {len(data)}\r\n\r\n".encode() + data
        )
        self._parser, self._body, self._stage = httptools.HttpResponseParser(self), b"", 0
        await self._read_until(1)
        if (status := self._parser.get_status_code()) != 200:
            raise ConnectionError(f"{path} gave {status}: {(await self.rest()).decode()}")

    async def rest(self) -> bytes:
        await self._read_until(2)
        return self._body

    async def call(self, method: str, path: str, body: object = None) -> dict:
        await self.begin(method, path, body)
        return json.loads(await self.rest())

    def close(self) -> None:
        if self._streams:
            self._streams[1].close()

    def on_headers_complete(self) -> None:
        self._stage = 1

    def on_body(self, chunk: bytes) -> None:
        self._body += chunk

    def on_message_complete(self) -> None:
        self._stage = 2

    async def _read_until(self, stage: int) -> None:
        while self._stage < stage:
            if not (data := await self._streams[0].read(65536)):
                raise ConnectionError("The server hung up.")
            self._parser.feed_data(data)


class Server:
    """A server's processes, all counted together."""

    def __init__(self, process: subprocess.Popen, port: int, key: str, folder: Path) -> None:
        self._root, self.port, self.key, self.folder = psutil.Process(process.pid), port, key, folder

    def command(self, *args: str) -> str:
        """What a `lockgate` command prints, in the server's environment."""
        return command_in(self._root.environ(), *args)

    def processes(self) -> list[psutil.Process]:
        return [self._root, *self._root.children(recursive=True)]

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:4]) for process in self.processes())

    def megabytes(self) -> float:
        return sum(process.memory_info().rss for process in self.processes()) / 1e6

    def threads(self) -> int:
        return sum(process.num_threads() for process in self.processes())


def command_in(env: dict[str, str], *args: str) -> str:
    return subprocess.run([*LOCKGATE, *args], env=env, check=True, capture_output=True, text=True).stdout.strip()


@contextmanager
def started(
    library: str, peer: str | None, journal: str | None, targets: Sequence[str] = ("step", "held", "pause")
) -> Iterator[Server]:
    graphs = {name: f"{SERVED}:{name}" for name in targets}
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as free:
        folder, port, key = Path(name), free.getsockname()[1], ""
        free.close()
        (folder / "langgraph.json").write_text(json.dumps({"dependencies": ["."], "graphs": graphs}))
        env = os.environ | QUIET | {"BENCHMARK_LIBRARY": library, "BENCHMARK_GO": f"{name}/go", "LOCKGATE_HOME": name}
        env |= {"LOCKGATE_JOURNAL": journal} if journal else {}
        command = [peer, "dev", "--no-browser", "--no-reload", "--n-jobs-per-worker", "100"]
        if library == "lockgate":
            key = command_in(env, "keys", "create", "--user", "load")
            command = [*LOCKGATE, "serve", "--config", "langgraph.json"]
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, "--port", str(port)], cwd=folder, env=env, **quiet) as process:
            server = Server(process, port, key, folder)
            try:
                yield server
            finally:
                for one in server.processes():
                    with suppress(psutil.NoSuchProcess):
                        one.kill()


async def repeat(
    server: Server, act: Callable[[Connection, int], Awaitable[None]], most: int, seconds: float
) -> list[float]:
    """Have several callers `act` until it was done `most` times, or the time is up. Gives how long each took."""
    numbers, times, deadline = count(), [], time.monotonic() + seconds

    async def caller() -> None:
        connection = Connection(server)
        while (number := next(numbers)) < most and (began := time.monotonic()) < deadline:
            await act(connection, number)
            times.append(time.monotonic() - began)
        connection.close()

    await asyncio.gather(*(caller() for _ in range(CALLERS)))
    return times


async def starting(server: Server) -> dict[str, str]:
    deadline = time.monotonic() + MOST_SECONDS
    while time.monotonic() < deadline:
        connection = Connection(server)
        with suppress(OSError):
            await connection.call("GET", "/ok")
            break
        connection.close()
        await asyncio.sleep(0.05)
    seconds = server.cpu_seconds()
    assert await connection.call("POST", "/runs/wait", {"assistant_id": "step", "input": {"n": 0}}) == {"n": 1}
    connection.close()
    await asyncio.sleep(5)
    return {"CPU time until healthy": f"{seconds:.2f} s", "memory when idle": f"{server.megabytes():.0f} MB"}


async def running(server: Server) -> dict[str, str]:
    async def run(connection: Connection, n: int) -> None:
        assert await connection.call("POST", "/runs/wait", {"assistant_id": "step", "input": {"n": n}}) == {"n": n + 1}

    began, cpu = time.monotonic(), server.cpu_seconds()
    times = await repeat(server, run, 10**9, LOAD_SECONDS)
    rate, each = len(times) / (time.monotonic() - began), (server.cpu_seconds() - cpu) / len(times)
    middle, slow = statistics.median(times), statistics.quantiles(times, n=100)[-1]
    return {
        f"one-step runs a second, from {CALLERS} callers": f"{rate:.0f}",
        "CPU time for each": f"{each * 1e3:.1f} ms",
        "time for each: median / 99th percentile": f"{middle * 1e3:,.0f} / {slow * 1e3:,.0f} ms",
    }


async def streaming(server: Server) -> dict[str, str]:
    streams = [Connection(server) for _ in range(STREAMS)]

    async def begin(_: Connection, n: int) -> None:
        await streams[n].begin("POST", "/runs/stream", {"assistant_id": "held", "input": {"n": n}})

    assert len(await repeat(server, begin, STREAMS, MOST_SECONDS)) == STREAMS
    await asyncio.sleep(3)
    memory, probe, began = server.megabytes(), Connection(server), time.monotonic()
    for _ in range(100):
        await probe.call("GET", "/ok")
    answer = (time.monotonic() - began) / 100
    (server.folder / "go").touch()
    bodies = await asyncio.gather(*(stream.rest() for stream in streams))
    for connection in (probe, *streams):
        connection.close()
    whole = sum(b'{"n":%d}' % (n + 1) in body for n, body in enumerate(bodies))
    return {
        f"{STREAMS:,} open streams: how many ended whole": f"{whole:,}",
        "memory while they were open": f"{memory:.0f} MB",
        "time for a health check meanwhile": f"{answer * 1e3:.1f} ms",
    }


async def pausing(server: Server) -> dict[str, str]:
    def thread(n: int) -> str:
        return f"/threads/00000000-0000-4000-8000-{n:012}"

    async def pause(connection: Connection, n: int) -> None:
        body = {"assistant_id": "pause", "input": {"n": n}, "if_not_exists": "create"}
        assert "__interrupt__" in await connection.call("POST", f"{thread(n)}/runs/wait", body)

    await repeat(server, lambda connection, n: pause(connection, PAUSED + n), 300, MOST_SECONDS)
    await asyncio.sleep(5)
    memory, threads = server.megabytes(), server.threads()
    paused = len(await repeat(server, pause, PAUSED, MOST_SECONDS))
    await asyncio.sleep(5)
    grown, more, cpu = server.megabytes() - memory, server.threads() - threads, server.cpu_seconds()
    await asyncio.sleep(10)
    idle, connection = (server.cpu_seconds() - cpu) / 10, Connection(server)
    resumed = await connection.call(
        "POST", f"{thread(7)}/runs/wait", {"assistant_id": "pause", "command": {"resume": 1}}
    )
    connection.close()
    assert resumed == {"n": 8}
    return {
        f"runs paused, of {PAUSED:,}, within {MOST_SECONDS} s": f"{paused:,}",
        "memory and threads that they added": f"{grown:.1f} MB, {max(more, 0)}",
        "share of a core used while they wait": f"{idle:.1%}",
    }


def measure(library: str, peer: str | None, journal: str | None, loads: list[str]) -> dict[str, str]:
    """Each load gets a new server, so that none pays for what another left behind."""
    figures: dict[str, str] = {}
    for load in loads:
        with started(library, peer, journal) as server:
            figures = asyncio.run(starting(server)) | figures
            figures |= asyncio.run(LOADS[load](server))
    return figures


LOADS = {"runs": running, "streams": streaming, "pauses": pausing}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--load", action="append", choices=LOADS, help="only this load; repeatable")
    parser.add_argument("--peer", help="the `langgraph` program of langgraph-cli[inmem]")
    parser.add_argument("--journal", help="a Postgres URL, in place of a new SQLite file; it needs LOCKGATE_KEY")
    given = parser.parse_args()
    libraries = {"Lockgate": "lockgate"} | ({"`langgraph dev`": "langgraph"} if given.peer else {})
    columns = [measure(library, given.peer, given.journal, given.load or list(LOADS)) for library in libraries.values()]
    print(f"| | {' | '.join(libraries)} |\n|---|{'--:|' * len(libraries)}")
    for row in columns[0]:
        print(f"| {row} | {' | '.join(column[row] for column in columns)} |")


if __name__ == "__main__":
    main()
