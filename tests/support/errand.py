"""An agent whose tools leave marks in a file, and the programs that run it in other processes."""

import os
import resource
import signal
import sqlite3
import threading
from collections import Counter
from functools import partial

from lockgate import Agent, Approve, Context, Happened, Journal, LockgateError, Quota, Retry, tool
from lockgate.journal.journal import resolve_user
from lockgate.journal.witness import FileWitness
from lockgate.testing import ScriptedModel, call

from support.drivers import DRIVERS
from support.processes import get_set

ERRAND = [
    call("note", text="note"),
    [call("charge", text="charge"), call("mail", text="mail"), call("mail", text="copy"), call("look", text="look")],
    call("clerk", task="Post the receipt"),
    "All done.",
]
ONE_MAIL = [call("mail", text="mail"), "Sent."]
ONE_NOTE = [call("note", text="note"), "Noted."]


class World:
    """A folder with a journal, and a file that stands for everything outside. `hook` hears of each point passed.

    `WORLD_JOURNAL` names a journal that is elsewhere.
    """

    def __init__(self, folder, hook=lambda point: None):
        folder.mkdir(exist_ok=True)
        self.hook, self._marks = hook, folder / "marks"
        url = os.environ.get("WORLD_JOURNAL") or f"sqlite:///{folder / 'journal.db'}"
        self.journal = Journal(url, witness=FileWitness(folder / "witness.db"), default_user=resolve_user(None))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.journal.close()

    @property
    def marks(self):
        return self._marks.read_text().splitlines() if self._marks.exists() else []

    def act(self, name, mark=None):
        self.hook(f"before the effect {name}")
        with self._marks.open("a") as file:
            file.write(f"{mark or name}\n")
        self.hook(f"after the effect {name}")
        return f"did {name}"

    def agent(self, script):
        def reply(messages):
            self.hook("in the model")
            return script[sum(message.role == "assistant" for message in messages)]

        clerk = Agent(ScriptedModel([call("mail", text="receipt"), "Posted."]), tools=[mail], name="clerk")
        return Agent(ScriptedModel(reply), tools=[*TOOLS, clerk.as_tool()], journal=self.journal)

    def see_through(self, agent):
        """Start the run, or take it up. Approve everything, and settle unknown outcomes by looking at the marks."""
        run = agent.run("Do the errand", thread="t", request_id="once", context=self)
        for _ in range(20):
            if run.status == "done":
                return run
            run = agent.resume("t", {request.id: self._answer(request) for request in run.pending}, context=self)
        raise AssertionError(f"The run does not end: {run}")

    def _answer(self, request):
        if request.kind == "approval":
            return Approve()
        name = request.args["text"]
        return Happened(f"did {name}") if name in self.marks else Retry()


@tool(effect="write", trusted=True)
def note(ctx: Context[World], text: str) -> str:
    """Keep a note."""
    return ctx.deps.act(text)


@tool(effect="send")
def mail(ctx: Context[World], text: str) -> str:
    """Send a mail."""
    return ctx.deps.act(text)


@tool(effect="irreversible", idempotent=True)
def charge(ctx: Context[World], text: str) -> str:
    """Charge a card."""
    return ctx.deps.act(text, f"{text} {ctx.idempotency_key}")


@tool(effect="read")
def look(text: str) -> str:
    """Look something up."""
    return f"saw {text}"


@tool(effect="write", trusted=True, quota=Quota(5, per=None))
def rationed(ctx: Context[World]) -> str:
    """Take one of a few."""
    return ctx.deps.act("ration")


TOOLS = [note, mail, charge, look]


def history(run):
    """A run's messages, without their random ids."""
    return [(m.role, m.content, m.tool_calls, m.tool_call_id, m.error) for m in run.messages]


def watch_writes(hook):
    """Call `hook` on each side of every commit that this process makes to SQLite from now on.

    Records are numbered apart from other writes, since parallel tasks may share a commit in any way.
    """
    counts = Counter()

    class Watched(sqlite3.Connection):
        records = 0

        def execute(self, query, values=()):
            self.records += query.count("SELECT") if query.startswith("INSERT INTO lockgate_records") else 0
            is_write = query.startswith(("INSERT", "UPDATE", "DELETE"))
            commits = query == "COMMIT" or (is_write and not self.in_transaction)
            # Leases are renewed by the clock, so those writes cannot be counted on.
            if not commits or threading.current_thread().name == "lockgate-leases":
                return super().execute(query, values)
            kind, count = ("record", self.records) if self.records else ("other write", 1)
            names = [f"{kind} {counts[kind] + n}" for n in range(1, count + 1)]
            counts[kind] += count
            self.records = 0
            for name in names:
                hook(f"before {name}")
            cursor = super().execute(query, values)
            for name in names:
                hook(f"after {name}")
            return cursor

    sqlite3.connect = partial(sqlite3.connect, factory=Watched)


# What follows runs in a `Child`.


def run_until(parent, folder, driver, fatal):
    """Do the errand, and die at the point `fatal`. Gives the points passed, if it lives."""
    passed = []

    def hook(point):
        if point == fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        passed.append(point)

    watch_writes(hook)
    with World(folder, hook) as world:
        world.see_through(DRIVERS[driver](world.agent(ERRAND)))
    return list(dict.fromkeys(passed))


def run_and_wait(parent, folder, driver, script, point):
    """Start a run that tells the parent when it first reaches `point`, and waits there for its word."""
    waits = [point]

    def hook(reached):
        if reached in waits:
            waits.clear()
            parent.send(reached)
            parent.recv()

    with World(folder, hook) as world:
        return DRIVERS[driver](world.agent(script)).run("Go", thread="t", context=world).status


def run_out_of_space(parent, folder, driver, point):
    """Start a run whose disk fills up at `point`. Gives the error, and the points that were passed."""
    passed, limits = [], resource.getrlimit(resource.RLIMIT_FSIZE)

    def hook(reached):
        passed.append(reached)
        if reached == point:
            resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))

    watch_writes(hook)
    with World(folder, hook) as world:
        try:
            world.see_through(DRIVERS[driver](world.agent(ONE_NOTE)))
        except LockgateError as error:
            return error, passed
    return None, passed


def approve(parent, folder, request, way):
    with World(folder) as world:
        agent = world.agent(ONE_MAIL)
        get_set(parent)
        if way == "resume":
            return agent.resume("t", {request: Approve()}, context=world).status
        world.journal.answer(request, Approve())
        return agent.resume("t", context=world, on_busy="wait").status


def send_input(parent, folder, text, on_busy):
    """Send `text`. Unless told to wait for the thread, the winner holds it until the parent's word."""

    def reply(messages):
        if on_busy == "raise":
            parent.send("running")
            parent.recv()
        return f"re: {messages[-1].content}"

    with World(folder) as world:
        agent = Agent(ScriptedModel(reply), journal=world.journal)
        get_set(parent)
        return agent.run(text, thread="t", on_busy=on_busy).output


def take_rations(parent, folder, name):
    """Make the journal if it is first, and then three threads and three notes."""
    get_set(parent)
    with World(folder) as world:
        agent = Agent(ScriptedModel([call("rationed"), "Done."]), tools=[rationed], journal=world.journal)
        for number in range(3):
            agent.run("Go", thread=f"{name}{number}", context=world)
            world.journal.note("asked")
    return "done"


def tidy_until(parent, folder, act, fatal):
    """Prune or erase the thread, and die at the SQL statement numbered `fatal`. Gives their number, if it lives."""
    count = 0

    def trace(_):
        nonlocal count
        count += 1
        if count == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    with World(folder) as world:
        world.journal._database._connection.set_trace_callback(trace)
        getattr(world.journal, act)("t")
        return count


def open_journal(parent, url):
    get_set(parent)
    with Journal(url) as journal:
        return Agent(ScriptedModel(["Hello."]), journal=journal).run("Hi").status
