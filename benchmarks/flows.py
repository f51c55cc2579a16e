"""Runs one ChatInput → Prompt → ChatOutput flow over HTTP on `lockgate serve` and on Langflow, and prints the cost.

    python benchmarks/flows.py --peer PATH/TO/langflow

Both get the same Langflow export, cut from a starter in the peer's installation, and the same requests.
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
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx2
import psutil
from server import Connection, Server

ROUNDS, WARM_UP, RUNS = 5, 20, 60
STARTER = "lib/*/site-packages/langflow/initial_setup/starter_projects/Vector Store RAG.json"


def three_nodes(peer: Path) -> dict:
    """The starter without its search and its model."""
    flow = json.loads(next(peer.parents[1].glob(STARTER)).read_text())
    nodes = {node["data"].get("type"): node for node in flow["data"]["nodes"]}
    question, prompt, answer = (nodes[kind] for kind in ("ChatInput", "Prompt", "ChatOutput"))
    fields = prompt["data"]["node"]["template"]
    fields["template"]["value"], fields["context"]["value"] = "{context}: {question}", "You said"
    edges = flow["data"]["edges"]
    into = next(edge for edge in edges if (edge["source"], edge["target"]) == (question["id"], prompt["id"]))
    out_of = next(edge for edge in edges if edge["source"] == prompt["id"])
    last = next(edge for edge in edges if edge["target"] == answer["id"])
    last |= {"source": prompt["id"], "sourceHandle": out_of["sourceHandle"]}
    last["data"]["sourceHandle"] = out_of["data"]["sourceHandle"]
    return {"name": "Three nodes", "data": {"nodes": [question, prompt, answer], "edges": [into, last]}}


@contextmanager
def started(peer: Path | None, flow: dict) -> Iterator[tuple[Server, str]]:
    """Lockgate's server or the peer's, and the id of the flow on it."""
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as free:
        port, key = free.getsockname()[1], os.urandom(16).hex()
        free.close()
        env = os.environ | {"LOCKGATE_HOME": name, "HOME": name, "DO_NOT_TRACK": "true"}
        if peer:
            env |= {"LANGFLOW_CONFIG_DIR": name, "LANGFLOW_DATABASE_URL": f"sqlite:///{name}/langflow.db"}
            env |= {"LANGFLOW_AUTO_LOGIN": "true", "LANGFLOW_API_KEY_SOURCE": "env", "LANGFLOW_API_KEY": key}
            command, upload = [peer, "run", "--backend-only", "--host", "127.0.0.1"], "/api/v1/flows/"
        else:
            ours = [sys.executable, "-m", "lockgate"]
            for line in ("users add load --role editor", "keys create --user load --scope run --scope edit"):
                made = subprocess.run([*ours, *line.split()], env=env, check=True, capture_output=True)
            key, command, upload = made.stdout.decode().strip(), [*ours, "serve"], "/flows/import"
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([*command, "--port", str(port)], cwd=name, env=env, **quiet) as process:
            server = Server(process, port, key, Path(name))
            try:
                yield server, stored(server, process, upload, flow)
            finally:
                for one in server.processes():
                    with suppress(psutil.NoSuchProcess):
                        one.kill()


def stored(server: Server, process: subprocess.Popen, path: str, flow: dict) -> str:
    while process.poll() is None:
        with suppress(httpx2.TransportError):
            url = f"http://127.0.0.1:{server.port}{path}"
            reply = httpx2.post(url, json=flow, headers={"x-api-key": server.key}, timeout=120, trust_env=False)
            assert reply.is_success, reply.text
            return reply.json().get("id") or reply.json()["flows"][0]["flow_id"]
        time.sleep(0.5)
    raise SystemExit(f"{process.args[0]} ended before it served.")


async def run(server: Server, flow: str, count: int) -> tuple[float, float]:
    """The server's CPU time, and the time that a caller waits, for each of some runs in a row."""
    connection, cpu, began = Connection(server), server.cpu_seconds(), time.monotonic()
    for n in range(count):
        body = {"input_value": f"hello {n}", "input_type": "chat", "output_type": "chat"}
        reply = await connection.call("POST", f"/api/v1/run/{flow}", body | {"session_id": os.urandom(8).hex()})
        assert reply["outputs"][0]["outputs"][0]["results"]["message"]["text"] == f"You said: hello {n}"
    waited = time.monotonic() - began
    connection.close()
    await asyncio.sleep(1)  # Either may go on working after it has answered.
    return (server.cpu_seconds() - cpu) / count, waited / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path, required=True, help="the `langflow` program")
    peer = parser.parse_args().peer.absolute()
    flow = three_nodes(peer)
    with started(None, flow) as ours, started(peer, flow) as theirs:
        for server in (ours, theirs):
            asyncio.run(run(*server, WARM_UP))
        rounds = [[asyncio.run(run(*server, RUNS)) for server in (ours, theirs)] for _ in range(ROUNDS)]
        memory = [server.megabytes() for server, _ in (ours, theirs)]
    cpu, waited = ([statistics.median(each[side][at] for each in rounds) * 1e3 for side in (0, 1)] for at in (0, 1))
    print("| | Lockgate | Langflow | ratio |\n|---|--:|--:|--:|")
    rows = {"server CPU for a run, ms": cpu, "time for a run, ms": waited, "memory afterwards, MB": memory}
    for row, (one, other) in rows.items():
        print(f"| {row} | {one:,.1f} | {other:,.1f} | {other / one:.1f} |")


if __name__ == "__main__":
    main()
