"""Writes and takes apart the chunks of a PNG file."""

import struct
import zlib
from collections import defaultdict

SIGNATURE = b"\x89PNG\r\n\x1a\n"
HEADER = struct.Struct("!IIBBBBB")  # width, height, depth, colour type, two zeros, interlacing


def encode(rgb: bytes, width: int, height: int, stride: int) -> bytes:
    rows = (b"\0" + rgb[start : start + 3 * width] for start in range(0, height * stride, stride))
    parts = {
        b"IHDR": HEADER.pack(width, height, 8, 2, 0, 0, 0),
        b"IDAT": zlib.compress(b"".join(rows), 3),
        b"IEND": b"",
    }
    return SIGNATURE + b"".join(
        struct.pack("!I", len(data)) + kind + data + struct.pack("!I", zlib.crc32(kind + data))
        for kind, data in parts.items()
    )


def chunks(content: bytes) -> dict[bytes, bytes]:
    """The data of each kind of chunk, joined. Raises `struct.error` if the file is cut short."""
    found: dict[bytes, list[bytes]] = defaultdict(list)
    at = len(SIGNATURE)
    while b"IEND" not in found:
        size, kind = struct.unpack_from("!I4s", content, at)
        found[kind].append(content[at + 8 : at + 8 + size])
        at += size + 12
    return {kind: b"".join(parts) for kind, parts in found.items()}
