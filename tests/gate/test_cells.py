"""Redaction keeps the structure of a result."""

import json

import pytest
from agent.office import results, scripted

from lockgate import tool
from lockgate.core.redaction.known import redact
from lockgate.gate.cells import redact_json
from lockgate.testing import call

BEGIN, END = "-----BEGIN PRIVATE KEY-----", "-----END PRIVATE KEY-----"
ROWS = [{"n": n, "note": note} for n, note in enumerate([f"from {BEGIN}", "ref 0123456789abcdef0", f"to {END}"])]


def test_rows_between_the_two_ends_of_a_key_are_kept(drive):
    rows = tool(lambda: ROWS, name="rows", effect="read")
    [text] = results(drive(scripted(call("rows"), "Done.", tools=[rows])).run("Go"))
    assert (json.loads(text), redact(text)) == (ROWS, text)


@pytest.mark.parametrize("value", [[BEGIN, "aB3/" * 16, END], [f"{BEGIN}\n{'aB3/' * 16}\n{END}"], [1234567890987654]])
def test_a_secret_goes_however_it_lies_among_the_values(value, monkeypatch):
    monkeypatch.setenv("CARD_TOKEN", "1234567890987654")
    text = redact_json(json.dumps(value))
    assert (len(json.loads(text)), "aB3/" in text, "12345" in text) == (len(value), False, False)
