"""Reads a PDF from the web in the sandbox. The parser is native code, and a stranger chose its input."""

from __future__ import annotations

import sys
from pathlib import Path

from lockgate.core.errors import ToolError
from lockgate.isolation.sandbox import Bubblewrap, Job, SandboxLimits

_LIMITS = SandboxLimits(seconds=25, cpu_seconds=25, memory_mb=1024, output_kb=8192)
_UNREADABLE = 3
_PROGRAM = f"""
import sys
from lockgate.memory.readers import UnreadableFile, read_document

try:
    document = read_document(sys.stdin.buffer.read(), "the PDF")
except UnreadableFile as error:
    sys.stdout.buffer.write(str(error).encode())
    sys.exit({_UNREADABLE})
parts = [*(f"[{{section.where}}]\\n{{section.text}}" for section in document.sections), *document.notes]
sys.stdout.buffer.write("\\n\\n".join(parts).encode())
"""


def text_of_pdf(data: bytes) -> str:
    """Its text, with each page's number. Raises `ToolError`, also where there is no sandbox."""
    package = {"/opt/reader/lockgate": Path(__file__).parents[2]}
    job = Job([sys.executable, "-c", _PROGRAM], read_only=package, env={"PYTHONPATH": "/opt/reader"}, limits=_LIMITS)
    finished = Bubblewrap().run(job, stdin=data)
    if finished.limit:
        raise ToolError(f"Reading the PDF reached the {_LIMITS.describe(finished.limit)}. Look for a page instead.")
    text = finished.stdout.decode(errors="replace")
    if finished.status:
        raise ToolError(
            text if finished.status == _UNREADABLE else "The PDF could not be read. Look for a page instead."
        )
    return text
