"""A program that opens listening sockets in a sandbox's network, and passes them to keepat.

    python listen_inside.py SANDBOX_PID SOCKET_FD PORT…

It is a process of its own because a process cannot leave a namespace that it has entered.
"""

import ctypes
import fcntl
import os
import socket
import sys

NS_GET_USERNS = 0xB701  # see ioctl_ns(2)


def main(pid: int, channel: int, *ports: int) -> None:
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    libc = ctypes.CDLL(None, use_errno=True)
    # Entering the user namespace that owns the network gives the right to enter the network. It
    # fails where bubblewrap made none, as it may for root, who has that right already.
    libc.setns(fcntl.ioctl(network, NS_GET_USERNS), 0)
    if libc.setns(network, 0):
        sys.exit(os.strerror(ctypes.get_errno()))
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    listeners = [socket.create_server(("", p), family=family, dualstack_ipv6=both) for p in ports]
    socket.send_fds(socket.socket(fileno=channel), [b"."], [each.fileno() for each in listeners])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
