"""What every backend must do. `tests/memory` runs the stores' tests on each in the same way."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from lockgate import Approve, InvalidAnswer, Journal, JournalError, ThreadBusy, User
from lockgate.core.errors import Tampered, WrongKey
from lockgate.journal import leases
from lockgate.journal.cards import Card
from lockgate.memory import JournalStore

from support.errand import ERRAND, ONE_MAIL, ONE_NOTE, World, approve, run_and_wait, send_input, take_rations
from support.processes import Child, racing
from support.stored import count_to

NEW_KEY = "a new key, of at least thirty-two characters"
ADA, BOB, ELSEWHERE = User("ada"), User("bob"), User("ada", tenant="elsewhere")
JOBS = (
    "CREATE TABLE lockgate_jobs (id TEXT PRIMARY KEY, tries INTEGER NOT NULL, due REAL, body BLOB) WITHOUT ROWID",
    "CREATE INDEX lockgate_jobs_due ON lockgate_jobs (due) WHERE due IS NOT NULL",
)
SHARED = ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)]

shared = pytest.mark.parametrize("url", SHARED, indirect=True)
"""For a test that opens the journal twice, which one in memory cannot be."""


@pytest.fixture(params=["memory", *SHARED], autouse=True)
def url(request, tmp_path, monkeypatch):
    local = {"memory": "memory://", "sqlite": f"sqlite:///{tmp_path / 'journal.db'}"}
    url = local.get(request.param) or request.getfixturevalue("postgres")
    monkeypatch.setenv("WORLD_JOURNAL", url)
    return url


@pytest.fixture
def world(url, tmp_path):
    with World(tmp_path) as world:
        yield world


def test_an_agent_with_approvals_does_each_thing_once(world, drive):
    assert world.see_through(drive(world.agent(ERRAND))).output == "All done."
    assert sorted(mark.split()[0] for mark in world.marks) == ["charge", "copy", "mail", "note", "receipt"]
    assert [(info.id, info.status) for info in world.journal.threads()] == [("t", "done")]
    assert world.journal.verify(world.journal.head()).ok


@shared
def test_a_call_approved_by_two_processes_at_once_runs_once(world, tmp_path):
    world.agent(ONE_MAIL).run("Go", thread="t", context=world)
    [request] = world.journal.pending()
    with racing(approve, *[(tmp_path, request.id, "answer")] * 2) as children:
        outcomes = [child.receive() for child in children]
    outcomes.remove("done")
    assert isinstance(outcomes[0], InvalidAnswer)
    assert world.marks == ["mail"]
    assert world.journal.verify().ok


@shared
def test_of_two_writers_one_is_told_that_the_thread_is_busy(tmp_path):
    with racing(send_input, (tmp_path, "a", "raise"), (tmp_path, "b", "raise")) as children:
        heard = [child.receive() for child in children]
    heard.remove("running")
    assert isinstance(heard[0], ThreadBusy)


@shared
def test_a_writer_whose_lease_lapsed_is_fenced_off(world, tmp_path, monkeypatch):
    with Child(run_and_wait, tmp_path, "sync", ONE_NOTE, "in the model") as child:
        child.receive()
        with pytest.raises(ThreadBusy):
            world.agent(ONE_NOTE).resume("t", context=world)
        monkeypatch.setattr(leases, "time", SimpleNamespace(time=lambda: time.time() + 60, sleep=time.sleep))
        assert world.agent(ONE_NOTE).resume("t", context=world).output == "Noted."
        records = list(world.journal.records("t"))
        child.send()
        error = child.receive()
    assert isinstance(error, JournalError)
    assert "another has taken over" in str(error)
    assert (world.marks, list(world.journal.records("t"))) == (["note"], records)


@shared
def test_a_run_killed_in_an_action_resumes_and_does_not_repeat_it(world, tmp_path):
    with Child(run_and_wait, tmp_path, "sync", ONE_NOTE, "after the effect note") as child:
        child.receive()
        child.signal(signal.SIGKILL)
        child.exit_code()
    assert [run.thread for run in world.journal.runs(status="orphaned")] == ["t"]
    run = world.agent(ONE_NOTE).resume("t", context=world)
    assert ([request.kind for request in run.pending], world.marks) == (["unknown_outcome"], ["note"])


@shared
def test_a_stop_reaches_another_process(world, tmp_path):
    with Child(run_and_wait, tmp_path, "sync", ONE_NOTE, "in the model") as child:
        child.receive()
        world.journal.stop("t")
        assert child.receive() == "stopped"


@shared
def test_processes_that_start_at_once_share_a_quota_and_leave_no_gaps(tmp_path):
    with racing(take_rations, *[(tmp_path, name) for name in "abcd"]) as children:
        assert [child.receive() for child in children] == ["done"] * 4
    with World(tmp_path) as world:
        assert world.marks == ["ration"] * 5
        assert [note.body.event for note in world.journal.notes()].count("asked") == 12
        report = world.journal.verify()
        assert (report.problems, report.threads) == ([], 12)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE lockgate_records SET actor = 'user:eve' WHERE id = 4294967298",
        "DELETE FROM lockgate_records WHERE id = (SELECT max(id) FROM lockgate_records)",
        "UPDATE lockgate_threads SET status = 'done'",
    ],
)
def test_tampering_is_found(world, change):
    [request] = world.agent(ONE_MAIL).run("Go", thread="t", context=world).pending
    world.journal.annex.run(change)
    assert [problem.thread for problem in world.journal.verify().problems] == ["t"]
    with pytest.raises(Tampered):
        world.agent(ONE_MAIL).resume("t", {request.id: Approve()}, context=world)
    assert world.marks == []


def test_a_long_thread_is_pruned_and_erased(world):
    journal = world.journal
    graph, config = count_to(journal, 600, line="a line")
    journal.prune("t")
    assert len(graph.get_state(config).values["lines"]) == 600
    assert len(list(graph.get_state_history(config))) == 1
    journal.erase("t")
    assert (journal.threads(), [info.id for info in journal.threads(status="erased")]) == ([], ["t"])
    assert set(journal._database.wrapping(1)[1]) == {0}
    count_to(journal, 1)
    assert graph.get_state(config).values["n"] == 1
    assert journal.verify().ok


def test_idle_threads_are_pruned_once(world, monkeypatch):
    count_to(world.journal, 3)
    world.journal.clock = lambda: time.time() + 3 * 86400
    monkeypatch.setenv("LOCKGATE_RETENTION_PRUNE_AFTER_DAYS", "1")
    assert [len(world.journal.retain().pruned) for _ in range(2)] == [1, 0]


def test_secrets_are_set_replaced_and_removed(world):
    vault, user = world.journal.vault, world.journal.user()
    for value in ("the first value", "the second value"):
        vault.set("smtp", value)
        assert vault.value_for("smtp", user, "mail") == value
    vault.remove("smtp")
    assert vault.list() == ()


@shared
def test_a_rotated_journal_opens_with_the_new_key_alone(world, url):
    count_to(world.journal, 3)
    with Journal(url, keys=[os.environ["LOCKGATE_KEY"], NEW_KEY]) as other:
        other.rotate_key(NEW_KEY, by="ops")
    with pytest.raises(WrongKey):
        count_to(world.journal, 1, thread="under the old key")
    with Journal(url, keys=NEW_KEY) as rotated:
        assert rotated.export("t", user=world.journal.user())["state"]["n"] == 3
        assert rotated.verify().ok


def test_a_closed_connection_is_made_anew_in_the_middle_of_a_run(world):
    world.hook = lambda point: world.journal.close()
    assert world.agent(ONE_NOTE).run("Go", context=world).output == "Noted."


@pytest.fixture
def annex(world):
    for _ in range(2):
        world.journal.annex.ensure("lockgate_jobs", JOBS)
    return world.journal.annex


def at_once(work, count=8):
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(work, range(count)))


def test_threads_of_one_process_run_side_by_side_and_leave_no_gaps(world):
    at_once(lambda number: count_to(world.journal, 3, thread=f"t{number}"))
    report = world.journal.verify()
    assert (report.problems, report.threads) == ([], 8)


def test_cards_are_found_by_id_owner_tenant_and_time(world):
    cards, others = world.journal.cards("keys"), world.journal.cards("others")
    for card in [Card("a", ADA, {"n": 1}, 30), Card("b", BOB, {}, 10.5), Card("ø\0", ELSEWHERE, {"raw": b"\0"})]:
        assert cards.add(card)
        assert cards.get(card.id) == card
    others.put(Card("a", BOB, {}, 0))
    cards.put(Card("a", ADA, {"n": 2}, 20))

    assert [len(found) for found in (cards.of(), cards.of("default"), cards.of("default", "ada"))] == [3, 2, 1]
    assert [[card.id for card in cards.due(20, most)] for most in (1, 5)] == [["b"], ["b", "a"]]
    cards.remove_due(15)
    assert (cards.get("b"), cards.get("a").data, len(others.of())) == (None, {"n": 2}, 1)


def test_of_many_who_add_or_remove_one_card_one_succeeds(world):
    cards = world.journal.cards("codes")
    added = at_once(lambda number: cards.add(Card("a", ADA, {"by": number})))
    assert (sum(added), cards.get("a").data) == (1, {"by": added.index(True)})
    assert sum(at_once(lambda _: cards.remove("a"))) == 1


def test_a_card_that_is_given_to_another_user_is_refused(world):
    world.journal.cards("keys").put(Card("a", ADA, {}))
    world.journal.annex.run("UPDATE lockgate_cards SET owner = 'admin'")
    with pytest.raises(Tampered):
        world.journal.cards("keys").get("a")


def test_the_annex_takes_one_dialect_and_gives_values_back_exactly(annex):
    job = ("ø ? $1 %s", 2**63 - 1, 1e9 + 1e-6, bytes(range(256)))
    upsert = "INSERT INTO lockgate_jobs VALUES (?1, ?2, ?3, ?4) ON CONFLICT (id) DO UPDATE SET due = ?3"
    assert [annex.run(upsert, *values) for values in [(*job[:2], None, job[3]), job, ("b", 0, None, None)]] == [1] * 3
    assert annex.all("SELECT * FROM lockgate_jobs INDEXED BY lockgate_jobs_due WHERE due > ? LIMIT ?", 0.0, 5) == [job]
    assert annex.all("UPDATE lockgate_jobs SET tries = tries + ? WHERE id = ? RETURNING tries", 2, "b") == [(2,)]
    assert [annex.run("DELETE FROM lockgate_jobs WHERE id = ?", "b") for _ in range(2)] == [1, 0]
    with pytest.raises(JournalError):
        annex.run("INSERT INTO lockgate_jobs VALUES (?, ?, ?, ?)", *job)
    assert annex.all("SELECT * FROM lockgate_jobs") == [job]


@pytest.mark.parametrize("about", [None, "a"])
def test_a_transaction_is_all_or_nothing_with_what_the_journal_does_in_it(world, annex, about):
    told, cards = [], world.journal.cards("keys")
    for name in ("undone", "done"):
        with suppress(KeyError), annex.transaction(about):
            annex.run("INSERT INTO lockgate_jobs VALUES (?, 0, NULL, NULL)", annex.reserve(name, ADA).name)
            cards.put(Card(name, ADA, {}))
            world.journal.note(name)
            annex.after_commit(lambda: told.extend(annex.all("SELECT id FROM lockgate_jobs")))
            assert told == []
            if name == "undone":
                raise KeyError
    assert (told, [card.id for card in cards.of()]) == ([("done",)], ["done"])
    assert (annex.find("undone", ADA), annex.find("done", ADA).number) == (None, 1)
    assert "undone" not in [note.body.event for note in world.journal.notes()]
    assert world.journal.verify().ok


def test_transactions_about_one_subject_and_about_everything_take_turns(annex):
    annex.run("INSERT INTO lockgate_jobs VALUES ('a', 0, NULL, NULL)")

    def add(number):
        for _ in range(5):
            with annex.transaction("a" if number % 2 else None):
                [(tries,)] = annex.all("SELECT tries FROM lockgate_jobs")
                annex.run("UPDATE lockgate_jobs SET tries = ?", tries + 1)

    at_once(add)
    assert annex.all("SELECT tries FROM lockgate_jobs") == [(40,)]


def test_the_annex_follows_a_thread_from_its_reservation_to_its_erasure(world, annex):
    user = world.journal.user()
    [number] = set(at_once(lambda _: annex.reserve("t", user).number))
    sealed = annex.numbered(number).seal({"title": "private"}, "thread")
    assert (annex.length(number), world.journal.threads()) == (0, [])

    count_to(world.journal, 1)
    assert annex.find("t", user).open(sealed, "thread") == {"title": "private"}
    assert [annex.has_since(number, since, ["end"]) for since in (0, annex.length(number))] == [True, False]
    with closing(world.journal.open("t", user)):
        assert annex.is_held(number)
    assert not annex.is_held(number)

    world.journal.erase("t")
    assert annex.numbered(number) is None
    with pytest.raises(Tampered):
        annex.reserve("t", user).open(sealed, "thread")


def test_erasing_a_user_leaves_nothing_of_theirs_and_all_of_the_others(world):
    journal, store = world.journal, JournalStore(world.journal)
    for user in (ADA, BOB, ELSEWHERE):
        journal.annex.reserve("t", user)
        journal.cards("keys").put(Card(f"{user.tenant} {user.id}", user, {}))
        store.of(user).put(("notes",), "k", {})
    journal.erase_user(ADA)
    for user in (ADA, BOB, ELSEWHERE):
        left = journal.annex.find("t", user), journal.cards("keys").of(user.tenant, user.id), store.of(user).search(())
        assert list(map(bool, left)) == [user != ADA] * 3
    assert journal.verify().ok
