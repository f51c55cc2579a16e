"""Whatever a model writes, `JsonTools` reads the same from it in any pieces, and never guesses at arguments."""

import json

from hypothesis import given
from hypothesis import strategies as st

from lockgate import Message, Model, ModelReply, ModelRequest, ToolSpec
from lockgate.models import JsonTools
from lockgate.models.prompted.turns import is_broken

from support.properties import fuzzed

TOOLS = [ToolSpec("pay", "Pays.", {"type": "object"})]
MARKS = ["<tool_call>", "</tool_call>", "<tool_response>", "<think>", "</think>", "```", "json", *'<`\n a[]{},:"\\']
TEXTS = st.lists(st.sampled_from(MARKS), max_size=3).map("".join)
VALUES = st.recursive(st.integers() | TEXTS, lambda inner: st.dictionaries(TEXTS, inner, max_size=2), max_leaves=3)
ARGUMENTS = st.lists(st.dictionaries(st.sampled_from(["amount", "name"]), VALUES), min_size=1, max_size=3)
FORMS = [
    "<tool_call>\n%s\n</tool_call>",
    "Paying.\n```\n<tool_call>[%s]</tool_call>",
    "<think>Hm.</think>```json\n[%s]",
]


class Writes(Model):
    def __init__(self, text, step):
        self.text, self.step = text, step

    def complete(self, request):
        for at in range(0, len(self.text), self.step):
            request.on_text(self.text[at : at + self.step])
        return ModelReply(Message("assistant", self.text))


def read(text, step=10**6, history=()):
    pieces = []
    message = JsonTools(Writes(text, step)).complete(ModelRequest(history, TOOLS, on_text=pieces.append)).message
    assert "".join(pieces) == message.content
    return message


def written(form, calls):
    return form % ", ".join(json.dumps({"name": "pay", "arguments": arguments}) for arguments in calls)


@fuzzed(60)
@given(st.lists(st.sampled_from([*MARKS, written("%s", [{"n": 1}])]), max_size=10).map("".join), st.integers(1, 9))
def test_a_stream_gives_what_a_plain_reply_does_however_it_is_cut(text, step):
    assert read(text, step) == read(text)


@fuzzed(40)
@given(st.sampled_from(FORMS), ARGUMENTS, st.data())
def test_a_reply_gives_its_calls_and_one_that_is_cut_short_only_whole_ones(form, calls, data):
    text = written(form, calls)
    assert [call.parse() for call in read(text, 3).tool_calls] == calls
    cut = read(text[: data.draw(st.integers(0, len(text)))], 3)
    whole = [call.parse() for call in cut.tool_calls if not is_broken(call)]
    assert whole == calls[: len(whole)]


def test_a_result_with_a_long_run_of_spaces_is_passed_on():
    """Looking for a tag in this once took time that grew with the square of the run."""
    assert read("Done.", history=[Message("tool", "<" + " " * 1_000_000)]).content == "Done."
