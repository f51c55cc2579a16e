"""What a flow could do unasked, worked out without running it."""

from lockgate.flows.risk.analysis import ActionRisk, Path, Risk, analyse

__all__ = ["ActionRisk", "Path", "Risk", "analyse"]
