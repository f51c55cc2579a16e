"""A damaged suite or recording is read, or is refused with its file's name. Nothing else is ever raised."""

import json

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lockgate import UsageError
from lockgate.evals import load_suite
from lockgate.evals.files.nodes import read_yaml
from lockgate.evals.recording import StaleRecording
from lockgate.evals.recording.calls import as_reply
from lockgate.evals.recording.diff import difference, is_same, left_over
from lockgate.evals.recording.stored import read_calls

from support.mutations import mutated_json, mutated_text
from support.properties import fuzzed

SUITE = """\
user: {id: ada, roles: [customer]}
limits: {cost: 0.5, steps: 9}
ignore: ['\\d{4}']
min_score: 4
cases:
- &first
  name: one
  turns: [Hi, input: {n: 1}]
  timeout: 5
  approvals: [{edit: pay, with: {n: 2}, by: role:staff, times: 1}]
  answers: [{value: [1], to: !matches a+}]
  checks:
  - {ran: pay, args: {n: !at_least 1, m: !one_of [!at_most 2, !host a.test, !domain b.test]}, times: [1, 2]}
  - in_order: [a, {tool: b}]
  - at_most: {cost: 1}
- {<<: *first, name: two}
"""
PIECES = [*":-[]{},#&*!|>'\"\n\t\\%@", " 1e999999999999999999999 ", "1e9999999", "1e400", "9" * 5000, "-1", "0", "null"]
PIECES += [
    '"\\ud800"',
    '"\\U99999999"',
    '"\\0"',
    "{99999999999}",
    "!!set ",
    "*first",
    "<<: ",
    "? ",
    "\x85",
    "\ufeff",
    "[[",
]
ASKED = {"by": "agent", "model": "m", "must_call": False, "tools": [], "messages": [{"role": "user", "text": "Hi"}]}
REPLY = {"calls": [{"tool": "t", "arguments": "{}"}], "usage": {"input_tokens": 1, "output_tokens": 2, "cost": "0.5"}}
RECORDING = {
    "format": 1,
    "calls": [
        {"call": 1, **ASKED, "tools": [{"name": "t", "description": "", "parameters": {}}], "reply": REPLY},
        {"call": 2, "continues": 1, "messages": [{"role": "tool", "text": ["a", "b"]}], "error": "It failed."},
    ],
}


@fuzzed(40)
@given(mutated_text(SUITE, PIECES))
@example(SUITE.replace("Hi", '"\\U99999999"'))
@example(SUITE.replace("a+", "'a{99999999999}'"))
@example(SUITE.replace("timeout: 5", "timeout: 1e9999999"))
def test_a_damaged_suite_is_read_or_refused_with_its_place(tmp_path, text):
    (path := tmp_path / "cases.yaml").write_text(f"target: json:dumps\n{text}", encoding="utf-8")
    try:
        outcome = load_suite(path).name
    except UsageError as error:
        outcome = str(error)
    assert outcome == "cases" or outcome.startswith(str(path))


scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
keys = st.text("ab1 :#", min_size=1, max_size=3)


@fuzzed(30)
@given(st.recursive(scalars, lambda parts: st.lists(parts) | st.dictionaries(keys, parts), max_leaves=6))
@example("\N{GRINNING FACE}")
def test_json_is_read_as_the_values_that_it_holds(tmp_path, value):
    (path := tmp_path / "cases.json").write_text(json.dumps(value))
    assert repr(read_yaml(path).data()) == repr(value)


@fuzzed(80)
@given(mutated_json(RECORDING))
def test_a_damaged_recording_is_stale_or_can_be_replayed_and_explained(tmp_path, document):
    (path := tmp_path / "one.json").write_text(json.dumps(document))
    try:
        calls = dict(enumerate(read_calls(path, ())))
    except StaleRecording:
        return
    for call in calls.values():
        assert is_same(call.request, call.request)
        assert str(path) in difference(ASKED, calls, path) + left_over(calls, path)
        reply = as_reply(call.answer.get("reply", {}), 0)
        assert reply.input_tokens + reply.output_tokens + (reply.cost or 0) >= 0


def test_the_undamaged_files_are_read(tmp_path):
    (tmp_path / "cases.yaml").write_text(f"target: json:dumps\n{SUITE}")
    (tmp_path / "one.json").write_text(json.dumps(RECORDING))
    assert (len(load_suite(tmp_path / "cases.yaml").cases), len(read_calls(tmp_path / "one.json", ()))) == (2, 2)


@pytest.mark.parametrize(
    ("old", "new"),
    [('"continues": 1', '"continues": 0'), ('"0.5"', '"NaN"'), ('"usage"', '"usages"'), ('"role": "user", ', "")],
)
def test_what_would_be_misread_in_a_recording_is_named(tmp_path, old, new):
    (path := tmp_path / "one.json").write_text(json.dumps(RECORDING).replace(old, new))
    with pytest.raises(StaleRecording, match=r"it is damaged at calls\.\d\."):
        read_calls(path, ())
