"""One user's threads in a server's storage, of which a tenth wait for an answer.

The oldest and the newest, which the pages show, have really run. The rest have their keys and their rows in the
server's tables, and no records. Each piece but the first is done twenty times, or once if it must visit all threads.
"""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from starlette.testclient import TestClient

from lockgate import Journal, User
from lockgate.server.access.roles import SCOPES
from lockgate.server.app import build
from lockgate.server.http.front import Front
from lockgate.server.project import describe
from lockgate.server.running import chores, crons
from lockgate.server.running.attempt import Attempt
from lockgate.server.running.supervisor import Supervisor
from lockgate.server.settings import ServerSettings
from lockgate.server.site import Site

USER = User("owner", ["admin"])
TARGETS = [f"{Path(__file__).parents[1] / 'served.py'}:{name}" for name in ("step", "pause")]
REAL, REPEATS = 60, 20

ENDED_RUNS = """INSERT INTO lockgate_runs
                (id, thread, position, tenant, owner, graph, status, due, created, updated, body)
                SELECT 'run ' || thread, thread, 1, tenant, owner, graph, 'success', created, created, created, body
                FROM lockgate_served WHERE thread > ?"""
QUESTIONS = """INSERT INTO lockgate_asks SELECT thread, 'ask ' || thread, tenant, 'user:' || owner, 0, ?, NULL
               FROM lockgate_served WHERE thread > ? AND thread % 10 = 0"""


def opened(folder: Path) -> Site:
    return Site(Journal(f"sqlite:///{folder / 'journal.db'}"), describe(TARGETS), ServerSettings())


def fill(site: Site, count: int) -> None:
    with site.annex.transaction():
        for number in range(count):
            site.threads.create(f"filler {number}", USER, {"number": number}, graph="step")
        site.annex.run(ENDED_RUNS, REAL)
        site.annex.run(QUESTIONS, time.time(), REAL)


def threads(size: int, folder: Path) -> Iterator[str | None]:
    os.environ["BENCHMARK_LIBRARY"] = "lockgate"
    site = opened(folder)
    site.accounts.add(USER, by=USER)
    front = Front(site, Supervisor(site.project, 0, site.bell, lambda: None, lambda pid: False), "http://testserver")
    key, _ = site.accounts.create_key(USER, by=USER, scopes=SCOPES)

    def call(route: str, body: object = None) -> Any:
        return client.request(*route.split(), json=body).raise_for_status().json()

    def work(id: str) -> None:
        Attempt(site, site.runs.claim(id, "the benchmark"), lambda: None).carry_out()
        assert site.runs.find(id).status == "success"

    def run(graph: str) -> None:
        work(call("POST /runs", {"assistant_id": graph, "input": {"n": 1}, "on_completion": "keep"})["run_id"])

    def answer(id: str) -> None:
        work(call(f"POST /approvals/{id}", {"type": "answer", "value": 1})["run_id"])

    def repeated(name: str, act: Callable[[], object], wanted: object = None) -> str:
        for _ in range(REPEATS):
            assert act() == wanted, name
        return name

    def found(body: object) -> int:
        return len(call("POST /threads/search", body))

    with TestClient(build(front), headers={"X-Api-Key": key}) as client:
        for _ in range(REAL):
            run("pause")
        fill(site, size - 2 * REAL)
        for _ in range(REAL):
            run("step")
        waiting = [request["id"] for request in call(f"GET /approvals?limit={REPEATS}")]
        yield None
        again = opened(folder)
        again.accounts.first_link()
        again.close()
        yield "start-up"
        yield repeated("one more run", lambda: run("step"))
        yield repeated("a page of a search", lambda: found({}), 10)
        yield repeated("a search by id", lambda: found({"ids": ["filler 7"]}), 1)
        yield repeated("a page of the list", lambda: len(call("GET /threads?limit=10")), 10)
        yield repeated("a page of the inbox", lambda: len(call("GET /approvals?limit=10")), 10)
        yield repeated("an answer, and its run", lambda: answer(waiting.pop()))
        yield repeated("usage", lambda: call("GET /usage")["user"], USER.id)
        yield repeated("a page of the audit trail", lambda: len(call("GET /audit?limit=10&newest_first=true")), 10)
        for chore in (chores.start_due, chores.rescue, chores.end_unwanted, crons.fire_due, chores.tidy):
            repeated(chore.__name__, lambda chore=chore: chore(site))
        yield "the sweeps of runs, schedules and what has had its time"
        chores.follow_answers(site)
        yield "the sweep for answers (visits all that wait)"
        assert call("POST /threads/count", {}) == size + REPEATS
        yield "counting (visits all)"
        assert found({"metadata": {"number": 0}}) == 1
        yield "a search by metadata, which is sealed (visits all)"
    site.close()


JOBS = {"threads on a server": (10_000, threads)}
