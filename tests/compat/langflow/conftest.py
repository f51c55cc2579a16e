from support.in_memory import in_memory, lockgate_journal  # noqa: F401
