import pytest

from lockgate.core.errors import ToolError
from lockgate.flows import InvalidFlow
from lockgate.flows.components.text import Convert, Parser, Prompt, SplitText

from support.flows import compiled, flow_of

ROWS = [{"name": "Ada", "tags": ["a"]}, {"name": "B|ob"}]


def chunks(text, **settings):
    return [row["text"] for row in SplitText("s", **settings).run(None, text)]


def test_a_prompts_names_are_its_inputs_even_those_that_python_reserves():
    prompt = Prompt("p", template="{self} {step} {class} {{not}}")
    assert list(prompt.ports.inputs) == ["self", "step", "class"]
    node = ("prompt", {"template": prompt.template, "self": "a", "step": "b", "class": "c"})
    assert compiled(flow_of("p.text > out.input", p=node, out="text_output")).run().output == "a b c {not}"


def test_a_prompt_cannot_have_an_input_called_template():
    with pytest.raises(InvalidFlow, match="Rename the input"):
        compiled(flow_of(p=("prompt", {"template": "{template}"})))


def test_a_parser_writes_each_row_or_else_markdown():
    assert Parser("p", template="{name}: {tags}", separator=";", missing="empty").run(None, ROWS) == 'Ada: ["a"];B|ob: '
    assert Parser("p").run(None, ROWS).splitlines()[-1] == r"| B\|ob |  |"
    assert Parser("p", template="<{text}>").run(None, "plain") == "<plain>"


def test_a_parser_names_a_missing_column():
    with pytest.raises(ToolError, match=r"\{nam\}, which a row does not have.*name"):
        Parser("p", template="{nam}").run(None, ROWS)


@pytest.mark.parametrize(
    ("given", "to", "value"),
    [
        ('```json\n{"a": 1}\n```', "data", {"a": 1}),
        ('```\n{"a": 1}\n```', "data", {"a": 1}),
        ('```json\r\n{"a": 1}\r\n```', "data", {"a": 1}),
        ('\ufeff{"a": 1}', "data", {"a": 1}),
        ('{"rows": [{"a": 1}, {"a": 2}]}', "table", [{"a": 1}, {"a": 2}]),
        ("[1, 2]", "table", [{"value": 1}, {"value": 2}]),
        ('a,b\r\n1,"x,\ny"\r\n\r\n', "table", [{"a": "1", "b": "x,\ny"}]),
        ("\ufeffa;b\n1,5;2", "table", [{"a": "1,5", "b": "2"}]),
        ("a\tb\n1\t", "table", [{"a": "1", "b": ""}]),
        ("| a | b |\n|---|:-:|\n| 1 | x\\|y |", "table", [{"a": "1", "b": "x|y"}]),
        ("Hello, you.\nBye.", "table", [{"text": "Hello, you.\nBye."}]),
        ([{"a": 1}], "data", {"rows": [{"a": 1}]}),
        ({"a": 1}, "text", '{\n  "a": 1\n}'),
    ],
)
def test_convert_reads_what_a_text_holds(given, to, value):
    assert Convert("c", to=to).run(None, given) == {to: value}


def test_broken_json_is_an_error_unless_parsing_is_off():
    with pytest.raises(ValueError, match="truncated"):
        Convert("c", to="data").run(None, '{"a": ')
    assert Convert("c", to="data", parse=False).run(None, '{"a": ') == {"data": {"text": '{"a": '}}


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_text_is_cut_between_paragraphs_first(newline):
    text = "One two.\n\nThree.\nFour five six seven.".replace("\n", newline)
    assert chunks(text, size=30)[0] == "One two."


def test_a_separator_is_tried_first_and_a_long_word_is_cut():
    assert chunks("aa bb|cc dd ee", size=12, separator="|") == ["aa bb|", "cc dd ee"]
    assert chunks("x" * 25, size=10) == ["x" * 10, "x" * 10, "x" * 5]


def test_overlapping_chunks_hold_every_word_and_keep_to_their_size():
    words = [f"w{number}" for number in range(200)]
    found = chunks(" ".join(words), size=50, overlap=25)
    assert {word for chunk in found for word in chunk.split()} == {*words}
    assert max(map(len, found)) <= 50
    assert found[0].split()[-1] in found[1].split()


def test_chunks_keep_their_rows_other_columns():
    assert SplitText("s", column="body").run(None, [{"body": "Hi", "url": "u"}]) == [{"text": "Hi", "url": "u"}]
    assert SplitText("s").run(None, [{"text": None}]) == []
    with pytest.raises(ToolError, match="Set `column` to one of these: body"):
        SplitText("s").run(None, [{"body": "Hi"}])
    with pytest.raises(ValueError, match="Lower the overlap"):
        SplitText("s", size=10, overlap=6)
