"""The tables of jobs, and of their grants."""

from collections import Counter
from enum import StrEnum
from typing import Any, ClassVar, Literal

from msgspec import Struct, field

from bot.authority import Authority, Exposure, Grant, Origin, Rank
from bot.store.chats import in_family
from bot.store.database import Database
from bot.store.runs import Priority
from bot.store.table import Row, Table

JobKind = Literal["goal", "loop", "task", "heartbeat"]  # the command that lists a job

# When a job is next woken, by its own schedule or a timer. The outer query calls that job `it`.
NEXT_WAKE = """SELECT min(next_time(id, next_at)) FROM triggers
    WHERE schedule <> 'null' AND job IN (SELECT it.id
    UNION ALL SELECT id FROM jobs WHERE loop = it.id AND ended IS NULL AND it.state = 'active')"""
_LIVE_OF_TYPE = "kind = ? AND ended IS NULL AND json_extract(settings, '$.type') = ?"


class Ending(StrEnum):
    DONE = "done"  # a goal was proven; another job did its work or reached its limit
    CANCELLED = "cancelled"
    FAILED = "failed"


class JobSettings(Struct, kw_only=True, omit_defaults=True, tag_field="type"):
    """The settings that all jobs have. Each kind of job subclasses this, in `bot/jobs`."""

    zone: str = ""
    workspace: str = ""
    agent: str = ""
    model: str = ""
    worker: str = ""
    unknown_spend: tuple[str, ...] = ()  # what its worker has not reported: "cost", "tokens"
    tools: tuple[str, ...] | None = None
    until: float = 0  # for this and the other limits, 0 means none
    max_cost: float = 0
    max_tokens: int = 0
    budgets: int = 1  # how many times `max_cost` and `max_tokens` have been granted
    own_budget: bool = False  # `max_cost` replaces the daily caps

    kind: ClassVar[JobKind]
    label: ClassVar[str]  # what people call it
    run_kind: ClassVar[str]  # the kind of run that it makes
    options: ClassVar[tuple[str, ...]] = ()  # the options accepted when it is created or edited
    chosen_by: ClassVar[str] = ""  # the option of /task that makes this kind of job
    takes_prompt: ClassVar[bool] = True
    priority: ClassVar[Priority] = Priority.BACKGROUND
    cap_share: ClassVar[float] = 1  # the share of a daily cap at which it is held
    uses_chat_grants: ClassVar[bool] = False  # besides its own grants, if an owner started it

    @property
    def sees_chat(self) -> bool:
        """Whether a run is shown the chat's latest messages instead of the job's own history."""
        return False

    @property
    def origin_workspace(self) -> str:
        """The workspace that it was given, even if it works in a worktree of that."""
        return self.workspace

    def title(self, name: str) -> str:
        return f"{self.label.capitalize()} {name}"

    def count_limit(self, job: Job) -> str:
        """The job's limit on runs or turns, in words; "" if it has none."""
        return ""


class CheckFile(Struct, frozen=True):
    digest: str
    text: str


class GoalProgress(Struct, kw_only=True, omit_defaults=True):
    """The state that a goal keeps between turns."""

    subgoals: list[str] = []
    last_turn: int = 0  # the turn after which it stops for a person; 0 for never
    amendments: list[str] = []  # what people wrote while it worked
    stalled: int = 0
    bad_verdicts: int = 0
    seen: list[str] = []  # digests of calls with their results
    check_files: dict[str, CheckFile] = {}  # as they were when last trusted
    feedback: str = ""  # for the next turn
    notes: list[str] = []  # from people, for the next turn
    latest: str = ""  # the latest news, shown on the card
    mark: int | None = None  # in the workspace's log, when it began; None if it has a snapshot
    base: str = ""  # the commit that was checked out when it began
    undos: int = 0  # how often its snapshot was restored, in format 1


class Job(Row, kw_only=True):
    ref: str  # the id that people see
    name: str
    kind: JobKind
    chat: int
    thread: int
    prompt: str
    authority: Authority
    settings: JobSettings
    origin: Origin
    created: float
    state: Literal["active", "paused", "ended"] = "active"
    why: str = ""  # why it is paused or ended, for people
    ending: Ending | None = None
    loop: int | None = None  # the loop that a timer wakes
    ended: float | None = None
    runs: int = 0
    failures: int = 0  # in a row
    saved: int = 0  # ticks on which probes made a model call needless; see `Jobs.calls_saved`
    tokens: int = 0
    usd: float = 0
    note: str = ""
    note_exposure: Exposure = Exposure.NONE  # of the run that wrote the note
    last_report: str = ""  # a digest of the last report
    last_task: str = ""  # a digest of the prompt or checklist of the last run
    last_error: str = ""
    thought_at: float = 0  # when the model last finished a run
    pin_asked_at: float = 0
    progress: GoalProgress = field(default_factory=GoalProgress)

    @property
    def label(self) -> str:
        return self.settings.label

    @property
    def title(self) -> str:
        return self.settings.title(self.name)

    @property
    def grant_holders(self) -> list[int | None]:
        """The holders whose grants the job's runs may use: the job's id, and None for the chat."""
        shares = self.settings.uses_chat_grants and self.origin.rank is Rank.OWNER
        return [self.id, None] if shares else [self.id]

    def settings_as[S: JobSettings](self, kind: type[S]) -> S:
        assert isinstance(self.settings, kind)
        return self.settings


class StoredGrant(Row, kw_only=True):
    chat: int
    job: int | None  # None for a grant that the chat holds
    what: Grant
    given_by: str


class Jobs(Table[Job]):
    def __init__(self, db: Database, **read_as: object) -> None:
        super().__init__(db, **read_as)
        self.saved_lately: Counter[int] = Counter()  # by job: what is yet to be added to `saved`

    def calls_saved(self, job: Job) -> int:
        return job.saved + self.saved_lately[job.id]

    def write_deferred(self) -> None:
        while self.saved_lately:
            self.db.execute(
                "UPDATE jobs SET saved = saved + ?2 WHERE id = ?1", self.saved_lately.popitem()
            )

    def _in(self, chat: int | None, where: str, *parameters: Any) -> list[Job]:
        """A channel and the chats under it share their jobs."""
        if chat is None:
            return self._all(where, *parameters)
        condition, chats = in_family(self.db, chat)
        return self._all(f"{condition} AND {where}", *chats, *parameters)

    def named(self, name: str, chat: int | None) -> list[Job]:
        """Jobs of that name: live jobs first, then the newest."""
        return self._in(chat, "name = ? ORDER BY ended IS NOT NULL, id DESC LIMIT 5", name)

    def with_ref(self, prefix: str, chat: int | None) -> list[Job]:
        found = self._all("ref >= ?1 AND ref < ?1 || 'g'", prefix)
        chats = None if chat is None else in_family(self.db, chat)[1]
        return [job for job in found if chats is None or job.chat in chats][:5]

    def name_is_taken(self, chat: int, name: str) -> bool:
        return bool(self._in(chat, "name = ? AND ended IS NULL LIMIT 1", name))

    def live(self, chat: int | None, kind: JobKind, limit: int = -1, skip: int = 0) -> list[Job]:
        page = "kind = ? AND ended IS NULL ORDER BY id LIMIT ? OFFSET ?"
        return self._in(chat, page, kind, limit, skip)

    def newest(self, chat: int | None, kind: JobKind, limit: int, skip: int = 0) -> list[Job]:
        return self._in(chat, "kind = ? ORDER BY id DESC LIMIT ? OFFSET ?", kind, limit, skip)

    def in_other_zones(self, chat: int, zone: str) -> dict[int, str]:
        """By job, the zone of each live one that has times of day elsewhere and named no zone."""
        sql = """SELECT job, json_extract(schedule, '$.zone') AS zone
            FROM jobs JOIN triggers ON job = jobs.id
            WHERE jobs.chat = ? AND ended IS NULL AND event = '' AND json_valid(schedule)
            AND zone <> ? AND json_extract(schedule, '$.type') IN ('cron', 'calendar')
            AND json_valid(settings) AND coalesce(json_extract(settings, '$.zone'), '') = ''"""
        return dict(self.db.execute(sql, (chat, zone)))

    def live_count(self, chat: int) -> int:
        return self._count("chat = ? AND ended IS NULL", chat)

    def has_more_live(self, chat: int | None, than: int) -> bool:
        return bool(self._in(chat, "ended IS NULL AND state = 'active' LIMIT 1 OFFSET ?", than))

    def live_names(self, chat: int, prefix: str, limit: int) -> list[tuple[str, JobKind]]:
        condition, chats = in_family(self.db, chat)
        sql = f"""SELECT name, kind FROM jobs WHERE {condition} AND ended IS NULL
            AND name >= ? AND name < ? || char(1114111) ORDER BY name LIMIT ?"""
        return self.db.execute(sql, (*chats, prefix, prefix, limit)).fetchall()

    def live_of_type(self, chat: int, settings: type[JobSettings]) -> list[Job]:
        condition, chats = in_family(self.db, chat)
        where = f"{condition} AND {_LIVE_OF_TYPE}"
        return self._all(where, *chats, settings.kind, settings.__struct_config__.tag)

    def soonest_of_type(
        self, chat: int, settings: type[JobSettings], limit: int, skip: int
    ) -> list[Job]:
        condition, chats = in_family(self.db, chat)
        where = f"""id IN (SELECT id FROM jobs it WHERE {condition} AND {_LIVE_OF_TYPE}
            ORDER BY ({NEXT_WAKE}) NULLS LAST, id LIMIT ? OFFSET ?)
            ORDER BY (SELECT ({NEXT_WAKE}) FROM jobs it WHERE it.id = jobs.id) NULLS LAST, id"""
        return self._all(where, *chats, settings.kind, settings.__struct_config__.tag, limit, skip)

    def live_declared(self) -> list[Job]:
        return self._all("kind = 'loop' AND ended IS NULL AND settings LIKE '%\"declared\":%'")

    def timers_of(self, loop: Job) -> list[Job]:
        return self._all("loop = ? AND ended IS NULL ORDER BY +id", loop.id)

    def loop_summaries(self, chat: int, limit: int) -> list[tuple[int, str, float | None, bool]]:
        """Each live loop's id, name and next wake, and whether it is active with no open run."""
        sql = f"""SELECT id, name, ({NEXT_WAKE}), state = 'active' AND NOT EXISTS
            (SELECT 1 FROM runs WHERE thread = it.thread AND ended IS NULL)
            FROM jobs it WHERE chat = ? AND ended IS NULL AND kind = 'loop' ORDER BY id LIMIT ?"""
        return self.db.execute(sql, (chat, limit)).fetchall()

    def goal_of(self, thread: int) -> Job | None:
        return self._first("thread = ? AND kind = 'goal' AND ended IS NULL", thread)

    def goals_with_snapshots(self) -> list[Job]:
        return self._all("kind = 'goal' AND json_extract(progress, '$.mark') IS NULL")

    def goal_in(self, workspace: str) -> Job | None:
        where = "kind = 'goal' AND state = 'active' AND ended IS NULL"
        return self._first(f"{where} AND json_extract(settings, '$.workspace') = ?", workspace)

    def ended_before(self, before: float, limit: int) -> list[Job]:
        return self._all("ended < ? ORDER BY ended LIMIT ?", before, limit)


class Grants(Table[StoredGrant]):
    def held_by(self, chat: int, job: int | None) -> list[StoredGrant]:
        return self._all("chat = ? AND job IS ?", chat, job)

    def in_chat(self, chat: int, limit: int, skip: int) -> list[StoredGrant]:
        return self._all("chat = ? ORDER BY job, id LIMIT ? OFFSET ?", chat, limit, skip)
