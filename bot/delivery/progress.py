"""Shows a person that their turn is under way: typing, the text so far, the tool at work."""

import asyncio
import contextlib
import re
from collections.abc import Mapping

import msgspec

from bot.chat import Address, DeliveryError, Platform, Post, TurnProgress
from bot.chat_settings import is_remote
from bot.delivery.enqueue import invalidate, show_card
from bot.engine.context import RunContext
from bot.engine.desk import Card, Desk
from bot.markup import code
from bot.sanitize import for_chat
from bot.store.chats import Chat
from scheduler import Timer

DELAY = 0.2  # a quicker answer needs no announcement
REMOTE_BEAT, LOCAL_BEAT = 1.0, 0.08
REFRESH = 4.0  # "typing" fades after five seconds
PASSING_SIZE = 1500


class ProgressDisplay:
    def __init__(self, desk: Desk, platforms: Mapping[str, Platform]) -> None:
        self._desk = desk
        self._platforms = platforms
        self._timers: dict[int, Timer] = {}
        self._tasks: dict[int, asyncio.Task[None]] = {}

    def begin(self, ctx: RunContext, tool: str) -> None:
        """A slow step of a person's turn begins."""
        desk, run, chat = self._desk, ctx.run.id, ctx.chat
        platform = self._platforms.get(Address.of(chat.address).platform)
        if not platform or run in desk.followed:
            return
        if run not in desk.activity:

            def start() -> None:
                self._tasks[run] = asyncio.create_task(self._show(platform, chat, run))

            self._timers[run] = desk.clock.call_at(desk.now + DELAY, start)
        desk.activity[run] = TurnProgress(run, tool=tool)

    def write(self, run: int, text: str) -> None:
        if run in self._desk.activity:
            self._desk.activity[run] = TurnProgress(run, text)

    def end(self, run: int) -> None:
        if self._desk.activity.pop(run, None):
            self._timers.pop(run).cancel()
            if task := self._tasks.get(run):
                task.cancel()

    async def _show(self, platform: Platform, chat: Chat, run: int) -> None:
        desk, address, card = self._desk, Address.of(chat.address), f"passing:{run}"
        beat = REMOTE_BEAT if is_remote(desk, chat) else LOCAL_BEAT
        began, shown, shown_at, is_passing = desk.now, None, 0.0, False
        try:
            while True:
                activity = _presentable(desk, desk.activity[run])
                if activity != shown or desk.now - shown_at >= REFRESH:
                    is_news, shown, shown_at = activity != shown, activity, desk.now
                    is_whole = await _try_show(platform, address, activity)
                    if (
                        not is_whole
                        and (activity.text or activity.tool)
                        and desk.now > began + beat / 2
                    ):
                        with desk.store.transaction():
                            if not is_passing:
                                show_card(desk, chat.id, card, urgent=True)
                            elif is_news:
                                invalidate(desk, card)
                        is_passing = True
                await desk.clock.sleep(beat)
        finally:
            self._tasks.pop(run, None)
            if is_passing:
                with desk.store.transaction():
                    invalidate(desk, card)
            await _try_show(platform, address, TurnProgress(run, over=True))

    async def aclose(self) -> None:
        for run in list(self._desk.activity):
            self.end(run)
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)


async def _try_show(platform: Platform, address: Address, activity: TurnProgress) -> bool:
    with contextlib.suppress(DeliveryError):
        return await platform.show(address, activity)
    return True


def _presentable(desk: Desk, activity: TurnProgress) -> TurnProgress:
    """The last word is held back: it may be half of a secret, or of the word for silence."""
    unfinished = re.match(r"[!-~]*", activity.text[::-1])
    whole = activity.text[: len(activity.text) - (unfinished.end() if unfinished else 0)]
    return msgspec.structs.replace(activity, text=for_chat(desk.clean(whole)))


def passing_view(desk: Desk, _: Chat, run: str) -> Card | None:
    """Stands in for a draft where a platform has none, and goes when the turn does."""
    if not (activity := desk.activity.get(int(run))):
        return None
    text = _presentable(desk, activity).text[:PASSING_SIZE]
    return Card(Post(f"⚙️ {code(activity.tool)}" if activity.tool else f"{text} …", silent=True))


def queued_view(desk: Desk, _: Chat, run: str) -> Card | None:
    """For a message that has to wait for a background turn. It goes when its own begins."""
    waiting = desk.store.runs.find(int(run))
    if not waiting or waiting.state != "queued":
        return None
    return Card(
        Post("⏳ I will answer after the turn under way. /stop ends that now.", silent=True)
    )
