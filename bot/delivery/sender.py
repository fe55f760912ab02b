"""Empties the outbox: each chat in order, and none held up by another."""

import asyncio
import logging
from collections import deque
from collections.abc import Mapping
from functools import partial

from bot.chat import Address, Moved, Platform, Rejected, TryLater, Unreachable
from bot.delivery import split
from bot.delivery.enqueue import forward_alerts, warn
from bot.delivery.split import PlatformCall
from bot.engine.desk import Desk
from scheduler import Timer

log = logging.getLogger(__name__)

LONGEST_BACKOFF = 15
LONG_OUTAGE = 300  # seconds after which a chat counts as out of reach
PER_SECOND = 30  # what Telegram takes from one bot; Discord takes more
SECOND = 1.02  # with room for the platform's clock to differ
PACED_FOR = 60
IN_FLIGHT = 12  # background sends at once, on one platform


class Throttle:
    """Lets posts through at once until a platform says to slow down, then at its limit."""

    def __init__(self, desk: Desk) -> None:
        self._clock = desk.clock
        self._recent: deque[float] = deque(maxlen=PER_SECOND)
        self._paced_until = 0.0
        self._line = asyncio.Lock()
        self.slots = asyncio.Semaphore(IN_FLIGHT)

    def slow_down(self) -> None:
        self._paced_until = self._clock.now() + PACED_FOR

    def note(self) -> None:
        self._recent.append(self._clock.now())

    async def wait_turn(self) -> None:
        async with self._line:
            now = self._clock.now()
            is_paced = now < self._paced_until and len(self._recent) == PER_SECOND
            if is_paced and 0 < (wait := self._recent[0] + SECOND - now) < 2 * SECOND:
                self.slow_down()
                await self._clock.sleep(wait)
            self.note()


class Sender:
    def __init__(self, desk: Desk, platforms: Mapping[str, Platform]) -> None:
        self._desk = desk
        self._platforms = platforms
        self._throttles = {name: Throttle(desk) for name in platforms}
        self._lanes: dict[int, asyncio.Task[None]] = {}
        self._rewritten: dict[int, float] = {}  # when a chat last had a card rewritten
        self._later: dict[int, Timer] = {}
        self._closing = False
        self.busy: set[int] = set()  # the chats whose lane is not waiting for the clock

    def pump(self) -> None:
        mailed, self._desk.mailed = self._desk.mailed, []
        for chat, _ in mailed:
            self.kick(chat)

    def kick(self, chat: int) -> None:
        if chat not in self._lanes and not self._closing:
            self.busy.add(chat)
            self._lanes[chat] = asyncio.create_task(self._drain(chat))

    async def _drain(self, chat: int) -> None:
        troubled_since, tries = 0.0, 0
        try:
            while not self._closing and (call := self._next(chat)):
                try:
                    await self._deliver(call)
                    troubled_since, tries = 0.0, 0
                except TryLater as error:
                    troubled_since, tries = troubled_since or self._desk.now, tries + 1
                    await self._back_off(call, error, tries, troubled_since)
                except Unreachable as error:
                    with self._desk.store.transaction():
                        split.unreachable(self._desk, chat, str(error))
                    return
        finally:
            self.busy.discard(chat)
            del self._lanes[chat]

    def _next(self, chat: int) -> PlatformCall | None:
        desk = self._desk
        with desk.store.transaction():
            found = desk.store.chats.readable(chat)
            platform = self._platforms.get(Address.of(found.address).platform) if found else None
            while platform and (item := desk.store.outbox.next_for(chat)):
                try:
                    call = split.pack(desk, platform, item)
                except Exception:
                    log.exception("Letter %d cannot be rendered", item)
                    desk.store.outbox.mark_dead(item)
                    warn(desk, chat, "A message could not be shown; the log has details.")
                    continue
                if call:
                    return None if self._puts_off(chat, call) else call
        return None

    def _puts_off(self, chat: int, call: PlatformCall) -> bool:
        """Rewrites that bring only news are spaced out, and those in between coalesce."""
        if not call.can_wait:
            return False
        now = self._desk.now
        wait = self._rewritten.get(chat, 0) + call.can_wait - now
        if not 0 < wait <= call.can_wait:
            self._rewritten[chat] = now
            return False
        if timer := self._later.pop(chat, None):
            timer.cancel()
        self._later[chat] = self._desk.clock.call_at(now + wait, lambda: self.kick(chat))
        return True

    async def _deliver(self, call: PlatformCall) -> None:
        desk, throttle = self._desk, self._throttles[call.address.platform]
        try:
            if call.urgent:
                throttle.note()
                message = await self._hand_over(call)
            else:
                async with throttle.slots:
                    await throttle.wait_turn()
                    message = await self._hand_over(call)
        except (TryLater, Unreachable):
            raise
        except Moved as moved:
            with desk.store.transaction():
                split.move(desk, call.address, moved.address)
            return
        except Exception as error:
            log.warning("Not delivered: %r", error, exc_info=not isinstance(error, Rejected))
            with desk.store.transaction():
                split.rejected(desk, call, str(error))
            return
        await desk.store.commit(partial(split.delivered, desk, call, message))
        if call.pin:
            await self._pin(call, message)

    async def _hand_over(self, call: PlatformCall) -> str:
        platform = self._platforms[call.address.platform]
        if not call.message:
            return await platform.send(call.address, call.part, call.nonce)
        if call.part is None:
            await platform.delete(call.address, call.message)
        else:
            await platform.edit(call.address, call.message, call.part)
        return call.message

    async def _pin(self, call: PlatformCall, message: str) -> None:
        try:
            await self._platforms[call.address.platform].pin(call.address, message)
        except (TryLater, Unreachable, Rejected, Moved) as error:
            with self._desk.store.transaction():
                warn(
                    self._desk,
                    call.chat,
                    f"The board stays current, but I could not pin it: {error}",
                )

    async def _back_off(
        self, call: PlatformCall, error: TryLater, tries: int, since: float
    ) -> None:
        desk = self._desk
        if error.after:
            self._throttles[call.address.platform].slow_down()
        elif tries == 1:
            log.warning("Delivery to %s is delayed: %s", call.address, error)
        if desk.now - since >= LONG_OUTAGE:
            with desk.store.transaction():
                forward_alerts(desk, desk.store.chats.get(call.chat))
        self.busy.discard(call.chat)
        await desk.clock.sleep(error.after or min(2 ** min(tries - 2, 8), LONGEST_BACKOFF))
        self.busy.add(call.chat)

    async def aclose(self, patience: float) -> None:
        """A send under way gets a moment to be recorded, or it would be made again."""
        self._closing = True
        for timer in self._later.values():
            timer.cancel()
        if patience and (sending := [self._lanes[chat] for chat in self.busy]):
            await asyncio.wait(sending, timeout=patience)
        lanes = list(self._lanes.values())
        for lane in lanes:
            lane.cancel()
        await asyncio.gather(*lanes, return_exceptions=True)
