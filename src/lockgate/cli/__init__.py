"""The `lockgate` command."""

from lockgate.cli.program import main

__all__ = ["main"]
