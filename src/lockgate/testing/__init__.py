"""Helpers for testing agents with no model and no stored state.

Installing Lockgate also gives pytest the fixtures `lockgate_journal` and `lockgate_clock`.
"""

from lockgate.testing.clock import Clock
from lockgate.testing.scripted import ScriptedModel, call

__all__ = ["Clock", "ScriptedModel", "call"]
