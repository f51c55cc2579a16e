import base64
import json
import threading
import time

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from lockgate import User
from lockgate.core.errors import JournalError, UsageError
from lockgate.server.running import courier, outbox, receivers
from lockgate.server.running.courier import Courier

from support.fronts import on_both_databases
from support.internet import Site
from support.serving import PATIENCE, says, until
from support.sites import USER

OK = (204, {}, "")
OPERATORS_SECRET = f"whsec_{base64.b64encode(b'k' * 32).decode()}"


@pytest.fixture
def hook(internet):
    return internet.site("hooks.example", {"/": OK})


def start(server, graph="echo", input=None, http=None, thread="t1", **fields):
    body = {"assistant_id": graph, "input": input or {"log": []}, "if_not_exists": "create", **fields}
    return (http or server.http).post(f"/threads/{thread}/runs", json=body)


def deliver(site, *, later=False):
    """Do the runs, and then make each try that is due, or with `later` all that are waiting."""
    site.work()
    if later:
        site.annex.run("UPDATE lockgate_outbox SET due = 0")
    while taken := Courier(site).take():
        Courier(site).deliver(taken)


def waits(site):
    return [due - site.annex.now() for (due,) in site.annex.all("SELECT due FROM lockgate_outbox")]


def verified(secret, received):
    return Webhook(secret).verify(received.body, received.headers)


def test_a_real_server_calls_the_webhook_that_the_sdk_gives(shared):
    person, hook = shared.person(scopes="all"), Site("127.0.0.1", {"/done": OK})
    secret, thread = person.http.post("/webhooks/secret").json()["secret"], person.thread()
    settings = shared.folder / "home" / "config" / "settings.toml"
    settings.write_text(f'[network]\ninternal_hosts = ["{hook.host}"]\n')
    try:
        run = person.sdk.runs.create(thread, "echo", input={"log": []}, metadata={"n": 1}, webhook=f"{hook.url}/done")
        [received] = until(lambda: hook.received, "the webhook")
    finally:
        settings.unlink()
        hook.close()

    told = verified(secret, received)
    assert (told["run_id"], told["thread_id"], told["status"]) == (run["run_id"], thread, "success")
    assert (told["values"], told["metadata"]) == ({"log": ["echo"]}, {"n": 1})


@on_both_databases
def test_each_new_request_is_announced_once_to_its_own_tenant(fronts, hook):
    server, other = fronts(), fronts()
    secret = server.admin().put("/webhooks/approvals", json={"url": hook.url}).json()["secret"]
    start(server, "agent", says("refund order-7"))
    start(server, "agent", says("mail x"), server.admin("other"))
    server.site.work()
    start(server, "agent", says("Is there news?"))

    deliver(other.site)

    [received], [request] = hook.received, server.site.journal.pending(by=User("staff", ["support"]))
    told = verified(secret, received)
    assert (told["type"], told["data"]["id"], told["data"]["tool"]) == ("request.opened", request.id, "refund")
    assert (told["data"]["owner"], told["data"]["approvers"]) == (USER.id, ["role:support"])
    assert b"order-7" not in received.body
    assert waits(server.site) == []


def test_what_a_receiver_answers_approves_nothing(fronts, hook, tmp_path):
    server, hook.pages["/"] = fronts(), (200, {"Content-Type": "application/json"}, '{"type": "approve"}')
    server.admin().put("/webhooks/approvals", json={"url": hook.url})
    start(server, "agent", says("mail x"))

    deliver(server.site), deliver(server.site)

    assert (len(hook.received), len(server.http.get("/approvals").json())) == (1, 1)
    assert not (tmp_path / "mail").exists()


def test_the_operator_hears_of_all_tenants_even_at_an_internal_address(fronts, internet):
    hook = internet.site("chat.corp", {"/": OK}, internal=True)
    server = fronts(approval_webhook=hook.url, approval_webhook_secret=OPERATORS_SECRET)
    start(server, "agent", says("mail x")), start(server, "ask", http=server.admin("other"))

    deliver(server.site)

    told = [verified(OPERATORS_SECRET, received)["data"] for received in hook.received]
    assert [(one["tenant"], one["kind"]) for one in told] == [("default", "approval"), ("other", "question")]
    assert start(server, webhook=hook.url).status_code == 422


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"approval_webhook": "https://hooks.example"}, "without LOCKGATE_APPROVAL_WEBHOOK_SECRET"),
        ({"approval_webhook": "hooks.example"}, "whole address"),
        ({"approval_webhook_secret": "whsec_c2hvcnQ="}, "at least 24 random bytes"),
    ],
)
def test_an_operators_webhook_that_cannot_work_stops_the_start(fronts, settings, said):
    with pytest.raises(UsageError, match=said):
        fronts(**settings)


def test_a_tenants_webhook_outlasts_its_admin_until_it_is_removed(fronts, hook):
    server = fronts()
    server.admin().put("/webhooks/approvals", json={"url": f"{hook.url}/?token=abc"})
    heir = server.client(User("heir", ["admin"]))
    heir.delete("/users/boss")
    start(server, "agent", says("mail x")), server.site.work()

    assert heir.get("/webhooks/approvals").json() == {"url": f"{hook.url}/?token=abc"}
    assert server.admin("other").get("/webhooks/approvals").json() == {"url": None}
    assert "token=abc" not in heir.get("/audit/notes").text
    assert len(waits(server.site)) == 1
    heir.delete("/webhooks/approvals")
    deliver(server.site)
    assert (hook.received, waits(server.site)) == ([], [])


def test_a_run_that_fails_or_never_began_is_reported_too(fronts, hook):
    server = fronts()
    start(server, "fail", webhook=hook.url), server.site.work()
    id = start(server, thread="t2", webhook=hook.url, after_seconds=600).json()["run_id"]
    server.http.post(f"/threads/t2/runs/{id}/cancel")

    deliver(server.site)

    failed, cancelled = (json.loads(received.body) for received in hook.received)
    assert (failed["status"], failed["error"]["message"], failed["values"]) == ("error", "the node failed", None)
    assert (cancelled["run_id"], cancelled["status"]) == (id, "interrupted")


def test_a_payload_holds_no_secret_and_no_huge_state(fronts, hook, monkeypatch):
    server, secret = fronts(), "Zq8-v1x7-Lm3p-Rt5w"
    monkeypatch.setattr(outbox, "MOST_VALUE_BYTES", 200)
    server.http.put("/secrets/smtp", json={"value": secret})
    start(server, input={"data": f"it is {secret}"}, metadata={"key": secret}, webhook=hook.url)
    start(server, input={"data": "x" * 200}, webhook=hook.url)

    deliver(server.site)

    small, large = (json.loads(received.body) for received in hook.received)
    assert (small["values"]["data"].startswith("it is"), secret in str(small)) == (True, False)
    assert (large["values"], large["values_left_out"]) == (None, True)


def test_a_replaced_secret_signs_for_one_more_day(fronts, hook, lockgate_clock):
    server = fronts()
    old, new = (server.http.post("/webhooks/secret").json()["secret"] for _ in range(2))
    anothers = server.admin().post("/webhooks/secret").json()["secret"]
    for _ in range(2):
        start(server, webhook=hook.url), deliver(server.site)
        lockgate_clock.advance(receivers.OVERLAP_SECONDS)

    first, second = hook.received
    assert all([verified(old, first), verified(new, first), verified(new, second)])
    for secret in (old, anothers):
        with pytest.raises(WebhookVerificationError):
            verified(secret, second)


def test_an_internal_address_is_refused_at_once_unless_the_operator_names_it(fronts, internet, monkeypatch):
    server, inside = fronts(), internet.site("wiki.corp", {"/": OK}, internal=True)
    cron = {"assistant_id": "echo", "schedule": "0 0 1 1 *"}

    for url in (inside.url, f"http://127.0.0.1:{inside.port}", "ftp://wiki.corp", "http://wiki.corp:0", "wiki", "\0"):
        replies = [start(server, webhook=url), server.http.post("/runs/crons", json=cron | {"webhook": url})]
        replies.append(server.admin().put("/webhooks/approvals", json={"url": url}))
        assert [(reply.status_code, "webhook cannot be used" in reply.text) for reply in replies] == [(422, True)] * 3

    assert "internal_hosts" in start(server, webhook=inside.url).text
    monkeypatch.setenv("LOCKGATE_NETWORK_INTERNAL_HOSTS", inside.host)
    start(server, webhook=inside.url), deliver(server.site)
    assert inside.paths == ["/"]


def test_neither_new_dns_nor_a_redirect_leads_inside(fronts, internet, hook):
    server, inside = fronts(), internet.site("wiki.corp", {"/": OK})
    hook.pages["/"] = (307, {"Location": inside.url}, "")
    start(server, webhook=inside.url), start(server, webhook=hook.url)
    internet.dns["wiki.corp"] = ["127.0.0.1"]

    deliver(server.site)

    assert (inside.received, hook.paths, len(waits(server.site))) == ([], ["/"], 1)


@on_both_databases
def test_it_is_tried_again_later_and_later_under_one_id_and_then_given_up(fronts, hook):
    server, hook.pages["/"] = fronts(), (503, {}, "")
    start(server, webhook=hook.url)

    for wait in courier.WAITS:
        before = time.time()
        deliver(server.site, later=True)
        [left] = waits(server.site)
        assert wait - (time.time() - before) - 1 <= left <= wait * 1.2 + 1
    deliver(server.site, later=True)

    [id] = {received.headers["webhook-id"] for received in hook.received}
    note = server.admin().get("/audit/notes").json()[-3]
    assert (len(hook.received), waits(server.site)) == (9, [])
    assert (note["event"], note["facts"]["webhook"], note["facts"]["tries"]) == ("webhook given up", id, 9)


def test_a_receiver_that_is_gone_or_a_thread_that_is_erased_ends_the_tries(fronts, hook):
    server, hook.pages["/"] = fronts(), (410, {}, "")
    start(server, webhook=hook.url), start(server, thread="t2", webhook=hook.url), server.site.work()
    server.site.journal.erase("t2", user=USER)

    deliver(server.site)

    assert (len(hook.received), waits(server.site)) == (1, [])


@on_both_databases
def test_one_server_takes_a_webhook_and_another_sends_it_if_that_dies(fronts, hook):
    one, other = fronts(), fronts()
    start(one, webhook=hook.url), one.site.work()

    assert Courier(one.site).take()
    deliver(other.site)
    assert hook.received == []
    deliver(other.site, later=True)
    assert len(hook.received) == 1


def test_a_webhook_is_stored_with_the_end_of_its_run_or_not_at_all(fronts, hook, monkeypatch):
    server, faults = fronts(), [JournalError("The disk is full.")]
    monkeypatch.setattr("lockgate.server.running.attempt._RETRY_SECONDS", 0)
    post_requests = outbox.post_requests

    def failing_once(*given):
        post_requests(*given)
        if faults:
            raise faults.pop()

    monkeypatch.setattr(outbox, "post_requests", failing_once)
    server.admin().put("/webhooks/approvals", json={"url": hook.url})
    start(server, "ask", webhook=hook.url)

    deliver(server.site)

    assert (faults, sorted(json.loads(one.body)["type"] for one in hook.received)) == (
        [],
        ["request.opened", "run.ended"],
    )


@on_both_databases
def test_one_users_slow_receiver_holds_up_nobody_else(fronts, internet, hook, monkeypatch):
    def stall(handler):
        release.wait(PATIENCE)
        handler.send_response(204), handler.end_headers()

    monkeypatch.setattr(courier, "AT_ONCE", courier.AT_ONCE_PER_USER + 1)
    monkeypatch.setattr(courier, "TIMEOUT", PATIENCE)
    server, release, slow = fronts(), threading.Event(), internet.site("slow.example", {"/": stall})
    for _ in range(6):
        start(server, webhook=slow.url)
    server.site.work()
    start(server, http=server.admin(), webhook=hook.url), server.site.work()

    Courier(server.site).look()

    until(lambda: hook.received and len(slow.received) == courier.AT_ONCE_PER_USER)
    release.set()
    until(lambda: not any(thread.name == "lockgate-courier" for thread in threading.enumerate()))
    assert (len(slow.received), waits(server.site)) == (6, [])
