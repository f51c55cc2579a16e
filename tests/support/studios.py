"""A server with no application, a worker and a scripted model, all in the test's own process."""

import threading
from contextlib import ExitStack

import pytest
from pydantic import TypeAdapter

from lockgate import Journal, User
from lockgate.journal.leases import process_name
from lockgate.server.project import describe
from lockgate.server.running.attempt import Attempt
from lockgate.server.running.worker import Worker
from lockgate.server.settings import ServerSettings
from lockgate.server.site import Site

from support.flows import echo, flow_of, host_of, mailer
from support.fronts import Counter
from support.serving import OPERATOR, until

on_both_databases = pytest.mark.parametrize(
    "studios", ["sqlite", pytest.param("postgres", marks=pytest.mark.postgres)], indirect=True
)


def greeter(template="Hello, {name}", **more):
    edges = "ask.message > words.name; words.text > say.input"
    return flow_of(edges, ask="chat_input", words=("prompt", {"template": template}), say="chat_output", **more)


def mailing(to="team@example.com", done="Done: {result}", **more):
    """Mails the user's message, which asks."""
    edges = "ask.message > mail.body; mail.text > words.result; words.text > say.input"
    nodes = {"mail": ("mail", {"to": to}), "words": ("prompt", {"template": done})}
    return flow_of(edges, ask="chat_input", **nodes, say="chat_output", **more)


def reader(path=""):
    return flow_of("doc.files > say.input", doc=("file", {"path": path}), say="chat_output")


def outer(ref):
    edges = "ask.message > inner.input; inner.text > say.input"
    return flow_of(edges, ask="chat_input", inner=("sub_flow", {"flow": ref}), say="chat_output")


def ok(reply, status=200):
    assert reply.status_code == status, reply.text
    return reply.json() if reply.content else None


def refusal(reply, status):
    return ok(reply, status)["detail"]


def upload(client, data, name="notes.txt"):
    return ok(client.post("/api/v2/files", files={"file": (name, data)}), 201)["path"]


def store(client, flow, **fields):
    return ok(client.post("/flows", json={"flow": flow.to_data(), **fields}))["flow_id"]


def save(client, id, flow, **fields):
    base = ok(client.get(f"/flows/{id}"))["version"]
    return ok(client.put(f"/flows/{id}", json={"flow": flow.to_data(), "base_version": base, **fields}))


def share(client, path, **levels):
    ok(
        client.put(
            f"{path}/shares", json={"shares": [{"audience": f"user:{u}", "level": v} for u, v in levels.items()]}
        )
    )


def run(client, id, text="you", **fields):
    return client.post(f"/api/v1/run/{id}", json={"input_value": text, **fields})


def answer(client, id, text="you", **fields):
    """The text that Langflow's clients read."""
    return ok(run(client, id, text, **fields))["outputs"][0]["outputs"][0]["results"]["message"]["text"]


def settled(client, job):
    """A job, once it has ended or waits for a person."""

    def look():
        found = ok(client.get("/api/v2/workflows", params={"job_id": job}))
        return found["status"] not in ("queued", "in_progress") and found

    return until(look, "the job's end")


class Studio:
    """`editor` has a key with all its scopes. Set `script` for the model, and read `sent` for what was mailed."""

    def __init__(self, stack, journal, targets=(), **settings):
        self.site = site = Site(journal, describe(targets), ServerSettings(**settings))
        stack.callback(site.close)
        self.script, (mail, self.sent), self.stack = echo, mailer(), stack
        site.editions.base = host_of(lambda messages: self.script(messages), mail, is_shared=True)
        self.counter = Counter(site, stack, "http://testserver")
        self.editor = self.user("editor", "editor")

    def user(self, name, *roles, tenant="default", scopes=None):
        client = self.counter.client(user := User(name, roles or ["runner"], tenant))
        client.portal = self.counter.http.portal  # All requests share the loop on which the server follows runs.
        if scopes:
            client.headers["X-Api-Key"] = self.site.accounts.create_key(user, by=OPERATOR, scopes=scopes)[0]
        return client

    def start_worker(self):
        worker = Worker(self.site)
        threading.Thread(target=worker.work, daemon=True).start()
        self.stack.callback(worker.close)
        return self


@pytest.fixture
def studios(request, journal):
    """Makes servers on one database, with no worker yet."""
    url = request.getfixturevalue("postgres") if getattr(request, "param", None) == "postgres" else None
    with ExitStack() as stack:
        yield lambda *targets, **settings: Studio(stack, Journal(url, clock=journal.clock), targets, **settings)


@pytest.fixture
def studio(studios):
    return studios().start_worker()


def start(client, graph, input, thread="t1", **fields):
    """Queue a run. Gives it."""
    body = {"assistant_id": graph, "input": input, "if_not_exists": "create", **fields}
    return ok(client.post(f"/threads/{thread}/runs", json=body))


def work(site):
    """Carry out all that is on offer, in place of a worker."""
    while offered := site.runs.offered(site.graphs, 1):
        Attempt(site, site.runs.claim(offered[0], process_name()), lambda: None).carry_out()


def exact(model, value):
    """A reply, once it is known to have just the fields that its route declares."""
    TypeAdapter(model).validate_python(value, extra="forbid")
    return value
