"""A damaged entry in the lock is refused clearly, or else means just what it says."""

import json
from contextlib import suppress

from hypothesis import example, given
from hypothesis import strategies as st

from lockgate import LockgateError
from lockgate.cli import extension_review
from lockgate.core import lock
from lockgate.toolbox import Bubblewrap, extension
from lockgate.toolbox.mcp import entries, jobs, permissions

from support.mutations import mutated_json
from support.properties import fuzzed

TOOLS = {"echo": {"name": "echo", "inputSchema": {"type": "object", "properties": {"to": {"type": "string"}}}}}
COMMON = {"tools": TOOLS, "tools_sha256": entries.digest(TOOLS), "approval": "a1"}
COMMON["accepted"] = {"echo": {"effect": "send", "to": ["to"], "private": False}}
REMOTE = {"source": {"kind": "http", "where": "https://notes.test/mcp"}, "permissions": {"secrets": {"Key": "notes"}}}
LOCAL = {
    "source": {"kind": "local", "where": "/no/such/notes", "command": ["python", "server.py"]},
    "permissions": {"read": ["/usr"], "hosts": ["api.test:443"], "values": {"A": "b"}, "memory_mb": 64},
    "code": {"folder": "notes-1", "sha256": "0", "files": 1, "command": ["python", "server.py"]},
}


def is_kept(stored, read):
    """Whether each value that was stored was read as it is."""
    if isinstance(stored, dict):
        return all(is_kept(value, read[key]) for key, value in stored.items())
    return json.dumps(stored) == json.dumps(read)


@fuzzed(80)
@given(st.sampled_from([REMOTE | COMMON, LOCAL | COMMON]).flatmap(mutated_json))
@example(LOCAL | COMMON | {"code": LOCAL["code"] | {"command": []}})
@example(LOCAL | COMMON | {"source": {"kind": "local", "where": "/a\0"}})
@example(REMOTE | COMMON | {"source": {"kind": "http", "where": "http://["}})
@example(REMOTE | COMMON | {"accepted": {"echo": {"effect": "read", "private": "off"}}})
def test_an_entry_is_refused_or_read_exactly_and_can_then_be_used(stored):
    lock.file().parent.mkdir(parents=True, exist_ok=True)
    lock.file().write_text(json.dumps({"version": 1, "extensions": {"notes": stored}}))
    if extension_review.summary("notes")["status"] == "damaged":
        return
    entry = entries.load("notes")
    assert is_kept(stored, entry.model_dump(mode="json"))
    with suppress(LockgateError):
        extension("notes")
        permissions.guard_for(entry.source, entry.permissions)
        if entry.code:
            secrets = dict.fromkeys(entry.permissions.secrets.values(), "value")
            jobs.job_for(jobs.Launch("notes", entry, secrets, (), Bubblewrap()))
