"""The Postgres role that runs agents, and cannot rewrite what they did."""

import procrastinate
import psycopg
import pytest
from psycopg.errors import InsufficientPrivilege

from lockgate import Journal, JournalError, UsageError, User
from lockgate.journal.cards import Card
from lockgate.journal.postgres_roles import grant
from lockgate.memory import JournalStore

from support.errand import ERRAND, World
from support.postgres import query
from support.stored import count_to

pytestmark = pytest.mark.postgres

ADA = User("ada")


@pytest.fixture
def owners_url(postgres_server, postgres):
    """The owner is no superuser, and keeps the journal in a schema of an awkward name."""
    role, url = postgres_server.new_role(postgres)
    query(postgres, f"""CREATE SCHEMA "it's?" AUTHORIZATION {role}""")
    query(postgres, f"""ALTER DATABASE {query(url, "SELECT current_database()")[0][0]} SET search_path = "it's?" """)
    return url


@pytest.fixture
def owner(owners_url):
    with Journal(owners_url, default_user=ADA) as journal:
        yield journal


@pytest.fixture
def role(postgres_server, postgres):
    return postgres_server.new_role(postgres)


@pytest.fixture
def url(owner, role):
    grant(owner, role[0])
    return role[1]


@pytest.fixture
def limited(url):
    with Journal(url, default_user=ADA) as journal:
        yield journal


def test_agents_run_and_what_they_did_cannot_be_rewritten(url, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_JOURNAL", url)
    with World(tmp_path) as world:
        assert world.see_through(world.agent(ERRAND)).output == "All done."
        for table, column in [("records", "body"), ("notes", "body"), ("keys", "key"), ("threads", "owner")]:
            for change in ("UPDATE {} SET {} = ''", "DELETE FROM {}", "TRUNCATE {}", "DROP TABLE {}"):
                with pytest.raises(InsufficientPrivilege):
                    query(url, change.format(f"lockgate_{table}", column))
        with pytest.raises(InsufficientPrivilege, match="no record of being erased"):
            query(url, "SELECT lockgate_erase(1)")
        assert world.journal.verify().ok


def test_erasing_destroys_the_key_and_bodies_of_that_thread_alone(limited, postgres):
    for name in ("before", "t", "after"):
        count_to(limited, 3, thread=name)
    limited.erase("t")
    assert set(limited._database.wrapping(2)[1]) == {0}
    assert query(postgres, "SELECT DISTINCT length(body) FROM lockgate_records WHERE id >> 32 = 2") == [(28,)]
    count_to(limited, 1)
    assert [limited.export(name)["state"]["n"] for name in ("before", "t", "after")] == [3, 1, 3]
    assert limited.verify().ok


def test_a_whole_user_is_stored_and_erased(limited):
    count_to(limited, 1)
    limited.annex.reserve("never ran", ADA)
    limited.vault.set("smtp", "a secret value", user=ADA)
    limited.cards("keys").put(Card("k", ADA, {}))
    JournalStore(limited).put(("notes",), "k", {})
    limited.erase_user(ADA)
    assert (limited.threads(), limited.collections(), limited.cards("keys").of()) == ([], [], [])
    assert limited.verify().ok


def test_what_needs_the_owner_says_so_and_changes_nothing(limited, owner, role):
    count_to(limited, 3)
    grant(owner, role[0], may_erase=False)
    head = limited.head()
    for act in (
        lambda: limited.prune("t"),
        lambda: limited.erase("t"),
        lambda: limited.rotate_key("a new key, of at least thirty-two characters"),
        lambda: limited.annex.ensure("lockgate_jobs", ["CREATE TABLE lockgate_jobs (id INTEGER)"]),
    ):
        with pytest.raises(JournalError, match="the journal's owner"):
            act()
    assert limited.head() == head
    owner.prune("t")
    assert limited.verify().ok


@pytest.mark.parametrize("is_granted_first", [True, False])
def test_the_tables_of_the_annex_and_the_queue_can_be_used(owner, owners_url, role, is_granted_first):
    name, url = role
    query(owners_url, "CREATE TABLE payroll (amount INTEGER)")
    query(owners_url, "ALTER DEFAULT PRIVILEGES REVOKE ALL ON ROUTINES FROM PUBLIC")
    if is_granted_first:
        grant(owner, name)
    owner.annex.ensure("lockgate_jobs", ["CREATE TABLE lockgate_jobs (id INTEGER)"])
    query(owners_url, procrastinate.schema.SchemaManager.get_schema())
    if not is_granted_first:
        grant(owner, name)
    query(url, "INSERT INTO lockgate_jobs VALUES (1); UPDATE lockgate_jobs SET id = 2; DELETE FROM lockgate_jobs")
    with procrastinate.App(connector=procrastinate.SyncPsycopgConnector(conninfo=url)).open() as app:
        assert app.job_manager.cancel_job_by_id(app.configure_task("run").defer(), delete_job=True)
    with pytest.raises(InsufficientPrivilege):
        query(url, "SELECT * FROM payroll")


@pytest.mark.parametrize(
    ("setup", "why"),
    [
        ("ALTER ROLE {} SUPERUSER", "it is a superuser"),
        ("ALTER ROLE {} CREATEROLE", "it can make roles"),
        ("ALTER ROLE {0} NOINHERIT; GRANT pg_write_all_data TO {0}", "member of 'pg_write_all_data'"),
        ("GRANT UPDATE (body) ON lockgate_notes TO PUBLIC", "may change lockgate_notes"),
    ],
)
def test_a_role_that_has_another_way_in_is_refused(owner, role, postgres, setup, why):
    query(postgres, setup.format(role[0]))
    with pytest.raises(UsageError, match=why):
        grant(owner, role[0])
    assert query(postgres, "SELECT count(*) FROM pg_default_acl") == [(0,)]


def test_only_the_owner_grants_and_only_to_another_role(owner, owners_url, limited, role):
    with pytest.raises(UsageError, match="Only the owner"):
        grant(limited, role[0])
    owners = psycopg.conninfo.conninfo_to_dict(owners_url)["user"]
    for name, why in [(owners, "owns the journal"), ('x"; --', "no role"), ("public", "not the name of a role")]:
        with pytest.raises(UsageError, match=why):
            grant(owner, name)
