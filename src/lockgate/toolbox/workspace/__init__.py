"""A private copy of a folder, to edit and test in unasked."""

from lockgate.toolbox.workspace.tools import IGNORED, workspace

__all__ = ["IGNORED", "workspace"]
