"""Extensions: MCP servers that are pinned in the lock, confined, and called through the gate."""

from lockgate.toolbox.mcp.errors import ExtensionDisabled, ExtensionError, ExtensionNotFound
from lockgate.toolbox.mcp.tools import close_extensions, extension, extension_names

__all__ = [
    "ExtensionDisabled",
    "ExtensionError",
    "ExtensionNotFound",
    "close_extensions",
    "extension",
    "extension_names",
]
