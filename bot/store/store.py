"""`Store`, which holds every table of the database, the clock and the secrets to redact."""

from pathlib import Path

from bot.authority import Origin
from bot.markup import shorten
from bot.secrets import Secrets
from bot.store.changesets import Changesets
from bot.store.chats import Chats, Threads
from bot.store.database import Database
from bot.store.jobs import Grants, Jobs
from bot.store.ledger import Audit, AuditEntry, Spend
from bot.store.outbox import Outbox
from bot.store.probes import Probes, Snapshots
from bot.store.processes import Processes
from bot.store.questions import Pages, Questions
from bot.store.received import Received
from bot.store.runs import Entries, Runs
from bot.store.triggers import Triggers
from scheduler import Clock

PAUSED = "paused"  # a setting's key


class Store(Database):
    """`settings_type` is the union of every kind of job's settings."""

    def __init__(self, path: Path, clock: Clock, secrets: Secrets, settings_type: object) -> None:
        super().__init__(path)
        self.clock = clock
        self.secrets = secrets
        self.chats = Chats(self)
        self.threads = Threads(self)
        self.jobs = Jobs(self, settings=settings_type)
        self.triggers = Triggers(self)
        self.probes = Probes(self)
        self.snapshots = Snapshots(self)
        self.grants = Grants(self)
        self.runs = Runs(self)
        self.entries = Entries(self)
        self.changesets = Changesets(self)
        self.processes = Processes(self)
        self.questions = Questions(self)
        self.pages = Pages(self)
        self.outbox = Outbox(self)
        self.received = Received(self)
        self.audit_log = Audit(self)
        self.spend = Spend(self)

    @property
    def now(self) -> float:
        return self.clock.now()

    @property
    def paused(self) -> bool:
        """Whether /pause holds all background work."""
        return bool(self.get_setting(PAUSED))

    def clean(self, text: str) -> str:
        """Make text safe to store and send: valid Unicode, with keepat's secrets redacted."""
        return self.secrets.redact(text).encode(errors="replace").decode()

    def audit(self, chat: int, by: Origin, did: str, archive: int | None = None) -> None:
        did = shorten(self.clean(did), 400)
        self.audit_log.add(
            AuditEntry(chat=chat, at=self.now, who=by.who, name=by.name, did=did, archive=archive)
        )

    def has_key(self, key: str) -> bool:
        return bool(self.value("SELECT 1 FROM inbox WHERE key = ?", key))

    def claim_key(self, key: str, times: int = 1) -> bool:
        """Count one more use of a key, or return False if it already has `times` uses."""
        sql = """INSERT INTO inbox VALUES (?, ?, 1)
            ON CONFLICT DO UPDATE SET count = count + 1 WHERE count < ?"""
        return bool(self.execute(sql, (key, self.now, times)).rowcount)

    def get_setting(self, key: str) -> str:
        return str(self.value("SELECT value FROM settings WHERE key = ?", key) or "")

    def set_setting(self, key: str, value: str) -> None:
        with self.transaction():
            if not value:
                self.execute("DELETE FROM settings WHERE key = ?", (key,))
            elif value != self.get_setting(key):
                self.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (key, value))
