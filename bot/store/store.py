"""All the tables, on one database."""

from pathlib import Path

from bot.store.chats import Chats, Threads
from bot.store.database import Database
from bot.store.jobs import Grants, Jobs, Probes, Triggers
from bot.store.ledger import Audit, Spend
from bot.store.outbox import Outbox
from bot.store.questions import Questions
from bot.store.runs import Entries, Runs


class Store(Database):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.chats = Chats(self)
        self.threads = Threads(self)
        self.jobs = Jobs(self)
        self.triggers = Triggers(self)
        self.probes = Probes(self)
        self.grants = Grants(self)
        self.runs = Runs(self)
        self.entries = Entries(self)
        self.questions = Questions(self)
        self.outbox = Outbox(self)
        self.audit = Audit(self)
        self.spend = Spend(self)

    def has_key(self, key: str) -> bool:
        return bool(self.value("SELECT 1 FROM inbox WHERE key = ?", key))

    def claim_key(self, key: str, now: float) -> bool:
        """Put a key in the inbox. False if it was there already."""
        return bool(self.execute("INSERT OR IGNORE INTO inbox VALUES (?, ?)", (key, now)).rowcount)

    def get_setting(self, key: str) -> str:
        return str(self.value("SELECT value FROM settings WHERE key = ?", key) or "")

    def set_setting(self, key: str, value: str) -> None:
        with self.transaction():
            if not value:
                self.execute("DELETE FROM settings WHERE key = ?", (key,))
            elif value != self.get_setting(key):
                self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (key, value))
