"""Tools on SQLite and Postgres. The database itself keeps a query from writing; no statement's text is inspected."""

from lockgate.toolbox.sql.tools import sql, sql_write

__all__ = ["sql", "sql_write"]
