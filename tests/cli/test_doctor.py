"""`lockgate doctor` reports what is in force, creates nothing, and gives fixes that work."""

import os
import shlex
import subprocess

import pytest

from lockgate import Agent, Journal
from lockgate.cli.checkup import examine
from lockgate.core import settings
from lockgate.testing import ScriptedModel

from support.sandbox import confined  # noqa: F401


@pytest.fixture
def home(tmp_path, monkeypatch):
    """A setup that has never been used, and will keep its key in a file."""
    monkeypatch.setenv("LOCKGATE_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("LOCKGATE_KEY")
    return tmp_path / "home"


def checks(sh, options=""):
    outcome = sh(f"doctor --json {options}")
    found = {check["name"]: check for check in outcome.json["checks"]}
    is_well = all(check["status"] != "fail" for check in found.values())
    assert (outcome.code, outcome.json["ok"]) == (0 if is_well else 1, is_well)
    return found


def finding(name, url=None):
    """The result of one check, without the slow ones that come after it."""
    return next(found for found in examine(url or settings.journal_url()) if found.name == name)


def use():
    with Journal() as journal:
        Agent(ScriptedModel(["Hi."]), journal=journal).run("Hi")


def files_in(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*")}


def test_it_creates_and_changes_nothing(sh, home):
    assert checks(sh)["master key"]["found"].startswith("None yet.")
    assert not home.exists()
    use()
    before = files_in(home)
    statuses = {name: check["status"] for name, check in checks(sh).items() if name != "isolation"}
    assert files_in(home) == before
    assert [name for name, status in statuses.items() if status != "ok"] == (
        ["key and data", "witness", "ceilings", "retention"]
    )
    assert "fail" not in statuses.values()


def test_it_says_whether_a_worker_is_really_confined(sh, confined):  # noqa: F811
    isolation = checks(sh)["isolation"]
    assert (isolation["status"] == "ok", "bubblewrap" in isolation["found"]) == (confined, True)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ('echo "No permissions to create a namespace" >&2; exit 1', "No permissions to create a namespace"),
        ('while [ "$1" != -- ]; do shift; done; shift; exec "$@"', "A trial worker could see"),
    ],
    ids=["broken", "confines nothing"],
)
def test_a_bwrap_that_does_not_do_its_job_fails(sh, tmp_path, monkeypatch, script, said):
    (tmp_path / "bwrap").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    isolation = checks(sh)["isolation"]
    assert isolation["status"] != "ok"
    assert said in isolation["found"] or os.uname().sysname != "Linux"


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("master key", "config/master.key"),
        ("journal", "state/journal.db"),
        ("witness", "config/witness.db"),
        ("settings", "config"),
    ],
)
def test_loose_permissions_fail_until_the_fix_is_run(home, name, path):
    use()
    (home / path).chmod(0o777)
    assert finding(name).status == "fail"
    subprocess.run(shlex.split(finding(name).fix), check=True)
    assert finding(name).status != "fail"


def test_a_journal_beside_its_key_and_witness_fails(home):
    url = f"sqlite:///{home}/config/journal.db"
    assert (finding("key and data", url).status, finding("witness", url).status) == ("fail", "fail")


def test_a_journal_whose_key_is_gone_fails(home):
    use()
    (home / "config" / "master.key").unlink()
    assert finding("master key").found == "There is a journal, but no key."


def test_settings_are_shown_and_a_bad_one_fails_without_hiding_other_checks(sh, home):
    (home / "config").mkdir(mode=0o700, parents=True)
    (file := home / "config" / "settings.toml").write_text("[ceilings]\ncost = 20\n[retention]\nerase_after_days = 30")
    assert finding("ceilings").found == "cost=20"
    assert finding("retention").found == "Idle threads are erased after 30 days."
    file.write_text("[ceilings]\ncots = 20")
    found = checks(sh, f"--journal {home}/config/journal.db")
    statuses = [found[name]["status"] for name in ("settings", "master key", "key and data", "redaction")]
    assert statuses == ["fail", "ok", "fail", "ok"]


def test_it_names_secrets_and_never_shows_one(sh, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "k3J9x0Qm7Zp2Lw8R")
    monkeypatch.setenv("LOCKGATE_JOURNAL", "postgres://kim:hunter2hunter2@localhost/db")
    shown = sh("doctor").out
    assert "SHOP_TOKEN" in shown
    assert not any(secret in shown for secret in ("k3J9x0Qm7Zp2Lw8R", "hunter2", os.environ["LOCKGATE_KEY"]))


def test_the_servers_variables_are_checked(monkeypatch):
    monkeypatch.setenv("LOCKGATE_DAILY_COSTS", "1")
    check = finding("server")
    assert (check.status, "Did you mean LOCKGATE_DAILY_COST?" in check.found) == ("note", True)
    monkeypatch.setenv("LOCKGATE_DAILY_COST", "abc")
    check = finding("server")
    assert check.status == "fail"
    assert check.found == "LOCKGATE_DAILY_COST must be a number above 0 and up to 1e+18, not 'abc'."


def test_a_file_is_a_poor_witness_of_postgres():
    check = finding("witness", "postgresql://kim@localhost/db")
    assert (check.status, "though the journal is in Postgres" in check.found) == ("note", True)
