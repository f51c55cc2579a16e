"""An interruption lands in the application's code, and nowhere else."""

import gc
import random
import socket
import subprocess
import sys
import threading
import time
import weakref

import pytest

from lockgate.isolation import interrupts
from lockgate.isolation.halt import Halt, Halted
from lockgate.isolation.interrupts import Errand, Interrupted

from support.stuck import PATIENCE, Stuck, beside, until

OURS = """
def careful(work, ledger):
    ledger.append("begun")
    work()
    ledger.append("ended")
"""


@pytest.fixture
def careful():
    """A function that counts as Lockgate's own."""
    namespace = {"__name__": "lockgate.pretend"}
    exec(OURS, namespace)
    return namespace["careful"]


@pytest.fixture
def eager(monkeypatch):
    for name in ("_GRACE_SECONDS", "_LOOK_SECONDS", "_REPEAT_SECONDS"):
        monkeypatch.setattr(interrupts, name, 0)
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(usual)


def test_a_halt_interrupts_with_its_own_reason():
    stuck, halt = Stuck(), Halt()
    running = beside(Errand(stuck.spins, halt).run)
    stuck.wait()
    halt.set("stopped")
    error = running.exception(PATIENCE)
    assert (type(error), error.reason, halt.watchers) == (Halted, "stopped", set())


def test_an_errand_that_is_unwanted_before_it_begins_does_not_run():
    errand = Errand(pytest.fail)
    errand.interrupt()
    with pytest.raises(Interrupted):
        errand.run()


def test_code_that_swallows_an_interruption_gets_another(eager):
    stuck = Stuck()

    def stubborn():
        try:
            stuck.spins()
        finally:
            stuck.spins()

    running = beside((errand := Errand(stubborn)).run)
    stuck.wait()
    errand.interrupt()
    assert isinstance(running.exception(PATIENCE), Interrupted)


def test_lockgates_own_code_and_what_it_calls_are_never_cut_short(eager, careful):
    for _ in range(150):
        ledger = []

        def application(ledger=ledger):
            while True:
                careful(lambda: sum(n for n in range(50)), ledger)
                for _ in range(200):  # In this frame. One that is gone before the sending makes the sender try anew.
                    pass

        running = beside((errand := Errand(application)).run)
        while not ledger:
            time.sleep(0)
        errand.interrupt()
        assert isinstance(running.exception(PATIENCE), Interrupted)
        assert ledger[-1] == "ended"


@pytest.fixture
def unraisable(monkeypatch):
    """The types of the exceptions that Python could only report."""
    reported = []
    monkeypatch.setattr(sys, "unraisablehook", lambda report: reported.append(report.exc_type))
    return reported


class Thing:
    def __init__(self, at_the_end=lambda: None):
        self.at_the_end = at_the_end

    def __del__(self):
        self.at_the_end()


def in_a_destructor(work):
    Thing(work)


def in_a_finalizer(work):
    weakref.finalize(Thing(), work)


def in_a_gc_callback(work):
    ours = threading.get_ident()
    gc.callbacks.append(callback := lambda phase, info: threading.get_ident() == ours and work())
    try:
        gc.collect(0)
    finally:
        gc.callbacks.remove(callback)


def in_the_unraisable_hook(work):
    usual, sys.unraisablehook = sys.unraisablehook, lambda report: work()
    try:
        Thing(lambda: 1 / 0)
    finally:
        sys.unraisablehook = usual


def in_a_weakref_callback(work):
    return weakref.ref(Thing(), lambda _: work())


def in_a_dropped_generator(work):
    def generator():
        try:
            yield
        finally:
            work()

    next(generator())


@pytest.mark.parametrize("place", [in_a_destructor, in_a_finalizer, in_a_gc_callback, in_the_unraisable_hook])
def test_an_interruption_waits_for_a_finalizer_to_end(eager, unraisable, monkeypatch, place):
    looks, ledger, look = [], [], interrupts._is_applications
    monkeypatch.setattr(interrupts, "_is_applications", lambda top: looks.append(None) or look(top))

    def tidy():
        errand.interrupt()
        while len(looks) < 3:
            pass
        ledger.append("tidied")

    def application():
        place(lambda: ledger or tidy())
        Stuck().spins()

    errand = Errand(application)
    assert isinstance(beside(errand.run).exception(PATIENCE), Interrupted)
    assert (ledger, unraisable) == (["tidied"], [])


@pytest.mark.parametrize("place", [in_a_weakref_callback, in_a_dropped_generator])
def test_an_interruption_that_python_has_to_drop_is_not_reported_and_is_sent_again(eager, unraisable, place):
    stuck = Stuck()

    def application():
        place(stuck.spins)
        Stuck().spins()

    running = beside((errand := Errand(application)).run)
    stuck.wait()
    errand.interrupt()
    assert isinstance(running.exception(PATIENCE), Interrupted)
    in_a_destructor(lambda: 1 / 0)
    assert unraisable == [ZeroDivisionError]


def test_no_garbage_is_collected_between_the_check_and_the_sending(monkeypatch):
    collecting = []
    monkeypatch.setattr(sys, "_current_frames", lambda: collecting.append(gc.isenabled()) or {})
    assert not interrupts._send(threading.get_ident(), sys._getframe())
    assert collecting == [False]
    assert gc.isenabled()


def test_an_interruption_that_races_with_a_calls_end_never_reaches_the_threads_next_job(eager):
    chance, outcomes = random.Random(4), set()
    while len(outcomes) < 2 or chance.random() > 0.002:
        rounds = chance.choice([0, 1, 10, 100, 1000, 20_000])

        def call(rounds=rounds):
            errand.interrupt()  # noqa: B023
            for _ in range(rounds):
                pass
            return "finished"

        errand = Errand(call)
        try:
            outcomes.add(errand.run())
        except Interrupted:
            outcomes.add("interrupted")
        Errand(lambda: time.sleep(0) or sum(n for n in range(500))).run()


def test_an_interruption_that_waits_on_a_failing_system_call_is_taken_on_the_way_out(monkeypatch):
    sent, send = threading.Event(), interrupts._send
    monkeypatch.setattr(interrupts, "_send", lambda *args: send(*args) and not sent.set())
    ours, theirs = socket.socketpair()
    errand = Errand(lambda: ours.sendall(bytes(1 << 24)))

    def thread():
        with pytest.raises(Interrupted):
            errand.run()
        return sum(n for n in range(10))

    with ours, theirs:
        running = beside(thread)
        theirs.recv(1)
        errand.interrupt()
        until(sent.is_set)
        theirs.close()
        assert running.result(PATIENCE) == 45


TRACED = """
import sys, threading
from lockgate.isolation import interrupts

sent, send, began = threading.Event(), interrupts._send, threading.Event()
interrupts._send = lambda *args: send(*args) and not sent.set()
errand = interrupts.Errand(lambda: began.set() or threading.Event().wait())
threading.Thread(target=errand.run, daemon=True).start()
began.wait()
errand.interrupt()
sent.wait()
sys.settrace(lambda *_: None)
print((lambda: "went on")())
"""


def test_an_interruption_that_waits_for_a_blocked_thread_does_not_stall_a_debugger():
    assert subprocess.check_output([sys.executable, "-c", TRACED], timeout=PATIENCE, text=True) == "went on\n"
