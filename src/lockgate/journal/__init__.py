"""The append-only, encrypted, chained log per thread: checkpoint store, replay cache and audit trail."""
