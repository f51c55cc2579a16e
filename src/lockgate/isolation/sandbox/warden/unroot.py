"""Gives up root before a sandbox is made.

A user namespace only renames its maker. To the kernel, root's sandbox would still be root: exempt from the limit on
processes, and the owner of /dev/null and of /proc. So the warden becomes a user who owns nothing. The job's paths are
first mounted, where only the warden sees it, so that their owner's files appear to be that user's.
"""

from __future__ import annotations

import os
import stat
import struct

from .kernel import MOUNT_SETATTR, MOVE_MOUNT, OPEN_TREE, call

STAND_IN = 65529
"""A user and group id that distributions leave unused, and that fits in a container's range."""

_UNMAPPED = 65534
_STAGE = "/dev/shm"
_NEW_MOUNTS, _NEW_USERS = 0x20000, 0x10000000
_ALL_SLAVES = 0x4000 | 0x80000
_HERE, _EMPTY_PATH, _RECURSIVE = -100, 0x1000, 0x8000
_CLONE, _FROM_DESCRIPTOR, _MAPPED = 1, 4, 0x100000


def is_root() -> bool:
    """Whether this is the machine's own root. That of a rootless container does not own the kernel's files."""
    return os.stat("/proc/version").st_uid == os.geteuid() != _UNMAPPED


def step_down(mounts: list[tuple[str, str, bool]]) -> list[tuple[str, str, bool]]:
    """Become the stand-in. Gives the same mounts, with sources that it can use."""
    try:
        return _step_down(mounts)
    except PermissionError:
        raise OSError(
            f"root must hand the sandbox to user {STAND_IN}, which takes CAP_SYS_ADMIN, CAP_SETUID and the right to "
            "its paths. Run as an ordinary user"
        ) from None


def _step_down(mounts: list[tuple[str, str, bool]]) -> list[tuple[str, str, bool]]:
    call("unshare", _NEW_MOUNTS)
    call("mount", None, b"/", None, _ALL_SLAVES, None)
    mappings: dict[tuple[int, int], int] = {}
    trees = [_mapped_tree(source, is_writable, mappings) for source, _, is_writable in mounts]
    call("mount", b"tmpfs", _STAGE.encode(), b"tmpfs", 0, b"mode=755")
    staged = [(_attach(tree, f"{_STAGE}/{tree}"), *mount[1:]) for tree, mount in zip(trees, mounts, strict=True)]
    for descriptor in (0, 1, 2):  # Opening /dev/stdout takes the right to the pipe behind it.
        if os.readlink(f"/proc/self/fd/{descriptor}").startswith("pipe:"):
            os.fchown(descriptor, STAND_IN, STAND_IN)
    os.setgroups([])
    os.setresgid(STAND_IN, STAND_IN, STAND_IN)
    os.setresuid(STAND_IN, STAND_IN, STAND_IN)
    return staged


def _mapped_tree(source: str, is_writable: bool, mappings: dict[tuple[int, int], int]) -> int:
    tree = call("syscall", OPEN_TREE, _HERE, os.fsencode(source), _CLONE | _RECURSIVE | os.O_CLOEXEC)
    status = os.fstat(tree)
    if (owner := (status.st_uid, status.st_gid)) not in mappings:
        mappings[owner] = _mapping(*owner)
    change = struct.pack("4Q", _MAPPED, 0, 0, mappings[owner])
    try:
        call("syscall", MOUNT_SETATTR, tree, b"", _EMPTY_PATH | _RECURSIVE, change, len(change))
    except OSError:
        if is_writable:  # What is only read can do without, as far as anyone may read it.
            raise OSError(
                "root can share a writable folder only from a file system with ID-mapped mounts, such as ext4, XFS "
                "or Btrfs. Move the folder, or LOCKGATE_HOME, to one, or run as an ordinary user"
            ) from None
    return tree


def _mapping(user: int, group: int) -> int:
    """A user namespace in which these ids are the stand-in's. It takes a process to make one."""
    (made, say_made), (done, say_done) = os.pipe(), os.pipe()
    if (maker := os.fork()) == 0:
        try:
            os.close(say_done)
            call("unshare", _NEW_USERS)
            os.close(say_made)
            os.read(done, 1)
        finally:
            os._exit(0)
    os.close(say_made)
    try:
        os.read(made, 1)
        for name, own in (("uid_map", user), ("gid_map", group)):
            with open(f"/proc/{maker}/{name}", "wb", buffering=0) as file:
                file.write(b"%d %d 1" % (own, STAND_IN))
        return os.open(f"/proc/{maker}/ns/user", os.O_RDONLY)
    finally:
        for end in (made, done, say_done):
            os.close(end)
        os.waitpid(maker, 0)


def _attach(tree: int, path: str) -> str:
    (os.mkdir if stat.S_ISDIR(os.fstat(tree).st_mode) else os.mknod)(path)
    call("syscall", MOVE_MOUNT, tree, b"", _HERE, path.encode(), _FROM_DESCRIPTOR)
    os.close(tree)
    return path
