"""Exports a flow as Python."""

from lockgate.flows.export.module import to_python

__all__ = ["to_python"]
