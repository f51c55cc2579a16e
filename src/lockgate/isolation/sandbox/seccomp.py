"""The system calls that sandboxed code may not make, as a seccomp filter for x86-64 and arm64."""

from __future__ import annotations

import struct
from functools import cache

MACHINES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
"""The kernel's audit code for each, in the order of the numbers in the tables."""

Numbers = tuple[int, int | None]

FORBIDDEN: dict[str, Numbers] = {
    # Namespaces and mounts
    "unshare": (272, 97),
    "setns": (308, 268),
    "mount": (165, 40),
    "umount2": (166, 39),
    "pivot_root": (155, 41),
    "chroot": (161, 51),
    "open_tree": (428, 428),
    "move_mount": (429, 429),
    "fsopen": (430, 430),
    "fsconfig": (431, 431),
    "fsmount": (432, 432),
    "fspick": (433, 433),
    "mount_setattr": (442, 442),
    "open_by_handle_at": (304, 265),
    # Other processes
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    # The kernel's keyrings, which no namespace keeps apart
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # The kernel itself, and the parts of it that exploits rely on
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "fanotify_init": (300, 262),
    "syslog": (103, 116),
    "init_module": (175, 105),
    "finit_module": (313, 273),
    "delete_module": (176, 106),
    "kexec_load": (246, 104),
    "kexec_file_load": (320, 294),
    "reboot": (169, 142),
    "swapon": (167, 224),
    "swapoff": (168, 225),
    "acct": (163, 89),
    "quotactl": (179, 60),
    "quotactl_fd": (443, 443),
    "modify_ldt": (154, None),
    "iopl": (172, None),
    "ioperm": (173, None),
}

# These seem not to exist, so that programs fall back on others.
ABSENT: dict[str, Numbers] = {
    # A filter cannot read their arguments.
    "clone3": (435, 435),
    "openat2": (437, 437),
    "io_uring_setup": (425, 425),
    "io_uring_enter": (426, 426),
    "io_uring_register": (427, 427),
    # They hold memory that is counted against no process.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
}

INSPECTED: dict[str, Numbers] = {
    "clone": (56, 220),
    "socket": (41, 198),
    "socketpair": (53, 199),
    "ioctl": (16, 29),
    "fallocate": (285, 47),
    "chmod": (90, None),
    "fchmod": (91, 52),
    "fchmodat": (268, 53),
    "fchmodat2": (452, 452),
    "creat": (85, None),
    "mknod": (133, None),
    "mknodat": (259, 33),
    "open": (2, None),
    "openat": (257, 56),
}

NEWEST = 456
"""Later calls are absent, until someone has looked at them. So are those of the x32 ABI."""

ALLOW, KILL, ERRNO = 0x7FFF0000, 0x80000000, 0x00050000

_EPERM, _ENOSYS, _EOPNOTSUPP, _EAFNOSUPPORT = 1, 38, 95, 97
_LOAD, _IF_EQUAL, _IF_ABOVE, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x25, 0x45, 0x06
_NUMBER, _ARCHITECTURE, _ARGUMENTS = 0, 4, 16

_NEW_NAMESPACES = 0x7E020000
_FAMILIES = (1, 2, 10, 16)  # Unix, IPv4, IPv6 and netlink. Others, such as vsock, ignore the network namespace.
_TERMINAL_INPUT = (0x5412, 0x541C)  # TIOCSTI and TIOCLINUX
_RESERVING_DISK = (0x40305828, 0x4030582A, 0x40305839)  # The ioctls that do what fallocate does.
_SET_ID = 0o6000
_CREATING = 0o20000100  # O_TMPFILE and O_CREAT
_MODE_ARGUMENT = {"chmod": 1, "fchmod": 1, "fchmodat": 2, "fchmodat2": 2, "creat": 1, "mknod": 1, "mknodat": 2}

Code = list[tuple[int, int, int, int]]
"""Each instruction is an operation, how many to skip if it holds, how many if not, and its operand."""


@cache
def program(machine: str) -> bytes:
    """The filter, as classic BPF. A call made as another architecture kills its process."""
    column, numbers = list(MACHINES).index(machine), FORBIDDEN | ABSENT | INSPECTED
    code: Code = [(_LOAD, 0, 0, _ARCHITECTURE), (_IF_EQUAL, 1, 0, MACHINES[machine]), (_RETURN, 0, 0, KILL)]
    code += [(_LOAD, 0, 0, _NUMBER), *_when(_IF_ABOVE, NEWEST, _fail(_ENOSYS))]
    for name, rule in _rules().items():
        if (number := numbers[name][column]) is not None:
            code += _when(_IF_EQUAL, number, rule)
    return b"".join(struct.pack("<HBBI", *instruction) for instruction in [*code, *_allow()])


def _rules() -> dict[str, Code]:
    rules = dict.fromkeys(FORBIDDEN, _fail(_EPERM)) | dict.fromkeys(ABSENT, _fail(_ENOSYS))
    rules["clone"] = _without(0, _NEW_NAMESPACES)
    rules["socket"] = rules["socketpair"] = _among(0, _FAMILIES, _allow(), _fail(_EAFNOSUPPORT))
    rules["ioctl"] = _among(1, _TERMINAL_INPUT + _RESERVING_DISK, _fail(_EPERM), _allow())
    # It could fill a disk between two looks at it. The C library writes zeros in its place.
    rules["fallocate"] = _fail(_EOPNOTSUPP)
    # A set-user-ID program that is left in a shared folder would work on the host.
    rules |= {name: _without(argument, _SET_ID) for name, argument in _MODE_ARGUMENT.items()}
    for name, flags in (("open", 1), ("openat", 2)):
        rules[name] = _argument(flags) + _when(_IF_ANY_BIT, _CREATING, _without(flags + 1, _SET_ID)) + _allow()
    return rules


def _without(argument: int, bits: int) -> Code:
    return _argument(argument) + _when(_IF_ANY_BIT, bits, _fail(_EPERM)) + _allow()


def _among(argument: int, values: tuple[int, ...], then: Code, otherwise: Code) -> Code:
    return _argument(argument) + [step for value in values for step in _when(_IF_EQUAL, value, then)] + otherwise


def _argument(index: int) -> Code:
    """Its low half, which is all that the kernel reads of those that are inspected."""
    return [(_LOAD, 0, 0, _ARGUMENTS + 8 * index)]


def _when(test: int, operand: int, then: Code) -> Code:
    return [(test, 0, len(then), operand), *then]


def _allow() -> Code:
    return [(_RETURN, 0, 0, ALLOW)]


def _fail(error: int) -> Code:
    return [(_RETURN, 0, 0, ERRNO | error)]
