from typing import Annotated

import pytest

from lockgate import UsageError, tool
from lockgate.flows import Component, Form
from lockgate.toolbox.mcp import approving, entries

from support.extensions import add
from support.flows import compiled, echo, flow_of, mailer
from support.tool_nodes import as_step, as_tool


class Switch(Component):
    """Wrongly lets a caller choose its effect."""

    type = "switch"
    effect: Annotated[str, Form(tweakable=True)] = "send"

    def make_tools(self):
        return [tool(lambda: None, name=self.id, effect=self.effect)]

    def run(self) -> str:
        return ""


def greeting():
    prompt = ("prompt", {"template": "{word}, {name}", "word": "Hello"})
    return flow_of(
        "t.text > p.name; p.text > out.input", t=("text_input", {"text": "Ada"}), p=prompt, out="text_output"
    )


def templated(target, input, **values):
    edges = f"t.text > p.id; p.text > j.text; j.text > c.input; c.text > n.{input}"
    prompt = ("prompt", {"template": "https://api.example.com/{id}"})
    return flow_of(edges, t="text_input", p=prompt, j="text_input", c="convert", n=(target, values))


@pytest.mark.parametrize(
    ("tweaks", "output"),
    [
        ({"t": {"text": "Bo"}}, "Hello, Bo"),
        ({"p": {"word": "Bye"}, "out": {}}, "Bye, Ada"),
        ({"p": {"template": "{name}!"}}, "Ada!"),
        ({"p": {"template": "{word}{mark}", "mark": "?"}}, "Hello?"),
    ],
)
def test_a_tweak_holds_for_one_run(tweaks, output):
    app = compiled(greeting())
    assert (app.run(thread="t", tweaks=tweaks).output, app.run(thread="t").output) == (output, "Hello, Ada")


REFUSED = {
    "wrong id": (greeting(), {"ot": {"text": ""}}, "has no node 'ot'. Did you mean 'out'?"),
    "wrong field": (greeting(), {"t": {"txt": ""}}, "no setting or input 'txt'. Did you mean 'text'?"),
    "wrong type": (greeting(), {"t": {"text": 5}}, "The tweak of t is not valid"),
    "flat": (greeting(), {"text": "Bo"}, "Tweaks are values by node and field"),
    "odd name": (greeting(), {"t": {1: ""}}, "a name that is not text"),
    "half a character": (greeting(), {"t": {"text": "\ud800"}}, "half of an escaped character"),
    "connected": (greeting(), {"p": {"name": "Bo"}}, "p.name is connected"),
    "emptied": (greeting(), {"p": {"word": None}}, "'word' of p would have no value"),
    "lost output": (as_step("convert", input="x"), {"n": {"to": "data"}}, "take away its output 'text'"),
    "fault": (as_step("human_input", "answer", question="?"), {"n": {"choices": [" "]}}, "cannot be one of its"),
    "code": (as_step("python", code="1"), {"n": {"code": "2"}}, "n.code is code"),
    "code of a tool": (as_tool("python"), {"n": {"code": "2"}}, "n.code is code"),
    "statement": (as_tool("sql", database="a"), {"n": {"query": "SELECT 2"}}, "n.query is code"),
    "secret": (as_tool("sql", database="a"), {"n": {"database": "b"}}, "n.database names a secret"),
    "writes": (as_tool("sql", database="a"), {"n": {"writes": True}}, "bears on what the node may do"),
    "method": (as_tool("api_request"), {"n": {"method": "DELETE"}}, "bears on what the node may do"),
    "approvers": (as_tool("save_file", approvers=["role:a"]), {"n": {"approvers": []}}, "bears on what"),
    "effect": (as_step("switch"), {"n": {"effect": "read"}}, "would change what n may do"),
    "destination": (as_tool("mail", to="a"), {"n": {"to": "b"}}, "n.to is a destination"),
    "freed destination": (as_tool("mail", to="a"), {"n": {"to": None}}, "n.to is a destination"),
    "made destination": (templated("url", "url"), {"p": {"template": "{id}"}}, "p makes n.url, which is a dest"),
    "made code": (templated("python", "code"), {"p": {"template": "{id}"}}, "p makes n.code, which is code"),
}


@pytest.mark.parametrize(("flow", "tweaks", "said"), REFUSED.values(), ids=REFUSED)
def test_a_tweak_that_is_wrong_or_reaches_further_is_refused_before_anything_runs(journal, flow, tweaks, said):
    with pytest.raises(UsageError) as refusal:
        compiled(flow, echo, Switch, mailer()[0]).run("Hi", tweaks=tweaks)
    assert said in str(refusal.value)
    assert not journal.threads()


def test_a_text_input_that_feeds_a_destination_is_there_for_the_caller(journal):
    compiled(templated("url", "url")).check_run(journal.user(), {"t": {"text": "7"}})


def test_sending_back_a_guarded_value_as_it_is_changes_nothing():
    mail, _ = mailer()
    run = compiled(as_step("mail", to="a", body="b"), echo, mail).run(tweaks={"n": {"to": "a", "body": "c"}})
    assert run.pending[0].args == {"to": "a", "body": "c"}


def test_a_destination_inside_data_is_guarded_too(journal, internet):
    schema = {"type": "object", "properties": {"to": {"type": "string"}, "text": {"type": "string"}}}
    add("notes", "https://notes.test/mcp", tools={"post": {"name": "post", "inputSchema": schema}})
    approving.accept("notes", {"post": entries.Accepted(effect="send", to=["to"])})
    app = compiled(as_step("mcp_tools", server="notes", tool="post", arguments={"to": "a", "text": "x"}))
    app.check_run(journal.user(), {"n": {"arguments": {"to": "a", "text": "y"}}})
    with pytest.raises(UsageError, match="The tweak of arguments would change what n may do, or where"):
        app.check_run(journal.user(), {"n": {"arguments": {"to": "b", "text": "x"}}})
