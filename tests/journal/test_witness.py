"""What the witness exposes, what it lets pass, and how an operator goes on."""

import shutil
from pathlib import Path

import pytest

from lockgate import Agent, Approve, InvalidAnswer, Journal, JournalError, LockgateWarning, Tampered, UsageError, tool
from lockgate.core import settings
from lockgate.journal.http_witness import HttpWitness
from lockgate.journal.witness import FileWitness
from lockgate.testing import ScriptedModel, call

from support.processes import racing
from support.sinks import Sink, note_and_run
from support.stored import THREAD, mailer, path_of, sql


@pytest.fixture(params=["file", "remote"])
def either(request, monkeypatch, journal):
    """Runs the test with each kind of witness."""
    if request.param == "file":
        yield
        return
    with Sink() as sink:
        monkeypatch.setenv("LOCKGATE_WITNESS_URL", sink.url)
        yield
        journal.close()


def backup(journal):
    """Copies the journal's file, and gives the function that puts the copy back."""
    journal.close()
    saved = path_of(journal).read_bytes()
    return lambda: (journal.close(), path_of(journal).write_bytes(saved))


def problems(journal, **options):
    return [str(problem) for problem in journal.verify(**options).problems]


def events(journal):
    return [record.body.event for record in journal.notes()]


def approve(agent, thread="t"):
    return agent.resume(thread, {agent.get(thread).pending[0].id: Approve()})


class Flaky(FileWitness):
    fails = False

    def put(self, head):
        if self.fails:
            raise OSError("unplugged")
        super().put(head)


def test_an_older_copy_does_not_run_an_approved_action_again_until_that_is_accepted(journal, either, drive):
    agent = drive(mailer())
    request = agent.run("Go", thread="t").pending[0]
    agent.run("Go", thread="untouched")
    restore = backup(journal)
    approve(agent)
    restore()
    [problem] = journal.verify().problems
    assert (problem.thread, problem.behind) == ("t", True)
    for act in (
        lambda: approve(agent),
        lambda: agent.run("Again", thread="t"),
        lambda: journal.answer(request, Approve()),
        lambda: journal.prune("t"),
        lambda: journal.erase("t"),
    ):
        with pytest.raises(Tampered, match=r"'t' is behind its witness.*lockgate audit accept"):
            act()
    assert approve(agent, "untouched").status == "done"

    assert journal.accept(by="olga", reason="restored") == [problem]
    note = list(journal.notes())[-1]
    assert (note.actor.name, note.body.event, note.body.facts["reason"]) == (
        "user:olga",
        "rollback accepted",
        "restored",
    )
    assert approve(agent).status == "done"
    assert (problems(journal), journal.verify().accepted, journal.accept()) == ([], 1, [])
    restore()
    assert len(problems(journal)) == 3  # Both threads, and the log that held the acceptance.


@pytest.mark.parametrize("is_approved", [False, True])
def test_a_call_that_may_have_run_since_the_backup_is_asked_for_anew_with_a_warning(journal, is_approved):
    agent = mailer()
    request = agent.run("Go", thread="t").pending[0]
    restore = backup(journal)
    journal.answer(request, Approve())
    restore = backup(journal) if is_approved else restore
    assert agent.resume("t").status == "done"
    restore()
    journal.accept()
    [again] = agent.resume("t").pending
    assert (again.args, again.agent, journal.pending()) == (request.args, "mailer", [again])
    assert again.why.startswith("This may have been done already")
    with pytest.raises(InvalidAnswer):
        journal.answer(request, Approve())
    assert (approve(agent).status, problems(journal)) == ("done", [])


def test_a_later_request_of_a_restored_thread_warns_its_approver_too(journal):
    Agent(ScriptedModel(["Hello."]), name="mailer").run("Hi", thread="t")
    agent = mailer()
    restore = backup(journal)
    assert "restored" not in agent.run("Go", thread="t").pending[0].why
    approve(agent)
    restore()
    journal.accept()
    assert agent.run("Go", thread="t").pending[0].why.endswith("check that this was not done before.")
    assert "restored" not in agent.run("Go", thread="other").pending[0].why


def test_such_a_call_waits_a_day_however_old_the_backup_and_is_never_said_not_to_have_run(journal, lockgate_clock):
    agent = mailer()
    agent.run("Go", thread="t")
    restore = backup(journal)
    approve(agent)
    restore()
    lockgate_clock.advance(days=7)
    journal.accept()
    assert len(agent.resume("t").pending) == 1
    lockgate_clock.advance(hours=24)
    assert agent.resume("t").messages[-2].content.endswith("it may have happened, or may yet.")


@pytest.mark.parametrize("number", [1, 2])
def test_a_dropped_thread_does_not_restart_though_its_number_is_taken(journal, either, number):
    agent = mailer()
    for name in ("1", "2"):
        agent.run("Go", thread=name)
    for table, column in (("threads", "id"), ("keys", "thread"), ("records", THREAD)):
        sql(journal, f"DELETE FROM lockgate_{table} WHERE {column} = ?", number)
    assert agent.run("Go", thread="innocent").status == "paused"
    assert f"as thread number {number}, and is gone" in problems(journal)[-1]
    with pytest.raises(Tampered, match="is gone"):
        agent.run("Go", thread=str(number))
    journal.accept()
    assert agent.run("Go", thread=str(number)).status == "paused"
    assert problems(journal) == []


def test_an_action_is_witnessed_before_it_runs(journal):
    @tool(effect="write")
    def pay() -> None:
        """Pay, and see what cutting off the intent would look like."""
        [row] = sql(journal, "SELECT * FROM lockgate_records ORDER BY id DESC LIMIT 1")
        sql(journal, "DELETE FROM lockgate_records WHERE id = ?", row[0])
        seen.extend([row[1], *problems(journal)])
        sql(journal, "INSERT INTO lockgate_records VALUES (?, ?, ?, ?, ?, ?, ?, ?)", *row)

    seen = []
    Agent(ScriptedModel([call("pay"), "Paid."]), tools=[pay]).run("Go", thread="t")
    assert seen[0] == "intent"
    assert "behind its witness" in seen[1]


def test_a_rewrite_with_the_key_shows_against_a_remote_witness_and_a_kept_head(journal, tmp_path):
    with Sink() as sink, Journal(journal.url, witness=HttpWitness(sink.url, token="t0ken")) as watched:
        mailer(watched).run("Go", thread="t")
        watched.close()
        restore = backup(journal)
        approve(mailer(watched))
        kept = watched.head()
        watched.close()
        restore()
        with Journal(journal.url, witness=FileWitness(tmp_path / "theirs.db")) as forger:
            approve(mailer(forger))
            mailer(forger).run("More", thread="t")
            assert problems(forger) == []
            assert "behind the head that was kept: record" in problems(forger, head=kept)[0]
        assert "is not the one that was written" in problems(watched)[0]
        assert {headers["Authorization"] for _, headers, _ in sink.posts} == {"Bearer t0ken"}


def test_an_action_that_cannot_be_witnessed_does_not_run_and_needs_no_second_approval(tmp_path, drive):
    sent, witness = [], Flaky(tmp_path / "witness.db")

    @tool(effect="send")
    def send() -> None:
        """Send."""
        sent.append(1)

    with Journal("memory://", witness=witness) as journal:
        agent = drive(Agent(ScriptedModel([call("send"), "Sent."]), tools=[send], journal=journal))
        agent.run("Go", thread="t")
        witness.fails = True
        with pytest.raises(JournalError, match=r"Cannot use the witness.*unplugged"):
            approve(agent)
        assert (sent, agent.get("t").status) == ([], "failed")
        witness.fails = False
        run = agent.resume("t")
        assert (run.status, sent, run.usage.actions, problems(journal)) == ("done", [1], 1, [])


def test_a_journal_that_is_ahead_of_its_witness_is_sound(tmp_path):
    with Journal("memory://", witness=(witness := Flaky(tmp_path / "witness.db"))) as journal:
        agent = Agent(ScriptedModel(["One.", "Two.", "Three."]), journal=journal)
        agent.run("Go", thread="t")
        witness.fails = True
        with pytest.warns(LockgateWarning, match="recorded, but not witnessed"):
            assert agent.run("Go", thread="t").output == "Two."
        with pytest.warns(LockgateWarning, match="note.*not witnessed"):
            journal.note("anything")
        witness.fails = False
        assert (problems(journal), agent.run("Go", thread="t").output) == ([], "Three.")


@pytest.mark.parametrize(
    ("status", "answer"), [(500, None), (404, None), (200, b"<html>"), (200, b"{}"), (200, b"[{}]")]
)
def test_a_remote_witness_that_gives_no_proper_answer_fails_closed(status, answer):
    with Sink() as sink, Journal("memory://", witness=HttpWitness(sink.url)) as journal:
        mailer(journal).run("Go", thread="t")
        sink.status, sink.answer = status, answer
        with pytest.raises(JournalError, match="Cannot use the witness"):
            approve(mailer(journal))
        assert "Cannot use the witness" in problems(journal)[0]


def test_pruning_and_erasing_are_no_rollback_but_undoing_an_erasure_is(journal, either):
    agent = mailer()
    agent.run("Go", thread="t")
    kept = journal.head()
    journal.prune("t")
    restore = backup(journal)
    journal.erase("t")
    assert problems(journal, head=kept) == []
    agent.run("Go", thread="t")
    assert problems(journal, head=kept) == problems(journal, head=journal.head()) == []
    restore()
    with pytest.raises(Tampered, match="behind its witness"):
        approve(agent)


def test_journals_share_a_witness_and_keep_their_place_in_it_when_moved(journal, tmp_path):
    mailer().run("Go", thread="t")
    with Journal(f"sqlite:///{tmp_path}/other.db") as other:
        mailer(other).run("Go", thread="t")
        approve(mailer(other))
    journal.close()
    shutil.copy(path_of(journal), tmp_path / "moved.db")
    with Journal(f"sqlite:///{tmp_path}/moved.db") as moved:
        assert (approve(mailer(moved)).status, problems(moved), problems(other)) == ("done", [], [])
    assert "behind its witness" in problems(journal)[0]
    other.close()


def test_a_journal_that_is_made_anew_runs_but_does_not_verify_until_that_is_accepted(journal):
    mailer().run("Go", thread="t")
    journal.close()
    path_of(journal).unlink()
    with Journal(journal.url) as anew:
        assert mailer(anew).run("Go", thread="t").status == "paused"
        assert "was moved or deleted" in problems(anew)[0]
        anew.accept()
        assert problems(anew) == []


def test_a_lost_witness_is_reported_and_recorded_and_starts_again(journal):
    mailer().run("Go", thread="t")
    for file in settings.config_folder().glob("witness.db*"):
        file.unlink()
    assert (problems(journal), journal.verify().unwitnessed) == ([], 1)
    with Journal(journal.url) as later:
        approve(mailer(later))
    assert (events(journal).count("witness found empty"), journal.verify().unwitnessed) == (1, 0)


def test_the_file_holds_one_head_a_thread_and_no_names(journal):
    agent = Agent(ScriptedModel(lambda messages: "Hi."))
    for _ in range(5):
        agent.run("Go", thread="walrus", user="carpenter")
    assert len(journal._witnessing().heads()) == 2
    journal.close()
    assert not any(name in Path(str(journal.witness)).read_bytes() for name in (b"walrus", b"carpenter"))


def test_a_journal_in_memory_has_no_witness():
    assert Journal("memory://").witness is None


def test_many_processes_note_and_run_at_once(tmp_path):
    url = f"sqlite:///{tmp_path}/new.db"
    with racing(note_and_run, *[(url, name, 10) for name in "abc"]) as children:
        assert [child.receive() for child in children] == [None] * 3
    with Journal(url) as journal:
        assert events(journal) == ["settings changed", *["counted"] * 30]
        assert (problems(journal), journal.verify().threads, journal.verify().unwitnessed) == ([], 30, 0)


@pytest.mark.parametrize(
    "change",
    [
        "DELETE FROM lockgate_notes WHERE seq = 2",
        "DELETE FROM lockgate_notes WHERE seq = 3",
        "DELETE FROM lockgate_notes",
        "UPDATE lockgate_notes SET actor = 'user:eve'",
        "UPDATE lockgate_notes SET event = 'other'",
        "UPDATE lockgate_notes SET link = 7",
    ],
)
def test_a_change_to_the_journals_own_log_shows_however_many_notes_follow(journal, change):
    journal.note("secret set", name="smtp")
    journal.note("secret removed", name="smtp")
    sql(journal, change)
    for _ in range(5):
        assert "own log" in problems(journal)[0]
        journal.note("later")


def test_a_note_is_part_of_the_transaction_around_it_and_is_nobodys_thread(journal):
    with pytest.raises(ZeroDivisionError), journal.shelf("secrets").alone():  # noqa: PT012
        journal.note("undone")
        raise ZeroDivisionError
    with pytest.raises(UsageError, match="cannot be noted"):
        journal.note("odd", value=object())
    assert (events(journal), problems(journal), journal.threads(), journal.runs()) == (["settings changed"], [], [], [])


@pytest.mark.parametrize("text", ["", "hello", '{"journal": 1}', Journal("memory://").head()])
def test_what_is_no_head_of_this_journal_is_refused(journal, text):
    with pytest.raises(UsageError, match=r"cannot be read|another journal"):
        journal.verify(text)
