"""The ways in which an extension fails. A model may read any of these, so none quotes what was not approved."""

from __future__ import annotations

from lockgate.core.errors import ToolError, UsageError


class ExtensionNotFound(UsageError, LookupError):
    """The lock has no extension of that name."""


class ExtensionError(ToolError):
    """An extension could not be installed, reached or used. `details` are for the operator alone."""

    def __init__(self, message: str, details: str = "") -> None:
        super().__init__(message)
        self.details = details


class ExtensionDisabled(ExtensionError):
    """An extension is no longer what was approved, so nothing was sent to it."""


class ExtensionLost(ExtensionError, ConnectionError):
    """A call was sent and got no usable answer. As a `ConnectionError`, it tells the gate that it may have happened."""
