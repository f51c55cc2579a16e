"""The stream mode `messages` stores each piece once, and sends the reply so far."""

import orjson

from lockgate.server.langgraph.partials import MOST_REPEATED, Partials
from lockgate.server.running.events import Event
from lockgate.server.running.recorder import BEGUN, PIECE

from support.serving import says


def piece(id, content, path=""):
    return Event(PIECE + path, orjson.dumps({"id": id, "content": content}))


def contents(told):
    return [(number, orjson.loads(data)[0]["content"]) for number, (name, data) in told if "partial" in name]


def test_a_long_reply_is_stored_once_and_a_client_may_come_back_in_the_middle(fronts):
    server, text = fronts(), " ".join(["word"] * 5 * MOST_REPEATED)
    server.site.submit("agent", says(text), modes=["messages"])
    [run] = server.site.work()
    path, stored = f"/threads/t1/runs/{run.id}/stream", server.site.events.read(run, 0)

    whole, rest = (server.http.get(path, headers={"Last-Event-ID": str(after)}).text for after in (0, run.events - 1))

    assert max(len(event.data) for event in stored if event.name == PIECE) < len(text) / 10
    assert whole.count("event: messages/partial") == MOST_REPEATED + 1
    assert (rest.count("event: "), f'"You said: {text}"' in rest, whole.endswith(rest)) == (1, True, True)


def test_replies_side_by_side_are_kept_apart_and_one_that_begins_again_starts_empty():
    partials, again = Partials(), Event(BEGUN, b'{"a": {}}')

    first = partials.joined(enumerate([piece("a", "x"), piece("b", [1], "|inner"), piece("a", "y")], 1))
    second = partials.joined(enumerate([piece("b", [2], "|inner"), again, piece("a", "z")], 4))

    assert contents(first + second) == [(1, "x"), (2, [1]), (3, "xy"), (4, [1, 2]), (6, "z")]
    assert [event.name for _, event in second] == ["messages/partial|inner", BEGUN, "messages/partial"]
