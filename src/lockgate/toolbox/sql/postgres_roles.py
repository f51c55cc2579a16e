"""Refuses a Postgres role that could do more than the tool offers, even in a read-only transaction.

A query can take on any role that its own is a member of, with `set_config`, so each of those is looked at. Rights
can change at any time, so this is done for each call.
"""

from __future__ import annotations

from typing import Any

import psycopg

from lockgate.core.errors import ToolError
from lockgate.toolbox.sql.session import OWN_TABLES, Terms

_SHOWN = 5

_ROLES = "roles AS (SELECT * FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER'))"

_POWERS = f"""WITH {_ROLES} SELECT 'it is, or can become, a superuser' FROM roles WHERE rolsuper
UNION ALL SELECT 'it has REPLICATION' FROM roles WHERE rolreplication
UNION ALL SELECT 'it is a member of ' || rolname FROM roles WHERE rolname IN
    ('pg_read_server_files', 'pg_write_server_files', 'pg_execute_server_program', 'pg_signal_backend')
UNION ALL SELECT 'it can read ' || name FROM roles, unnest('{{pg_authid,pg_statistic,pg_user_mapping}}'::text[]) name
    WHERE has_any_column_privilege(roles.oid, 'pg_catalog.' || name, 'SELECT')"""

# Those that Postgres or an extension withholds from the public, that reach beyond the database, or that run with
# another's rights. A message to logical decoding is delivered even if its transaction is rolled back.
_FUNCTIONS = f"""WITH {_ROLES}, suspects AS (
    SELECT objoid AS oid FROM pg_init_privs WHERE classoid = 'pg_proc'::regclass
        AND NOT EXISTS (SELECT FROM aclexplode(initprivs) WHERE grantee = 0)
    UNION SELECT objid FROM pg_depend JOIN pg_extension e ON e.oid = refobjid
        WHERE refclassid = 'pg_extension'::regclass AND classid = 'pg_proc'::regclass AND extname IN
        ('dblink', 'adminpack', 'http', 'pg_net', 'pg_cron', 'pg_background', 'aws_s3', 'aws_lambda')
    UNION SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = prolang
        WHERE p.oid >= 16384 AND (prosecdef OR (lanispl AND NOT lanpltrusted) OR probin LIKE '%dblink%')
    UNION SELECT oid FROM pg_proc WHERE proname = 'pg_logical_emit_message'
        AND EXISTS (SELECT FROM pg_replication_slots WHERE database = current_database()))
SELECT DISTINCT 'it can call ' || nspname || '.' || proname
FROM suspects JOIN pg_proc p USING (oid) JOIN pg_namespace n ON n.oid = pronamespace, roles
WHERE prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype) AND nspname || '.' || proname <> ALL ($1::text[])
    AND has_function_privilege(roles.oid, p.oid, 'EXECUTE') AND has_schema_privilege(roles.oid, n.oid, 'USAGE')"""

_USES = """(has_any_column_privilege(roles.oid, c.oid, 'SELECT')
    OR ($1 AND (has_any_column_privilege(roles.oid, c.oid, 'INSERT, UPDATE')
        OR has_table_privilege(roles.oid, c.oid, 'DELETE'))))"""

_JOURNAL = f"""WITH RECURSIVE {_ROLES}, own AS (
    SELECT oid FROM pg_class WHERE starts_with(relname, '{OWN_TABLES}') AND relkind IN ('r', 'p', 'f')
    UNION SELECT ev_class FROM own JOIN pg_depend ON refobjid = own.oid JOIN pg_rewrite r ON r.oid = objid
        WHERE refclassid = 'pg_class'::regclass AND classid = 'pg_rewrite'::regclass)
SELECT DISTINCT 'it can reach Lockgate''s journal through ' || relname FROM own JOIN pg_class c USING (oid), roles
WHERE {_USES}"""

_APPLICATIONS = """c.relkind IN ('r', 'p', 'v', 'm', 'f') AND c.oid >= 16384 AND c.relpersistence <> 't'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
    AND c.relnamespace <> 'information_schema'::regnamespace"""

_UNLISTED = f"""WITH {_ROLES} SELECT DISTINCT 'it can use ' || c.oid::regclass || ', which is not in `tables`'
FROM pg_class c, roles WHERE {_APPLICATIONS} AND {_USES}
    AND c.oid <> ALL ($2::oid[]) AND coalesce(pg_partition_root(c.oid), c.oid) <> ALL ($2::oid[])"""

_BYPASSES = f"""WITH {_ROLES} SELECT 'it has BYPASSRLS' FROM roles WHERE rolbypassrls
UNION SELECT 'it owns ' || c.oid::regclass || ', whose policies are not forced on the owner'
FROM pg_class c JOIN roles ON roles.oid = relowner WHERE relrowsecurity AND NOT relforcerowsecurity"""

# Before version 16, `set_config('transaction_read_only', NULL, true)` lets a query write, so only rights can bind it.
# The rollback would undo most of that, but not what it did to a sequence or to a foreign table.
_WRITES = f"""WITH {_ROLES} SELECT 'it can advance ' || seqrelid::regclass
FROM pg_sequence, roles WHERE has_sequence_privilege(roles.oid, seqrelid, 'USAGE, UPDATE')
UNION SELECT 'it can change ' || c.oid::regclass FROM pg_class c, roles WHERE {_APPLICATIONS}
    AND (has_any_column_privilege(roles.oid, c.oid, 'INSERT, UPDATE')
        OR has_table_privilege(roles.oid, c.oid, 'DELETE, TRUNCATE'))"""

_DEFINITIONS = f"""SELECT c.oid::regclass::text, concat(
    '-- ' || obj_description(c.oid, 'pg_class') || E'\\n',
    CASE WHEN relkind IN ('v', 'm') THEN 'VIEW ' ELSE 'TABLE ' END, c.oid::regclass, ' (', concat_ws(', ',
    (SELECT string_agg(concat(quote_ident(attname), ' ', format_type(atttypid, atttypmod),
        (SELECT ' /* one of ' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ' */'
            FROM pg_enum WHERE enumtypid = atttypid),
        CASE WHEN attnotnull THEN ' NOT NULL' END, CASE WHEN attidentity <> '' THEN ' IDENTITY' END,
        (SELECT ' DEFAULT ' || pg_get_expr(adbin, adrelid) FROM pg_attrdef WHERE (adrelid, adnum) = (c.oid, attnum)),
        ' /* ' || col_description(c.oid, attnum) || ' */'), ', ' ORDER BY attnum)
     FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped
        AND has_column_privilege(c.oid, attnum, 'SELECT')),
    (SELECT string_agg(pg_get_constraintdef(k.oid, true), ', ' ORDER BY contype DESC, conname)
     FROM pg_constraint k WHERE conrelid = c.oid AND contype IN ('p', 'u', 'f', 'c'))), ');')
FROM pg_class c WHERE {_APPLICATIONS} AND NOT relispartition
    AND has_schema_privilege(relnamespace, 'USAGE') AND has_any_column_privilege(c.oid, 'SELECT') ORDER BY 1"""


def definitions(connection: psycopg.Connection[Any]) -> dict[str, str]:
    """The tables, views and columns that the role may read."""
    return dict(connection.execute(_DEFINITIONS).fetchall())


def check_role(connection: psycopg.Connection[Any], terms: Terms) -> None:
    """Raise unless the role is fit for a model to use."""

    def found(query: str, *params: object) -> list[str]:
        return sorted({fault for (fault,) in connection.execute(query, params)})

    if powers := found(_POWERS):
        raise _unfit([power for power in powers if "superuser" in power] or powers, terms)
    faults = found(_JOURNAL, terms.writes)
    if terms.tables is not None:
        faults += found(_UNLISTED, terms.writes, _identified(connection, terms.tables))
    if terms.row_security:
        faults += found(_BYPASSES)
    if not terms.writes and connection.info.server_version < 160000 and (writes := found(_WRITES)):
        faults += ["before Postgres 16, a query can switch read-only off", *writes]
    if faults:
        raise _unfit(faults, terms)
    if functions := found(_FUNCTIONS, list(terms.trusted_functions)):
        raise ToolError(
            f"{_refusal(functions)} A read-only transaction and the role's rights do not bind such a function. For "
            "each, run REVOKE EXECUTE ON FUNCTION ... FROM PUBLIC (and from the role), or, if it is safe with any "
            "arguments, name it in the tool's trusted_functions."
        )


def _identified(connection: psycopg.Connection[Any], tables: tuple[str, ...]) -> list[int]:
    found = dict(connection.execute("SELECT n, to_regclass(n)::oid FROM unnest($1::text[]) n", [list(tables)]))
    if missing := [name for name, oid in found.items() if oid is None]:
        raise ToolError(f"The tool's `tables` names {missing[0]!r}, which the database does not have. Tell the user.")
    return list(found.values())


def _refusal(faults: list[str]) -> str:
    more = f"; and {len(faults) - _SHOWN} more" if len(faults) > _SHOWN else ""
    return f"No statement can run, so tell the user. The database role is unsafe: {'; '.join(faults[:_SHOWN])}{more}."


def _unfit(faults: list[str], terms: Terms) -> ToolError:
    role, rights = ("agent_writer", "SELECT, INSERT, UPDATE, DELETE") if terms.writes else ("agent_reader", "SELECT")
    return ToolError(
        f"{_refusal(faults)} Connect as a role that is made like this, and that gets no more through PUBLIC:\n"
        f"CREATE ROLE {role} LOGIN PASSWORD '...';\n"
        f"GRANT {rights} ON {', '.join(terms.tables or ['your_table'])} TO {role};\n"
        f"ALTER ROLE {role} SET temp_file_limit = '1GB';"
    )
