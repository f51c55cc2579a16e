"""What an import did with each node and each edge."""

from __future__ import annotations

from dataclasses import asdict, dataclass, field
from typing import Any


@dataclass(frozen=True, slots=True)
class Entry:
    """One of Langflow's nodes. `changes` are sentences, and `left` names the filled-in fields that have no use here."""

    id: str
    original: str
    type: str
    changes: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Unconverted:
    """A node that became a placeholder, and why."""

    id: str
    original: str
    reason: str


@dataclass(frozen=True, kw_only=True)
class Report:
    """The account of one import. It holds no key.

    Args:
        langflow_id: The flow's id in Langflow. Its clients call it by this, or by `endpoint_name`.
        edges_kept: How many of the `edges_in` have their counterpart in the flow.
        edges_to_fix: Those among them that fit no port here, and that `check` therefore flags.
        secrets: The names of the secrets that the flow now needs.
    """

    name: str
    langflow_id: str | None
    langflow_version: str | None
    endpoint_name: str | None
    edges_in: int
    edges_kept: int
    edges_to_fix: list[str]
    nodes: list[Entry]
    placeholders: list[Unconverted]
    secrets: list[str]

    def to_data(self) -> dict[str, Any]:
        """The report as JSON values."""
        return asdict(self)

    def __str__(self) -> str:
        nodes = [entry for entry in self.nodes if entry.type != "note"]
        mapped = f"{len(nodes) - len(self.placeholders)} of {len(nodes)} nodes mapped"
        sections = {
            "Mapped": [f"{e.id}: {e.original} → {e.type}" for e in nodes if e.type != "placeholder"],
            "Changed": [f"{e.id}: {change}" for e in self.nodes for change in e.changes],
            "Left out": [f"{e.id}: {', '.join(e.left)}" for e in nodes if e.left],
            "Placeholders, to replace before it runs": [f"{p.id}: {p.original}. {p.reason}" for p in self.placeholders],
            "Edges that fit no port, to move or remove": self.edges_to_fix,
            "Secrets to set, as `lockgate flows check` shows": self.secrets,
        }
        lines = [f"{self.name}: {mapped}, {self.edges_kept} of {self.edges_in} edges kept."]
        for heading, items in sections.items():
            lines += [f"\n{heading}:", *(f"  {item}" for item in items)] if items else []
        return "\n".join(lines)
