import threading

from lockgate import Approve, User
from lockgate.server.native.halt import Halting
from lockgate.server.running import chores, crons
from lockgate.server.running.worker import Worker

from support.fronts import on_both_databases
from support.serving import says, until
from support.sites import USER
from support.studios import exact, ok, refusal, start


@on_both_databases
def test_a_halt_cancels_its_tenants_runs_and_lets_nothing_start(fronts):
    server, other = fronts(), fronts()
    http, admin, foreign = server.http, other.admin(), server.client(User("u2", ["runner"], "other"))
    start(http, "agent", says("mail ada@example.com"), "asks")
    server.site.work()
    [request] = ok(http.get("/approvals"))
    ok(http.post("/runs/crons", json={"assistant_id": "echo", "schedule": "* * * * *", "input": {}}))
    start(http, "echo", {})
    start(foreign, "echo", {})

    halt = exact(Halting, ok(admin.put("/halt", json={"reason": "A drill"})))
    server.site.journal.clock.advance(61)
    crons.fire_due(server.site)

    assert (halt["cancelled"], halt["by"], ok(http.get("/halt"))["reason"]) == (1, "boss", "A drill")
    assert not ok(foreign.get("/halt"))["is_halted"]
    assert [(run.place.owner.id, run.status) for run in server.site.work()] == [("u2", "success")]
    assert "A drill" in refusal(http.post("/runs", json={"assistant_id": "echo", "input": {}}), 409)
    assert "A drill" in refusal(http.post(f"/approvals/{request['id']}", json={"type": "approve"}), 409)
    assert "A drill" in refusal(http.post("/threads/asks/state", json={"values": says("Go on")}), 409)
    assert "A drill" in crons.of(server.site, USER)[0].error

    ok(admin.delete("/halt"), 204)
    ok(http.post(f"/approvals/{request['id']}", json={"type": "approve"}))
    assert [run.status for run in server.site.work()] == ["success"]
    notes = ok(admin.get("/audit/notes", params={"event": ["halted", "halt lifted"]}))
    assert [(note["event"], note["actor"]) for note in notes] == [("halted", "user:boss"), ("halt lifted", "user:boss")]


def test_workers_heed_a_halt_whatever_reached_the_queue(fronts, tmp_path, monkeypatch):
    monkeypatch.setattr("lockgate.server.running.attempt.CAPPED_SECONDS", 1e-9)
    server = fronts()
    site, boss = server.site, User("boss")
    start(server.http, "agent", says("mail ada@example.com"), "asks")
    site.work()
    raced = start(server.http, "echo", {})["run_id"]
    site.halts.begin(boss, "")
    site.journal.answer(site.journal.pending(by=USER)[0], Approve(), by=USER)
    chores.follow_answers(site)

    for id in site.runs.offered(site.graphs, 10):
        site.claim(id).carry_out()

    assert (site.runs.find(raced).error[0], (tmp_path / "mail").exists()) == ("Halted", False)
    site.halts.lift(boss)
    chores.start_due(site)
    site.work()
    assert (tmp_path / "mail").read_text() == "ada@example.com\n"


def test_a_halt_stops_a_run_that_another_servers_worker_is_at(fronts, tmp_path):
    server, other = fronts(), fronts()
    worker = Worker(server.site)
    threading.Thread(target=worker.work, daemon=True).start()
    try:
        id = start(server.http, "steps", {"gate": "g"})["run_id"]
        until((tmp_path / "g.reached").exists)

        ok(other.admin().put("/halt", json={}))

        until(lambda: server.site.runs.find(id).status == "interrupted", "the stop")
    finally:
        (tmp_path / "g.open").touch()
        worker.close()
    assert server.site.values("steps")["log"] == ["first"]
