"""Many threads in one SQLite journal. Only filling it, the retention, `verify` and a rotation must visit them all."""

import os
from contextlib import closing
from datetime import timedelta

from lockgate import Agent, Journal, User, tool
from lockgate.journal.records import Actor, End, Start
from lockgate.testing import ScriptedModel, call

DAY = 24 * 3600
FEW = 20


@tool(effect="send")
def mail() -> None:
    """Send a mail."""


def fill(journal, size):
    """Ada's runs, of which every tenth failed. They are written directly, since an agent would take far longer."""
    for number in range(size):
        actor = Actor("user:ada", f"run {number}")
        with closing(journal.open(str(number), User("ada"), create=True)) as log:
            log.append(Start("filler", {}), actor)
            log.append(End("done" if number % 10 else "failed", None, 1, 0.0), actor)
            log.flush()


def look_up(journal, size):
    agent = Agent(ScriptedModel([call("mail")]), tools=[mail], journal=journal)
    agent.run("Go", user="warm")
    yield None
    for number in range(FEW):
        assert agent.run("Go", thread=f"new {number}", user="ada").status == "paused"
    yield f"start {FEW} more runs"
    with Journal(journal.url) as reopened:
        assert reopened.export(str(size // 2), user="ada")["status"] == "failed"
    yield "open the journal, and one thread"
    assert len(journal.threads(user="ada", limit=50)) == 50
    yield "list the latest 50"
    assert len(journal.threads(user="ada", status="paused")) == FEW
    yield "list the paused"
    assert len(journal.pending(by="ada")) == FEW
    yield "`pending`"
    assert len(journal.runs(status="paused", user="ada")) == FEW
    assert journal.runs(status="orphaned") == []
    yield "`runs(status=)`"


def tidy(journal):
    agent = Agent(ScriptedModel(["Hi."]), journal=journal)
    for number in range(FEW):
        agent.run("Go", user="bob")
        journal.expire(str(number), timedelta(hours=1), user="ada")
    later = journal.clock() + 2 * DAY
    journal.clock = lambda: later
    yield None
    assert len(journal.retain().erased) == FEW
    yield f"erase {FEW} that expired"
    journal.erase_user("bob")
    assert len(journal.threads(user="bob", status="erased")) == FEW
    yield f"erase a user of {FEW} threads"
    os.environ["LOCKGATE_RETENTION_ERASE_AFTER_DAYS"] = "1"
    for _ in range(FEW):
        agent.run("Go", user="bob")
    yield f"{FEW} runs, while all are past the retention"
    assert len(journal.threads(user="ada", status="erased")) > FEW
    os.environ["LOCKGATE_RETENTION_ERASE_AFTER_DAYS"] = "3"
    yield None
    assert journal.retain().erased == []
    yield "the retention, with none due"


def many_threads(size, folder):
    with Journal(f"sqlite:///{folder}/journal.db") as journal:
        fill(journal, size)
        yield "fill"
        yield from look_up(journal, size)
        yield from tidy(journal)
        audit = journal.verify()
        assert audit.ok
        assert audit.threads > size
        yield "`verify`"
        journal.rotate_key()
        yield "rotate the key"


JOBS = {"threads in a journal": (10_000, many_threads)}
