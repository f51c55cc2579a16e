"""What one user's flows can cost a server, in space and in time."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from lockgate import User
from lockgate.flows.format import Flow
from lockgate.server.flows import editing, editions, library, versions
from lockgate.server.flows.memo import Memo
from lockgate.server.http import turns
from lockgate.server.native.flows import checks

from support.flows import flow_of
from support.serving import PATIENCE, until
from support.studios import greeter, mailing, ok, on_both_databases, outer, refusal, run, save, settled, store


def kept(studio, id):
    return [line.version for line in studio.site.versions.history(id)]


def test_a_large_flow_keeps_fewer_versions_and_an_owner_has_only_so_much_room(studios, monkeypatch):
    monkeypatch.setattr(versions, "MOST_HISTORY_BYTES", 25_000)
    studio = studios(flow_bytes_per_user=30_000)
    http, id = studio.editor, store(studio.editor, greeter())
    for letter in "abc":
        save(http, id, greeter(letter * 10_000))

    another = {"flow": greeter("d" * 10_000).to_data()}

    assert "LOCKGATE_FLOW_BYTES_PER_USER" in refusal(http.post("/flows", json=another), 413)
    assert (kept(studio, id), len(ok(http.get("/flows")))) == ([3, 4], 1)
    ok(studio.user("other", "editor").post("/flows", json=another))
    ok(http.delete(f"/flows/{id}"), 204)
    ok(http.post("/flows", json=another))


@on_both_databases
def test_a_paused_run_keeps_its_sub_flows_version_and_an_ended_thread_is_read_without_its_own(studio, monkeypatch):
    monkeypatch.setattr(versions, "MOST_VERSIONS", 1)
    http, inner, id = studio.editor, store(studio.editor, mailing(name="mailer")), store(studio.editor, outer("mailer"))
    told = ok(run(http, id), 202)["lockgate"]
    for text in "ab":
        save(http, inner, greeter(text, name="mailer"))
    assert kept(studio, inner) == [1, 3]

    ok(http.post(f"/approvals/{told['pending'][0]['id']}", json={"type": "approve"}))
    assert settled(http, told["job_id"])["output"]["text"] == "Done: Sent."
    save(http, id, greeter())
    del studio.site.versions, studio.site.editions  # As after a restart.

    assert ok(http.get(f"/threads/{told['thread_id']}/state"))["values"]["outputs"] == {"say": "Done: Sent."}


def test_an_owner_can_reserve_only_so_many_endpoint_names(studios, monkeypatch):
    monkeypatch.setattr(library, "MOST_ENDPOINTS", 2)
    http = studios().editor
    path = f"/flows/{store(http, greeter())}"

    assert [http.patch(path, json={"endpoint_name": name}).status_code for name in "abca"] == [200, 200, 409, 200]


@pytest.mark.parametrize("path", ["/flows", "/flows/import", "/flows/check"])
def test_a_flow_is_read_off_the_event_loop_and_one_too_large_is_not_scanned(studios, monkeypatch, path):
    def off_the_loop(*args, **options):
        with pytest.raises(RuntimeError):
            asyncio.get_running_loop()
        return from_data(*args, **options)

    http, from_data, data = studios().editor, Flow.from_data, greeter().to_data()
    monkeypatch.setattr(Flow, "from_data", off_the_loop)
    monkeypatch.setattr(versions, "MOST_BYTES", 100)
    for module in (editing, checks):
        monkeypatch.setattr(module, "without_secrets", None)

    assert "100 bytes" in refusal(http.post(path, json=data if "import" in path else {"flow": data}), 413)


def test_a_users_slow_requests_take_turns_and_hold_up_nobody_else(studios, monkeypatch):
    def slow(flow, catalog):
        if flow.name == "slow":
            began.append(flow)
            assert go_on.wait(PATIENCE)
        return flow, []

    studio, began, go_on = studios(), [], threading.Event()
    monkeypatch.setattr(turns, "MOST_IN_LINE", 2)
    monkeypatch.setattr(editing, "without_secrets", slow)
    with ThreadPoolExecutor(3) as pool:
        body = {"flow": greeter(name="slow").to_data()}
        replies = [pool.submit(studio.editor.post, "/flows", json=body) for _ in range(3)]
        until(lambda: began and any(reply.done() for reply in replies))

        store(studio.user("other", "editor"), greeter())

        assert len(began) == 1
        go_on.set()
    assert sorted(reply.result().status_code for reply in replies) == [200, 200, 429]


def test_a_flow_with_errors_is_not_compiled_for_each_call_nor_refused_for_good(studios, monkeypatch):
    studio, compile_flow, calls = studios(), editions.compile_flow, []
    monkeypatch.setattr(editions, "compile_flow", lambda *a, **k: calls.append(a) or compile_flow(*a, **k))
    id = store(studio.editor, flow_of(a="no_such_thing"))

    assert ([run(studio.editor, id).status_code for _ in range(3)], len(calls)) == ([422] * 3, 1)
    studio.site.journal.clock.advance(11)
    assert (run(studio.editor, id).status_code, len(calls)) == (422, 2)


def test_a_memo_drops_the_least_used_by_count_and_by_size():
    memo = Memo(3, 100)

    def add(key, size):
        memo.make(key, size, lambda: User(key))
        return "".join(key for key in "edcba" if memo.find(key))

    assert [add(*one) for one in zip("abcde", (10, 10, 10, 10, 500), strict=True)] == ["a", "ba", "cba", "dba", "e"]
