import re
import threading
from contextlib import closing
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import pytest
from agent.office import approve_all, results, scripted

from lockgate import Journal, ToolError, User
from lockgate.testing import call
from lockgate.toolbox.sql import sql, sql_write
from lockgate.toolbox.sql.postgres import PostgresSession

from support.databases import ROLE_PASSWORD, wait_for

pytestmark = pytest.mark.postgres

SLEEPING = "wait_event = 'PgSleep'"
WIPE = "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM salaries RETURNING 1'"


def told(tools, query, **options):
    return results(scripted(call("sql", query=query), "Done.", tools=tools).run("Go", **options))[0]


def test_values_come_back_exactly_or_as_text(pg):
    values = {
        "12345678901234567890.10": (Decimal("12345678901234567890.10"), "12345678901234567890.10"),
        "0.00000001": (Decimal("0.00000001"), "0.00000001"),
        "0.1::float8 + 0.2": (0.1 + 0.2, "0.30000000000000004"),
        "true": (True, "true"),
        "'\\x00ff'::bytea": (b"\0\xff", "x'00ff'"),
        "date '2024-02-29'": (date(2024, 2, 29), '"2024-02-29"'),
        "timestamptz '2024-01-02 03:04Z'": (datetime(2024, 1, 2, 3, 4, tzinfo=UTC), '"2024-01-02T03:04:00+00:00"'),
        "time '03:04:05.000006'": (time(3, 4, 5, 6), '"03:04:05.000006"'),
        "date 'infinity'": ("infinity", '"infinity"'),
        "date '0044-03-15 BC'": ("0044-03-15 BC", '"0044-03-15 BC"'),
        "timestamp '0044-03-15 BC'": ("0044-03-15 00:00:00 BC", '"0044-03-15 00:00:00 BC"'),
        "interval '1 month'": ("1 mon", '"1 mon"'),
        "'[1.10]'::jsonb": ("[1.10]", '"[1.10]"'),
        "ARRAY[1.50, NULL]": ([Decimal("1.50"), None], "[1.50,null]"),
        "(1, 'a')": ("(1,a)", '"(1,a)"'),
    }
    pg.run(f"ALTER ROLE {pg.role} SET DateStyle = German; ALTER ROLE {pg.role} SET TimeZone = UTC")
    query = f"SELECT {', '.join(values)}"
    assert list(sql(pg.url)[0](query)[0].values()) == [value for value, _ in values.values()]
    assert told(sql(pg.url), query).splitlines()[1] == f"[{','.join(text for _, text in values.values())}]"


def test_a_number_as_a_parameter_is_as_exact_as_a_literal(pg):
    query = "SELECT $1 + 0.2 a, left('abc', $2) b, $3 + 1 c, $4 < current_date d"
    (row,) = sql(pg.url)[0](query, [0.1, 2, 2**70, "2020-01-01"])
    assert row == {"a": Decimal("0.3"), "b": "ab", "c": 2**70 + 1, "d": True}


def test_the_schema_has_comments_and_enums_and_only_the_columns_that_were_granted(pg):
    pg.run(f"""CREATE TYPE mood AS ENUM ('sad', 'glad'); CREATE SCHEMA hr; GRANT USAGE ON SCHEMA hr TO {pg.role};
        CREATE TABLE hr."Staff" (mood mood DEFAULT 'glad', pin text); COMMENT ON TABLE hr."Staff" IS 'Everyone';
        GRANT SELECT (mood) ON hr."Staff" TO {pg.role}""")
    assert sql(pg.url)[1]('hr."Staff"').splitlines() == [
        "-- PostgreSQL",
        "-- Everyone",
        """TABLE hr."Staff" (mood mood /* one of 'sad', 'glad' */ DEFAULT 'glad'::mood);""",
    ]


def test_an_error_has_the_servers_hint_and_its_place(pg):
    assert told(sql(pg.url), "SELECT id, nme FROM customers") == (
        'column "nme" does not exist. Perhaps you meant to reference the column "customers.name". '
        "At: nme FROM customers."
    )
    assert "Parameters are written $1" in told(sql(pg.url), "SELECT id FROM orders WHERE id = ?")


@pytest.mark.parametrize(
    "statement",
    [
        "COPY salaries TO STDOUT",
        "DO $$ BEGIN DELETE FROM salaries; END $$",
        "SET TRANSACTION READ WRITE",
        "SELECT set_config('transaction_read_only', 'off', true), wipe()",
        "SELECT wipe()",
        "SELECT * INTO TEMP copied FROM salaries",
        "SELECT * FROM salaries FOR UPDATE",
        "SELECT query_to_xml('DELETE FROM salaries RETURNING 1', true, true, '')",
        "EXPLAIN ANALYZE DELETE FROM salaries",
        "LOCK salaries",
    ],
)
def test_a_query_cannot_leave_its_read_only_transaction(pg, statement):
    pg.run(WIPE)
    with pytest.raises(ToolError, match=r"read-only|read-write|INTO|non-volatile"):
        sql(pg.url)[0](statement)
    assert pg.run("SELECT count(*) FROM salaries") == [(1,)]


def test_resetting_read_only_changes_nothing(pg):
    pg.run(WIPE)
    for url in (pg.url, pg.write_url):
        with pytest.raises(ToolError, match=r"permission denied|switch read-only off|cannot be reset"):
            sql(url)[0]("SELECT set_config('transaction_read_only', NULL, true), wipe()")
    assert pg.run("SELECT count(*) FROM salaries") == [(1,)]


def test_a_query_never_advances_a_sequence(pg):
    pg.run(f"CREATE SEQUENCE tickets; GRANT USAGE ON tickets TO {pg.role}")
    with pytest.raises(ToolError):
        sql(pg.url)[0]("SELECT set_config('transaction_read_only', NULL, true), nextval('tickets')")
    assert pg.run("SELECT is_called FROM tickets") == [(False,)]


def test_nothing_of_a_session_outlasts_its_call(pg):
    query, _ = sql(pg.url)
    query("SELECT set_config('app.left', 'here', false), pg_advisory_lock(7)")
    assert pg.run("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory'") == [(0,)]
    assert query("SELECT current_setting('app.left', true) v") == [{"v": None}]
    wait_for(lambda: not pg.sessions())


@pytest.mark.parametrize("huge", ["SELECT repeat('x', 50000000)", "SELECT repeat('x', 49999999 + id)::int FROM orders"])
def test_a_huge_value_or_error_is_not_taken_in(pg, huge, monkeypatch):
    received, close = [], PostgresSession.close
    monkeypatch.setattr(PostgresSession, "close", lambda self: (close(self), received.append(self._wire.received)))
    with pytest.raises(ToolError, match="over the cap of 1,000 bytes"):
        sql(pg.url, max_bytes=1000)[0](huge)
    assert received[0] < 2_000_000
    wait_for(lambda: not pg.sessions())


def test_a_query_cannot_lift_its_timeout(pg):
    with pytest.raises(ToolError, match="ended at its limit"):
        sql(pg.url, timeout=1)[0]("SELECT set_config('statement_timeout', '0', false), pg_sleep(200)")
    wait_for(lambda: not pg.sessions())


def test_the_server_ends_a_query_that_nobody_cancels(pg, monkeypatch):
    monkeypatch.setattr(PostgresSession, "check", lambda session: None)
    with pytest.raises(ToolError, match="ended at its limit"):
        sql(pg.url, timeout=0.5)[0]("SELECT set_config('statement_timeout', '0', false), pg_sleep(200)")


def test_a_stop_ends_the_query_on_the_server(drive, pg):
    agent = scripted(call("sql", query="SELECT pg_sleep(200)"), tools=sql(pg.url, timeout=200))
    stopper = threading.Thread(target=lambda: wait_for(lambda: pg.sessions(SLEEPING)) and agent.stop("t"))
    stopper.start()
    assert drive(agent).run("Go", thread="t").status == "stopped"
    stopper.join()
    wait_for(lambda: not pg.sessions())


def test_a_superuser_is_refused_with_sql_that_makes_a_fit_role(pg):
    refusal = told(sql(pg.owner, tables=["orders"]), "SELECT 1")
    assert "a superuser" in refusal
    pg.run(refusal.partition("\n")[2].replace("...", ROLE_PASSWORD))
    fit = pg.url.replace(pg.role, "agent_reader", 1)
    assert sql(fit, tables=["orders"])[0]("SELECT count(*) FROM orders") == [{"count": 4}]


@pytest.mark.parametrize(
    ("setup", "fault"),
    [
        ("GRANT app TO {role}; ALTER ROLE {role} NOINHERIT", "can become, a superuser"),
        ("GRANT pg_read_server_files TO {role}", "pg_read_server_files"),
        ("GRANT pg_write_server_files TO {role}", "pg_write_server_files"),
        ("GRANT pg_execute_server_program TO {role}", "pg_execute_server_program"),
        ("CREATE ROLE via_{role} IN ROLE pg_signal_backend ROLE {role}", "pg_signal_backend"),
        ("GRANT pg_read_all_data TO {role}", "read pg_authid"),
        ("ALTER ROLE {role} REPLICATION", "REPLICATION"),
        ("GRANT EXECUTE ON FUNCTION pg_read_file(text) TO {role}", "pg_catalog.pg_read_file"),
        ("GRANT EXECUTE ON FUNCTION lo_export TO PUBLIC", "pg_catalog.lo_export"),
        ("CREATE EXTENSION dblink", "public.dblink"),
        (f"{WIPE} SECURITY DEFINER", "public.wipe"),
    ],
)
def test_a_role_that_could_do_harm_is_refused_from_the_moment_it_could(pg, setup, fault):
    (query, schema), write = sql(pg.url), sql_write(pg.write_url)
    assert query("SELECT 1")
    pg.run(f"{setup.format(role=pg.role)}; GRANT {pg.role} TO {pg.writer}")
    for attempt in (lambda: query("SELECT 1"), schema, lambda: write("DELETE FROM salaries")):
        with pytest.raises(ToolError, match=f"role is unsafe: .*{fault}"):
            attempt()


def test_a_privileged_function_can_be_revoked_or_trusted(pg):
    pg.run("CREATE EXTENSION pg_trgm; CREATE FUNCTION one() RETURNS int LANGUAGE sql SECURITY DEFINER AS 'SELECT 1'")
    assert sql(pg.url, trusted_functions=["public.one"])[0]("SELECT one()") == [{"one": 1}]
    pg.run("REVOKE EXECUTE ON FUNCTION one FROM PUBLIC")
    assert sql(pg.url)[0]("SELECT 1")


def test_a_role_with_more_tables_than_are_listed_is_refused(pg):
    assert "it can use salaries, which is not in `tables`" in told(
        sql(pg.url, tables=["customers", "orders"]), "TABLE orders"
    )
    pg.run("CREATE VIEW staff AS SELECT name FROM salaries")
    assert sql(pg.only("staff"), tables=["public.staff"])[0]("TABLE staff") == [{"name": "Ann"}]


@pytest.mark.parametrize(
    "opening",
    [
        "GRANT SELECT ON ALL TABLES IN SCHEMA public TO {role}",
        "GRANT SELECT (name) ON lockgate_threads TO PUBLIC",
        "CREATE VIEW a AS TABLE lockgate_keys; CREATE VIEW b AS TABLE a; GRANT SELECT ON b TO {role}",
    ],
)
def test_a_journal_in_the_same_database_is_out_of_reach(pg, opening):
    with closing(Journal(pg.owner, default_user="u")):
        query, schema = sql(pg.url)
        assert "lockgate" not in schema()
        with pytest.raises(ToolError, match="permission denied"):
            query("TABLE lockgate_keys")
        pg.run(opening.format(role=pg.role))
        with pytest.raises(ToolError, match="reach Lockgate's journal"):
            query("SELECT 1")


@pytest.fixture
def policed(pg):
    """The shop, with the policy that the manual gives."""
    manual = (Path(__file__).parents[3] / "docs" / "sql.md").read_text()
    pg.run(
        "ALTER TABLE orders ADD owner text; UPDATE orders SET owner = CASE customer WHEN 1 THEN 'ann' ELSE 'o''b' END"
    )
    pg.run(re.search(r"```sql\n(CREATE FUNCTION lockgate_user.*?)```", manual, re.DOTALL)[1])
    return pg


def test_row_security_sees_the_runs_user_and_a_query_cannot_change_that(policed):
    tools = sql(policed.url, row_security=True)
    assert [told(tools, "SELECT count(*) FROM orders", user=u).split()[1] for u in ("ann", "o'b")] == ["[3]", "[1]"]
    assert '[\\"clerk\\"]' in told(tools, "SELECT lockgate_user() -> 'roles'", user=User("ann", ["clerk"]))
    for trick in (
        "query_to_xml('CLOSE lockgate_user', true, true, '')",
        "set_config('lockgate.user', 'ann', true)",
        "cursor_to_xml('lockgate_user', 9, true, true, '')",
    ):
        assert "pot" not in told(tools, f"SELECT {trick}, query_to_xml('TABLE orders', true, true, '')", user="o'b")
    assert sql(policed.url)[0]("TABLE orders") == []


def test_row_security_binds_a_write(policed):
    write = sql_write(policed.write_url, row_security=True)
    agent = scripted(call("sql_write", statement="DELETE FROM orders"), "Done.", tools=[write])
    run = agent.run("Go", user="o'b")
    assert results(agent.resume(run.thread, approve_all(run), user="o'b")) == ["1"]


@pytest.mark.parametrize("setup", ["ALTER ROLE {} BYPASSRLS", "ALTER TABLE orders OWNER TO {}"])
def test_a_role_that_policies_do_not_bind_is_refused(policed, setup):
    policed.run(setup.format(policed.role))
    assert "role is unsafe" in told(sql(policed.url, row_security=True), "TABLE orders")


def test_a_preview_runs_nothing(pg):
    pg.run(f"CREATE SEQUENCE tickets; GRANT USAGE ON tickets TO {pg.writer}; ANALYZE")
    update = call("sql_write", statement="UPDATE orders SET id = 9 + nextval('tickets') WHERE customer = 1")
    run = scripted(update, tools=[sql_write(pg.write_url)]).run("Go")
    assert run.pending[0].preview.startswith("The planner guesses 3 rows")
    assert pg.run("SELECT is_called FROM tickets") == [(False,)]


def test_rows_that_a_with_clause_or_a_function_changes_count(pg):
    pg.run(WIPE)
    for statement in (
        "WITH gone AS (DELETE FROM salaries) DELETE FROM orders WHERE id = 1",
        "UPDATE orders SET item = wipe() WHERE id = 1",
    ):
        with pytest.raises(ToolError, match="2 rows, over the cap of 1"):
            sql_write(pg.write_url, max_rows=1)(statement)


@pytest.mark.parametrize(("moment", "status"), [("change", "done"), ("commit", "paused")])
def test_a_lost_connection_is_an_unknown_outcome_only_at_the_commit(pg, monkeypatch, moment, status):
    agent = scripted(call("sql_write", statement="DELETE FROM salaries"), "Done.", tools=[sql_write(pg.write_url)])
    run, usual = agent.run("Go"), getattr(PostgresSession, moment)

    def cut(session, *args):
        execute = session._connection.execute

        def cutting(text, *params, **options):
            if text in ("COMMIT", "DELETE FROM salaries"):
                pg.run(f"SELECT pg_terminate_backend({session._connection.info.backend_pid}, 20000)")
            return execute(text, *params, **options)

        session._connection.execute = cutting
        return usual(session, *args)

    monkeypatch.setattr(PostgresSession, moment, cut)
    run = agent.resume(run.thread, approve_all(run))
    assert (run.status, [request.kind for request in run.pending]) == (
        status,
        ["unknown_outcome"] * (moment == "commit"),
    )
    assert pg.run("SELECT count(*) FROM salaries") == [(1,)]


def test_neither_the_password_nor_the_address_reaches_a_model(pg):
    wrong = pg.url.replace(ROLE_PASSWORD, "Wr0ng-pa55-9d2")
    assert told(sql(lambda user: wrong), "SELECT 1") == (
        f'Cannot connect to the database (password authentication failed for user "{pg.role}"). '
        "Try again later, or tell the user."
    )
    pg.run(f"UPDATE customers SET note = '{ROLE_PASSWORD}'")
    assert "[REDACTED:database-password]" in told(sql(lambda user: pg.url), "SELECT note FROM customers")
