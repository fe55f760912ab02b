"""Shows a person that their turn is under way: "typing", the text so far, and the tool in use."""

import asyncio
import re
from collections.abc import Mapping

from msgspec.structs import replace

from bot.chat import Address, DeliveryError, Platform, Post, TryLater, TurnProgress
from bot.chat_settings import is_remote
from bot.config import Config
from bot.delivery.cards import Card
from bot.delivery.enqueue import invalidate, show_card
from bot.markup import code
from bot.sanitize import for_chat
from bot.store import CardKind, Chat, Store
from scheduler import TimerHandle

DELAY_SECONDS = 0.2  # nothing is shown for an answer that comes sooner
REMOTE_UPDATE_SECONDS, LOCAL_UPDATE_SECONDS = 1.0, 0.08
REFRESH_SECONDS = 4.0  # "typing" fades after five seconds
CARD_LENGTH = 1500


class ProgressDisplay:
    def __init__(self, store: Store, config: Config, platforms: Mapping[str, Platform]) -> None:
        self._store, self._config, self._platforms = store, config, platforms
        self._turns: dict[int, TurnProgress] = {}  # these three are keyed by run id
        self._timers: dict[int, TimerHandle] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def begin(self, chat: Chat, run: int, tool: str) -> None:
        """Call this when a slow step of a person's turn begins."""
        store, platform = self._store, self._platforms.get(Address.of(chat.address).platform)
        if not platform or run in store.outbox.followed:
            return

        def start() -> None:
            self._tasks[run] = asyncio.create_task(self._show(platform, chat, run))

        if run not in self._turns:
            self._timers[run] = store.clock.call_at(store.now + DELAY_SECONDS, start)
        self._turns[run] = TurnProgress(run, tool=tool)

    def write(self, run: int, text: str) -> None:
        if run in self._turns:
            self._turns[run] = TurnProgress(run, text)

    def end(self, run: int) -> None:
        if self._turns.pop(run, None):
            self._timers.pop(run).cancel()
            if task := self._tasks.get(run):
                task.cancel()

    def card(self, _: Chat, run: int) -> Card | None:
        """A temporary message, for a platform that shows only "typing" by itself."""
        if run not in self._turns:
            return None
        turn = self._safe_to_show(run)
        text = f"⚙️ {code(turn.tool)}" if turn.tool else f"{turn.text[:CARD_LENGTH]} …"
        return Card(Post(text, silent=True))

    async def _show(self, platform: Platform, chat: Chat, run: int) -> None:
        store, address = self._store, Address.of(chat.address)
        interval = REMOTE_UPDATE_SECONDS if is_remote(self._config, chat) else LOCAL_UPDATE_SECONDS
        began, shown, shown_at, has_card = store.now, None, 0.0, False
        try:
            while True:
                turn = self._safe_to_show(run)
                if turn != shown or store.now - shown_at >= REFRESH_SECONDS:
                    has_changed, shown, shown_at = turn != shown, turn, store.now
                    is_shown = await self._try_show(platform, address, turn)
                    is_slow = store.now > began + interval / 2
                    if not is_shown and (turn.text or turn.tool) and is_slow:
                        with store.transaction():
                            if not has_card:
                                show_card(store, chat.id, CardKind.PROGRESS, run, urgent=True)
                            elif has_changed:
                                invalidate(store, CardKind.PROGRESS, run)
                        has_card = True
                await store.clock.sleep(interval)
        finally:
            self._tasks.pop(run, None)
            if has_card:
                with store.transaction():
                    invalidate(store, CardKind.PROGRESS, run)
            await self._try_show(platform, address, TurnProgress(run, over=True))

    async def _try_show(self, platform: Platform, address: Address, turn: TurnProgress) -> bool:
        try:
            return await platform.show(address, turn)
        except DeliveryError as error:
            if isinstance(error, TryLater) and error.after:
                await self._store.clock.sleep(error.after)
            return True

    def _safe_to_show(self, run: int) -> TurnProgress:
        """Return the progress without its last word: that may be half a secret or HEARTBEAT_OK."""
        turn = self._turns[run]
        unfinished = re.match(r"[!-~]*", turn.text[::-1])
        whole = turn.text[: len(turn.text) - (unfinished.end() if unfinished else 0)]
        return replace(turn, text=for_chat(self._store.clean(whole)))

    async def aclose(self) -> None:
        for run in list(self._turns):
            self.end(run)
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)


def queued_card(store: Store, _: Chat, run: int) -> Card | None:
    """The card that is shown while a person's message waits for a background turn."""
    waiting = store.runs.find(run)
    text = "⏳ The agent gets this at its next step. /stop ends the current one now."
    return Card(Post(text, silent=True)) if waiting and waiting.state == "queued" else None
