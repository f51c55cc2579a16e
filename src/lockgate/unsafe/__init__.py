"""Every way to switch a protection off. Each warns when it is used."""

from lockgate.unsafe.observe import observe_only

__all__ = ["observe_only"]
