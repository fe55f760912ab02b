"""A program that opens sockets in the network that it runs in, and passes them to keepat.

    python sockets_inside.py SOCKET_FD listen|connect PORT…

A port that cannot be used is left out.
"""

import socket
import sys
from contextlib import suppress


def listen(port: int) -> socket.socket:
    if not port:  # the proxy's; on macOS, any other address would be open to the local network
        return socket.create_server(("127.0.0.1", 0))
    both = socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both else socket.AF_INET
    return socket.create_server(("", port), family=family, dualstack_ipv6=both)


def connect(port: int) -> socket.socket:
    return socket.create_connection(("localhost", port), timeout=5)


def main(channel: str, verb: str, *ports: str) -> None:
    opened = []
    for port in ports:
        with suppress(OSError):
            opened.append({"listen": listen, "connect": connect}[verb](int(port)))
    socket.send_fds(socket.socket(fileno=int(channel)), [b"."], [each.fileno() for each in opened])


if __name__ == "__main__":
    main(*sys.argv[1:])
