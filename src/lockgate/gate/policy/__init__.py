"""Cedar rules that allow, ask or deny by user, tool, effect, arguments and labels."""

from lockgate.gate.policy.policy import Policy, Ruling
from lockgate.gate.policy.rules import PolicyError

__all__ = ["Policy", "PolicyError", "Ruling"]
