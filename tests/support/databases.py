"""A small shop's database, in SQLite and in Postgres, and roles to reach the latter with."""

import sqlite3
import time
from contextlib import closing
from itertools import count

import pytest

from support import postgres

SHOP = """
CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT NOT NULL, note TEXT);
CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER REFERENCES customers ON DELETE CASCADE, item TEXT);
CREATE TABLE salaries (name TEXT, amount INTEGER);
INSERT INTO customers VALUES (1, 'Ann', NULL), (2, 'Bø', ''), (3, 'Cy', 'says "hi"');
INSERT INTO orders VALUES (1, 1, 'tea'), (2, 1, 'pot'), (3, 1, 'cup'), (4, 2, 'tea');
INSERT INTO salaries VALUES ('Ann', 91234)
"""
ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
ROLE_PASSWORD = "r0le-Pa55-7c1e"
WRITING = "SELECT, INSERT, UPDATE, DELETE"

_numbers = count()


class Shop:
    """`url` is for the tools that read, and `write_url` for the one that writes. `run` acts as the owner."""

    def contents(self):
        return [self.run(f"SELECT * FROM {table} ORDER BY 1") for table in ("customers", "orders", "salaries")]


class SqliteShop(Shop):
    def __init__(self, path):
        self.path, self.url = path, f"sqlite:///{path}"
        self.write_url = self.url
        self.script(SHOP)

    def script(self, text):
        with closing(sqlite3.connect(self.path)) as db:
            db.executescript(text)

    def run(self, statement):
        with closing(sqlite3.connect(self.path, isolation_level=None)) as db:
            return db.execute(statement).fetchall()

    def only(self, *tables, rights="SELECT"):
        return self.url


class PostgresShop(Shop):
    def __init__(self, owner):
        self.owner = owner
        self.script(SHOP)
        self.role, self.url = self.new_role("ALL TABLES IN SCHEMA public", "SELECT")
        self.writer, self.write_url = self.new_role("ALL TABLES IN SCHEMA public", WRITING)

    def run(self, statement):
        return postgres.query(self.owner, statement)

    script = run

    def new_role(self, tables, rights):
        role = f"agent{next(_numbers)}"
        self.run(f"CREATE ROLE {role} LOGIN PASSWORD '{ROLE_PASSWORD}'; GRANT {rights} ON {tables} TO {role}")
        return role, f"postgresql://{role}:{ROLE_PASSWORD}@{self.owner.partition('@')[2]}"

    def only(self, *tables, rights="SELECT"):
        return self.new_role(", ".join(tables), rights)[1]

    def sessions(self, where="true"):
        return self.run(f"SELECT pid FROM pg_stat_activity WHERE usename = '{self.role}' AND {where}")


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return found


@pytest.fixture
def lite(tmp_path):
    (tmp_path / "data").mkdir()
    return SqliteShop(tmp_path / "data" / "shop ?#%.db")


@pytest.fixture
def pg(postgres_server):
    yield (made := PostgresShop(postgres_server.new_database()))
    name = made.run("SELECT current_database()")[0][0]
    postgres.query(postgres_server.url("postgres"), f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["lite", pytest.param("pg", marks=pytest.mark.postgres)])
def shop(request):
    return request.getfixturevalue(request.param)
