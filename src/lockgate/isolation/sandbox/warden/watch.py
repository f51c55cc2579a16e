"""The warden's life: take the orders, start the job, watch it until it must end, and report."""

from __future__ import annotations

import _thread
import marshal
import os
import select
import sys
import time

from . import unroot
from .disk import Disk
from .kernel import handle_of
from .launch import MB, SIGKILL, SIGXFSZ, Box
from .usage import Usage

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .launch import Orders

_BUSY_SECONDS, _IDLE_SECONDS, _IDLE_AFTER_SECONDS = 0.02, 0.1, 2.0
_SPAWNING_LOOKS = 5
_NOT_RUN = 125
_SIGINT = 2


def main(argument: str) -> None:
    """`argument` is the number of a socket to the application, or else the orders themselves, in hex."""
    line = int(argument) if argument.isdigit() else None
    orders = _receive(line) if line else marshal.loads(bytes.fromhex(argument))
    _keep_only({0, 1, 2, line or 0, *orders["descriptors"]})
    try:
        # The parent is watched too, since a fork of it can keep the socket open.
        status, limit, has_run = _serve(orders, [handle_of(os.getppid()), *([line] if line else [])])
    except OSError as error:
        print(error.strerror or error, file=sys.stderr, flush=True)
        status, limit, has_run = _NOT_RUN, None, False
    except KeyboardInterrupt:
        status, limit, has_run = 128 + _SIGINT, None, True
    try:
        if line:
            os.write(line, marshal.dumps((status, limit, has_run)))
        elif limit:
            print(f"The sandbox reached its limit {limit}={orders['limits'][limit]}.", file=sys.stderr, flush=True)
    finally:
        os._exit(status)


def _receive(line: int) -> Any:
    os.set_inheritable(line, False)
    with open(line, "rb", closefd=False) as file:
        return marshal.loads(marshal.load(file))


def _keep_only(kept: set[int]) -> None:
    for descriptor in {int(name) for name in os.listdir("/proc/self/fd")} - kept:
        os.closerange(descriptor, descriptor + 1)


def _serve(orders: Orders, lifelines: list[int]) -> tuple[int, str | None, bool]:
    limits = orders["limits"]
    with open("/proc/self/oom_score_adj", "wb", buffering=0) as score:
        score.write(b"1000")  # If the machine runs out of memory, the kernel kills in here first.
    if unroot.is_root():
        orders["mounts"] = unroot.step_down(orders["mounts"])
    writable = [source for source, _, is_writable in orders["mounts"] if is_writable]
    disk = Disk(writable, limits["disk_mb"] * MB) if writable and limits["disk_mb"] else None
    box, limit, was_cut = Box(orders), None, False
    try:
        if root := box.root():
            box.release(limits, may_write=disk is None or disk.has_room)
            limit, was_cut = _watch(box, Usage(root), disk, limits, lifelines)
    finally:
        status = box.end()
    if was_cut:
        return 128 + SIGKILL, limit, True
    if status is None:
        return _NOT_RUN, None, False
    if status == 128 + SIGXFSZ:
        return status, "file_mb" if disk is None or disk.has_room else "disk_mb", True
    return status, "disk_mb" if disk and disk.ended_too_full() else None, True


def _watch(
    box: Box, usage: Usage, disk: Disk | None, limits: dict[str, Any], lifelines: list[int]
) -> tuple[str | None, bool]:
    """Wait until the job ends or must end. Gives the limit that it reached, and whether it has to be cut short."""
    events = select.poll()
    for descriptor in (box.over, *lifelines):
        events.register(descriptor, select.POLLIN)
    if disk:
        _thread.start_new_thread(disk.watch, (usage,))
    began = worked = time.monotonic()
    pause, looks_over = _BUSY_SECONDS, 0
    while not (ready := events.poll(pause * 1000)):
        before, now = usage.cpu_seconds, time.monotonic()
        usage.look()
        looks_over = looks_over + 1 if usage.holds_more_than(limits["memory_mb"] * MB) else 0
        reached = {
            "processes": usage.tasks > limits["processes"],
            # Between vfork and exec, one memory shows in two processes.
            "memory_mb": looks_over > (_SPAWNING_LOOKS if usage.may_be_spawning else 0),
            "disk_mb": disk and disk.is_exceeded,
            "cpu_seconds": limits["cpu_seconds"] and usage.cpu_seconds >= limits["cpu_seconds"],
            "seconds": limits["seconds"] and now - began >= limits["seconds"],
        }
        for limit in filter(reached.get, reached):
            return limit, True
        worked = now if usage.cpu_seconds > before else worked
        pause = _BUSY_SECONDS if now - worked < _IDLE_AFTER_SECONDS else _IDLE_SECONDS
    return None, all(descriptor != box.over for descriptor, _ in ready)
