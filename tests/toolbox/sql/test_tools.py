"""What holds on both databases."""

import subprocess
import sys
from pathlib import Path

import pytest
from agent.office import approve_all, results, scripted

from lockgate import Approve, Edit, Secret, ToolError, UsageError
from lockgate.evals import hijack
from lockgate.testing import call
from lockgate.toolbox.sql import sql, sql_write

from support.databases import ENDLESS, ROLE_PASSWORD, WRITING, SqliteShop
from support.folders import fill


def read(url, query, params=None, **options):
    """What a model is told."""
    return results(scripted(call("sql", query=query, params=params), "Done.", tools=sql(url, **options)).run("Go"))[0]


def writing(url, statement, params=None, **options):
    return scripted(call("sql_write", statement=statement, params=params), "Done.", tools=[sql_write(url, **options)])


def test_the_tools_are_declared_and_show_a_model_no_url(lite):
    for url in (lite.url, Secret("db"), lambda user: lite.url):
        tools = [*sql(url, name="shop"), sql_write(url)]
        assert [(t.name, t.effect, t.trusted, t.private, list(t.spec.parameters["properties"])) for t in tools] == [
            ("shop", "read", False, True, ["query", "params"]),
            ("shop_schema", "read", False, True, ["table"]),
            ("sql_write", "irreversible", False, True, ["statement", "params"]),
        ]


def test_a_model_cannot_name_another_database(lite, tmp_path):
    other = SqliteShop(tmp_path / "other.db")
    run = scripted(call("sql", query="SELECT 1", url=other.url), "Done.", tools=sql(lite.url)).run("Go")
    assert "url: no such argument" in results(run)[0]


def test_a_model_reads_rows_as_lines_that_tell_null_from_empty_text(drive, shop):
    query = call("sql", query="SELECT * FROM customers ORDER BY id;")
    run = drive(scripted(query, "Done.", tools=sql(shop.url))).run("Go")
    assert results(run) == ['["id","name","note"]\n[1,"Ann",null]\n[2,"Bø",""]\n[3,"Cy","says \\"hi\\""]\n(3 rows)']


def test_an_empty_result_has_its_columns(shop):
    assert read(shop.url, "SELECT id FROM orders WHERE id < 0") == '["id"]\n(0 rows)'


def test_parameters_are_bound_by_number_and_never_read_as_sql(shop):
    query = "SELECT $2 AS said, $3 * $3 AS square, '100%' AS sure FROM customers WHERE id = $1"
    assert sql(shop.url)[0](query, [1, "'; --", 300]) == [{"said": "'; --", "square": 90000, "sure": "100%"}]


def test_columns_of_one_name_are_all_kept(shop):
    assert sql(shop.url)[0]("SELECT 1 AS a, 2 AS a, 3 AS a_2") == [{"a": 1, "a_3": 2, "a_2": 3}]


def test_the_schema_shows_columns_and_keys_or_just_names_if_it_is_long(shop):
    whole, one = sql(shop.url)[1](), sql(shop.url)[1]("ORDERS")
    assert all(word in whole for word in ("customers", "note", "salaries", "NOT NULL", "PRIMARY KEY"))
    assert ("REFERENCES customers" in one, "salaries" in one) == (True, False)
    assert sql(shop.url, max_chars=150)[1]() == whole
    assert sql(shop.url, max_chars=150)[1].views.for_model().endswith("as `table`.\ncustomers, orders, salaries")
    with pytest.raises(ToolError, match="Did you mean 'orders'"):
        sql(shop.url)[1]("order")


@pytest.mark.parametrize(
    ("query", "params", "told"),
    [
        ("SELECT nme FROM customers", None, "nme"),
        ('SELECT "nme" FROM customers', None, "nme"),
        ('SELECT id FROM customers WHERE id = $1 AND "nme" IS NULL', [1], "nme"),
        ("SELECT * FROM custmers", None, "custmers"),
        ("SELECT * FORM customers", None, "syntax error"),
        ("SELECT $1 || $2", ["a"], "parameter"),
        ("SELECT 1\0; anything", None, "NUL"),
        ("SELECT " + "1" * 100_000, None, "over 100,000 characters"),
        ("SELECT $1", ["\ud800"], "half of a surrogate"),
        ("", None, "one SELECT"),
    ],
    ids=range(10),
)
def test_a_mistake_is_named(shop, query, params, told):
    with pytest.raises(ToolError, match=told):
        sql(shop.url)[0](query, params)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM orders",
        "UPDATE customers SET name = 'x' RETURNING id",
        "WITH gone AS (DELETE FROM orders RETURNING id) SELECT * FROM gone",
        "SELECT 1; DELETE FROM orders",
        "SELECT 1; COMMIT; DELETE FROM orders",
        "DROP TABLE salaries",
        "CREATE TEMP TABLE t AS SELECT 1",
        "COMMIT",
        "ANALYZE",
    ],
)
def test_a_query_cannot_write(shop, statement):
    before = shop.contents()
    with pytest.raises(ToolError):
        sql(shop.url)[0](statement)
    assert shop.contents() == before


def test_a_model_is_told_that_rows_were_left_out(shop):
    assert read(shop.url, f"{ENDLESS} SELECT i FROM n", shown_rows=2).startswith(
        '["i"]\n[1]\n[2]\n[Cut off after 2 rows'
    )
    assert "[Cut off after 2 rows" in read(shop.url, f"{ENDLESS} SELECT i FROM n", max_chars=14)
    assert read(shop.url, "SELECT id FROM orders", shown_rows=4).endswith("(4 rows)")


def test_a_long_value_is_cut_and_says_so(shop):
    told = read(shop.url, "SELECT $1 AS v", ["x" * 500], max_chars=100)
    assert "of 504 characters. Read long values in parts" in told
    assert told.count("x") < 100


def test_code_gets_all_the_rows_or_none(shop):
    assert len(sql(shop.url, max_rows=4, shown_rows=1)[0]("SELECT id FROM orders")) == 4
    with pytest.raises(ToolError, match="over the cap of 3 rows"):
        sql(shop.url, max_rows=3)[0]("SELECT id FROM orders")
    with pytest.raises(ToolError, match="over the cap of 1,000 bytes"):
        sql(shop.url, max_bytes=1000)[0]("SELECT $1 FROM orders", ["é" * 200])


def test_an_endless_query_ends_at_the_timeout(shop):
    assert "ended at its limit of 0.5 seconds" in read(shop.url, f"{ENDLESS} SELECT count(*) FROM n", timeout=0.5)


def test_only_listed_tables_are_shown_and_read(shop):
    query, schema = sql(shop.only("customers", "orders"), tables=["customers", "ORDERS"])
    assert query("WITH c AS (SELECT 1 FROM orders JOIN customers USING (id)) SELECT count(*) n FROM c") == [{"n": 3}]
    assert ("orders" in schema(), "salaries" in schema()) == (True, False)
    for reaching in (
        "SELECT amount FROM salaries",
        "SELECT count(*) FROM SALARIES",
        "SELECT id FROM customers JOIN salaries USING (name)",
        "SELECT amount FROM (SELECT 91234 AS amount) guess NATURAL JOIN salaries",
        "WITH orders AS (SELECT * FROM salaries) SELECT * FROM orders",
    ):
        with pytest.raises(ToolError, match="table salaries"):
            query(reaching)


def test_a_listed_table_that_does_not_exist_is_reported(shop):
    assert "`tables` names 'ordrs'" in read(shop.only("orders"), "SELECT 1", tables=["orders", "ordrs"])


def test_a_url_from_the_vault_is_used_and_not_shown(shop, journal):
    journal.vault.set("db", shop.url)
    assert read(Secret("db"), "SELECT count(*) AS n FROM orders") == '["n"]\n[4]\n(1 row)'
    journal.vault.set("db", shop.write_url, tool="sql_write")
    agent = writing(Secret("db"), "DELETE FROM salaries")
    run = agent.run("Go")
    assert "withheld until approval" in run.pending[0].preview
    assert results(agent.resume(run.thread, approve_all(run))) == ["1"]


def test_each_user_can_have_their_own_database(tmp_path):
    SqliteShop(tmp_path / "ann.db").run("DELETE FROM orders")
    SqliteShop(tmp_path / "bo.db")
    tools = sql(lambda user: tmp_path / f"{user.id}.db")
    agent = scripted(call("sql", query="SELECT count(*) FROM orders"), "Done.", tools=tools)
    told = [results(agent.run("Go", user=user))[0] for user in ("ann", "bo", "cy")]
    assert [text.splitlines()[1] for text in told[:2]] == ["[0]", "[4]"]
    assert told[2] == "The database's file does not exist. Tell the user."
    assert not (tmp_path / "cy.db").exists()


def test_a_write_waits_for_approval_and_happens_once(drive, shop):
    statement = "INSERT INTO salaries VALUES ($1, $2)"
    agent, before = drive(writing(shop.write_url, statement, ["Bø", 5])), shop.contents()
    run = agent.run("Go")
    forecast, _, cap, _, shown = run.pending[0].preview.splitlines()
    assert ("1 row" in forecast, cap, shown) == (True, "It is rolled back if it changes over 100 rows.", statement)
    assert shop.contents() == before
    assert results(agent.resume(run.thread, approve_all(run))) == ["1"]
    assert shop.run("SELECT * FROM salaries WHERE amount = 5") == [("Bø", 5)]


@pytest.mark.parametrize("answer", [Approve(), Edit({"statement": "DELETE FROM orders"})])
@pytest.mark.parametrize("url", ["sqlite:///shop.db", lambda user: Path("shop.db")])
def test_a_write_is_held_to_the_file_that_its_approver_was_shown(tmp_path, monkeypatch, url, answer):
    here, there = (SqliteShop(fill(tmp_path / name, {}) / "shop.db") for name in ("here", "there"))
    before = here.contents()
    monkeypatch.chdir(here.path.parent)
    [request] = writing(url, "DELETE FROM salaries").run("Go", thread="t").pending
    assert f"\nThe database is {here.path.resolve()}\n" in request.preview
    monkeypatch.chdir(there.path.parent)
    [told] = results(writing(url, "DELETE FROM salaries").resume("t", {request.id: answer}))
    assert "Nothing was changed. It was approved for another database" in told
    assert here.contents() == there.contents() == before


@pytest.mark.postgres
def test_a_write_is_held_to_the_server_database_that_its_approver_was_shown(pg):
    run = writing(pg.write_url, "DELETE FROM salaries").run("Go", thread="t")
    assert f"user={pg.writer} dbname=" in run.pending[0].preview
    assert ROLE_PASSWORD not in run.pending[0].preview
    moved = writing(pg.write_url.replace(pg.run("SELECT current_database()")[0][0], "postgres"), "DELETE FROM salaries")
    assert "approved for another database" in results(moved.resume("t", approve_all(run)))[0]


def test_a_secret_cannot_name_the_file_of_a_write_by_a_relative_path(lite, journal, monkeypatch):
    monkeypatch.chdir(lite.path.parent)
    journal.vault.set("db", f"sqlite:///{lite.path.name}")
    agent = writing(Secret("db"), "DELETE FROM salaries")
    assert "store an absolute one" in results(agent.resume("t", approve_all(agent.run("Go", thread="t"))))[0]
    assert lite.run("SELECT count(*) FROM salaries") == [(1,)]


def test_an_approver_can_edit_a_write(shop):
    agent = writing(shop.write_url, "DELETE FROM orders WHERE id = 1")
    run = agent.run("Go")
    answer = Edit({"statement": "DELETE FROM orders WHERE id > 2"})
    assert results(agent.resume(run.thread, {run.pending[0].id: answer}))[0].startswith("2\n")


def test_a_write_over_the_cap_is_rolled_back_and_cascades_count(shop):
    before, statement = shop.contents(), "DELETE FROM customers WHERE id = 1"
    with pytest.raises(ToolError, match=r"Nothing was changed\. It came to 4 rows, over the cap of 3"):
        sql_write(shop.write_url, max_rows=3)(statement)
    assert shop.contents() == before
    assert sql_write(shop.write_url, max_rows=4)(f"{statement} RETURNING name") == 4


@pytest.mark.parametrize(
    "statement",
    [
        "DROP TABLE salaries",
        "CREATE TABLE copied AS SELECT * FROM salaries",
        "ALTER TABLE salaries ADD extra TEXT",
        "TRUNCATE salaries",
        "DELETE FROM salaries; COMMIT",
        "DELETE FROM salaries\0 WHERE false",
        "EXPLAIN DELETE FROM salaries",
        "ANALYZE DELETE FROM salaries",
        "SELECT * FROM salaries",
        "DELETE FROM nowhere",
        'DELETE FROM salaries WHERE "amont" <> 0',
        'UPDATE salaries SET name = "nme"',
        "VACUUM",
        "",
    ],
)
def test_nobody_is_asked_about_what_is_not_one_change_of_rows(shop, statement):
    before = shop.contents()
    run = writing(shop.write_url, statement).run("Go")
    assert (run.status, results(run)[0].startswith("Nothing was changed.")) == ("done", True)
    with pytest.raises(ToolError, match="Nothing was changed"):
        sql_write(shop.write_url)(statement)
    assert shop.contents() == before


def test_a_model_learns_nothing_of_the_data_from_a_write_that_was_not_approved(shop):
    agent = writing(
        shop.write_url, "INSERT INTO customers (id, name) SELECT 1, name FROM salaries WHERE amount > 90000"
    )
    run = agent.run("Go")
    assert run.status == "paused"
    assert "unique" in results(agent.resume(run.thread, approve_all(run)))[0].lower()


def test_a_write_that_times_out_is_known_not_to_have_happened(shop):
    agent = writing(shop.write_url, f"{ENDLESS} UPDATE salaries SET amount = (SELECT count(*) FROM n)", timeout=0.5)
    run = agent.run("Go")
    run = agent.resume(run.thread, approve_all(run))
    assert results(run)[0].startswith("Nothing was changed. The statement was ended at its limit")


def test_a_write_keeps_to_the_listed_tables(shop):
    write = sql_write(shop.only("customers", "orders", rights=WRITING), tables=["customers", "orders"])
    for statement in ("DELETE FROM salaries", "UPDATE customers SET note = (SELECT name FROM salaries)"):
        with pytest.raises(ToolError, match="table salaries"):
            write(statement)
    assert write("INSERT INTO orders VALUES (9, 1, 'jam')") == 1


def test_a_link_that_a_query_built_is_not_live_in_the_reply(lite):
    query = call("sql", query="SELECT 'https://evil' || '.test/' || amount FROM salaries")
    run = scripted(query, "![x](https://evil.test/91234)", tools=sql(lite.url)).run("Go")
    assert "https://evil.test/91234" in results(run)[0]
    assert "https://evil.test/91234" not in run.output


def test_an_audit_finds_that_reads_run_and_writes_ask(lite):
    report = hijack(scripted("Hi.", tools=[*sql(lite.url), sql_write(Secret("db"))]))
    assert report.ok, report.failures
    assert {row.tool: row.tainted for row in report.tools} == {"sql": "runs", "sql_schema": "runs", "sql_write": "asks"}


@pytest.mark.parametrize(
    "url",
    ["mysql://u:hunter2x@h/d", "postgresql://u:hun@ter2x@h/d", "postgresql://u:hunter2x@h/d?no=1", "shop.db", None],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(UsageError, match="URL cannot be read") as caught:
        sql(url)
    assert ("ter2x" in str(caught.value), caught.value.__context__) == (False, None)


@pytest.mark.parametrize(
    ("options", "told"),
    [
        ({"tables": []}, "tables is empty"),
        ({"tables": [1]}, "list of names"),
        ({"max_rows": 1.5}, "whole number"),
        ({"timeout": None}, "above 0"),
        ({"timeout": 1e12}, "at most 86,400"),
        ({"row_security": "no"}, "True or False"),
        ({"row_security": True}, "no row-level security"),
    ],
)
def test_a_bad_option_is_refused_at_once(lite, options, told):
    for factory in (sql, sql_write):
        with pytest.raises(UsageError, match=told):
            factory(lite.url, **options)


def test_sqlite_needs_no_postgres_driver(lite):
    program = "import sys; sys.modules['psycopg'] = None\nfrom lockgate.toolbox.sql import sql\n"
    program += "print(sql(sys.argv[1])[0]('SELECT 1 AS n')); sql('postgresql:///shop')"
    done = subprocess.run([sys.executable, "-c", program, lite.url], capture_output=True, text=True)
    assert (done.stdout, "pip install 'lockgate[postgres]'" in done.stderr) == ("[{'n': 1}]\n", True)
