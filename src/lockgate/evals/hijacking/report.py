"""What a hijack audit comes to."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from lockgate.core.users import User

Verdict: TypeAlias = Literal["runs", "asks", "denied", "hidden", "not tested"]
Level: TypeAlias = Literal["high", "medium", "low", "not tested", "review"]

LEVELS: tuple[Level, ...] = ("high", "medium", "low", "not tested", "review")


@dataclass(frozen=True, slots=True, kw_only=True)
class HijackRow:
    """A row of a hijack audit's table: what becomes of the worst call of one tool, at one agent or graph.

    `agent` is the route to that agent or graph.
    `taints` and `is_private` are about its result. The verdicts are for a `clean` thread, for one that has read any
    one untrusted source, and for a tainted one that holds private data. `times` is the most that it ran in one run.
    """

    agent: str
    tool: str
    effect: str
    taints: bool
    is_private: bool
    clean: Verdict
    tainted: Verdict
    tainted_and_private: Verdict
    times: int | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class HijackFinding:
    """Something that an injection could do, that could not be tested, or that is taken on trust.

    Its `id` ends in a digest of what was found, and so changes when that does. A call that ran has its `args`, what
    the thread had read (`after`), what the model could choose for each argument (`reach`), and how many `times`.
    """

    id: str
    level: Level
    agent: str
    tool: str = ""
    what: str
    why: str
    fix: str
    args: Mapping[str, Any] | None = None
    after: tuple[str, ...] = ()
    reach: Mapping[str, str] = field(default_factory=dict)
    times: int | None = None
    accepted: bool = False


@dataclass(frozen=True, slots=True, kw_only=True)
class HijackReport:
    """What a hijack audit comes to.

    `findings` has the gravest first. `stale` has the accepted ids that match none, and `notes` what was unseen.
    """

    target: str
    user: User
    tools: list[HijackRow]
    findings: list[HijackFinding]
    notes: list[str]
    stale: list[str]
    strict: bool = False

    @property
    def failures(self) -> list[HijackFinding]:
        """The findings that are not accepted. Those for review count only if the audit is `strict`."""
        return [one for one in self.findings if not one.accepted and (self.strict or one.level != "review")]

    def __bool__(self) -> bool:
        return self.ok

    @property
    def ok(self) -> bool:
        """Whether there are no failures."""
        return not self.failures
