"""The system-call filter that keeps a sandboxed command from the kernel's keys and odd sockets.

The program is classic BPF over the kernel's `seccomp_data`; see seccomp(2).
"""

import errno
import functools
import struct

# AUDIT_ARCH_* value: the numbers of socket and keyctl. Other architectures can make no call at all,
# so a 32-bit x86 program cannot bypass the filter through socketcall.
_ARCHITECTURES = {
    0xC000003E: (41, 250),  # x86-64
    0xC00000B7: (198, 219),  # arm64
    0xC00000F3: (198, 219),  # riscv64
    0x40000028: (281, 311),  # arm
}
_IO_URING_SETUP = 425  # a ring opens sockets without the socket call
_X32 = 0x40000000
_FAMILIES = (1, 2, 10, 16)  # AF_UNIX, AF_INET, AF_INET6, and AF_NETLINK, which name lookup uses

_LOAD, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x15, 0x35, 0x06
_NUMBER, _ARCHITECTURE, _FIRST_ARGUMENT = 0, 4, 16

Code = list[tuple[int, int, int, int]]  # operation, jump if true, jump if false, operand

_ALLOW: Code = [(_RETURN, 0, 0, 0x7FFF0000)]
_DENY: Code = [(_RETURN, 0, 0, 0x00050000 | errno.EPERM)]


def _when(value: int, then: Code, test: int = _IF_EQUAL) -> Code:
    return [(test, 0, len(then), value), *then]


def _only(values: tuple[int, ...]) -> Code:
    return [step for value in values for step in _when(value, _ALLOW)] + _DENY


@functools.cache
def program() -> bytes:
    code: Code = [(_LOAD, 0, 0, _ARCHITECTURE)]
    for architecture, (socket, keyctl) in _ARCHITECTURES.items():
        calls = [
            (_LOAD, 0, 0, _NUMBER),
            *_when(_X32, _DENY, _IF_AT_LEAST),
            *_when(_IO_URING_SETUP, _DENY),
            *_when(keyctl, _DENY),
            *_when(socket, [(_LOAD, 0, 0, _FIRST_ARGUMENT), *_only(_FAMILIES)]),
            *_ALLOW,
        ]
        code += _when(architecture, calls)
    return b"".join(struct.pack("=HBBI", *step) for step in code + _DENY)
