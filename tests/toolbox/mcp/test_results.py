"""A program gets the value that a tool's `outputSchema` describes, and a model gets its text."""

import asyncio
from types import SimpleNamespace

import pytest
from pydantic import BaseModel

from lockgate import Agent
from lockgate.core.errors import ToolError
from lockgate.testing import ScriptedModel, call
from lockgate.toolbox import python
from lockgate.toolbox.mcp import extension
from lockgate.toolbox.mcp.results import Shape

from support.extensions import accept, result_of

TOKEN = "tok-ana-4f9c2e71b"
NUMBERS = {"type": "object", "properties": {"result": {"type": "array", "items": {"type": "integer"}}}}


class Note(BaseModel):
    id: int
    text: str


def found(text: str) -> list[Note]:
    return [Note(id=1, text=text), Note(id=2, text="Milk")]


def first() -> Note:
    return Note(id=1, text="Eggs")


def code() -> str:
    return "123"


def result(text, structured):
    return SimpleNamespace(content=[SimpleNamespace(type="text", text=text)], structured_content=structured)


@pytest.fixture
def typed(http, journal):
    for function in (found, first, code):
        http.mcp.add_tool(function)
    journal.vault.set("notes", TOKEN, user=journal.user())
    http.add(secrets=["X-Key=notes"])
    accept(found="read", first="read", code="read", echo="read")


def test_a_program_gets_whole_values_of_the_declared_types(typed):
    tool = python(tools=extension("notes", tools=["found", "first", "code", "echo"], prefix="", max_chars=5))
    assert "def found(text: str) -> list[{'id': int, 'text': str}]" in tool.spec.description
    program = "[sum(note['id'] for note in found('Eggs')), first()['text'], code() + '4', echo('[1, 2, 3]') + '!']"
    run = Agent(ScriptedModel([call("python", code=program), "Done."]), tools=[tool]).run("Go")
    assert run.messages[2].content == "[3, 'Eggs', '1234', '[1, 2, 3]!']"


def test_a_model_gets_the_text_and_a_value_holds_no_secret(typed):
    assert result_of("found", text="Eggs") == '{"id":1,"text":"Eggs"}\n{"id":2,"text":"Milk"}'
    notes = asyncio.run(extension("notes", tools="found")[0](text=TOKEN))
    assert (TOKEN in notes[0]["text"], notes[1]) == (False, {"id": 2, "text": "Milk"})


@pytest.mark.parametrize("structured", [None, {"other": 1}])
def test_a_missing_value_is_an_error_that_says_the_call_ran(structured):
    with pytest.raises(ToolError, match="count has run, but did not give"):
        Shape(NUMBERS).value_of(result("[1]", structured), "count")


@pytest.mark.parametrize(
    "schema", [None, "nonsense", {"$ref": "#"}, {"$ref": "https://notes.example/s"}, {"type": ["string", "object"]}]
)
def test_with_no_usable_schema_a_program_gets_the_text(schema):
    shape = Shape(schema)
    assert (shape.annotation, shape.value_of(result("One", {"n": 1}), "count")) == (str, "One")
