"""Secrets: handing them to tools, and keeping them from everything else."""

from lockgate.core.redaction.data import redact_data
from lockgate.core.redaction.known import redact

__all__ = ["redact", "redact_data"]
