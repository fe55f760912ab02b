"""Sends what is in the outbox, and retries. Each chat has its own task, so none delays another."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from bot.chat import Address, DeliveryError, Moved, Platform, Rejected, TryLater, Unreachable
from bot.chat_settings import is_remote
from bot.config import Config
from bot.delivery import file_copies
from bot.delivery.cards import Renderer
from bot.delivery.enqueue import post, warn
from bot.delivery.notify import forward_alerts, notify
from bot.delivery.reachability import move_chat, set_unreachable
from bot.delivery.split import PlatformCall, mark_begun, mark_sent, next_call
from bot.delivery.throttle import Throttle
from bot.markup import escape, plain, shorten
from bot.store import PostKind, Store
from scheduler import TimerHandle

log = logging.getLogger(__name__)

MAX_BACKOFF_SECONDS = 15
LONG_OUTAGE_SECONDS = 300  # after this, posts that need a person go to the notify targets
CLOSE_SECONDS = 3  # how long a send in progress may delay the bot's stop


class Sender:
    def __init__(
        self, store: Store, config: Config, platforms: Mapping[str, Platform], renderer: Renderer
    ) -> None:
        self._store, self._config = store, config
        self._platforms, self.renderer = platforms, renderer
        self._throttles: defaultdict[str, Throttle] = defaultdict(partial(Throttle, store.clock))
        self._tasks: dict[int, asyncio.Task[None]] = {}  # by chat
        self._edited_at: dict[int, float] = {}
        self._postponed: dict[int, TimerHandle] = {}
        self._closing = False
        self.busy: set[int] = set()  # the chats whose task is sending, and not backing off

    @property
    def sending(self) -> list[asyncio.Task[None]]:
        return [self._tasks[chat] for chat in self.busy]

    def send_changed(self) -> None:
        changed, self._store.outbox.changed = self._store.outbox.changed, []
        for chat, _ in changed:
            self.send_to(chat)

    def send_to(self, chat: int) -> None:
        if chat not in self._tasks and not self._closing:
            self.busy.add(chat)
            self._tasks[chat] = asyncio.create_task(self._drain(chat))

    async def _drain(self, chat: int) -> None:
        failing_since, tries = 0.0, 0
        try:
            while not self._closing and (call := self._next(chat)):
                try:
                    await self._deliver(call)
                    failing_since, tries = 0.0, 0
                except TryLater as error:
                    failing_since, tries = failing_since or self._store.now, tries + 1
                    await self._back_off(call, error, tries, failing_since)
                except Unreachable as error:
                    self._record_unreachable(chat, str(error))
                    return
        finally:
            self.busy.discard(chat)
            del self._tasks[chat]

    def _next(self, chat: int) -> PlatformCall | None:
        store = self._store
        with store.transaction():
            found = store.chats.readable(chat)
            platform = self._platforms.get(Address.of(found.address).platform) if found else None
            while platform and (number := store.outbox.next_for(chat)):
                try:
                    item = store.outbox.get(number)
                    call = next_call(store, self._config, self.renderer, platform, item)
                except Exception:
                    log.exception("Outbox item %d cannot be rendered", number)
                    store.outbox.mark_dead(number)
                    warn(store, chat, "A message could not be shown; the log has details.")
                    continue
                if call and call.spacing and self._postpone(chat, call.spacing):
                    return None
                if call:
                    mark_begun(store, item)
                    return call
        return None

    def _postpone(self, chat: int, spacing: float) -> bool:
        """Whether an edit has to wait. The changes that come meanwhile go out as one edit."""
        now = self._store.now
        wait = self._edited_at.get(chat, 0) + spacing - now
        if not 0 < wait <= spacing:
            self._edited_at[chat] = now
            return False
        if timer := self._postponed.pop(chat, None):
            timer.cancel()
        self._postponed[chat] = self._store.clock.call_at(now + wait, lambda: self.send_to(chat))
        return True

    async def _deliver(self, call: PlatformCall) -> None:
        store, throttle = self._store, self._throttles[call.address.platform]
        try:
            if call.urgent:
                throttle.count_send()
                message = await self._call_platform(call)
            else:
                async with throttle.slots:
                    await throttle.wait_turn()
                    message = await self._call_platform(call)
        except TryLater, Unreachable:
            raise
        except Moved as moved:
            with store.transaction():
                move_chat(store, call.address, moved.address)
        except Exception as error:
            log.warning("Not delivered: %r", error, exc_info=not isinstance(error, Rejected))
            self._record_rejected(call, str(error))
        else:
            await store.commit(partial(self._record_delivered, call, message))
            if call.pin:
                await self._pin(call, message)
        if call.copy:
            with store.transaction():
                unsent = store.outbox.unsent_copies()
            await asyncio.to_thread(file_copies.tidy, Path(call.copy), unsent)

    async def _call_platform(self, call: PlatformCall) -> str:
        """Send, edit or delete the message, and return the platform's id of it."""
        if not (platform := self._platforms.get(call.address.platform)):
            raise Unreachable("its platform is no longer in the config")
        await self._store.synced()
        if not call.message:
            return await platform.send(call.address, call.part, call.nonce)
        if call.part is None:
            await platform.delete(call.address, call.message)
        else:
            await platform.edit(call.address, call.message, call.part)
        return call.message

    async def _pin(self, call: PlatformCall, message: str) -> None:
        store = self._store
        try:
            await self._platforms[call.address.platform].pin(call.address, message)
        except DeliveryError as error:
            with store.transaction():
                warn(store, call.chat, f"The board stays current, but I could not pin it: {error}")

    def _record_delivered(self, call: PlatformCall, message: str) -> None:
        store, item = self._store, self._store.outbox.get(call.item)
        if not call.message:
            item.parts_sent, item.message = item.parts_sent + 1, message
            store.outbox.record_message(item, message)
        if call.is_last:
            mark_sent(store, item, call)
        else:
            store.outbox.save(item)
        set_unreachable(store, store.chats.get(call.chat), "")

    def _record_rejected(self, call: PlatformCall, why: str) -> None:
        store, kind = self._store, PostKind.DELIVERY_FAILURE
        with store.transaction():
            item, chat = store.outbox.get(call.item), store.chats.get(call.chat)
            card = self.renderer.render(item)
            store.outbox.mark_dead(item.id)
            if card and not call.message and item.kind != kind and is_remote(self._config, chat):
                start = shorten(plain(card.post.text), 500)
                text = f"⚠️ A message could not be delivered ({escape(why)}). It began: "
                post(store, chat.id, text + escape(start), kind=kind)

    def _record_unreachable(self, number: int, why: str) -> None:
        """The chat's items stay in the outbox. They are tried again when it gets a new one."""
        store, config = self._store, self._config
        with store.transaction():
            if not (chat := store.chats.get(number)).unreachable:
                set_unreachable(store, chat, why)
                if is_remote(config, chat):
                    text = escape(f"keepat cannot post to {chat.address}: {why}")
                    notify(store, config, text, chat)
            forward_alerts(store, config, self.renderer, chat)

    async def _back_off(self, call: PlatformCall, why: TryLater, tries: int, since: float) -> None:
        store = self._store
        if why.after:
            self._throttles[call.address.platform].slow_down()
        elif tries == 1:
            log.warning("Delivery to %s is delayed: %s", call.address, why)
        if store.now - since >= LONG_OUTAGE_SECONDS:
            with store.transaction():
                forward_alerts(store, self._config, self.renderer, store.chats.get(call.chat))
        self.busy.discard(call.chat)
        await store.clock.sleep(why.after or min(2 ** min(tries - 2, 8), MAX_BACKOFF_SECONDS))
        self.busy.add(call.chat)

    async def aclose(self) -> None:
        """Give sends in progress time to be recorded, or the next start would repeat them."""
        self._closing = True
        for timer in self._postponed.values():
            timer.cancel()
        if sending := self.sending:
            await asyncio.wait(sending, timeout=CLOSE_SECONDS)
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
