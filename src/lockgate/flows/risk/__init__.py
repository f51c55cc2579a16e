"""What a flow could do unasked, worked out without running it."""

from lockgate.flows.risk.analysis import analyse

__all__ = ["analyse"]
