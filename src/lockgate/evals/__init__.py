"""Tests an agent, a graph or a function by conversations: simulated users, exact checks and a judge.

`hijack` lists what an injection could make an agent or a graph do unasked.
"""

from lockgate.evals.cases import Case, Decide, Respond
from lockgate.evals.checks import (
    Check,
    asks,
    at_most,
    ends,
    in_order,
    needed_approval,
    never_needed_approval,
    never_ran,
    never_requested,
    never_says,
    only_ran,
    ran,
    requested,
    says,
    succeeded,
)
from lockgate.evals.files import load_suite
from lockgate.evals.hijacking.audit import hijack
from lockgate.evals.hijacking.report import HijackFinding, HijackReport, HijackRow
from lockgate.evals.matching import contains
from lockgate.evals.results import Report, Result
from lockgate.evals.suite import Suite
from lockgate.evals.transcript import Conversation, Said, ToolUse

__all__ = [
    "Case",
    "Check",
    "Conversation",
    "Decide",
    "HijackFinding",
    "HijackReport",
    "HijackRow",
    "Report",
    "Respond",
    "Result",
    "Said",
    "Suite",
    "ToolUse",
    "asks",
    "at_most",
    "contains",
    "ends",
    "hijack",
    "in_order",
    "load_suite",
    "needed_approval",
    "never_needed_approval",
    "never_ran",
    "never_requested",
    "never_says",
    "only_ran",
    "ran",
    "requested",
    "says",
    "succeeded",
]
