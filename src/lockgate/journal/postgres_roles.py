"""The rights of a Postgres role that runs agents: it adds to the audit trail, and cannot rewrite it.

Erasing needs more than that, so it goes through a function that has the owner's rights and does one thing: to a
thread whose records say that it is erased, what erasing does.
"""

from __future__ import annotations

from lockgate.core.errors import UsageError
from lockgate.journal.journal import Journal
from lockgate.journal.postgres import ERASE, PostgresDatabase, quoted

_ORDINARY = "SELECT, INSERT, UPDATE, DELETE"
_HEAD_AND_LEASE = "head, graph, status, waits, updated, signature, holder, fence, expires"
_GUARDED = {
    "lockgate_meta": "SELECT",
    "lockgate_records": "SELECT, INSERT",
    "lockgate_notes": "SELECT, INSERT",
    "lockgate_keys": "SELECT, INSERT",
    "lockgate_threads": f"SELECT, INSERT, UPDATE ({_HEAD_AND_LEASE})",
}
_OURS = "'^(lockgate|procrastinate)_'"
_HERE = "(SELECT oid FROM pg_namespace WHERE nspname = current_schema())"

_RELATIONS = f"""SELECT relname, relkind = 'S' FROM pg_class
                 WHERE relnamespace = {_HERE} AND relname ~ {_OURS} AND relkind IN ('r', 'p', 'v', 'S') ORDER BY 1"""
_FUNCTIONS = f"""SELECT proname, pg_get_function_identity_arguments(oid) FROM pg_proc
                 WHERE pronamespace = {_HERE} AND proname ~ {_OURS} AND proname != '{ERASE}' ORDER BY 1, 2"""
_OWNER = f"""SELECT current_schema(), pg_get_userbyid(relowner), pg_has_role(relowner, 'USAGE') FROM pg_class
             WHERE relnamespace = {_HERE} AND relname = 'lockgate_records'"""

# A body of 28 bytes is a digest already.
_ERASING = """
DECLARE base bigint := number << 32;
BEGIN
    IF (SELECT kind FROM {schema}.lockgate_records WHERE id > base AND id <= base + 4294967295 ORDER BY id DESC LIMIT 1)
        IS DISTINCT FROM 'erased'
    THEN
        RAISE 'thread number % has no record of being erased', number USING ERRCODE = 'insufficient_privilege';
    END IF;
    UPDATE {schema}.lockgate_records SET body = sha224(body)
        WHERE id > base AND id <= base + 4294967295 AND length(body) != 28;
    UPDATE {schema}.lockgate_keys SET key = decode(repeat('00', length(key)), 'hex') WHERE thread = number;
    UPDATE {schema}.lockgate_threads SET erased = id WHERE id = number;
END"""

# Every role that it can become counts, whether or not it inherits from that one.
_LOOPHOLES = f"""
    SELECT rolname, way FROM pg_roles AS other, pg_class AS guarded, LATERAL (VALUES
        (1, rolsuper, 'is a superuser'),
        (2, other.oid = relowner, 'owns the journal'),
        (3, other.oid = (SELECT nspowner FROM pg_namespace WHERE oid = relnamespace), 'owns the schema'),
        (4, other.oid = (SELECT datdba FROM pg_database WHERE datname = current_database()), 'owns the database'),
        (5, rolcreaterole, 'can make roles'),
        (6, rolname IN ('pg_write_server_files', 'pg_execute_server_program'), 'reaches the files of the server'),
        (7, has_any_column_privilege(other.oid, guarded.oid, 'UPDATE')
            OR has_table_privilege(other.oid, guarded.oid, 'DELETE, TRUNCATE, TRIGGER'), 'may change ' || relname)
    ) AS ways (rank, is_open, way)
    WHERE is_open AND pg_has_role(?::name, other.oid, 'MEMBER') AND relnamespace = {_HERE}
        AND relname IN ('lockgate_records', 'lockgate_notes', 'lockgate_keys')
    ORDER BY rolname != ?1, rank LIMIT 1"""


def statements(journal: Journal, role: str, *, may_erase: bool = True) -> list[str]:
    """The SQL that gives `role` those rights, and no others on the journal, also on what its owner makes later."""
    database = _postgres_of(journal)
    [(schema, owner, _)] = database._all(_OWNER)
    schema, owner, to = quoted(schema), quoted(owner), quoted(_checked(role))
    later = f"ALTER DEFAULT PRIVILEGES FOR ROLE {owner} IN SCHEMA {schema} GRANT"
    erase, body = f"{schema}.{ERASE}", _ERASING.format(schema=schema).replace("\\", "\\\\").replace("'", "''")
    sql = [f"GRANT USAGE ON SCHEMA {schema} TO {to}"]
    for name, is_sequence in database._all(_RELATIONS):
        rights, what = _GUARDED.get(name, _ORDINARY), f"{schema}.{quoted(name)}"
        if name in _GUARDED:
            sql.append(f"REVOKE ALL ON {what} FROM {to}")
        sql.append(f"GRANT {'USAGE, SELECT ON SEQUENCE' if is_sequence else f'{rights} ON'} {what} TO {to}")
    for name, arguments in database._all(_FUNCTIONS):
        sql.append(f"GRANT EXECUTE ON ROUTINE {schema}.{quoted(name)}({arguments}) TO {to}")
    return [
        *sql,
        f"{later} {_ORDINARY} ON TABLES TO {to}",
        f"{later} USAGE, SELECT ON SEQUENCES TO {to}",
        f"{later} EXECUTE ON FUNCTIONS TO {to}",
        f"CREATE OR REPLACE FUNCTION {erase}(number bigint) RETURNS void LANGUAGE plpgsql\n"
        f"SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS E'{body}'",
        f"ALTER FUNCTION {erase}(bigint) OWNER TO {owner}",
        f"REVOKE ALL ON FUNCTION {erase}(bigint) FROM PUBLIC, {to}",
        *([f"GRANT EXECUTE ON FUNCTION {erase}(bigint) TO {to}"] if may_erase else []),
    ]


def grant(journal: Journal, role: str, *, may_erase: bool = True, by: str | None = None) -> None:
    """Run `statements`, and note that. A role that could rewrite the trail by some other way is refused."""
    database = _postgres_of(journal)
    with database.transaction():
        if not database._all("SELECT 1 FROM pg_roles WHERE rolname::text = ?", (_checked(role),)):
            raise UsageError(f"There is no role {role!r}. Make it first: CREATE ROLE {quoted(role)} LOGIN PASSWORD ...")
        [(_, owner, is_owner)] = database._all(_OWNER)
        if not is_owner:  # Postgres would only warn that it granted nothing.
            raise UsageError(f"Only the owner of the journal at {journal.url} can grant this. Connect as {owner!r}.")
        if role != owner:
            database.verbatim("; ".join(statements(journal, role, may_erase=may_erase)))
        for other, way in database._all(_LOOPHOLES, (role,)):
            who = "it" if other == role else f"it is a member of {other!r}, which"
            raise UsageError(
                f"Role {role!r} could still rewrite the audit trail, since {who} {way}. Nothing was granted. "
                "Take that away, or make a new role."
            )
        journal.note("role granted", by, role=role, may_erase=may_erase)


def _checked(role: str) -> str:
    if not role or "\0" in role or role == "public":  # To Postgres that one stands for everybody, even in quotes.
        raise UsageError(f"{role!r} is not the name of a role. Name the one that the agents will connect as.")
    return role


def _postgres_of(journal: Journal) -> PostgresDatabase:
    if not isinstance(database := journal._database, PostgresDatabase):
        raise UsageError(f"The journal at {journal.url} has no roles. Name one in Postgres.")
    return database
