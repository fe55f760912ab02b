"""The `Inbox` that platforms call. It acts on each message once, however often it is delivered."""

import contextlib
import logging
from functools import partial

from bot.async_calls import AsyncCalls, with_async_calls
from bot.authority import Rank
from bot.chat import Ack, Address, Hook, Incoming, MenuItem, Person
from bot.commands import arrival, completion, follow_ups, table
from bot.commands.message import MessageHandler
from bot.delivery.notify import tell_owners
from bot.delivery.reachability import move_chat, set_unreachable
from bot.engine import events
from bot.engine.context import Runtime
from bot.errors import Refusal
from bot.permissions import Pairing, rank_of

log = logging.getLogger(__name__)


class MessageInbox:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store, self._config = runtime, runtime.store, runtime.config
        self.pairing = Pairing(self._store, self._config)

    async def receive(self, incoming: Incoming) -> Ack:
        parts = [part for part in (incoming, *incoming.more) if not self._store.has_key(part.key)]
        if not parts or not self._is_for_bot(whole := arrival.joined(parts)):
            return Ack()
        return await with_async_calls(partial(self._handle, whole, await self._download(whole)))

    def _is_for_bot(self, incoming: Incoming) -> bool:
        """A forward cannot mention the bot, so in a group it goes by the comment before it."""
        if incoming.addressed or not incoming.forwards:
            return incoming.addressed
        store, who = self._store, f"{incoming.address.platform}:{incoming.person.id}"
        with store.transaction():
            chat = store.chats.at(str(incoming.address))
            return bool(chat and follow_ups.has_just_written(store, chat.id, who))

    def _handle(self, incoming: Incoming, got: arrival.Downloads, calls: AsyncCalls) -> Ack:
        with self._store.transaction():
            if not all(self._store.claim_key(part.key) for part in incoming.more):
                return Ack()
            try:
                with self._store.transaction():
                    handler = MessageHandler(self._runtime, incoming, calls)
                    return handler.handle(got, self.pairing)
            except Exception as error:  # raising would hold up every other chat's messages
                log.exception("A message to %s broke", incoming.address)
                problem = f"A message in {incoming.address} could not be handled: {error!r}"
                with contextlib.suppress(Exception):  # the owner's own chat may be what is broken
                    self.health("inbox", problem)
                return Ack(problem if incoming.can_whisper else "")

    async def _download(self, incoming: Incoming) -> arrival.Downloads:
        if not (incoming.files or incoming.pasted):
            return arrival.Downloads()
        try:
            with self._store.transaction():
                target = MessageHandler(self._runtime, incoming, AsyncCalls()).upload_target()
        except Refusal as refusal:
            return arrival.Downloads(refusals=[refusal])
        except Exception as error:
            log.exception("A file has no place to go")
            return arrival.Downloads(refusals=[Refusal(f"The file could not be saved: {error!r}")])
        return await arrival.download(incoming, *target)

    async def synced(self) -> None:
        await self._store.synced()

    async def accept(self, hook: Hook) -> bool:
        """Store a webhook as a wake of each loop that listens. Returns False if none does."""
        with self._store.transaction():
            is_taken = events.take_hook(self._store, hook)
        await self.synced()
        return is_taken

    def reachable(self, address: Address) -> None:
        with self._store.transaction():
            if chat := self._store.chats.at(str(address)):
                self._store.outbox.changed.append((chat.id, 0))
                set_unreachable(self._store, chat, "")
        self._store.on_commit()

    def moved(self, old: Address, new: Address) -> None:
        with self._store.transaction():
            move_chat(self._store, old, new)

    def health(self, platform: str, problem: str) -> None:
        store, key = self._store, f"trouble:{platform}"
        with store.transaction():
            if problem and problem != store.get_setting(key):
                tell_owners(store, self._config, problem, except_on=platform)
            elif problem:
                log.error("%s", problem)
            store.set_setting(key, problem)

    def addresses(self, platform: str) -> list[Address]:
        return [Address.of(address) for address in self._store.chats.addresses(platform)]

    def get_setting(self, key: str) -> str:
        return self._store.get_setting(f"platform:{key}")

    def set_setting(self, key: str, value: str) -> None:
        self._store.set_setting(f"platform:{key}", self._store.clean(value))

    def menu(self) -> list[MenuItem]:
        return table.menu()

    def suggest(self, address: Address, person: Person, line: str) -> list[str]:
        store, config = self._store, self._config
        with store.transaction():
            if rank_of(store, config, address.platform, person) is Rank.STRANGER:
                return []
            return completion.suggest(store, config, store.chats.at(str(address)), line)
