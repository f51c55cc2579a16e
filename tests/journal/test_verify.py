"""What someone with the file and no key can see, and what they can change unnoticed."""

import base64
import hashlib
from itertools import pairwise

import pytest

from lockgate import Agent, Approve, Edit, Tampered, tool
from lockgate.testing import ScriptedModel, call

from support.stored import SEQ, THREAD, bytes_of, mailer, path_of, sql

COLUMNS = ["thread", "seq", "kind", "run", "parent_run", "actor", "time", "body", "link"]


@pytest.fixture
def rows(journal):
    """The stored records of thread `t`, which is number 1. Thread `u` is number 2."""
    agent = mailer()
    for thread in "tu":
        run = agent.run("Go", thread=thread, user="ada")
        agent.resume(thread, {run.pending[0].id: Approve()}, user="ada")
    return sql(journal, f"SELECT {THREAD}, {SEQ}, {', '.join(COLUMNS[2:])} FROM lockgate_records WHERE {THREAD} = 1")


def put(journal, *rows):
    for row in rows:
        sql(journal, "INSERT OR REPLACE INTO lockgate_records VALUES ((? << 32) + ?, ?, ?, ?, ?, ?, ?, ?)", *row)


def remove(journal, row):
    sql(journal, "DELETE FROM lockgate_records WHERE id = (? << 32) + ?", *row[:2])


def places(journal):
    return [(problem.owner, problem.thread, problem.seq) for problem in journal.verify().problems if problem.thread]


def assert_broken_at(journal, seq):
    assert places(journal) == [("ada", "t", seq)]
    with pytest.raises(Tampered, match="'t' cannot be trusted"):
        journal.export("t", user="ada")


def test_no_prompt_argument_answer_or_result_is_in_the_file_or_its_log(journal):
    secrets = [f"{what}-of-the-walrus" for what in ("prompt", "argument", "edit", "result", "reply", "rules")]
    prompt, argument, edit, result, reply, rules = secrets

    @tool(effect="send")
    def post_to_walrus(text: str) -> str:
        """Post."""
        return result

    agent = Agent(
        ScriptedModel([call("post_to_walrus", text=argument), reply]), tools=[post_to_walrus], instructions=rules
    )
    request = agent.run(prompt, thread="visible-id").pending[0]
    log = journal.open("visible-id", journal.user())  # While the thread is held, an answer waits in the inbox.
    journal.answer(request, Edit({"text": edit}))
    log.close()
    assert agent.resume("visible-id").output == reply
    assert all(secret in str(journal.export("visible-id")) for secret in secrets[:5])

    assert path_of(journal).with_name("journal.db-wal").stat().st_size
    with_log = bytes_of(journal)
    journal.close()
    stored = with_log + bytes_of(journal)
    assert b"visible-id" in stored
    spellings = [b"walrus", b"walrus".hex().encode(), "walrus".encode("utf-16-le")]
    spellings += [base64.b64encode(b"-of-the-walrus"[skip:][:9]) for skip in range(3)]
    assert [spelling for spelling in spellings if spelling in stored] == []


def test_an_untouched_journal_passes_and_is_counted(journal, rows):
    audit = journal.verify()
    assert (audit.ok, audit.threads, audit.records) == (True, 2, 2 * len(rows))


@pytest.mark.parametrize("column", COLUMNS)
def test_changing_any_column_of_any_record_is_found_at_that_record(journal, rows, column):
    index = COLUMNS.index(column)
    for row in rows:
        old = row[index]
        if isinstance(old, bytes):
            changes = [old[:-1] + bytes([old[-1] ^ 1]), old[:-1], "text", 7]
        else:
            changes = (
                ([old + 1000] + ["text"] * (column == "time"))
                if isinstance(old, int)
                else [f"{old}x", str(old).encode()]
            )
        changed = (*row[:index], changes[row[1] % len(changes)], *row[index + 1 :])  # The ways take turns.
        remove(journal, row)
        put(journal, changed)
        assert_broken_at(journal, row[1])
        remove(journal, changed)
        put(journal, row)
    assert journal.verify().ok


def test_swapping_any_two_neighbours_is_found(journal, rows):
    for first, second in pairwise(rows):
        put(journal, first[:2] + second[2:], second[:2] + first[2:])
        assert_broken_at(journal, first[1])
        put(journal, first, second)


def test_removing_any_record_is_found_even_the_last(journal, rows):
    for row in rows:
        remove(journal, row)
        assert_broken_at(journal, row[1])
        assert str(journal.verify().problems[0]) == f"thread 't' of 'ada', record {row[1]}: it is missing"
        put(journal, row)


def test_putting_a_digest_in_place_of_any_body_is_found(journal, rows):
    for row in rows:
        put(journal, (*row[:7], hashlib.sha224(row[7]).digest(), row[8]))
        assert_broken_at(journal, row[1])
        assert "not by pruning" in str(journal.verify().problems[0])
        put(journal, row)


def test_a_record_added_at_the_end_is_found(journal, rows):
    put(journal, (1, len(rows) + 1, *rows[-1][2:]))
    assert_broken_at(journal, len(rows) + 1)


def test_the_records_of_another_thread_do_not_pass_for_this_ones(journal, rows):
    sql(
        journal,
        f"REPLACE INTO lockgate_records SELECT id - (1 << 32), {', '.join(COLUMNS[2:])} "
        f"FROM lockgate_records WHERE {THREAD} = 2",
    )
    assert_broken_at(journal, 1)


def test_cutting_off_the_end_is_found_though_the_head_is_moved_too(journal, rows):
    remove(journal, rows[-1])
    sql(journal, "UPDATE lockgate_threads SET head = head - 1 WHERE id = 1")
    assert_broken_at(journal, None)


@pytest.mark.parametrize(
    "change", ["status = 'paused'", "graph = 'other'", "updated = 0", "waits = 1", "signature = x'00'"]
)
def test_a_changed_listing_is_found(journal, rows, change):
    sql(journal, f"UPDATE lockgate_threads SET {change} WHERE id = 1")
    assert_broken_at(journal, None)


def test_a_thread_cannot_be_handed_to_another_user(journal, rows):
    sql(journal, "UPDATE lockgate_threads SET owner = 'eve' WHERE id = 1")
    assert places(journal) == [("eve", "t", None)]
    with pytest.raises(Tampered, match="its key does not belong to it"):
        journal.export("t", user="eve")


def test_removing_a_whole_thread_leaves_a_gap(journal, rows):
    sql(journal, "DELETE FROM lockgate_threads WHERE id = 1")
    sql(journal, f"DELETE FROM lockgate_records WHERE {THREAD} = 1")
    assert [str(problem) for problem in journal.verify().problems if not problem.behind] == [
        "thread number 1 is missing"
    ]


def test_records_that_belong_to_no_thread_are_found(journal, rows):
    sql(journal, "DELETE FROM lockgate_threads WHERE id = 2")
    [problem] = [problem for problem in journal.verify().problems if not problem.behind]
    assert str(problem) == "record 1 of thread number 2 has no place in any thread"


def test_a_broken_thread_does_not_resume_and_does_not_block_other_users(journal):
    agent = mailer()
    ada, bob = (agent.run("Go", thread="t", user=user).pending[0] for user in ("ada", "bob"))
    sql(journal, f"UPDATE lockgate_records SET actor = 'user:eve' WHERE {THREAD} = 1 AND kind = 'ask'")
    with pytest.raises(Tampered):
        agent.resume("t", {ada.id: Approve()}, user="ada")
    assert journal.pending(by="bob") == [bob]
