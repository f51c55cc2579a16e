"""Turns the SQLite dialect that the journal and its annex are written in into that of Postgres."""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import count

_DIALECT = (
    (r" INDEXED BY \w+| WITHOUT ROWID", ""),
    (r"IS NOT '", "IS DISTINCT FROM '"),
    (r"\bINTEGER\b", "BIGINT"),
    (r"\bREAL\b", "DOUBLE PRECISION"),
    (r"\bBLOB\b", "BYTEA"),
    (r"\bvalue NOT NULL", "value BYTEA NOT NULL"),
)
_WRITING = re.compile(r"\b(INSERT|UPDATE|DELETE|MERGE)\b", re.IGNORECASE)
_READING = re.compile(r"\s*(SELECT|WITH)\b", re.IGNORECASE)


@lru_cache(maxsize=1024)
def translated(query: str) -> str:
    """A query in SQLite's dialect, in that of Postgres."""
    for theirs, ours in _DIALECT:
        query = re.sub(theirs, ours, query)
    numbers = count(1)
    return re.sub(r"\?(\d*)", lambda mark: f"${mark[1] or next(numbers)}", query)


@lru_cache(maxsize=1024)
def only_reads(query: str) -> bool:
    """Whether a query may be sent twice. One such as `UPDATE ... RETURNING` gives rows too, and may not."""
    return bool(_READING.match(query)) and not _WRITING.search(query)
