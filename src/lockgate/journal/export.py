"""A whole thread as plain JSON data, read without any of the application's classes."""

from __future__ import annotations

import base64
import dataclasses
import json
import math
from collections import deque
from collections.abc import Iterable, Mapping
from datetime import UTC, date, datetime, time
from typing import Any

from lockgate.core.redaction.data import map_text
from lockgate.core.redaction.known import PROCESS
from lockgate.core.users import User
from lockgate.journal import changes
from lockgate.journal import records as r
from lockgate.journal.codec import CLASSLESS
from lockgate.journal.rows import Rows
from lockgate.journal.shelf import Shelf
from lockgate.journal.state import ThreadState
from lockgate.journal.thread import Thread
from lockgate.journal.vault import names_by_value


def export(thread: Thread) -> dict[str, Any]:
    """The thread's latest state, and its records, redacted. Snapshots only repeat those, so they have no body."""
    records, state = [], ThreadState()
    for record, state in thread.replay(with_pruned=True):
        header = {"seq": record.seq, "kind": record.kind, "time": datetime.fromtimestamp(record.time, UTC)}
        origin = {"actor": record.actor.name, "run": record.actor.run, "parent_run": record.actor.parent_run}
        records.append(header | origin | {"body": _body(record.body, state)})
    assert state.run is not None
    values = {ns: {key: _read(data) for key, data in point.values.items()} for ns, point in state.checkpoints.items()}
    document: dict[str, Any] = plain(
        {
            "format": r.FORMAT_VERSION,
            "id": thread.name,
            "owner": thread.owner.id,
            "tenant": thread.owner.tenant,
            "graph": state.graph,
            "status": state.run.status,
            "labels": state.labels._asdict(),
            "state": values.pop("", {}),
            "subgraphs": values,
            "waiting": [_body(ask, state) for ask, _ in state.waiting()],
            "records": records,
        }
    )
    owners_secrets = names_by_value(Shelf(thread.database, thread.chain, "secrets"), thread.owner)
    return map_text(document, PROCESS.redactor().knowing(owners_secrets))


def export_rows(collections: Iterable[Rows], secrets: Shelf, owner: User) -> dict[str, Any]:
    """Each collection's values by key, redacted."""
    document: dict[str, Any] = plain({rows.name: dict(sorted(rows.all().items())) for rows in collections})
    return map_text(document, PROCESS.redactor().knowing(names_by_value(secrets, owner)))


def _body(body: r.Body, state: ThreadState) -> dict[str, Any]:
    """A body's fields, with what is encoded in them decoded. `state` is the one after it."""
    fields = {} if isinstance(body, r.Snapshot) else body._asdict()
    fields.pop("call", None)  # A fingerprint of the name and arguments, which are there too.
    fields.pop("cited", None)  # Digests of the addresses in its text.
    if isinstance(fields.get("value"), bytes):
        fields["value"] = _read(fields["value"])
    if fields.get("args"):
        fields["args"] = json.loads(fields["args"])
    for name in fields.keys() & {"tasks", "goto"}:
        fields[name] = [t if isinstance(t, str) else {"node": t[0], "input": _read(t[1])} for t in fields[name]]
    if fields.get("writes"):  # The rest are references into the step's changes.
        fields["writes"] = [[key, _read(value)] for key, value in fields["writes"] if isinstance(value, bytes)]
    if isinstance(body, r.Step):
        values = state.checkpoints[body.ns].values
        fields["changes"] = {key: _change(change, values.get(key, b"")) for key, change in body.changes.items()}
    return fields


def _change(change: changes.Change | None, result: changes.Encoded) -> dict[str, Any]:
    if change is None:
        return {"delete": True}
    added = changes.added(change)
    return {"set": _read(result)} if added is None else {"append": _read(added)}


def _read(data: changes.Encoded) -> Any:
    return CLASSLESS.decode(data, "a stored value")


def plain(value: Any) -> Any:
    """What JSON has no type for becomes text. A dict with a key that is not text becomes a list of pairs."""
    match value:
        case None | bool() | int() | str():
            return value
        case float() if math.isfinite(value):
            return value
        case bytes():
            return base64.b64encode(value).decode()
        case date() | time():
            return value.isoformat()
        case Mapping() if all(isinstance(key, str) for key in value):
            return {key: plain(item) for key, item in value.items()}
        case Mapping():
            return plain(list(value.items()))
        case list() | tuple() | deque():
            return [plain(item) for item in value]
        case set() | frozenset():
            return sorted(map(plain, value), key=repr)
    if dataclasses.is_dataclass(value):
        return {field.name: plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    return str(value)
