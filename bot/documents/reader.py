"""Tells what sort of document a file is, and reads a part of it."""

import io
import re
from enum import Enum, auto

from msgspec import Struct

from bot.documents import pdf, picture
from bot.errors import Refusal
lazy from bot.documents import sheets, word

HEAD_BYTES = 16  # enough for `kind_of`
MAX_PDF_PAGES = 3000
PAGES_DRAWN = 3  # at a time, of a PDF without text
MAX_CHARACTERS = 1_000_000  # in one call

_OLE = b"\xd0\xcf\x11\xe0"  # Office's formats before 2007, and any that has a password


class Kind(Enum):
    PDF = auto()
    WORD = auto()
    SHEETS = auto()
    PICTURE = auto()


class Excerpt(Struct, frozen=True):
    text: str = ""
    remark: str = ""
    pictures: tuple[bytes, ...] = ()


def kind_of(name: str, head: bytes) -> Kind | None:
    """None for text, and for whatever else cannot be read here."""
    if head.lstrip().startswith(b"%PDF-"):
        return Kind.PDF
    if picture.suffix_of(head):
        return Kind.PICTURE
    if head.startswith((b"PK\x03\x04", _OLE)):
        if re.search(r"(?i)\.do[ct][xm]$", name):
            return Kind.WORD
        if re.search(r"(?i)\.(xls[xmb]?|ods)$", name):
            return Kind.SHEETS
    return None


def read(kind: Kind, content: bytes, first: int, count: int) -> Excerpt:
    """`count` lines of the document's text from line `first`; all of them if `count` is 0."""
    if kind is Kind.PICTURE:
        return Excerpt(remark="The picture follows.", pictures=(picture.for_model(content),))
    if kind is Kind.PDF:
        return _read_pdf(content, first, count)
    try:
        text = (word if kind is Kind.WORD else sheets).text_of(content)
    except MemoryError:
        raise
    except Exception:  # a damaged file raises nearly anything
        raise Refusal("It is damaged, or locked with a password.") from None
    return _lines(text, first, count)


def _read_pdf(content: bytes, first: int, count: int) -> Excerpt:
    texts, total = pdf.page_texts(content, MAX_PDF_PAGES)
    blank = [index for index, text in enumerate(texts) if not text]
    if len(blank) == len(texts):
        pages = range(first - 1, min(first - 1 + min(count or total, PAGES_DRAWN), total))
        if not pages:
            return Excerpt(remark=f"It has no text, and ends with page {total}.")
        remark = f"It has no text. Pictures of pages {first} to {pages.stop} of {total} follow."
        more = f" For more, give offset={pages.stop + 1}." if pages.stop < total else ""
        return Excerpt(remark=remark + more, pictures=tuple(pdf.draw(content, pages)))
    blocks = [f"[Page {n}]\n{text or '[No text]'}" for n, text in enumerate(texts, 1)]
    if total > len(texts):
        blocks.append(f"[Only the first {len(texts)} of {total} pages were read.]")
    return _lines("\n".join(blocks), first, count)


def _lines(text: str, first: int, count: int) -> Excerpt:
    lines = io.StringIO(text).readlines()
    wanted = "".join(lines[first - 1 : first - 1 + count if count else None])
    kept = wanted[:MAX_CHARACTERS]
    if not kept:
        return Excerpt(remark=f"It ends before line {first}." if lines else "It holds no text.")
    goes_on = kept != wanted or (count and first - 1 + count < len(lines))
    next_line = first + kept.count("\n")
    return Excerpt(kept, f"The file goes on, in line {next_line}." if goes_on else "")
