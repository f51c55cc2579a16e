"""A server's own word on when to come back wins over the backoff."""

import pytest

from lockgate.models.remote import retries
from lockgate.models.remote.faults import Fault


@pytest.mark.parametrize(
    ("headers", "body", "seconds"),
    [
        ({"retry-after": "7"}, "", 7),
        ({"retry-after": "7", "retry-after-ms": "1500"}, "", 1.5),
        ({"retry-after": "Thu, 01 Jan 1970 00:02:00 GMT"}, "", 20),
        ({"retry-after": "Thu, 01 Jan 1970 00:00:00 GMT"}, "", 0),
        ({}, '{"error": {"details": [{"retryDelay": "33s"}]}}', 33),
    ],
)
def test_the_wait_is_what_was_asked_for(monkeypatch, headers, body, seconds):
    monkeypatch.setattr(retries.time, "time", lambda: 100.0)
    assert retries.wait_before_retry(Fault.reported(body, 429, headers), 0) == seconds


@pytest.mark.parametrize("said", ["", "soon", "-1", "nan", "inf"])
def test_otherwise_it_doubles_up_to_a_cap(monkeypatch, said):
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.5)
    monkeypatch.setattr(retries.random, "uniform", max)
    fault = Fault.reported("", 503, {"retry-after": said})
    assert [retries.wait_before_retry(fault, n) for n in (0, 1, 2, 9999)] == [0.5, 1, 2, 8]
