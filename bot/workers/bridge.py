"""The program that a worker starts as keepat's MCP server. It only copies bytes to and from keepat.

python bridge.py SOCKET
"""

import os
import socket
import sys
import threading


def main(path: str) -> None:
    server = socket.socket(socket.AF_UNIX)
    server.connect(path)

    def upload() -> None:
        while data := os.read(0, 2**16):
            server.sendall(data)
        server.shutdown(socket.SHUT_WR)

    threading.Thread(target=upload, daemon=True).start()
    while data := server.recv(2**16):
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
