"""Telegram as a `Platform`."""

import asyncio
import contextlib
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from functools import partial
from typing import Any

from telegram import Bot, InputFile, LinkPreviewOptions, Message, MessageEntity, ReplyParameters
from telegram.constants import ChatAction, FileSizeLimit
from telegram.error import BadRequest, TelegramError
from telegram.request import HTTPXRequest

from adapters.telegram.failures import classify
from adapters.telegram.listener import Listener
from adapters.telegram.parts import TelegramPart, split
from adapters.telegram.text import FormattedText
from bot.chat import Address, File, Inbox, Platform, Post, TurnProgress
from bot.config import PlatformConfig
from bot.http.pool import Pool
from scheduler import Clock

Entities = list[MessageEntity]

PARALLEL_CALLS = 8  # enough for Telegram's 30 messages a second
CALL_SECONDS = 30
UPLOAD_SECONDS = 300
TYPING_SECONDS = 3.5  # Telegram shows "typing" for five

_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)
_BAD_ENTITY = re.compile(r"entit(y|ies)|url|user not found", re.IGNORECASE)


def _http_client() -> HTTPXRequest:
    return HTTPXRequest(
        connect_timeout=10,
        read_timeout=CALL_SECONDS,
        write_timeout=CALL_SECONDS,
        media_write_timeout=UPLOAD_SECONDS,
        httpx_kwargs={"transport": Pool()},
    )


class Telegram(Platform):
    name = "telegram"
    file_limit = int(FileSizeLimit.FILESIZE_UPLOAD)

    def __init__(self, config: PlatformConfig, clock: Clock) -> None:
        url, self._clock = config.api_url.rstrip("/"), clock
        self._polls, self._calls = _http_client(), _http_client()
        self._bot = Bot(
            config.token.strip(),
            base_url=f"{url}/bot",
            base_file_url=f"{url}/file/bot",
            request=self._calls,
            get_updates_request=self._polls,
        )
        self._slots = asyncio.Semaphore(PARALLEL_CALLS)
        self._typing_sent_at: dict[Address, float] = {}

    async def aclose(self) -> None:
        await self._polls.shutdown()
        await self._calls.shutdown()

    async def listen(self, inbox: Inbox) -> None:
        await Listener(self._bot, self._polls, inbox, self._clock).run()

    def split(self, post: Post) -> Sequence[TelegramPart]:
        return split(post)

    async def send(self, address: Address, part: TelegramPart, nonce: str) -> str:
        """`nonce` is unused, because the Bot API has no way to drop a duplicate."""
        method: Callable[..., Awaitable[Message]] = self._bot.send_message
        if part.file:
            method = partial(self._send_file, part.file)
        topic, silent = _topic(address), part.silent or None
        send = partial(method, address.id, message_thread_id=topic, disable_notification=silent)
        if part.reply_to:
            question = ReplyParameters(int(part.reply_to), allow_sending_without_reply=True)
            send = partial(send, reply_parameters=question)
        self._typing_sent_at.pop(address, None)  # a message ends "typing"
        async with self._calling(queue=not part.file):
            return str((await _with_link_fallback(send, part)).message_id)

    async def _send_file(self, file: File, chat: str, **more: Any) -> Message:
        with file.open() as stream:
            document = InputFile(stream, file.name, read_file_handle=False)
            return await self._bot.send_document(
                chat, document, read_timeout=UPLOAD_SECONDS, **more
            )

    async def edit(self, address: Address, message: str, part: TelegramPart) -> None:
        method = self._bot.edit_message_caption if part.file else self._bot.edit_message_text
        edit = partial(method, chat_id=address.id, message_id=int(message))
        async with self._calling(done_if="message is not modified"):
            await _with_link_fallback(edit, part)

    async def delete(self, address: Address, message: str) -> None:
        async with self._calling(done_if="message to delete not found"):
            await self._bot.delete_message(address.id, int(message))

    async def pin(self, address: Address, message: str) -> None:
        async with self._calling():
            await self._bot.pin_chat_message(address.id, int(message), disable_notification=True)

    async def show(self, address: Address, progress: TurnProgress) -> bool:
        """Drafts are not used, because one locks the Android app's Send button while it shows."""
        now = self._clock.now()
        if progress.over:
            self._typing_sent_at.pop(address, None)
        elif abs(now - self._typing_sent_at.get(address, 0)) >= TYPING_SECONDS:
            self._typing_sent_at[address] = now
            async with self._calling():
                await self._bot.send_chat_action(address.id, ChatAction.TYPING, _topic(address))
        return False

    @contextlib.asynccontextmanager
    async def _calling(self, done_if: str = "", queue: bool = True) -> AsyncIterator[None]:
        """Classify a failure, or ignore it if its text has `done_if`. Uploads do not `queue`."""
        try:
            async with self._slots if queue else contextlib.nullcontext():
                yield
        except TelegramError as failure:
            if not (done_if and done_if in failure.message.lower()):
                # The library's errors can hold the URL, and so the token.
                raise classify(failure, self._bot.token) from None


def _content(part: TelegramPart, entities: Entities) -> dict[str, Any]:
    """The arguments that sending and editing share."""
    text = part.content.text
    if part.file:
        return {"caption": text or None, "caption_entities": entities or None}
    return {"text": text, "entities": entities or None, "link_preview_options": _NO_PREVIEW}


def _topic(address: Address) -> int | None:
    return int(address.topic) if address.topic else None


def _entities(content: FormattedText) -> Entities:
    return [
        MessageEntity(e.type, e.offset, e.length, url=e.url, language=e.language)
        for e in content.entities
    ]


async def _with_link_fallback[T](call: Callable[..., Awaitable[T]], part: TelegramPart) -> T:
    """Make the call, and if Telegram refuses a link, make it again with the links as plain text."""
    entities = _entities(part.content)
    try:
        return await call(**_content(part, entities), reply_markup=part.keyboard)
    except BadRequest as failure:
        if not (any(e.url for e in entities) and _BAD_ENTITY.search(failure.message)):
            raise
    # If the text has an @name, links become code: as plain text, a label could ping.
    muted = (e for e in entities if not e.url or "@" in part.content.text)
    entities = [MessageEntity("code", e.offset, e.length) if e.url else e for e in muted]
    return await call(**_content(part, entities), reply_markup=part.keyboard)
