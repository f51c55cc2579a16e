"""Tools for the files under one folder."""

from lockgate.toolbox.files.paths import HIDDEN, PROTECTED
from lockgate.toolbox.files.tools import files

__all__ = ["HIDDEN", "PROTECTED", "files"]
