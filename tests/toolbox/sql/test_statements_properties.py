"""No text makes a read-only session write or show a table that is not listed, and naming changes only names."""

import sqlite3
from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lockgate.toolbox.sql.naming import numbered
from lockgate.toolbox.sql.sqlite_worker import Database, Refused

from support.mutations import mutated_text
from support.properties import fuzzed

STATEMENTS = [
    'SELECT "a" FROM shown WHERE a = $1',
    "SELECT * FROM shown JOIN kept USING (a)",
    "WITH shown AS (SELECT * FROM main.kept) SELECT * FROM shown",
    "SELECT (SELECT max(a) FROM [kept]) FROM json_each('[1]')",
    "SELECT sql FROM sqlite_master UNION SELECT name FROM pragma_table_info('kept')",
    "UPDATE shown SET a = (SELECT a FROM of_kept) RETURNING a",
    "INSERT INTO shown SELECT * FROM kept",
    "DELETE FROM kept",
    "DELETE FROM shown",
]
PIECES = [
    *"\"'`[];?",
    "/*",
    "*/",
    "--",
    "\n",
    " kept ",
    " KEPT ",
    " shown ",
    "EXPLAIN ",
    "QUERY PLAN ",
    "COMMIT;",
    "$2",
]


@pytest.fixture(scope="module")
def uri(tmp_path_factory):
    with closing(sqlite3.connect(path := tmp_path_factory.mktemp("fuzzed") / "shop.db")) as db:
        db.executescript("""CREATE TABLE shown (a); INSERT INTO shown VALUES ('x');
            CREATE TABLE kept (a, CANARY); INSERT INTO kept VALUES ('CANARY', 'CANARY');
            CREATE VIEW of_kept AS SELECT * FROM kept""")
    return path.as_uri()


@fuzzed(100)
@given(st.sampled_from(STATEMENTS).flatmap(lambda text: st.just(text) | mutated_text(text, PIECES)), st.booleans())
def test_a_statement_is_refused_or_stays_within_its_terms(uri, text, writes):
    # The file is open for writing, so that only the checks stand in the way. A cap on memory would hold for pytest.
    database = Database(uri, writes, ["shown"], "lockgate_", memory_mb=0)
    with closing(database.db) as db:
        try:
            rows = database._run(text, ["x"]).fetchall()
        except (sqlite3.Error, Refused):
            rows = []
        db.set_authorizer(None)
        assert "CANARY" not in repr(rows + db.execute("SELECT * FROM shown").fetchall())
        assert (db.in_transaction, db.execute("SELECT * FROM kept").fetchall()) == (True, [("CANARY", "CANARY")])
        assert writes or not db.total_changes


texts = st.text("a:$1'\"-/*\\e \n", max_size=8)
terms = st.sampled_from([":a", ":b", "1"]) | texts.map(lambda text: "'{}'".format(text.replace("'", "''")))
comments = st.just("") | texts.map(lambda text: f"/* {text.replace('*', '')} */")
comments |= texts.map(lambda text: "--" + text.replace("\n", "") + "\n")


@fuzzed(40)
@given(st.lists(st.tuples(terms, comments).map(" ".join), min_size=1, max_size=4))
def test_a_numbered_statement_means_what_the_named_one_does(parts):
    text, values = f"SELECT {', '.join(parts)}", {"a": "one", "b": 2}
    statement, params = numbered(text, values)
    with closing(sqlite3.connect(":memory:")) as db:
        by_number = {str(number): value for number, value in enumerate(params, 1)}
        assert db.execute(statement, by_number).fetchall() == db.execute(text, values).fetchall()
