"""The tables of runs and of their journals' entries."""

from collections.abc import Sequence
from enum import IntEnum, StrEnum
from typing import Any, Literal

from msgspec import Struct, field

from bot.authority import Exposure, Origin
from bot.chat import Forward
from bot.models.messages import ProviderFields, ToolCall, Usage
from bot.store.database import Database
from bot.store.questions import Invocation
from bot.store.table import Row, Table

# queued:  woken, and not begun. It may have a `due` time before which it does not begin.
# running: a task of this process has it. After a crash, recovery makes it ready.
# waiting: it holds nothing. An answer, a raised cap or its `due` time makes it ready.
# ready:   begun, and to be resumed.
State = Literal["queued", "running", "waiting", "ready", "done", "failed", "stopped"]
Wait = Literal["", "person", "model", "cap", "budget", "retry", "change"]
Role = Literal["user", "assistant", "tool", "aside"]  # the model never sees an aside

CLEARED_AT_ONCE = 500  # entries; pruning deletes the rest
_CLEARED = "(SELECT cleared FROM threads WHERE id = ?1)"
_SPAN = f"thread = ?1 AND shown = 1 AND id < ?2 AND id > {_CLEARED}"
_QUEUED_IN = "thread = ? AND ended IS NULL AND state = 'queued'"

# No run starts while another runs on its thread. Background work also waits for any run that has
# begun. A person's turn also waits for an earlier person's turn that is ready or awaits the model.
_STARTABLE = """state IN ('queued', 'ready') AND due IS NULL AND NOT held AND NOT EXISTS (
    SELECT 1 FROM runs other
    WHERE other.thread = runs.thread AND other.ended IS NULL AND other.id <> runs.id
      AND other.state IN ('running', 'waiting', 'ready')
      AND (other.state = 'running' OR runs.state = 'queued' AND (
          runs.priority > 0 OR other.priority = 0 AND other.waits_for IN ('', 'model')
      ))
)"""


class Priority(IntEnum):
    PERSON = 0  # someone waits: it needs no free slot, and goes on during a pause
    INSTANT = 1  # it calls nothing, so it needs no slot
    BACKGROUND = 2


class Upload(Struct, frozen=True):
    path: str  # in the workspace
    kind: Literal["file", "photo", "voice"]
    forwarded: bool = False


class Wake(Struct, frozen=True, omit_defaults=True):
    # "person" is a message, "hand" a command such as Run now, and "itself" a goal's next turn.
    by: Literal["person", "hand", "schedule", "thread", "event", "itself"]
    mark: str = ""  # completes "Woken by …"
    text: str = ""
    quoted: str = ""  # what the person replied to
    forwards: tuple[Forward, ...] = ()
    uploads: tuple[Upload, ...] = ()
    unread: Invocation | None = None  # the command, with its options, whose time the model reads
    sender: int = 0  # the thread to which the answer goes
    timer: int = 0
    trigger: int = 0
    changeset: int = 0  # the run that an undo is about, if it is not about a goal
    goal: int = 0  # the goal that a diff or undo is about


class Run(Row, kw_only=True):
    kind: str
    chat: int
    thread: int
    job: int | None
    wake: Wake
    origin: Origin
    slot: str | None = None
    priority: Priority
    workspace: str
    created: float
    state: State = "queued"
    waits_for: Wait = ""
    due: float | None = None
    ended: float | None = None
    held: bool = False  # queued until its job is resumed
    skipped: bool = False  # it found nothing to do, and does not count as a run of its job
    outcome: str = ""
    started_step: str = ""  # a step that may have changed something, and has no result yet
    unpaid: Usage | None = None  # an estimate of the model call in flight, for after a crash
    doing: str = ""  # its current step, for a card
    memo: dict[str, Any] = field(default_factory=dict)  # of a step that waits, between its looks
    joined: int | None = None  # the run that took its message over
    recoveries: int = 0  # crashes recovered from since it last made progress
    retries: int = 0
    outages: int = 0
    outage_since: float = 0
    steps: int = 0
    seconds: float = 0
    tokens: int = 0
    usd: float = 0


class NotRun(StrEnum):
    """Why a step has no result of its own."""

    DENIED = "denied"
    CUT_OFF = "cut-off"  # a crash interrupted it after it may have changed something


class Detail(Struct, frozen=True, omit_defaults=True):
    calls: tuple[ToolCall, ...] = ()
    opaque: ProviderFields | None = None
    usage: Usage | None = None
    truncated: bool = False
    images: tuple[str, ...] = ()
    remark: str = ""
    ok: bool = True
    changed: bool = False  # the step may have changed something
    not_run: NotRun | None = None
    ends_turn: bool = False
    exposure: Exposure = Exposure.NONE
    given: str = ""  # the URLs in a message that a person or a page gave, and the agent did not
    data: dict[str, Any] = {}


class Entry(Row, kw_only=True):
    thread: int
    run: int | None  # None for a report or message that another thread added
    role: Role
    key: str = ""  # the call or step that it is the result of
    name: str = ""  # the name of the tool or model
    shown: bool = True  # it is part of the thread's history
    kept: bool = False  # a person said it or was answered with it, so it is never pruned
    tokens: int = 0
    at: float
    text: str
    detail: Detail = Detail()


class Runs(Table[Run]):
    def __init__(self, db: Database) -> None:
        super().__init__(db)
        self.stopped: set[int] = set()  # a hint for the dispatcher to cancel these runs' tasks

    def startable(self, priority: Priority, limit: int, not_in: Sequence[int] = ()) -> list[int]:
        """`not_in` lists the chats to pass over."""
        chats = f"chat NOT IN ({', '.join('?' * len(not_in))})"
        where = f"priority = ? AND {chats} AND {_STARTABLE} ORDER BY id LIMIT ?"
        return self._ids(where, priority, *not_in, limit)

    def is_startable(self, number: int) -> bool:
        return bool(self._ids(f"id = ? AND {_STARTABLE}", number))

    def due(self, now: float, limit: int) -> list[int]:
        return self._ids("due <= ? ORDER BY due LIMIT ?", now, limit)

    def earliest(self) -> float | None:
        at: float | None = self.db.value("SELECT min(due) FROM runs WHERE due IS NOT NULL")
        return at

    def any_due_made_after(self, now: float) -> bool:
        return bool(self._ids("due IS NOT NULL AND created > ? LIMIT 1", now))

    def make_all_due(self, now: float) -> None:
        self.db.execute("UPDATE runs SET due = ? WHERE due IS NOT NULL", (now,))

    def running(self) -> list[int]:
        sql = "SELECT id FROM runs INDEXED BY runs_one_at_a_time WHERE state = 'running'"
        return self.db.column(sql)

    def all_open(self) -> list[Run]:
        return self._all("ended IS NULL")

    def open_in(self, thread: int) -> list[Run]:
        return self._all("thread = ? AND ended IS NULL ORDER BY id", thread)

    def begun_in(self, thread: int) -> list[Run]:
        where = "thread = ? AND ended IS NULL AND state IN ('running', 'waiting', 'ready')"
        return self._all(where, thread)

    def open_of(self, job: int) -> list[Run]:
        return self._all("job = ? AND ended IS NULL ORDER BY id", job)

    def running_in(self, chat: int | None, limit: int) -> list[Run]:
        if chat is None:
            return self._all("state = 'running' LIMIT ?", limit)
        return self._all("chat = ? AND ended IS NULL AND state = 'running' LIMIT ?", chat, limit)

    def waiting_for(self, what: Wait, chat: int | None = None, limit: int = -1) -> list[Run]:
        if chat is None:
            return self._all("due IS NOT NULL AND waits_for = ? LIMIT ?", what, limit)
        return self._all("chat = ? AND ended IS NULL AND waits_for = ? LIMIT ?", chat, what, limit)

    def unblocked_count(self) -> int:
        """How many open runs will go on without a person."""
        return self._count("ended IS NULL AND NOT held AND waits_for NOT IN ('person', 'budget')")

    def queued_count(self, thread: int) -> int:
        return self._count(_QUEUED_IN, thread)

    def queued_messages(self, thread: int) -> list[Run]:
        return self._all(f"{_QUEUED_IN} AND priority = {Priority.PERSON:d} ORDER BY id", thread)

    def last_queued(self, thread: int, trigger: int) -> Run | None:
        where = f"{_QUEUED_IN} AND json_extract(wake, '$.trigger') = ? ORDER BY id DESC"
        return self._first(where, thread, trigger)

    def slot_is_used(self, slot: str) -> bool:
        return bool(self._count("slot = ?", slot))

    def log(self, job: int, limit: int) -> list[Run]:
        return self._all("job = ? AND ended IS NOT NULL ORDER BY ended DESC LIMIT ?", job, limit)

    def latest_job(self, chat: int, kind: str) -> int | None:
        """The job of the chat's latest run of a kind, if that is among the last thousands."""
        sql = """SELECT job FROM runs WHERE id > (SELECT max(id) FROM runs) - 20000
            AND +chat = ? AND kind = ? AND state = 'done' ORDER BY id DESC LIMIT 1"""
        job: int | None = self.db.value(sql, chat, kind)
        return job

    def trim_log(self, job: int, kept: int) -> None:
        """Shorten a job's run log. The runs' entries in a thread's history are kept."""
        old = "job = ? AND ended IS NOT NULL ORDER BY ended DESC LIMIT -1 OFFSET ?"
        for run in self._ids(old, job, kept):
            self.db.execute("DELETE FROM entries WHERE run = ? AND NOT (shown OR kept)", (run,))
            self.db.execute("DELETE FROM runs WHERE id = ?", (run,))

    def abandon(self, number: int, why: str, now: float) -> int:
        """Fail a run whose row cannot be read. Returns its chat."""
        self.db.loaded.pop((self.name, number), None)
        sql = """UPDATE runs SET state = 'failed', waits_for = '', due = NULL, ended = ?,
            outcome = ? WHERE id = ? RETURNING chat"""
        (chat,) = self.db.column(sql, now, why, number)
        sql = "UPDATE questions SET state = 'withdrawn' WHERE run = ? AND state = 'open'"
        self.db.execute(sql, (number,))
        return int(chat)


class Entries(Table[Entry]):
    def journal(self, run: int) -> list[Entry]:
        """An unreadable entry raises, because leaving it out would repeat its step."""
        return [self._load(row) for row in self._rows("run = ? ORDER BY id", run)]

    def after(self, thread: int, since: int) -> list[Entry]:
        return self._all("thread = ? AND shown = 1 AND id > ? ORDER BY id", thread, since)

    def tokens_after(self, thread: int, since: int) -> list[tuple[str, int]]:
        """Each role with the tokens of its entries after `since`."""
        sql = "SELECT role, sum(tokens) FROM entries WHERE thread = ? AND shown = 1 AND id > ?"
        return list(self.db.execute(f"{sql} GROUP BY role ORDER BY role DESC", (thread, since)))

    def messages_before(self, thread: int, before: int, limit: int) -> list[Entry]:
        """The latest messages, oldest first, without tool calls and their results."""
        where = f"{_SPAN} AND role <> 'tool' AND text <> ''"
        return self._all(f"{where} ORDER BY id DESC LIMIT ?3", thread, before, limit)[::-1]

    def latest(self, thread: int, since: int, limit: int) -> list[Entry]:
        """The end of a history, oldest first."""
        where = "thread = ? AND shown = 1 AND id > ? ORDER BY id DESC LIMIT ?"
        return self._all(where, thread, since, limit)[::-1]

    def move_kept(self, thread: int, to: int) -> None:
        """Save a conversation from a thread that is about to go. Only a search finds it there."""
        where = f"thread = ?1 AND thread <> ?2 AND kept AND id > {_CLEARED}"
        self.db.execute(f"UPDATE entries SET thread = ?2, shown = 0 WHERE {where}", (thread, to))

    def hide_older_joined(self, thread: int, kept: int) -> None:
        """Hide all but the newest entries that were added to a thread from outside any run."""
        older = """SELECT id FROM entries INDEXED BY entries_joined
            WHERE thread = ? AND run IS NULL AND shown = 1 ORDER BY id DESC LIMIT -1 OFFSET ?"""
        self.db.execute(f"UPDATE entries SET shown = 0 WHERE id IN ({older})", (thread, kept))

    def hide(self, run: int) -> None:
        self.db.execute("UPDATE entries SET shown = 0 WHERE run = ?", (run,))

    def clear(self, thread: int) -> int:
        """Delete a history in which no run has begun. Returns the newest id that is left."""
        newest = "SELECT id FROM entries WHERE thread = ? ORDER BY shown DESC, id DESC LIMIT ?"
        self.db.execute(f"DELETE FROM entries WHERE id IN ({newest})", (thread, CLEARED_AT_ONCE))
        left = "SELECT max(id) FROM entries WHERE thread = ? AND shown = ?"
        return max(int(self.db.value(left, thread, shown) or 0) for shown in (0, 1))
