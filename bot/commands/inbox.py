"""The inbox: takes in what platforms bring, once for each key."""

import contextlib
import logging

from bot.access import Pairing, rank_of
from bot.authority import Rank
from bot.chat import Ack, Address, Hook, Incoming, MenuItem, Person, TryLater
from bot.commands import completion, table, uploads
from bot.commands.message import MessageHandler
from bot.delivery import split
from bot.delivery.enqueue import tell_owners
from bot.engine import events
from bot.engine.desk import Desk
from bot.errors import Refusal
from bot.store.runs import Upload

log = logging.getLogger(__name__)


class MessageInbox:
    """The `Inbox` that platforms are given."""

    def __init__(self, desk: Desk) -> None:
        self.desk = desk
        self.pairing = Pairing(desk)

    async def receive(self, incoming: Incoming) -> Ack:
        if not incoming.addressed:
            return Ack()
        store, saved = self.desk.store, await self._save_files(incoming)
        with store.transaction():
            if not store.claim_key(incoming.key, self.desk.now):
                return Ack()
            try:
                with store.transaction():
                    return MessageHandler(self.desk, incoming).attend(saved, self.pairing)
            except Exception as error:  # raising would hold up every other chat's messages
                log.exception("A message to %s broke", incoming.address)
                problem = f"A message in {incoming.address} could not be handled: {error!r}"
                with contextlib.suppress(Exception):  # the owner's own chat may be what is broken
                    self.health("inbox", problem)
                return Ack(problem if incoming.can_whisper else "")

    async def _save_files(self, incoming: Incoming) -> list[Upload] | Refusal:
        store = self.desk.store
        if not incoming.files or store.has_key(incoming.key):
            return []
        try:
            with store.transaction():
                workspace = MessageHandler(self.desk, incoming).workspace()
            return [await uploads.save(workspace, file) for file in incoming.files]
        except Refusal as refusal:
            return refusal
        except TryLater:
            raise
        except Exception as error:
            log.exception("A file could not be saved")
            return Refusal(f"The file could not be saved: {error!r}")

    def accept(self, hook: Hook) -> bool:
        """Store a webhook as a wake of each loop that listens. False if none does."""
        with self.desk.store.transaction():
            return events.take_hook(self.desk, hook)

    def reachable(self, address: Address) -> None:
        with self.desk.store.transaction():
            if chat := self.desk.store.chats.at(str(address)):
                self.desk.mailed.append((chat.id, 0))
                split.set_reach(self.desk, chat, "")
        self.desk.store.on_commit()

    def moved(self, old: Address, new: Address) -> None:
        with self.desk.store.transaction():
            split.move(self.desk, old, new)

    def health(self, platform: str, problem: str) -> None:
        desk, key = self.desk, f"trouble:{platform}"
        with desk.store.transaction():
            if problem and problem != desk.store.get_setting(key):
                tell_owners(desk, problem, but_on=platform)
            elif problem:
                log.error("%s", problem)
            desk.store.set_setting(key, problem)

    def addresses(self, platform: str) -> list[Address]:
        return [Address.of(address) for address in self.desk.store.chats.addresses(platform)]

    def get_setting(self, key: str) -> str:
        return self.desk.store.get_setting(f"platform:{key}")

    def set_setting(self, key: str, value: str) -> None:
        self.desk.store.set_setting(f"platform:{key}", value)

    def menu(self) -> list[MenuItem]:
        return table.menu()

    def suggest(self, address: Address, person: Person, line: str) -> list[str]:
        desk = self.desk
        with desk.store.transaction():
            if rank_of(desk, address.platform, person) is Rank.STRANGER:
                return []
            return completion.suggest(desk, desk.store.chats.at(str(address)), line)
