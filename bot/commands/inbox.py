"""The `Inbox` that platforms call. It acts on each message once, however often it is delivered."""

import contextlib
import logging
from functools import partial

from bot.async_calls import AsyncCalls, with_async_calls
from bot.authority import Rank
from bot.chat import Ack, Address, Hook, Incoming, MenuItem, Person, TryLater
from bot.commands import completion, table, uploads
from bot.commands.message import MessageHandler
from bot.delivery.notify import tell_owners
from bot.delivery.reachability import move_chat, set_unreachable
from bot.engine import events
from bot.engine.context import Runtime
from bot.errors import Refusal
from bot.permissions import Pairing, rank_of
from bot.store import Upload

log = logging.getLogger(__name__)


class MessageInbox:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime, self._store, self._config = runtime, runtime.store, runtime.config
        self.pairing = Pairing(self._store, self._config)

    async def receive(self, incoming: Incoming) -> Ack:
        if not incoming.addressed:
            return Ack()
        return await with_async_calls(partial(self._handle, incoming, await self._save(incoming)))

    def _handle(self, incoming: Incoming, saved: list[Upload] | Refusal, calls: AsyncCalls) -> Ack:
        with self._store.transaction():
            if not self._store.claim_key(incoming.key):
                return Ack()
            try:
                with self._store.transaction():
                    handler = MessageHandler(self._runtime, incoming, calls)
                    return handler.handle(saved, self.pairing)
            except Exception as error:  # raising would hold up every other chat's messages
                log.exception("A message to %s broke", incoming.address)
                problem = f"A message in {incoming.address} could not be handled: {error!r}"
                with contextlib.suppress(Exception):  # the owner's own chat may be what is broken
                    self.health("inbox", problem)
                return Ack(problem if incoming.can_whisper else "")

    async def _save(self, incoming: Incoming) -> list[Upload] | Refusal:
        if not incoming.files or self._store.has_key(incoming.key):
            return []
        try:
            with self._store.transaction():
                workspace, trust = MessageHandler(
                    self._runtime, incoming, AsyncCalls()
                ).upload_target()
            return [await uploads.save(workspace, file, trust) for file in incoming.files]
        except Refusal as refusal:
            return refusal
        except TryLater:
            raise
        except Exception as error:
            log.exception("A file could not be saved")
            return Refusal(f"The file could not be saved: {error!r}")

    def accept(self, hook: Hook) -> bool:
        """Store a webhook as a wake of each loop that listens. Returns False if none does."""
        with self._store.transaction():
            return events.take_hook(self._store, hook)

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
        self._store.set_setting(f"platform:{key}", value)

    def menu(self) -> list[MenuItem]:
        return table.menu()

    def suggest(self, address: Address, person: Person, line: str) -> list[str]:
        store, config = self._store, self._config
        with store.transaction():
            if rank_of(store, config, address.platform, person) is Rank.STRANGER:
                return []
            return completion.suggest(store, config, store.chats.at(str(address)), line)
