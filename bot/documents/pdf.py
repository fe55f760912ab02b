"""Reads a PDF's text, and draws the pages of one that has none."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

lazy import pypdfium2
lazy from pypdfium2 import raw

from bot.child_main import spread
from bot.documents import png
from bot.errors import Refusal

MAX_PAGES = 300
PAGES_FOR_A_CORE = 20  # fewer are not worth another process
MAX_PIXELS = 1_150_000  # providers scale a larger picture down to about this
MAX_EDGE = 8000  # pixels; Anthropic refuses more


def text_of(content: bytes) -> str:
    """The text of the first `MAX_PAGES` pages, with a note if there are more."""
    texts, total = page_texts(content, MAX_PAGES)
    if total > MAX_PAGES:
        texts.append(f"[Only the first {MAX_PAGES} of {total} pages were read.]")
    return "\n\n".join(texts).strip()


def page_texts(content: bytes, limit: int) -> tuple[list[str], int]:
    """The text of each page up to the limit, and the number of pages."""
    with _opened(content) as document:
        document.init_forms()
        count = min(len(document), limit)
        return spread(partial(_text, document), count, PAGES_FOR_A_CORE), len(document)


def draw(content: bytes, indexes: range) -> list[bytes]:
    """These pages, each as a PNG."""
    with _opened(content) as document:
        document.init_forms()
        return [_draw(document[index]) for index in indexes]


@contextmanager
def _opened(content: bytes) -> Iterator[Any]:
    try:
        with pypdfium2.PdfDocument(content) as document:
            yield document
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
        cause = "it is locked with a password" if is_locked else "it is damaged"
        raise Refusal(f"The PDF cannot be read: {cause}.") from None


def _text(document: Any, index: int) -> str:
    page = document[index]
    if document.formenv:  # what is typed into a form is no part of the page until it is flattened
        raw.FPDFPage_Flatten(page, raw.FLAT_NORMALDISPLAY)
        page.close()
        page = document[index]
    text: str = page.get_textpage().get_text_range()
    page.close()
    # PDFium puts U+FFFE for a hyphen that ends a line.
    return text.replace("\r\n", "\n").replace("\ufffe", "-\n").replace("\0", "").strip()


def _draw(page: Any) -> bytes:
    width, height = page.get_size()
    scale = min((MAX_PIXELS / (width * height)) ** 0.5, (MAX_EDGE - 1) / max(width, height))
    bitmap = page.render(scale, rev_byteorder=True, prefer_bgrx=False)
    return png.encode(bytes(bitmap.buffer), bitmap.width, bitmap.height, bitmap.stride)
