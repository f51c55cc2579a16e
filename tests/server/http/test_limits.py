"""Input past a limit gets a quick refusal that names it, and the server goes on."""

import json
import socket
from urllib.parse import urlsplit

import pytest

from lockgate.core.errors import UsageError
from lockgate.server.http.rates import Rates
from lockgate.server.refusals import TooMany
from lockgate.server.settings import ServerSettings

from support.serving import TARGETS, place_at, until

ORIGIN = "https://app.example"


@pytest.fixture(scope="module")
def tight(tmp_path_factory):
    with place_at(tmp_path_factory.mktemp("tight")) as place:
        limits = {"body_bytes": 5000, "open_runs_per_user": 2, "streams_per_user": 1, "requests_per_second": 20}
        place.serve("--workers", 0, targets=TARGETS[:1], allowed_origins=ORIGIN, **limits)
        yield place


def head_only(place, *headers):
    """The reply to a request whose body never comes."""
    with socket.create_connection(("127.0.0.1", urlsplit(place.server.url).port)) as connection:
        connection.sendall("\r\n".join(["POST /threads HTTP/1.1", "Host: here", *headers, "", ""]).encode())
        return connection.recv(4096).decode()


def test_a_body_is_not_waited_for_before_the_caller_is_known_or_if_it_is_too_large(tight):
    key = f"X-Api-Key: {tight.person().key}"

    assert head_only(tight, "Content-Length: 100").startswith("HTTP/1.1 401")
    assert head_only(tight, key, "Content-Length: 5001").startswith("HTTP/1.1 413")


def test_a_body_that_hides_its_size_is_cut_off(tight):
    reply = tight.person().http.post("/threads", content=iter([b" " * 3000] * 2))

    assert (reply.status_code, "LOCKGATE_BODY_BYTES=5000" in reply.text) == (413, True)


@pytest.mark.parametrize(
    ("value", "said"),
    [
        ("[" * 63 + "]" * 63, "LOCKGATE_NESTING=64"),
        ("[" * 100_000 + "]" * 100_000, "LOCKGATE_NESTING=64"),
        ("NaN", "not JSON"),
        ('"\\ud800"', "not JSON"),
        (str(2**64), "more than 64 bits"),
    ],
    ids=["deep", "very deep", "not a number", "half a character", "huge"],
)
def test_what_could_not_be_stored_exactly_is_refused(person, value, said):
    reply = person.http.post("/threads", content=f'{{"metadata": {{"a": {value}}}}}')

    assert (reply.status_code, said in reply.text) == (422, True)


def test_what_is_just_within_the_limits_comes_back_whole(person):
    value = [json.loads("[" * 61 + "]" * 61), 2**64 - 1, -(2**63), "\0 \U0001f511 </script>", 0.1, "1" * 30]
    body = (
        b"\xef\xbb\xbf"
        + json.dumps({"assistant_id": "echo", "input": {"data": value[1:]}, "metadata": {"a": value}}).encode()
    )

    assert person.http.post("/runs/wait", content=body).json()["data"] == value[1:]


def test_a_wrong_field_is_named_and_its_value_is_not_repeated(person):
    reply = person.http.post("/runs", json={"assistant_id": "echo", "stream_mode": "a-secret"})

    assert reply.json()["detail"].startswith("stream_mode.0: Input should be 'values'")
    assert "a-secret" not in reply.text


def test_one_users_backlog_is_refused_and_anothers_is_not(tight):
    body, greedy = {"assistant_id": "echo", "input": {}}, tight.person()

    replies = [greedy.http.post("/runs", json=body) for _ in range(3)]

    assert [reply.status_code for reply in replies] == [200, 200, 429]
    assert "LOCKGATE_OPEN_RUNS_PER_USER=2" in replies[-1].text
    assert tight.person().http.post("/runs", json=body).status_code == 200


def test_streams_are_limited_and_their_room_comes_back(tight):
    http = tight.person().http
    with http.stream("POST", "/runs/stream", json={"assistant_id": "echo", "input": {}}) as first:
        refused = http.get(first.headers["location"])

    def is_let_in():
        with http.stream("GET", first.headers["location"]) as again:
            return again.is_success

    assert (refused.status_code, "LOCKGATE_STREAMS_PER_USER=1" in refused.text) == (429, True)
    until(is_let_in)


def test_a_flood_gets_429_and_another_user_does_not(tight):
    http = tight.person().http

    reply = next(reply for _ in range(100_000) if not (reply := http.get("/info")).is_success)

    assert (reply.status_code, "LOCKGATE_REQUESTS_PER_SECOND=20" in reply.text) == (429, True)
    assert tight.person().http.get("/info").is_success


def test_the_rate_allows_a_burst_and_then_its_pace():
    now = [0.0]
    rates = Rates(ServerSettings(requests_per_second=4), lambda: now[0])

    def let_in():
        for count in range(100):
            try:
                rates.count("u1")
            except TooMany:
                return count
        return None

    assert let_in() == 8
    now[0] += 1
    assert let_in() == 4


def test_only_a_named_origin_may_call_from_a_browser_and_never_with_a_cookie(shared, tight):
    def allowed(place, origin):
        headers = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        reply = place.client().options("/threads", headers=headers)
        return reply.headers.get("access-control-allow-origin"), reply.headers.get("access-control-allow-credentials")

    assert allowed(tight, ORIGIN) == (ORIGIN, None)
    assert allowed(tight, "https://other.example") == allowed(shared, ORIGIN) == (None, None)


@pytest.mark.parametrize(
    ("name", "text"), [("BODY_BYTES", "10MB"), ("DAILY_COST", "nan"), ("NESTING", "0"), ("ALLOWED_ORIGINS", "*")]
)
def test_a_bad_setting_is_named(monkeypatch, name, text):
    monkeypatch.setenv(f"LOCKGATE_{name}", text)

    with pytest.raises(UsageError, match=f"LOCKGATE_{name}"):
        ServerSettings.from_environment()
