"""The filter of each machine, as an interpreter of classic BPF reads it."""

import ctypes
import struct

import pytest

from lockgate.isolation.sandbox.seccomp import ABSENT, ALLOW, ERRNO, FORBIDDEN, INSPECTED, KILL, MACHINES, program

NUMBERS = FORBIDDEN | ABSENT | INSPECTED
EPERM, ENOSYS, EOPNOTSUPP, EAFNOSUPPORT = (ERRNO | number for number in (1, 38, 95, 97))

pytestmark = pytest.mark.parametrize("machine", MACHINES)


def verdict(machine, number, *arguments, architecture=None):
    data = struct.pack("<IIQ6Q", number, architecture or MACHINES[machine], 0, *(*arguments, *[0] * 6)[:6])
    code, at, held = list(struct.iter_unpack("<HBBI", program(machine))), 0, 0
    while True:
        operation, if_so, if_not, operand = code[at]
        at += 1
        if operation == 0x06:
            return operand
        if operation == 0x20:
            [held] = struct.unpack_from("<I", data, operand)
        else:
            at += if_so if {0x15: held == operand, 0x25: held > operand, 0x45: held & operand}[operation] else if_not


def number_of(name, machine):
    return NUMBERS[name][list(MACHINES).index(machine)]


@pytest.mark.sandbox
def test_the_numbers_are_those_that_libseccomp_knows(machine):
    resolve = ctypes.CDLL("libseccomp.so.2").seccomp_syscall_resolve_name_arch
    known = {name: resolve(ctypes.c_uint32(MACHINES[machine]), name.encode()) for name in NUMBERS}
    known["fchmodat2"] = 452  # Newer than some releases of the library.
    assert {name: number_of(name, machine) for name in NUMBERS} == {
        name: number if number >= 0 else None for name, number in known.items()
    }


def test_every_call_gets_the_verdict_of_its_table(machine):
    expected = dict.fromkeys(range(457), ALLOW) | dict.fromkeys([457, 600, 0x40000001], ENOSYS)
    for names, result in ((FORBIDDEN, EPERM), (ABSENT, ENOSYS), (["fallocate"], EOPNOTSUPP)):
        expected |= {number_of(name, machine): result for name in names}
    expected.pop(None, None)
    assert {number: verdict(machine, number, 1) for number in expected} == expected


def test_a_call_as_a_32_bit_machine_kills(machine):
    assert {verdict(machine, 1, architecture=other) for other in (0x40000003, 0x40000028)} == {KILL}


def test_calls_are_judged_by_their_arguments(machine):
    cases = [
        ("clone", [0x3D0F00], ALLOW),
        ("clone", [0x01200011], ALLOW),
        *(("clone", [1 << bit | 17], EPERM) for bit in (17, 25, 26, 27, 28, 29, 30)),
        *(("socket", [family], ALLOW) for family in (1, 2, 10, 16)),
        *((name, [family], EAFNOSUPPORT) for name in ("socket", "socketpair") for family in (17, 30, 38, 40)),
        ("ioctl", [0, 0x5401], ALLOW),
        *(("ioctl", [0, request], EPERM) for request in (0x5412, 0x541C, 1 << 32 | 0x5412, 0x40305828)),
        ("openat", [0, 0, 0, 0o4755], ALLOW),
        ("open", [0, 0, 0o4755], ALLOW),
    ]
    before_mode = {"open": [0, 0o101], "openat": [0, 0, 0o20200001]}
    before_mode |= {name: [0] for name in ("chmod", "fchmod", "creat", "mknod")}
    before_mode |= {name: [0, 0] for name in ("fchmodat", "fchmodat2", "mknodat")}
    for mode, result in ((0o1777, ALLOW), (0o4755, EPERM), (0o2755, EPERM)):
        cases += [(name, [*before, mode], result) for name, before in before_mode.items()]
    for name, arguments, result in cases:
        if (number := number_of(name, machine)) is not None:
            assert verdict(machine, number, *arguments) == result, (name, arguments)
