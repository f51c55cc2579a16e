import os
import signal
import sqlite3
import threading
from contextlib import closing

import pytest
from agent.office import approve_all, results, scripted

from lockgate import Journal, Retry, ToolError, UsageError
from lockgate.core import settings
from lockgate.testing import call
from lockgate.toolbox.sql import sql, sql_write
from lockgate.toolbox.sql.session import CommitLost
from lockgate.toolbox.sql.sqlite import SqliteSession

from support.databases import ENDLESS, wait_for

SEARCH = "CREATE VIRTUAL TABLE {0} USING fts5(body); INSERT INTO {0} VALUES ('green tea'), ('black pot');"


@pytest.fixture
def workers(monkeypatch):
    """The processes that have been sent a statement."""
    started, send = [], SqliteSession._send

    def watched(session, verb, **arguments):
        send(session, verb, **arguments)
        if verb in ("query", "change"):
            started.append(session._worker)

    monkeypatch.setattr(SqliteSession, "_send", watched)
    return started


def test_values_come_back_exactly(lite):
    query = "SELECT 9223372036854775807 a, 0.1 + 0.2 b, x'00ff' c, CAST(x'ff' AS TEXT) d, 'a' || char(10, 0) e, 9e999 f"
    (row,) = sql(lite.path)[0](query)
    assert list(row.values()) == [2**63 - 1, 0.1 + 0.2, b"\0\xff", b"\xff", "a\n\0", float("inf")]
    told = results(scripted(call("sql", query=query), "Done.", tools=sql(lite.url)).run("Go"))[0]
    assert told.splitlines()[1] == """[9223372036854775807,0.30000000000000004,x'00ff',x'ff',"a\\n\\u0000",Infinity]"""


def test_question_marks_are_parameters_too(lite):
    assert sql(lite.url)[0]("SELECT ? a, ? b", [None, 1.5]) == [{"a": None, "b": 1.5}]
    with pytest.raises(ToolError, match="too large"):
        sql(lite.url)[0]("SELECT ?", [2**70])


@pytest.mark.parametrize(
    "statement",
    [
        "ATTACH '{folder}/new.db' AS other",
        "ATTACH '' AS other",
        "VACUUM INTO '{folder}/copy.db'",
        "PRAGMA journal_mode = WAL",
        "PRAGMA writable_schema = ON",
        "PRAGMA temp_store = FILE",
        "PRAGMA hard_heap_limit = 0",
        "PRAGMA page_size = 512",
        "UPDATE sqlite_master SET sql = ''",
        "SELECT load_extension('{folder}/x')",
        "SELECT fts3_tokenizer('simple')",
        "CREATE VIRTUAL TABLE temp.t USING fts5(a)",
        "SAVEPOINT s",
        "REINDEX",
    ],
)
def test_no_statement_reaches_another_file_or_a_setting(lite, statement):
    before = lite.path.read_bytes()
    for tool in (sql(lite.url)[0], sql_write(lite.url)):
        with pytest.raises(ToolError, match=r"only one|not allowed|may not be modified|transaction|one SELECT"):
            tool(statement.format(folder=lite.path.parent))
    assert (list(lite.path.parent.iterdir()), lite.path.read_bytes()) == ([lite.path], before)


def test_json_search_and_spatial_tables_work_with_or_without_a_list(lite):
    lite.script(SEARCH.format("docs") + "CREATE VIRTUAL TABLE boxes USING rtree(id, low, high)")
    for tables in (None, ["docs", "boxes"]):
        (query, schema), write = sql(lite.url, tables=tables), sql_write(lite.url, tables=tables)
        assert query("SELECT body FROM docs WHERE docs MATCH 'green' ORDER BY rank") == [{"body": "green tea"}]
        assert query("SELECT sum(value) n FROM json_each('[1, 2]')") == [{"n": 3}]
        assert write("INSERT OR REPLACE INTO boxes VALUES (1, 0, 5)")
        assert query("SELECT id FROM boxes WHERE low < 1") == [{"id": 1}]
        assert ("docs" in schema(), "docs_data" in schema()) == (True, False)


def test_the_catalog_is_open_only_while_every_table_is(lite):
    lite.script(SEARCH.format("docs"))
    for statement in (
        "SELECT sql FROM sqlite_master",
        "SELECT name FROM pragma_table_info('salaries')",
        "PRAGMA table_info(salaries)",
        "SELECT * FROM docs_content",
        "SELECT 1 FROM (SELECT 'green tea' body) JOIN docs USING (body)",
    ):
        assert sql(lite.url)[0](statement)
        with pytest.raises(ToolError, match=r"not among those|only one"):
            sql(lite.url, tables="orders")[0](statement)


def test_a_view_needs_its_tables_listed(lite):
    lite.script("CREATE VIEW staff AS SELECT name FROM salaries")
    assert sql(lite.url, tables=["staff", "salaries"])[0]("SELECT * FROM staff") == [{"name": "Ann"}]
    with pytest.raises(ToolError, match="table salaries"):
        sql(lite.url, tables=["staff"])[0]("SELECT * FROM staff")


def test_a_database_that_another_program_is_writing_can_be_read(lite):
    with closing(sqlite3.connect(lite.path, isolation_level=None)) as db:
        db.executescript("PRAGMA journal_mode = WAL; DELETE FROM orders WHERE id = 1; BEGIN; DELETE FROM orders")
        assert sql(lite.url)[0]("SELECT count(*) n FROM orders") == [{"n": 3}]


def test_a_huge_value_is_refused(lite):
    with pytest.raises(ToolError, match="over the cap of 5,000,000 bytes"):
        sql(lite.url)[0]("SELECT zeroblob(20000000)")


@pytest.mark.parametrize(
    "hog", ["SELECT length(randomblob(900000000))", f"{ENDLESS} SELECT i, randomblob(9999) b FROM n ORDER BY b"]
)
def test_a_memory_hog_ends_at_its_limit(lite, hog):
    with pytest.raises(ToolError, match="limit of 16 MB of memory"):
        sql(lite.url, memory_mb=16)[0](hog)


def test_one_slow_function_call_is_ended_too(lite, workers):
    with pytest.raises(ToolError, match="ended at its limit"):
        sql(lite.url, timeout=0.5)[0]("SELECT instr(hex(zeroblob(20000000)), hex(zeroblob(9000000)) || 'x')")
    assert [worker.returncode < 0 for worker in workers] == [True]


def test_a_stop_kills_the_query(drive, lite, workers):
    agent = scripted(call("sql", query=f"{ENDLESS} SELECT count(*) FROM n"), tools=sql(lite.url, timeout=200))
    stopper = threading.Thread(target=lambda: wait_for(lambda: workers) and agent.stop("t"))
    stopper.start()
    assert drive(agent).run("Go", thread="t").status == "stopped"
    stopper.join()
    assert wait_for(lambda: workers[0].returncode) == -signal.SIGKILL


def test_a_worker_that_nobody_kills_ends_itself(lite, workers, monkeypatch):
    monkeypatch.setattr(SqliteSession, "check", lambda session: None)
    with pytest.raises(ToolError, match="without an answer"):
        sql(lite.url, timeout=0.5)[0](f"{ENDLESS} SELECT count(*) FROM n")
    assert workers[0].returncode == -signal.SIGALRM


def test_a_large_write_that_is_ended_leaves_the_file_as_it_was_and_readable(lite):
    before = lite.path.read_bytes()
    with pytest.raises(ToolError, match="Nothing was changed"):
        sql_write(lite.url, timeout=1)(
            f"{ENDLESS} INSERT INTO salaries SELECT hex(zeroblob(500)), i FROM n WHERE i < 9999"
        )
    assert sql(lite.url)[0]("SELECT count(*) n FROM salaries") == [{"n": 1}]
    assert lite.path.read_bytes() == before


def test_a_write_is_held_to_the_rows_that_its_approver_was_shown(lite):
    agent = scripted(call("sql_write", statement="DELETE FROM salaries"), "Done.", tools=[sql_write(lite.url)])
    run = agent.run("Go")
    assert run.pending[0].preview.startswith("A trial, which was rolled back, changed 1 row.")
    assert list(lite.path.parent.iterdir()) == [lite.path]
    lite.run("INSERT INTO salaries VALUES ('Cy', 1)")
    assert "now comes to 2 rows, but was approved for 1" in results(agent.resume(run.thread, approve_all(run)))[0]
    assert len(lite.run("SELECT * FROM salaries")) == 2


def test_a_retry_is_held_to_them_too(lite, monkeypatch):
    def lose(session):
        raise CommitLost

    agent = scripted(call("sql_write", statement="DELETE FROM salaries"), "Done.", tools=[sql_write(lite.url)])
    with monkeypatch.context() as patched:
        patched.setattr(SqliteSession, "commit", lose)
        [unknown] = agent.resume("t", approve_all(agent.run("Go", thread="t"))).pending
    lite.run("INSERT INTO salaries VALUES ('Cy', 1)")
    assert "now comes to 2 rows, but was approved for 1" in results(agent.resume("t", {unknown.id: Retry()}))[0]


def test_a_trial_is_cut_short(lite):
    statement = f"UPDATE orders SET item = ({ENDLESS} SELECT count(*) FROM n)"
    run = scripted(call("sql_write", statement=statement), tools=[sql_write(lite.url)]).run("Go")
    assert "ended at its limit of 0.5 seconds" in run.pending[0].preview


def test_a_commit_that_is_refused_is_a_plain_failure(lite):
    lite.script("CREATE TABLE notes (customer REFERENCES customers DEFERRABLE INITIALLY DEFERRED)")
    with pytest.raises(ToolError, match=r"Nothing was changed\. FOREIGN KEY"):
        sql_write(lite.url)("INSERT INTO notes VALUES (77)")


def test_a_death_at_the_commit_is_an_unknown_outcome(lite, workers, monkeypatch):
    commit = SqliteSession.commit
    monkeypatch.setattr(SqliteSession, "commit", lambda session: (workers[-1].kill(), commit(session)))
    agent = scripted(call("sql_write", statement="DELETE FROM salaries"), "Done.", tools=[sql_write(lite.url)])
    run = agent.run("Go")
    assert agent.resume(run.thread, approve_all(run)).pending[0].kind == "unknown_outcome"


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_runs_journal_cannot_be_opened_under_any_name(tmp_path, link):
    path = named = tmp_path / "own.db"
    with closing(Journal(f"sqlite:///{path}")) as journal:
        if link:
            link(path, named := tmp_path / "alias.db")
        run = scripted(call("sql", query="SELECT 1"), "Done.", tools=sql(named), journal=journal).run("Go")
    assert "Lockgate's own files" in results(run)[0]


def test_nothing_in_the_state_folder_can_be_opened(lite):
    settings.state_folder().mkdir(parents=True, exist_ok=True)
    with pytest.raises(ToolError, match="Lockgate's own files"):
        sql_write(lite.path.rename(settings.state_folder() / "any.db"))("DELETE FROM orders")


def test_the_tables_of_another_journal_in_the_file_are_hidden(lite):
    Journal(f"sqlite:///{lite.path}").close()
    lite.script("CREATE VIEW peek AS SELECT * FROM lockgate_meta; ANALYZE")
    (query, schema), write = sql(lite.url), sql_write(lite.url, tables=["lockgate_meta"])
    assert (query("SELECT count(*) n FROM orders"), "TABLE lockgate_" in schema()) == ([{"n": 4}], False)
    for tool, statement in (
        (query, "SELECT * FROM peek"),
        (query, "SELECT 1 FROM customers JOIN lockgate_meta USING (name)"),
        (query, "SELECT * FROM sqlite_stat1"),
        (write, "DELETE FROM lockgate_meta"),
    ):
        with pytest.raises(ToolError, match=r"table (lockgate_meta|sqlite_stat1) is not among"):
            tool(statement)


def test_a_missing_file_is_not_created_and_another_kind_of_file_is_named(tmp_path):
    with pytest.raises(UsageError, match="There is no database at"):
        sql_write(tmp_path / "none.db")
    (tmp_path / "text.db").write_text("Not a database, but long enough to have a header. " * 9)
    with pytest.raises(ToolError, match="not a database"):
        sql(tmp_path / "text.db")[1]()


def test_double_quotes_are_for_names_only_but_in_the_databases_own_views(lite):
    lite.script("""CREATE VIEW old AS SELECT "legacy" AS "a""b`c" """)
    query = sql(lite.url)[0]
    with pytest.raises(ToolError, match=r"no such column: tea\. Double quotes are for names"):
        query("""SELECT id /* ' */ FROM orders -- it's\n WHERE item = "tea" AND '' = '' """)
    said = """SELECT "a""b`c", 'it''s "so"' AS ["x"], upper("o"."a""b`c") /* "y" */ FROM "old" "o" -- "z" """
    [row] = query(said)
    assert (list(row.values()), list(row)[:2]) == (["legacy", 'it\'s "so"', "LEGACY"], ['a"b`c', '"x"'])
