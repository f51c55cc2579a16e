"""Runs outlive their workers and their server, and a worker that will not stop is killed."""

import os
import signal

import psutil
import pytest

from support.serving import TARGETS, place_at, says, until

ALL_STEPS = ["first", "second", "third"]


def is_gone(pid):
    return not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


@pytest.fixture(scope="module")
def rough(tmp_path_factory):
    """A server whose workers these tests may kill."""
    with place_at(tmp_path_factory.mktemp("rough")) as place:
        place.serve()
        yield place


def test_a_killed_workers_runs_go_on_and_no_effect_repeats(rough):
    person, gates = rough.person(scopes="all"), [rough.gate(), rough.gate()]
    sdk, plain, acting = person.sdk, person.thread(), person.thread()
    stream = sdk.runs.stream(plain, "steps", input={"gate": gates[0].name}, stream_mode="updates")
    events = [next(stream), next(stream)]
    run = sdk.runs.create(acting, "agent", input=says(f"note once {gates[1].name}"))["run_id"]
    worker = gates[0].reached()
    assert gates[1].reached() == worker != rough.server.process.pid

    os.kill(worker, signal.SIGKILL)

    assert gates[0].reached(2) != worker
    gates[0].open()
    events += stream
    assert [part.data.get("attempt") or next(iter(part.data)) for part in events] == [1, "first", 2, "second", "third"]
    [asked] = sdk.runs.join(acting, run)["__interrupt__"]
    assert asked["value"]["kind"] == "unknown_outcome"
    answer = {asked["id"]: {"type": "happened"}}
    assert "__interrupt__" not in sdk.runs.wait(acting, "agent", command={"resume": answer})
    assert rough.lines("notes") == ["once"]


def test_a_command_is_applied_once_though_its_worker_dies(rough):
    person, gate = rough.person(), rough.gate()
    thread = person.thread()
    person.sdk.runs.wait(thread, "steps", input={"gate": gate.name}, interrupt_before=["second"])
    run = person.sdk.runs.create(thread, "steps", command={"update": {"log": ["mine"]}})["run_id"]

    os.kill(gate.reached(), signal.SIGKILL)
    gate.open()

    assert person.sdk.runs.join(thread, run)["log"] == ["first", "mine", "second", "third"]


@pytest.mark.parametrize("how", ["sleep", "hog"])
def test_a_worker_that_a_stopped_run_will_not_release_hands_over_and_is_killed(rough, how):
    person, stuck, gate = rough.person(), rough.gate(), rough.gate()
    sdk, other, thread = person.sdk, person.thread(), person.thread()
    bystander = sdk.runs.create(other, "steps", input={"gate": gate.name})["run_id"]
    worker = gate.reached()
    run = sdk.runs.create(thread, "stuck", input={"gate": stuck.name, "data": how})["run_id"]
    assert stuck.reached() == worker

    sdk.runs.cancel(thread, run, wait=True)

    until(lambda: set(rough.server.workers()) - {worker}, "a new worker")
    gate.open()
    assert sdk.runs.join(other, bystander)["log"] == ALL_STEPS
    until(lambda: is_gone(worker), "the old worker's end")
    assert (sdk.runs.get(thread, run)["status"], len(rough.lines(f"{stuck.name}.reached"))) == ("interrupted", 1)


@pytest.mark.parametrize("how", ["kill", "end"])
def test_a_restart_loses_no_accepted_run_and_its_stream_goes_on(place, how):
    server = place.serve(runs_per_worker=1, drain_seconds=0.1)
    person, gate = place.person(), place.gate()
    sdk, thread = person.sdk, person.thread()
    stream = sdk.runs.stream(thread, "steps", input={"gate": gate.name}, stream_mode="updates", on_disconnect="cancel")
    events = [next(stream), next(stream)]
    worker = gate.reached()
    queued = [sdk.runs.create(None, "echo", input={"log": [n]}) for n in range(3)]

    assert getattr(server, how)() in (None, 0)
    until(lambda: is_gone(worker), "the worker's end")
    gate.open()
    place.serve(port=server.url.rpartition(":")[2])

    events += stream
    assert [next(iter(part.data)) for part in events if part.event == "updates"] == ALL_STEPS
    assert [sdk.runs.join(run["thread_id"], run["run_id"])["log"][0] for run in queued] == [0, 1, 2]
    with place.journal() as journal:
        assert journal.verify().problems == []
    assert "Traceback" not in server.log
    assert "ERROR" not in server.log


def test_a_worker_may_be_a_program_of_its_own_and_ends_with_its_supervisor(place):
    place.serve("--workers", 0, targets=TARGETS[:1])
    sdk = place.person().sdk
    run = sdk.runs.create(None, "echo", input={})

    program = place.start("worker", TARGETS[0]).wait_until_up()

    assert sdk.runs.join(run["thread_id"], run["run_id"]) == {"log": ["echo"]}
    [worker] = program.workers()
    program.process.send_signal(signal.SIGKILL)
    until(lambda: is_gone(worker), "the worker's end")
