"""Many runs with side effects, on two servers and three workers, while everything that can fail does."""

import os
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support.fleet import STEPS, Fleet, freeze
from support.serving import place_at, until

pytestmark = pytest.mark.postgres

WAVE = 100
# Each worker holds its runs within an effect and between two by turns, so of four, one of three has both kinds.
HELD = range(30, 34)


class Load:
    """Sends runs to the servers by turns, as a client would: until each is accepted."""

    def __init__(self, fleet, senders):
        self._fleet, self._senders, self.orders = fleet, senders, []
        self.person = fleet.place.person(scopes="all")
        self._clients = [fleet.place.client(one.url, headers={"X-Api-Key": self.person.key}) for one in fleet.servers]

    @contextmanager
    def wave(self):
        """While runs are being sent, gives a gate, a process that has runs there, and all the runs that are there."""
        gate, first = self._fleet.place.gate(), len(self.orders)
        self.orders += [f"order-{first + number}" for number in range(WAVE)]
        sent = self._senders.map(lambda n: self._send(first + n, gate.name if n in HELD else ""), range(WAVE))
        self._fleet.place.person()  # It is noted, under the lock of the whole journal.
        until(lambda: len(self._fleet.held(gate)) >= len(HELD), "reaching the gate")
        held = self._fleet.held(gate)
        yield gate, Counter(one.pid for one in held).most_common(1)[0][0], held
        gate.open()
        list(sent)

    def _send(self, number, gate):
        order, client = self.orders[number], self._clients[number % 2]
        body = {"assistant_id": "orders", "input": {"order": order, "gate": gate}, "if_not_exists": "create"}

        def is_accepted():
            reply = client.post(f"/threads/{order}/runs", json=body, headers={"Idempotency-Key": order})
            assert reply.status_code in (200, 503), reply.text
            return reply.status_code == 200

        until(is_accepted, "acceptance")


def test_every_run_finishes_or_pauses_as_unknown_and_no_effect_repeats(tmp_path, postgres, postgres_server):
    with place_at(tmp_path, postgres) as place, ThreadPoolExecutor(4) as senders:
        fleet = Fleet(place, runs_per_worker=20)
        fleet.up(servers=2, workers=3)
        load, lost = Load(fleet, senders), []

        with load.wave() as (gate, pid, held), postgres_server.stopped("immediate"):
            gate.open()
            cut_off = held

        with load.wave() as (gate, pid, held):  # Its own machine knows that it is dead.
            os.kill(pid, signal.SIGKILL)
            lost += [one for one in held if one.pid == pid]

        with load.wave() as (gate, pid, held):  # Here and below, only the leases tell.
            wake = freeze(frozen := fleet.owner_of(pid))
            lost += [one for one in held if one.pid == pid]

        with load.wave() as (gate, pid, held):
            fleet.lose(fleet.owner_of(pid))
            lost += [one for one in held if one.pid == pid]

        with load.wave() as (gate, pid, held), postgres_server.stopped("fast"):
            gate.open()
            cut_off += held

        open_runs = "SELECT 1 FROM lockgate_runs WHERE status IN ('waiting', 'offered', 'running')"
        until(lambda: not fleet.query(open_runs), "the end of all runs")
        wake()
        assert frozen.end() == 0  # It ends only once its runs have.

        named = "lockgate_runs run JOIN lockgate_threads ON lockgate_threads.id = thread"
        rows = fleet.query(f"SELECT name, run.status, crashes, lockgate_threads.status FROM {named}")
        assert sorted(row[:2] for row in rows) == sorted((order, "success") for order in load.orders)
        assert len(load.orders) == 500
        assert [effect for effect, times in Counter(place.lines("effects")).items() if times > 1] == []

        requests = load.person.http.get("/approvals", params={"limit": 1000}).json()
        unknown = {request["thread_id"]: request["args"]["step"] for request in requests}
        assert {request["kind"] for request in requests} == {"unknown_outcome"}
        for order, _, _, status in rows:
            assert status == ("paused" if order in unknown else "done")
            known = STEPS.index(unknown[order]) if order in unknown else len(STEPS)
            assert fleet.effects(order) in (STEPS[:known], STEPS[: known + 1])

        crashes = {row[0]: row[2] for row in rows}
        assert min(Counter(one.spot for one in lost)[spot] for spot in ("within", "between")) >= 3
        for one in lost:
            assert crashes[one.order] > 0
            assert (unknown.get(one.order), fleet.effects(one.order)) == ("charge", STEPS[:2]) or one.spot == "between"
        assert any(one.order not in unknown for one in lost), "No lost run went on to its end."
        assert any(one.order not in unknown for one in cut_off), "No run outlasted the database."
        assert fleet.query("SELECT sum(runs) FROM lockgate_spend") == [(500,)]
        with place.journal() as journal:
            assert journal.verify().ok
