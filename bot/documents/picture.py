"""Recognizes a picture, and shrinks one that providers would refuse.

PDFium does the shrinking, since a PDF can hold a JPEG's or a PNG's data unchanged. An imaging
library would add 21 MB to the install.
"""

import re
import struct

from bot.documents import pdf, png
from bot.errors import Refusal

MAX_BYTES = 3_750_000  # Anthropic's limit of 5 MB counts the base64

_SIGNATURES = {
    ".png": re.escape(png.SIGNATURE),
    ".jpg": rb"\xff\xd8\xff",
    ".gif": rb"GIF8[79]a",
    ".webp": rb"RIFF....WEBP",
}
_FRAME_MARKERS = {*range(0xC0, 0xD0)} - {0xC4, 0xC8, 0xCC}
_ORIENTATION = re.compile(rb"\x01\x12\0\x03\0\0\0\x01\0(.)|\x12\x01\x03\0\x01\0\0\0(.)", re.DOTALL)
_DEGREES = {b"\x03": 180, b"\x06": 90, b"\x08": 270}  # by EXIF's orientation
_SPACES = {1: "/DeviceGray", 3: "/DeviceRGB", 4: "/DeviceCMYK /Decode [1 0 1 0 1 0 1 0]"}
_CHANNELS = {0: 1, 2: 3, 3: 1, 4: 2, 6: 4}  # by a PNG's colour type
# Functions that lay grey or RGB with alpha over white: 1 - alpha * (1 - colour).
_OVER_WHITE = {
    2: "{exch 1 sub mul 1 add dup dup}",
    4: "{" + "4 -1 roll 1 sub 1 index mul 1 add exch " * 3 + "pop}",
}


def suffix_of(content: bytes) -> str:
    """The usual suffix of a picture that starts like this, or "" if models take no such thing."""
    found = (suffix for suffix, start in _SIGNATURES.items() if re.match(start, content, re.DOTALL))
    return next(found, "")


def for_model(content: bytes) -> bytes:
    """The picture itself if it is small enough, or else a smaller PNG of it."""
    suffix = suffix_of(content)
    if suffix not in (".png", ".jpg"):
        if len(content) <= MAX_BYTES:
            return content
        raise Refusal(f"It is over {MAX_BYTES / 10**6} MB, and only a PNG or JPEG can be shrunk.")
    try:
        width, height, page = _png_page(content) if suffix == ".png" else _jpeg_page(content)
    except struct.error, KeyError:
        raise Refusal("The picture is damaged.") from None
    if len(content) <= MAX_BYTES and max(width, height) <= pdf.MAX_EDGE:
        return content
    if not page:
        raise Refusal("It is too large to show, and an interlaced PNG cannot be shrunk.")
    return pdf.draw(page, range(1))[0]


def _jpeg_page(content: bytes) -> tuple[int, int, bytes]:
    at, degrees = 2, 0
    while (head := struct.unpack_from("!xBH", content, at))[0] not in _FRAME_MARKERS:
        marker, size = head
        if marker == 0xE1 and (found := _ORIENTATION.search(content, at, at + size)):
            degrees = _DEGREES.get(found[1] or found[2], 0)
        at += 1 if marker == 0xFF else size + 2
    height, width, channels = struct.unpack_from("!HHB", content, at + 5)
    image = f"/Filter /DCTDecode /BitsPerComponent 8 /ColorSpace {_SPACES[channels]}"
    return width, height, _page(width, height, image, content, degrees)


def _png_page(content: bytes) -> tuple[int, int, bytes]:
    parts = png.chunks(content)
    width, height, depth, colour, _, _, is_interlaced = png.HEADER.unpack(parts[b"IHDR"])
    channels = _CHANNELS[colour]
    if colour == 3:
        space = f"[/Indexed /DeviceRGB {len(parts[b'PLTE']) // 3 - 1} <{parts[b'PLTE'].hex()}>]"
    elif channels in _OVER_WHITE:
        space = f"[/DeviceN [{' '.join(['/A', '/B', '/C', '/D'][:channels])}] /DeviceRGB 6 0 R]"
    else:
        space = _SPACES[channels]
    layout = f"/Predictor 15 /Colors {channels} /BitsPerComponent {depth} /Columns {width}"
    image = f"/Filter /FlateDecode /DecodeParms <<{layout}>> /BitsPerComponent {depth}"
    page = _page(width, height, f"{image} /ColorSpace {space}", parts[b"IDAT"], 0, channels)
    return width, height, b"" if is_interlaced else page


def _page(
    width: int, height: int, image: str, data: bytes, degrees: int, channels: int = 0
) -> bytes:
    """A PDF whose one page is the image. PDFium builds the table of objects that it lacks."""

    def stream(keys: str, content: bytes) -> bytes:
        return f"<<{keys} /Length {len(content)}>>\nstream\n".encode() + content + b"\nendstream"

    page = f"/MediaBox [0 0 {width} {height}] /Rotate {degrees} /Contents 4 0 R"
    function = f"/FunctionType 4 /Domain [{'0 1 ' * channels}] /Range [0 1 0 1 0 1]"
    objects = [
        b"<</Type /Catalog /Pages 2 0 R>>",
        b"<</Type /Pages /Kids [3 0 R] /Count 1>>",
        f"<</Type /Page /Parent 2 0 R {page} /Resources <</XObject <</I 5 0 R>>>>>>".encode(),
        stream("", f"{width} 0 0 {height} 0 0 cm /I Do".encode()),
        stream(f"/Subtype /Image /Width {width} /Height {height} {image}", data),
        stream(function, _OVER_WHITE.get(channels, "").encode()),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % each for each in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer\n<</Root 1 0 R>>\n"
