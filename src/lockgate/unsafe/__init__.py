"""Every way to switch a protection off. Each warns when it is used, and is recorded in the runs that it affects."""

from lockgate.unsafe.hosted import allow_hosted_tools
from lockgate.unsafe.observe import observe_only
from lockgate.unsafe.text import allow_images, allow_links, skip_redaction

__all__ = ["allow_hosted_tools", "allow_images", "allow_links", "observe_only", "skip_redaction"]
