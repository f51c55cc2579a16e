"""Keeps a real `lockgate serve` under a steady mixed load, and fails if it grows or gives a wrong answer.

    python benchmarks/soak.py [--minutes 10] [--visitors 1] [--journal URL]

Each visitor is a new user, who signs in, makes a key, does everything in `Visitor.ACTS` on new threads, and leaves.
The server's processes are sampled twice a second. The first third of the time is for warming up, in which pools and
caches fill. The median of the last third may then be no more than `ALLOWED` above that of the second.
"""

import argparse
import asyncio
import statistics
import sys
import time
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

import httpx2
import psutil
from server import Server, started, starting

TARGETS = ("step", "held", "pause", "failing", "mailer")
MOST_AT_ONCE, PATIENCE_SECONDS, SAMPLE_SECONDS = 8, 120, 0.5
PASSWORD_EVERY = 10
FLOW = {
    "lockgate_flow": 1,
    "name": "Greeter",
    "nodes": [
        {"id": "ask", "type": "chat_input"},
        {"id": "words", "type": "prompt", "values": {"template": "Hello, {name}"}},
        {"id": "say", "type": "chat_output"},
    ],
    "edges": [{"from": "ask.message", "to": "words.name"}, {"from": "words.text", "to": "say.input"}],
}


class Sample(NamedTuple):
    megabytes: float
    descriptors: float
    threads: float
    processes: float


# Threads and connections come and go with the requests that happen to overlap.
ALLOWED = Sample(megabytes=8, descriptors=MOST_AT_ONCE, threads=MOST_AT_ONCE, processes=0)


def says(text: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": text}]}


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise AssertionError(f"expected {wanted!r}, and got {got!r}")


class Client(httpx2.AsyncClient):
    """A client that counts its requests, and checks each one's status."""

    sent = 0

    def __init__(self, server: Server) -> None:
        address = f"http://127.0.0.1:{server.port}"
        super().__init__(base_url=address, timeout=PATIENCE_SECONDS, verify=False, trust_env=False)

    async def call(self, route: str, body: object = None, status: int = 200, **more: Any) -> Any:
        Client.sent += 1
        reply = await self.request(*route.split(), json=body, **more)
        if reply.status_code != status:
            raise AssertionError(f"{route} gave {reply.status_code}, not {status}: {reply.text[:300]}")
        return reply.json() if reply.headers.get("content-type") == "application/json" else reply.text

    async def sign_in(self, link: str) -> None:
        await self.call(f"GET /auth/link?{link.partition('?')[2]}", status=303)
        self.headers["X-CSRF-Token"] = (await self.call("GET /auth/me"))["csrf_token"]


class Visitor:
    """One user's stay."""

    def __init__(self, client: Client, number: int, shared_flow: str) -> None:
        self.client, self.call, self.n, self.shared_flow = client, client.call, number, shared_flow

    async def stay(self, admin: Client, name: str) -> None:
        await admin.call("POST /users", {"user": name, "roles": ["editor"]})
        await self.client.sign_in((await admin.call(f"POST /users/{name}/link"))["link"])
        key = await self.call("POST /keys", {"scopes": ["read", "run", "approve", "edit"]})
        await self.leave_login(name)
        self.client.headers["X-Api-Key"] = key["key"]
        for act in self.ACTS:
            await act(self)

    async def leave_login(self, name: str) -> None:
        if self.n % PASSWORD_EVERY == 0:
            password = f"the password of {name}"
            await self.call("PUT /auth/password", {"new": password}, 204)
            me = await self.call("POST /auth/login", {"user": name, "password": password})
            self.client.headers["X-CSRF-Token"] = me["csrf_token"]
        await self.call("POST /auth/logout", status=204)

    def run_of(self, assistant: str, **more: Any) -> dict[str, Any]:
        return {"assistant_id": assistant, "input": {"n": self.n}, "if_not_exists": "create", **more}

    async def wait(self) -> None:
        expect(await self.call("POST /runs/wait", self.run_of("step")), {"n": self.n + 1})

    async def join(self) -> None:
        run = await self.call("POST /threads/background/runs", self.run_of("step"))
        expect(await self.call(f"GET /threads/background/runs/{run['run_id']}/join"), {"n": self.n + 1})

    async def stream(self) -> None:
        body = self.run_of("mailer", input=says(f"visitor {self.n}"), stream_mode=["messages", "values"])
        expect(f'"You said: visitor {self.n}"' in await self.call("POST /runs/stream", body), True)

    async def drop_stream(self) -> None:
        async with self.client.stream(
            "POST", "/runs/stream", json=self.run_of("held", on_disconnect="cancel")
        ) as reply:
            expect(await anext(reply.aiter_lines()), "event: metadata")
        await self.expect_stopped(reply.headers["content-location"])

    async def stop(self) -> None:
        run = await self.call("POST /threads/stopped/runs", self.run_of("held"))
        expect(await self.call("POST /threads/stopped/stop"), {"cancelled": 1})
        await self.expect_stopped(f"/threads/stopped/runs/{run['run_id']}")

    async def expect_stopped(self, run: str) -> None:
        await self.call(f"GET {run}/join")
        expect((await self.call(f"GET {run}"))["status"], "interrupted")

    async def approve(self) -> None:
        await self.call("POST /threads/mail/runs/wait", self.run_of("mailer", input=says("mail")))
        [request] = await self.call("GET /approvals")
        answered = await self.call(f"POST /approvals/{request['id']}", {"type": "approve"})
        state = await self.call(f"GET /threads/mail/runs/{answered['run_id']}/join")
        expect(state["messages"][-1]["content"], "Result: sent")

    async def leave_paused(self) -> None:
        expect("__interrupt__" in await self.call("POST /threads/paused/runs/wait", self.run_of("pause")), True)

    async def fail(self) -> None:
        expect((await self.call("POST /runs/wait", self.run_of("failing")))["__error__"]["error"], "ValueError")

    async def chat(self) -> None:
        reply = await self.call("POST /v1/chat/completions", {"model": "mailer", **says(f"chat {self.n}")})
        expect(reply["choices"][0]["message"]["content"], f"You said: chat {self.n}")

    async def run_flows(self) -> None:
        own = await self.call("POST /flows", {"flow": FLOW})
        for flow in (own["flow_id"], self.shared_flow):
            reply = await self.call("POST /api/v2/workflows", {"flow_id": flow, "input_value": str(self.n)})
            expect(reply["output"]["text"], f"Hello, {self.n}")

    async def look_around(self) -> None:
        expect(len(await self.call("GET /threads")), 4)
        await self.call("GET /threads/mail/steps")
        await self.call("GET /usage")
        await self.call("DELETE /threads/background", status=204)

    async def blunder(self) -> None:
        await self.call("GET /usage", status=401, headers={"X-Api-Key": f"lgk_{self.n}_wrong"})
        await self.call("POST /runs", status=422, content=b'{"assistant_id": ')
        await self.call("POST /runs", self.run_of(f"nobody-{self.n}"), 422)
        await self.call(f"GET /threads/never-{self.n}", status=404)
        await self.call(f"GET /nowhere/{self.n}", status=404)

    ACTS = (wait, join, stream, drop_stream, stop, approve, leave_paused, fail, chat, run_flows, look_around, blunder)


def sample(server: Server) -> Sample:
    processes = server.processes()
    return Sample(server.megabytes(), sum(one.num_fds() for one in processes), server.threads(), len(processes))


def median(samples: list[Sample]) -> Sample:
    return Sample(*map(statistics.median, zip(*samples, strict=True)))


async def watch(server: Server, seconds: float, wrong: list[str]) -> list[Sample]:
    """Sample the server, and print a row for each minute."""
    samples: list[Sample] = []
    began = time.monotonic()
    print("| minute | requests | wrong | memory | descriptors | threads | processes |\n|--:|--:|--:|--:|--:|--:|--:|")
    for minute in count(1):
        first, sent, faults = len(samples), Client.sent, len(wrong)
        while len(samples) == first or time.monotonic() < began + min(minute * 60, seconds):
            with suppress(psutil.NoSuchProcess):
                samples.append(sample(server))
            await asyncio.sleep(SAMPLE_SECONDS)
        megabytes, *counts = median(samples[first:])
        cells = [minute, f"{Client.sent - sent:,}", len(wrong) - faults, f"{megabytes:.1f} MB", *map(round, counts)]
        print(f"| {' | '.join(map(str, cells))} |", flush=True)
        if minute * 60 >= seconds:
            break
    return samples


async def soak(server: Server, seconds: float, visitors: float) -> list[str]:
    """What went wrong."""
    await starting(server)
    wrong: list[str] = []
    room, mark = asyncio.Semaphore(MOST_AT_ONCE), f"{time.time_ns():x}"
    server.command("users", "add", f"admin-{mark}", "--role", "admin")

    async def visit(number: int) -> None:
        try:
            async with Client(server) as client:
                await Visitor(client, number, flow).stay(admin, f"visitor-{mark}-{number}")
        except Exception as error:
            wrong.append(f"Visitor {number}: {error!r}")
        finally:
            room.release()

    async with Client(server) as admin, asyncio.TaskGroup() as tasks:
        await admin.sign_in(server.command("users", "link", f"admin-{mark}"))
        flow = (await admin.call("POST /flows", {"flow": FLOW}))["flow_id"]
        await admin.call(f"PUT /flows/{flow}/shares", {"shares": [{"audience": "role:editor", "level": "run"}]})
        watching, numbers = tasks.create_task(watch(server, seconds, wrong)), count()
        while not watching.done():
            await room.acquire()
            tasks.create_task(visit(next(numbers)))
            await asyncio.sleep(1 / visitors)
    return wrong + growth(watching.result())


def growth(samples: list[Sample]) -> list[str]:
    third = len(samples) // 3
    figures = zip(Sample._fields, median(samples[third:-third]), median(samples[-third:]), ALLOWED, strict=True)
    return [f"The {what} grew from {old:.0f} to {new:.0f}." for what, old, new, most in figures if new - old > most]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--visitors", type=float, default=1, help="how many come each second")
    parser.add_argument("--journal", help="a Postgres URL, in place of a new SQLite file; it needs LOCKGATE_KEY")
    given = parser.parse_args()
    with started("lockgate", None, given.journal, TARGETS) as server:
        faults = asyncio.run(soak(server, given.minutes * 60, given.visitors))
    print("", *faults[-20:] or ["All is flat, and every answer was right."], sep="\n")
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
