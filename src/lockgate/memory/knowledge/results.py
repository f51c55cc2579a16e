"""What a knowledge base gives back."""

from __future__ import annotations

from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True, slots=True)
class Citation:
    """A passage as a model saw it. `marker` cites it, and `where` is its place in the document called `name`."""

    marker: str
    name: str
    where: str
    text: str

    def __str__(self) -> str:
        return f"{self.name}, {self.where}" if self.where else self.name


@dataclass(frozen=True, slots=True)
class Passage(Citation):
    """A search's result. `source` is a file's full path, or a text's name. A higher `score` is a better match."""

    source: str
    title: str
    score: float


@dataclass(frozen=True, slots=True)
class CitedAnswer:
    """An answer, checked against what was searched.

    `cited` are the passages that its markers name, in their order, and `invented` the markers that name none.
    `retrieved` are all that the model was shown since the question.
    """

    text: str
    cited: list[Citation]
    invented: list[str]
    retrieved: list[Citation] = field(repr=False)


@dataclass(frozen=True, slots=True)
class DocumentInfo:
    """A stored document. `tainted` names the sources of untrusted text that it was ingested with."""

    source: str
    name: str
    title: str
    chunks: int
    updated: datetime
    tainted: tuple[str, ...]


@dataclass(slots=True)
class IngestReport:
    """What became of each source. `embedded` counts chunks.

    `failed` and `skipped` give the reasons, and `notes` say what was guessed or left out in reading a file.
    `missing` are stored files that are gone from outside the folders that were given. They stay until they are removed.
    """

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    failed: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    notes: dict[str, list[str]] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    embedded: int = 0

    def __str__(self) -> str:
        kinds = ("added", "updated", "unchanged", "removed", "failed", "skipped", "missing")
        counts = [f"{len(sources):,} {kind}" for kind in kinds if (sources := getattr(self, kind))]
        return ", ".join(counts) or "no documents"
