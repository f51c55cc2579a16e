"""A body with a slip in it, or one that would make endless work, is refused by name."""

import pytest

from lockgate.server.http.fields import contains

RUN = {"assistant_id": "echo"}
CRON = RUN | {"schedule": "0 0 1 1 *"}
LARGE = {"text": "x" * 200_000}


@pytest.fixture
def http(fronts):
    http = fronts().http
    http.post("/threads", json={"thread_id": "t", "metadata": {"graph_id": "echo"}}).raise_for_status()
    return http


def test_a_misspelt_field_is_refused(http):
    for path, body, meant in [
        ("/runs", RUN | {"untrustd": True}, "untrusted"),
        ("/runs", RUN | {"inputs": {}}, "input"),
        ("/runs", RUN | {"streamMode": "values"}, "stream_mode"),
        ("/runs", RUN | {"command": {"resum": 1}}, "resume"),
        ("/runs/crons", CRON | {"Untrusted": True}, "untrusted"),
        ("/threads/t/state", {"value": {}}, "values"),
        ("/threads", {"supersteps": [{"updates": [{"untrustd": True}]}]}, "untrusted"),
    ]:
        reply = http.post(path, json=body)
        assert (reply.status_code, f"Did you mean {meant!r}? " in reply.text) == (422, True), body


def test_what_other_clients_send_is_ignored(http):
    more = {"checkpoint_during": True, "stream_resumable": True, "feedback_keys": [], "langsmith_tracer": {}}
    more |= {"on_completion": "keep", "on_run_completed": "keep", "of_a_later_version": 1}

    for path, body in [("/runs", RUN), ("/runs/crons", CRON), ("/threads/t/state", {"values": {}})]:
        assert http.post(path, json=body | more).status_code == 200


def test_metadata_config_and_context_have_a_limit(http):
    half = {"text": "x" * 150_000}
    http.patch("/threads/t", json={"metadata": {"a": half}}).raise_for_status()

    for reply in [
        http.patch("/threads/t", json={"metadata": {"b": half}}),
        http.post("/threads", json={"metadata": LARGE}),
        *(http.post("/threads/t/runs", json=RUN | {field: LARGE}) for field in ("metadata", "config", "context")),
    ]:
        assert (reply.status_code, "200,000 bytes" in reply.text) == (413, True)


def test_a_filter_has_a_limit(http):
    for path in ("/threads/search", "/threads/count", "/assistants/search", "/runs/crons/search", "/threads/t/history"):
        assert http.post(path, json={"metadata": {"a": list(range(99))}}).status_code == 200
        assert "100 values" in http.post(path, json={"metadata": {"a": [list(range(60))] * 2}}).text
    assert http.post("/threads/search", json={"values": dict.fromkeys(map(str, range(101)))}).status_code == 422


def test_a_list_contains_its_items_in_any_order():
    whole = [1, "a", None, {"k": [2, 3]}, [False]]

    assert contains(whole, [[False], {"k": [3]}, None, "a", 1.0])
    assert not any(contains(whole, [item]) for item in (True, 2, [0], {"k": [4]}))
