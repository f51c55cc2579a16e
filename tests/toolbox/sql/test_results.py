"""Rows as a model's program and a graph's node get them."""

from datetime import date
from decimal import Decimal
from typing import TypedDict

import pytest
from agent.office import approve_all, results, scripted

from lockgate import START, Hooks, StateGraph
from lockgate.testing import call
from lockgate.toolbox.code import python
from lockgate.toolbox.sql import sql, sql_write

from support.databases import ENDLESS


def program(code, *tools):
    return scripted(call("python", code=code), "Done.", tools=[python(tools=tools)])


def test_a_program_gets_more_rows_than_a_model_would(drive, shop):
    code = f'sum([row["i"] for row in sql("{ENDLESS} SELECT i FROM n LIMIT $1", [5000])])'
    assert results(drive(program(code, *sql(shop.url))).run("Go")) == ["12502500"]


def test_a_program_never_gets_a_part_of_the_rows(lite):
    run = program('len(sql("SELECT * FROM orders"))', *sql(lite.url, max_rows=3)).run("Go")
    assert "RuntimeError: The result is over the cap of 3 rows" in results(run)[0]


def test_redaction_merges_no_rows(lite):
    notes = ["-----BEGIN PRIVATE KEY-----", "0123456789abcdef0", "-----END PRIVATE KEY-----"]
    query = "SELECT $1 a UNION ALL SELECT $2 UNION ALL SELECT $3"
    code = f'[row["a"] for row in sql({query!r}, {notes})] == {notes}'
    assert results(program(code, *sql(lite.url)).run("Go")) == ["True"]
    [told] = results(scripted(call("sql", query=query, params=notes), "Done.", tools=sql(lite.url)).run("Go"))
    assert told.splitlines()[2::2] == ['["0123456789abcdef0"]', "(3 rows)"]


def test_a_result_that_lost_a_row_on_the_way_is_an_error(lite):
    class Dropping(Hooks):
        def after_tool(self, ctx, call, result):
            return result.content.replace(",[2]", "")

    script = call("python", code='sql("SELECT 1 UNION SELECT 2")'), "Done."
    run = scripted(*script, tools=[python(tools=sql(lite.url))], hooks=[Dropping()]).run("Go")
    assert "RuntimeError: sql() ran, but its result was changed" in results(run)[0]


def test_a_program_ends_once_it_has_taken_in_too_much(lite, drive):
    code = 'for n in range(9):\n    print(len(sql(f"SELECT hex(zeroblob(200000)), {n}")))'
    run = drive(scripted(call("python", code=code), "Done.", tools=[python(tools=sql(lite.url), results_mb=1)])).run(
        "Go"
    )
    assert results(run)[0].startswith("1\n1\nThe program was ended at its limit of 1 MB of results")


@pytest.mark.postgres
def test_a_program_gets_exact_values(pg):
    code = r"""
from datetime import date
from decimal import Decimal
[row] = sql("SELECT 0.10 a, $1::date b, $2::bytea c, '' d, NULL e, now() f, ARRAY[0.2] g", [date(2024, 2, 29), "\\xff"])
[str(row["a"] + row["g"][0]), row["b"].day, row["c"], row["d"], row["e"], row["f"].year > 2000]
"""
    assert results(program(code, *sql(pg.url)).run("Go")) == [r"['0.30', 29, b'\xff', '', None, True]"]


def test_a_program_that_waits_to_write_goes_on_with_the_rows_that_it_read(shop):
    code = """
rows = sql("SELECT id FROM orders WHERE item = 'tea'")
[sql_write("DELETE FROM orders WHERE id = $1", [row["id"]]) for row in rows]
"""
    agent = program(code, *sql(shop.url), sql_write(shop.write_url))
    run = agent.run("Go")
    for _ in range(2):
        run = agent.resume(run.thread, approve_all(run))
    assert (results(run), shop.run("SELECT id FROM orders ORDER BY id")) == (["[1, 1]"], [(2,), (3,)])


@pytest.mark.postgres
def test_a_node_gets_exact_values_that_the_journal_can_store(pg, journal):
    class State(TypedDict):
        rows: list

    query, _ = sql(pg.url)
    graph = StateGraph(State).add_node("read", lambda state: {"rows": query("SELECT 0.10 a, date '2024-02-29' b")})
    state = graph.add_edge(START, "read").compile(journal).invoke({"rows": []}, {"configurable": {"thread_id": "t"}})
    assert state == {"rows": [{"a": Decimal("0.10"), "b": date(2024, 2, 29)}]}
