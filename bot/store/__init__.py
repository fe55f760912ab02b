"""SQLite, the only source of truth. All the SQL is in this package."""

from bot.store.changesets import Changeset
from bot.store.chats import MAIN, Chat, Thread
from bot.store.jobs import CheckFile, Ending, Job, JobKind, JobSettings, StoredGrant
from bot.store.outbox import CardKind, OutboxItem, PostKind
from bot.store.probes import Condition, Health, History, Probe, ProbeRules, ProbeState, Snapshot
from bot.store.processes import Process
from bot.store.questions import CANCEL, Choice, Decision, Invocation, Page, Question
from bot.store.runs import Detail, Entry, NotRun, Priority, Role, Run, Upload, Wait, Wake
from bot.store.store import PAUSED, Store
from bot.store.triggers import Trigger
