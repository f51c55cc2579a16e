"""What taints a thread and what does not. A `write` tells: it asks only once the thread is tainted."""

import enum
from dataclasses import dataclass
from datetime import UTC, date, datetime
from decimal import Decimal
from uuid import UUID

import pydantic
import pytest
from agent.office import INBOX, MAIL, NOTE, approve_all, asked

from lockgate import END, START, Journal, MessagesState, StateGraph, Untrusted, UsageError, tool
from lockgate.core.labels import CLEAN, Labels
from lockgate.gate.labels import has_free_text, links_in
from lockgate.testing import call

LINK = "https://example.com/report"
BROWSE = call("browse", url=LINK)


class Colour(enum.Enum):
    RED = "red"


@dataclass
class Box:
    content: object


class Reading(pydantic.BaseModel):
    value: int | str


class Captioned(pydantic.BaseModel):
    @pydantic.computed_field
    def caption(self) -> str:
        return "words"


WORDLESS = [None, True, 3, 2.5, Decimal(1), Colour.RED, date(2020, 1, 1), datetime.now(UTC), UUID(int=1)]
WORDY = ["words", b"words", {"key": 1}, object(), Captioned(), Reading(value="words")]


def labels(journal, run):
    return journal.read(run.thread, journal.user())[1].labels


@pytest.mark.parametrize("wrap", [lambda v: v, lambda v: [1, v], lambda v: {1: (v,)}, Box])
def test_free_text_is_found_at_any_depth(wrap):
    assert [value for value in [*WORDLESS, Reading(value=1)] if has_free_text(wrap(value))] == []
    assert [value for value in WORDY if not has_free_text(wrap(value))] == []


def test_a_result_that_holds_itself_counts_as_text():
    loop = []
    loop.append(loop)
    assert has_free_text(loop)


@pytest.mark.parametrize(
    ("options", "result", "expected"),
    [
        ({}, "words", Labels(("look",), ("look",))),
        ({}, 42, Labels((), ("look",))),
        ({"private": False}, "words", Labels(("look",), ())),
        ({"trusted": True}, "words", Labels((), ("look",))),
        ({"trusted": True, "private": False}, "words", CLEAN),
        ({"trusted": True, "private": False}, OSError("words"), Labels(("look",), ())),
        ({"trusted": True, "private": False}, [Untrusted("words", "web")], Labels(("web",), ("web",))),
    ],
)
def test_a_result_labels_the_thread(drive, office, journal, options, result, expected):
    @tool(effect="read", **options)
    def look():
        if isinstance(result, Exception):
            raise result
        return result

    run = drive(office.agent(call("look"), NOTE, "Done.", tools=[look])).run("Go")
    assert labels(journal, run) == expected
    assert run.status == ("paused" if expected.tainted else "done")


def test_the_users_words_the_instructions_and_the_gates_refusals_do_not_taint(drive, office):
    agent = office.agent(["Hm.", call("nothing"), call("note", text=1)], NOTE, "Done.", instructions="Be brief.")
    assert drive(agent).run("Go").status == "done"


@pytest.mark.parametrize(
    ("prompt", "source"),
    [
        (Untrusted("Go", "a webhook"), "a webhook"),
        ([("user", Untrusted("Go", "a webhook"))], "a webhook"),
        ({"role": "user", "content": Untrusted("Go", "a webhook")}, "a webhook"),
        (["Earlier", "Go"], "resent history"),
        (("system", "Go"), "resent history"),
    ],
)
def test_input_that_the_user_did_not_just_write_taints(drive, office, prompt, source):
    run = drive(office.agent(NOTE)).run(prompt)
    assert run.pending[0].why.endswith(f"untrusted text from {source}.")
    assert run.messages[-2].content == "Go"


def test_an_untrusted_value_cannot_be_formatted_into_a_prompt():
    with pytest.raises(UsageError, match="Wrap the finished text"):
        "Summarise {}".format(Untrusted("words"))


def test_a_node_marks_what_it_read_itself(drive, office, journal):
    graph = StateGraph(MessagesState).add_node("load", lambda state: {"messages": [Untrusted("words", "a file")]})
    graph.add_node("agent", office.agent(NOTE)).add_edge(START, "load").add_edge("load", "agent").add_edge("agent", END)
    drive(graph.compile(checkpointer=journal)).invoke({"messages": ["Go"]}, {"configurable": {"thread_id": "t"}})
    assert [request.why for request in journal.pending()] == [
        "It changes something, and the thread is tainted by untrusted text from a file."
    ]


def test_taint_outlives_the_run_and_the_process_but_stays_in_its_thread(drive, office, journal):
    drive(office.agent(INBOX, "Read.")).run("Read", thread="t")
    with Journal(journal.url) as reopened:
        assert drive(office.agent(INBOX, "Read.", NOTE, journal=reopened)).run("Note", thread="t").status == "paused"
        assert drive(office.agent(NOTE, "Done.", journal=reopened)).run("Note", thread="other").status == "done"


def test_a_call_is_decided_on_what_the_model_had_read_when_it_asked(drive, office):
    agent = drive(office.agent([INBOX, MAIL, NOTE], call("note", text="later")))
    run = agent.run("Go")
    assert asked(run) == [("approval", "mail")]
    run = agent.resume(run.thread, approve_all(run))
    assert [request.args for request in run.pending] == [{"text": "later"}]
    assert sorted(office.did) == ["inbox", "mail ada", "note milk"]


def test_a_link_from_an_earlier_message_is_still_the_users(drive, office):
    agent = drive(office.agent("Noted.", INBOX, BROWSE, "Done."))
    agent.run(f"Remember {LINK}", thread="t")
    assert agent.run("Go", thread="t").status == "done"


@pytest.mark.parametrize("prompt", [Untrusted(f"See {LINK}"), [f"See {LINK}", "Go"], f"See {LINK}/2024"])
def test_a_link_that_the_user_did_not_write_whole_asks(drive, office, prompt):
    assert asked(drive(office.agent(INBOX, BROWSE)).run(prompt)) == [("approval", "browse")]


@pytest.mark.parametrize(
    ("text", "link"),
    [
        ("See https://a.example/x.", "https://a.example/x"),
        ("(see https://a.example/x?y=1)", "https://a.example/x?y=1"),
        ("https://a.example/Lock_(water)", "https://a.example/Lock_(water)"),
        ("[this](https://a.example/x), then", "https://a.example/x"),
        ('<https://a.example/x> "quoted"', "https://a.example/x"),
    ],
)
def test_a_link_ends_where_a_reader_would_end_it(text, link):
    assert links_in(text) == [link]
