"""Jobs, and what each has any number of: triggers, probes and grants."""

from typing import Literal

from msgspec import Struct, field

from bot.authority import Authority, Grant, Origin
from bot.store.table import Row, Table
from scheduler import Hours, Schedule

JobKind = Literal["goal", "loop", "task", "heartbeat"]

# Both are about the row of `jobs` that the query around them calls `it`.
_TIMERS = """SELECT id FROM jobs INDEXED BY jobs_timers WHERE chat = it.chat AND ended IS NULL
    AND instr(rules, '"loop":') AND json_extract(rules, '$.loop') = it.id"""
_NEXT_WAKE = f"""SELECT min(+next_at) FROM triggers WHERE schedule <> 'null'
    AND job IN (SELECT it.id UNION ALL {_TIMERS} AND it.state = 'active')"""


class Rules(Struct, kw_only=True, omit_defaults=True):
    """A job's settings. A watch, timer, reminder or follow-up is a task with some of them set."""

    label: str = ""  # what people call it, where that is not its kind
    action: str = "prompt"  # the kind of run that it makes
    zone: str = ""
    model: str = ""
    agent: str = ""
    workspace: str = ""
    tools: tuple[str, ...] | None = None
    max_runs: int = 0  # for this and the other limits, 0 is none
    until: float = 0
    max_cost: float = 0
    max_tokens: int = 0
    budgets: int = 1  # how many times `max_cost` and `max_tokens` have been granted
    own_budget: bool = False  # `max_cost` stands in place of the daily caps
    cap_share: float = 1  # of a daily cap, at which it is held
    quiet: bool = False  # it may answer with silence
    tail: bool = False  # a run sees the end of the chat, and not the job's own history
    announce: bool = True
    can_end: bool = False
    rests: bool = False  # its interval counts from the end of a run
    auto: bool = False  # each run picks the next interval
    catch_up: bool = False
    retries: bool = False  # a failed run is taken up again
    jitter: int = 0
    active: Hours | None = None
    script: str = ""
    loop: int = 0  # the job that a timer wakes
    checklist: str = ""  # a heartbeat's file, in the workspace
    declared: str = ""  # a digest of its entry in the config, if it comes from there
    check: str = ""
    max_turns: int = 0


class CheckFile(Struct, frozen=True):
    digest: str
    text: str


class GoalProgress(Struct, kw_only=True, omit_defaults=True):
    """Where a goal stands between turns."""

    subgoals: list[str] = []
    last_turn: int = 0  # the turn after which it stops for a person; 0 for never
    stalled: int = 0
    bad_verdicts: int = 0
    seen: list[str] = []  # digests of calls with their results
    check_files: dict[str, CheckFile] = {}  # as they were when last trusted
    feedback: str = ""  # for the next turn
    notes: list[str] = []  # from people, for the next turn
    latest: str = ""  # for the card
    undos: int = 0


class Job(Row, kw_only=True):
    ref: str  # the id that people see
    name: str
    kind: JobKind
    chat: int
    thread: int
    prompt: str
    authority: Authority
    rules: Rules
    origin: Origin
    created: float
    state: Literal["active", "paused", "ended"] = "active"
    why: str = ""  # it is paused or ended
    ended: float | None = None
    runs: int = 0
    failures: int = 0  # in a row
    saved: int = 0  # ticks on which probes made a model call needless
    tokens: int = 0
    usd: float = 0
    note: str = ""
    last_report: str = ""  # a digest
    last_task: str = ""  # a digest of the prompt or checklist of the last run
    last_error: str = ""
    thought_at: float = 0  # when the model last finished a run
    pin_asked_at: float = 0
    progress: GoalProgress = field(default_factory=GoalProgress)

    @property
    def label(self) -> str:
        return self.rules.label or self.kind

    @property
    def title(self) -> str:
        return self.label.capitalize() + ("" if self.kind == "heartbeat" else f" {self.name}")


class Trigger(Row, kw_only=True):
    """What wakes a job: a schedule, or else an event."""

    job: int
    chat: int
    schedule: Schedule | None = None
    next_at: float | None = None
    armed_at: float = 0  # when `next_at` was worked out
    fired_at: float = 0  # the last slot that was used
    event: str = ""
    match: str = ""
    debounce: int = 0
    batch: int = 0
    enabled: bool = True


class Probe(Row, kw_only=True):
    job: int
    target: str
    selector: str = ""
    by_person: bool = False
    blind: int = 0  # ticks in a row
    output: str | None = None


class StoredGrant(Row, kw_only=True):
    chat: int
    job: int | None  # None if it is the chat's
    what: Grant
    given_by: str


class Jobs(Table[Job]):
    name = "jobs"
    record = Job
    # `kind = +?`: with a bare `?`, the index of goals has SQLite plan the query anew at each call.

    def named(self, name: str, chat: int | None) -> list[Job]:
        """Live ones first, then the newest."""
        return self._in(chat, "name = ? ORDER BY ended IS NOT NULL, id DESC LIMIT 5", name)

    def with_ref(self, prefix: str, chat: int | None) -> list[Job]:
        where = "ref >= ?1 AND ref < ?1 || 'g' AND (?2 IS NULL OR chat = ?2) LIMIT 5"
        return self._all(where, prefix, chat)

    def name_is_taken(self, chat: int, name: str) -> bool:
        return bool(self._count("chat = ? AND name = ? AND ended IS NULL", chat, name))

    def live(self, chat: int | None, kind: JobKind, limit: int = -1, skip: int = 0) -> list[Job]:
        page = "kind = +? AND ended IS NULL ORDER BY id LIMIT ? OFFSET ?"
        return self._in(chat, page, kind, limit, skip)

    def newest(self, chat: int | None, kind: JobKind, limit: int, skip: int = 0) -> list[Job]:
        return self._in(chat, "kind = +? ORDER BY id DESC LIMIT ? OFFSET ?", kind, limit, skip)

    def live_count(self, chat: int) -> int:
        return self._count("chat = ? AND ended IS NULL", chat)

    def has_more_live(self, chat: int | None, than: int) -> bool:
        return bool(self._in(chat, "ended IS NULL AND state = 'active' LIMIT 1 OFFSET ?", than))

    def live_names(self, chat: int, prefix: str, limit: int) -> list[tuple[str, JobKind]]:
        return self.db.execute(
            "SELECT name, kind FROM jobs WHERE chat = ?1 AND ended IS NULL"
            " AND name >= ?2 AND name < ?2 || char(1114111) ORDER BY name LIMIT ?3",
            (chat, prefix, limit),
        ).fetchall()

    def live_labelled(self, chat: int, kind: JobKind, label: str) -> list[Job]:
        where = "chat = ? AND kind = +? AND ended IS NULL AND json_extract(rules, '$.label') = ?"
        return self._all(where, chat, kind, label)

    def live_declared(self) -> list[Job]:
        return self._all("kind = 'loop' AND ended IS NULL AND rules LIKE '%\"declared\":%'")

    def timers_of(self, loop: Job) -> list[Job]:
        timers = f"SELECT timer.id FROM jobs it, jobs timer WHERE timer.id IN ({_TIMERS})"
        return self._all(f"id IN ({timers} AND it.id = ?)", loop.id)

    def loop_summaries(self, chat: int, limit: int) -> list[tuple[int, str, float | None, bool]]:
        """Each live one's id, name and next wake, and whether it is active with no open run."""
        return self.db.execute(
            f"SELECT id, name, ({_NEXT_WAKE}), state = 'active' AND NOT EXISTS"
            " (SELECT 1 FROM runs WHERE thread = it.thread AND ended IS NULL)"
            " FROM jobs it WHERE chat = ? AND ended IS NULL AND kind = 'loop' ORDER BY id LIMIT ?",
            (chat, limit),
        ).fetchall()

    def goal_of(self, thread: int) -> Job | None:
        return self._first("thread = ? AND kind = 'goal' AND ended IS NULL", thread)

    def ended_before(self, before: float, limit: int) -> list[Job]:
        return self._all("ended < ? ORDER BY ended LIMIT ?", before, limit)


class Triggers(Table[Trigger]):
    name = "triggers"
    record = Trigger

    def schedule_of(self, job: int) -> Trigger | None:
        return self._first("job = ? AND event = ''", job)

    def next_wake(self, job: Job) -> float | None:
        """By its own schedule, or by a timer."""
        at: float | None = self.db.value(f"SELECT ({_NEXT_WAKE}) FROM jobs it WHERE id = ?", job.id)
        return at

    def of(self, job: int) -> list[Trigger]:
        return self._all("job = ?", job)

    def due(self, now: float, limit: int) -> list[int]:
        return self._ids("next_at <= ? ORDER BY next_at LIMIT ?", now, limit)

    def earliest(self) -> float | None:
        at: float | None = self.db.value("SELECT min(next_at) FROM triggers WHERE next_at NOTNULL")
        return at

    def upcoming(self, chat: int | None, limit: int) -> list[Trigger]:
        return self._in(chat, "next_at IS NOT NULL ORDER BY next_at LIMIT ?", limit)

    def armed_after(self, now: float) -> list[int]:
        return self._ids("next_at IS NOT NULL AND armed_at > ?", now)

    def listening(self, event: str, chat: int | None = None) -> list[Trigger]:
        return self._in(chat, "event <> '' AND event = ?", event)

    def armed_count(self) -> int:
        return self._count("next_at IS NOT NULL") + self._count("event <> '' AND enabled")

    def disarm(self, number: int) -> tuple[int, str]:
        """Stop one that cannot be read. Gives its chat, and its job's name."""
        sql = "UPDATE triggers SET next_at = NULL WHERE id = ? RETURNING chat, job"
        ((chat, job),) = self.db.execute(sql, (number,)).fetchall()
        return chat, self.db.value("SELECT name FROM jobs WHERE id = ?", job)


class Probes(Table[Probe]):
    name = "probes"
    record = Probe

    def of(self, job: int) -> list[Probe]:
        return self._all("job = ? ORDER BY id", job)


class Grants(Table[StoredGrant]):
    name = "grants"
    record = StoredGrant

    def held_by(self, chat: int, job: int | None) -> list[StoredGrant]:
        return self._all("chat = ? AND job IS ?", chat, job)

    def in_chat(self, chat: int, limit: int, skip: int) -> list[StoredGrant]:
        return self._all("chat = ? ORDER BY job, id LIMIT ? OFFSET ?", chat, limit, skip)
