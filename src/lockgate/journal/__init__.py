"""The append-only, encrypted, chained log per thread: checkpoint store, replay cache and audit trail."""

from lockgate.journal.journal import Journal, RunInfo, ThreadInfo
from lockgate.journal.retention import Retained
from lockgate.journal.trail import Deed
from lockgate.journal.vault import SecretInfo, Vault
from lockgate.journal.verify import Audit, Problem
from lockgate.journal.witness import Head

__all__ = ["Audit", "Deed", "Head", "Journal", "Problem", "Retained", "RunInfo", "SecretInfo", "ThreadInfo", "Vault"]
