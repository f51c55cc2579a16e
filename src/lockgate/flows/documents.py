"""What files say, for an input that wants text or a table."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from lockgate.flows import values
from lockgate.flows.values import Files, Kind

if TYPE_CHECKING:
    from lockgate.flows.step import Step


def contents(files: Files, kind: Kind, step: Step) -> Any:
    """Files as a value of another kind. As a table, they have a row for each section: `text`, `source` and `where`."""
    from lockgate.memory.readers import read_document

    documents = [(file, read_document(step.host.files.read(step.user, file), file.name)) for file in files]
    if kind in ("table", "data"):
        rows = [{"text": s.text, "source": file.name, "where": s.where} for file, d in documents for s in d.sections]
        return values.convert(rows, kind)
    return values.convert(values.joined((document.text for _, document in documents), "\n\n"), kind)
