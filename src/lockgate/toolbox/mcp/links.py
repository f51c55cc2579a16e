"""Refuses a link by which a local server's code would lie in a declared path, where nothing pins it."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator

from lockgate.core.errors import UsageError
from lockgate.core.text import show_value
from lockgate.isolation.confinement import is_within
from lockgate.toolbox.mcp import manifests
from lockgate.toolbox.mcp.entries import Permissions

_MOST_HOPS = 40  # The kernel follows no more.


def check_links(root: str, permissions: Permissions) -> None:
    """Raise if a link under `root` leads into, through or above a declared path.

    Any other stays within the pinned code, or leads to the system's programs, or to nothing that the server sees.
    """
    for name, link, status in manifests.files_under(root, is_original=True):
        if not stat.S_ISLNK(status.st_mode):
            continue
        *passed, end = _way_of(link)
        outside = [place for place in passed if not (is_within(place, root) or is_within(root, place))]
        for path in (*permissions.read, *permissions.write):
            ends_there = not is_within(end, root) and (is_within(end, path) or is_within(path, end))
            if ends_there or any(is_within(place, path) for place in outside):
                raise UsageError(
                    f"The link {show_value(name)} of the server leads to {path}, where code could change unseen. "
                    "Put a copy in its place. If it is for data, remove it, and give the server that path itself."
                )


def _way_of(link: str) -> Iterator[str]:
    """Each place that is passed in following a link, and last the one that it comes to."""
    here, ahead, hops = os.path.dirname(link), [os.path.basename(link)], 0
    while ahead:
        yield (step := os.path.normpath(os.path.join(here, ahead.pop(0))))
        if os.path.islink(step) and (hops := hops + 1) <= _MOST_HOPS:
            target = os.readlink(step)
            here, ahead = "/" if os.path.isabs(target) else here, [*target.split("/"), *ahead]
        else:
            here = step
