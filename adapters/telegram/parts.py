"""Lays a post out as Telegram messages: its text, its file and its buttons."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace
from telegram import InlineKeyboardButton, InlineKeyboardMarkup
from telegram.constants import MessageLimit
from telegramify_markdown import utf16_len

from adapters.telegram.text import FormattedText, split_markdown
from bot.chat import Button, File, Post

PLACEHOLDER = FormattedText("…")  # Telegram refuses a message without text
# How many buttons share a row on a phone, and the longest label that is then shown whole.
_ROWS = ((3, 10), (2, 18))


class TelegramPart(Struct, frozen=True):
    """One message. With a file, `content` is its caption."""

    content: FormattedText
    silent: bool
    file: File | None = None
    keyboard: InlineKeyboardMarkup | None = None
    reply_to: str = ""


def split(post: Post) -> list[TelegramPart]:
    texts = split_markdown(post.text, post.mentions)
    if not post.file:
        texts = texts or [PLACEHOLDER]
    elif len(texts) != 1 or utf16_len(texts[0].text) > MessageLimit.CAPTION_LENGTH:
        texts.append(FormattedText(""))
    parts = [TelegramPart(content, post.silent) for content in texts]
    parts[0] = replace(parts[0], reply_to=post.reply_to)
    parts[-1] = replace(parts[-1], file=post.file, keyboard=_keyboard(post.buttons))
    return parts


def _keyboard(buttons: Sequence[Button]) -> InlineKeyboardMarkup | None:
    rows = []
    while buttons:
        size = _row_size(buttons)
        row, buttons = buttons[:size], buttons[size:]
        rows.append([InlineKeyboardButton(b.label, callback_data=b.command) for b in row])
    return InlineKeyboardMarkup(rows) if rows else None


def _row_size(buttons: Sequence[Button]) -> int:
    for size, longest in _ROWS:
        leaves_one = len(buttons) == 4 and size == 3
        if not leaves_one and all(len(button.label) <= longest for button in buttons[:size]):
            return size
    return 1
