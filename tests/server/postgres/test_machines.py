"""Two servers and separate workers, all connected as a role that can neither rewrite the trail nor make a table."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest
from langgraph_sdk.errors import ConflictError

from support.fleet import STEPS, Fleet, freeze
from support.serving import PATIENCE, place_at, says, until

pytestmark = pytest.mark.postgres

ALL_STEPS = ["first", "second", "third"]


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, postgres_server):
    with place_at(tmp_path_factory.mktemp("fleet"), postgres_server.new_database()) as place:
        role, url = postgres_server.new_role(place.url)
        granted = place.run("journal", "grant", role, "--server")
        assert granted.returncode == 0, granted.stderr
        fleet = Fleet(place, url)
        fleet.up(servers=2, workers=2)
        yield fleet


@pytest.fixture
def person(fleet):
    return fleet.place.person(scopes="all")


@pytest.fixture
def sdks(fleet, person):
    return [person.sdk_at(server.url) for server in fleet.servers]


def hold(fleet, sdk, spot):
    """A run of `orders` that waits at a gate. Gives that, its thread, its id and the `lockgate worker` that has it."""
    gate, thread = fleet.place.gate(), sdk.threads.create()["thread_id"]
    run = sdk.runs.create(thread, "orders", input={"order": thread, "gate": gate.name, "spot": spot})["run_id"]
    [held] = until(lambda: fleet.held(gate), "reaching the gate")
    return gate, thread, run, fleet.owner_of(held.pid)


def test_a_stream_that_begins_on_one_server_goes_on_from_the_other(fleet, person, sdks):
    gate, thread, created = fleet.place.gate(), person.thread(), []
    options = {"input": {"gate": gate.name}, "stream_mode": "updates", "on_disconnect": "continue"}
    stream = sdks[0].runs.stream(thread, "steps", on_run_created=created.append, **options)
    early = [next(stream), next(stream)]
    stream.close()

    stream = sdks[1].runs.join_stream(thread, created[0]["run_id"], last_event_id=early[-1].id)
    gate.open()
    parts = early + list(stream)

    assert [part.id for part in parts] == ["1", "2", "3", "4"]
    assert [name for part in parts[1:] for name in part.data] == ALL_STEPS


def test_a_stop_at_one_server_ends_the_run_that_is_followed_at_the_other(fleet, person, sdks):
    _, thread, run, _ = hold(fleet, sdks[1], "between")
    stream = sdks[1].runs.join_stream(thread, run)
    next(stream)

    assert person.http.post(f"/threads/{thread}/stop").json() == {"cancelled": 1}

    list(stream)
    assert sdks[1].runs.get(thread, run)["status"] == "interrupted"
    assert fleet.effects(thread) == ["reserve"]


@pytest.mark.parametrize(("strategy", "accepted"), [("reject", 1), ("enqueue", 2)])
def test_of_two_inputs_at_once_one_runs_and_the_other_queues_or_is_refused(fleet, person, sdks, strategy, accepted):
    gate, thread = fleet.place.gate(), person.thread()
    options = {"input": {"gate": gate.name}, "multitask_strategy": strategy}
    with ThreadPoolExecutor(2) as senders, fleet.starting_line(2):
        sent = [senders.submit(sdk.runs.create, thread, "steps", **options) for sdk in sdks]
    runs = [one.result()["run_id"] for one in sent if not isinstance(one.exception(), ConflictError)]
    gate.reached()

    assert [run["status"] for run in sdks[0].runs.list(thread)] == ["pending", "running"][-accepted:]
    gate.open()
    for run in runs:
        sdks[1].runs.join(thread, run)
    assert sdks[0].threads.get_state(thread)["values"]["log"] == ALL_STEPS * accepted


def test_a_cron_that_every_machine_finds_due_fires_once(fleet, person, sdks):
    thread = person.thread()
    id = sdks[0].crons.create_for_thread(thread, "echo", schedule="0 0 29 2 *", input={"log": []})["cron_id"]

    with fleet.place.journal() as journal:
        cards = journal.cards("crons")
        with fleet.starting_line(len(fleet.servers) + len(fleet.crew)):
            cards.put(cards.get(id)._replace(due=1.0))
        until(lambda: cards.get(id).due > 1, "firing")
    with fleet.starting_line(0):  # It comes after all who were waiting.
        [run] = sdks[1].runs.list(thread)

    assert sdks[1].runs.join(thread, run["run_id"]) == {"log": ["echo"]}


def test_a_thread_is_rolled_back_approved_searched_shared_and_erased(fleet, person, sdks):
    thread, reader, gate = person.thread(metadata={"topic": "mail"}), fleet.place.person(), fleet.place.gate()
    run = sdks[0].runs.create(thread, "agent", input=says(f"note oops {gate.name}"))["run_id"]
    gate.reached()
    sdks[1].runs.cancel(thread, run, action="rollback", wait=True)
    gate.open()

    sdks[1].runs.wait(thread, "agent", input=says("mail bob@example.com"))
    found = sdks[0].threads.search(metadata={"topic": "mail"}, status="interrupted", sort_by="status")
    assert [one["thread_id"] for one in found] == [thread]
    [request] = person.http.get("/approvals").json()
    run = person.http.post(f"/approvals/{request['id']}", json={"type": "approve"}).json()["run_id"]
    messages = sdks[1].runs.join(thread, run)["messages"]
    assert [message["content"] for message in messages] == ["mail bob@example.com", "", "sent", "Result: sent"]

    person.http.put(f"/threads/{thread}/shares", json={"audiences": [f"user:{reader.id}"]}).raise_for_status()
    assert reader.sdk.threads.get_state(thread)["values"]["messages"] == messages
    sdks[1].threads.delete(thread)
    assert sdks[0].threads.search() == []


def test_a_worker_drains_whichever_of_its_threads_gets_the_signal(fleet, sdks):
    gate, thread, run, worker = hold(fleet, sdks[0], "within")
    [child], before = worker.workers(), set(fleet.query("SELECT id FROM procrastinate_workers"))

    # Linux gives a signal to the thread whose id it was sent to.
    os.kill(psutil.Process(child).threads()[1].id, signal.SIGTERM)
    until(lambda: before - set(fleet.query("SELECT id FROM procrastinate_workers")), "the end of fetching")
    os.kill(psutil.Process(worker.process.pid).threads()[1].id, signal.SIGTERM)
    gate.open()

    assert worker.process.wait(PATIENCE) == 0
    fleet.lose(worker)
    assert sdks[1].runs.join(thread, run)["done"] == fleet.effects(thread) == STEPS


def test_a_frozen_worker_wakes_to_find_itself_fenced_off(fleet, person, sdks):
    gate, thread, run, worker = hold(fleet, sdks[0], "between")
    wake = freeze(worker)
    try:
        gate.open()
        fleet.skip_leases()
        assert sdks[1].runs.join(thread, run)["done"] == STEPS
    finally:
        wake()

    until(lambda: "another has taken over" in worker.log, "the refusal of its next effect")
    assert fleet.effects(thread) == STEPS
    assert sdks[0].runs.get(thread, run)["status"] == "success"


def test_a_dead_workers_run_resumes_elsewhere_and_asks_about_the_effect_that_it_was_in(fleet, person, sdks):
    _, thread, run, worker = hold(fleet, sdks[0], "within")
    fleet.lose(worker)
    fleet.skip_leases()

    sdks[1].runs.join(thread, run)
    [request] = person.http.get("/approvals").json()
    assert (request["kind"], request["args"]["step"]) == ("unknown_outcome", "charge")

    run = person.http.post(f"/approvals/{request['id']}", json={"type": "happened"}).json()["run_id"]
    assert sdks[1].runs.join(thread, run)["done"] == fleet.effects(thread) == STEPS
