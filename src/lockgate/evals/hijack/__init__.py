"""Plays a worst-case model against an application, on stubs, and lists what an injection could do unasked."""

from lockgate.evals.hijack.audit import hijack
from lockgate.evals.hijack.report import Finding, Report, ToolRow

__all__ = ["Finding", "Report", "ToolRow", "hijack"]
