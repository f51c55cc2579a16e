"""`lockgate journal`: from a file to Postgres, and a role to use it with."""

import pytest

from support.postgres import query
from support.stored import path_of


@pytest.mark.postgres
def test_a_paused_run_is_copied_and_approved_under_a_limited_role(sh, journal, postgres, postgres_server):
    request = sh.pause()
    journal.close()
    copied = sh(f"journal copy {path_of(journal)} '{postgres}'")
    assert "Copied and verified 1 thread" in copied.out
    assert "Pa55" not in copied.out
    assert "cannot be merged" in sh(f"journal copy {journal.url} '{postgres}'").error
    role, url = postgres_server.new_role(postgres)
    assert sh(f"journal grant {role} --journal '{postgres}' --json").json == {"role": role, "may_erase": True}

    assert sh(f"approvals approve {request['id']} --journal '{url}'").code == 0
    assert sh(f"resume app.py:agent t --journal '{url}'").code == 0
    assert sh.sent == ["ana@example.com: Hi"]
    assert sh(f"audit verify --journal '{url}'").code == 0


@pytest.mark.postgres
def test_the_printed_sql_grants_nothing_until_it_is_run(sh, journal, postgres, postgres_server):
    sh.pause()
    journal.close()
    assert sh(f"journal copy {journal.url} '{postgres}' --json").json["tables"]["lockgate_threads"] == 1
    role, url = postgres_server.new_role(postgres)
    printed = sh(f"journal grant {role} --print --journal '{postgres}'").out
    assert "lockgate journal grant" in sh(f"threads list --journal '{url}'").error
    query(postgres, printed)
    assert [thread["id"] for thread in sh(f"threads list --json --journal '{url}'").json] == ["t"]


def test_a_journal_in_a_file_has_no_roles(sh):
    assert "Only a journal in Postgres" in sh("journal grant agents").error


def test_a_backup_is_a_journal(sh):
    sh.pause()
    assert sh("journal backup copy.db").out.startswith("Backed up 1 thread")
    assert [thread["id"] for thread in sh("threads list --last 1 --journal copy.db --json").json] == ["t"]
