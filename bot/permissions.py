"""Decides who may do what: finds people's ranks, pairs the first owner, and checks rights."""

import secrets

from msgspec.structs import replace

from bot.authority import Authority, Origin, Rank
from bot.chat import TERMINAL, Person
from bot.chat_settings import authority_of, owners, workspace_of
from bot.config import Config
from bot.errors import Refusal
from bot.store import Job, Store, Thread


def rank_of(store: Store, config: Config, platform: str, person: Person) -> Rank:
    if platform == TERMINAL:
        return Rank.OWNER  # only the user who runs keepat can reach its socket
    if not (people := config.platforms.get(platform)):
        return Rank.STRANGER
    ids = {person.id, *person.roles}
    lists = (
        (Rank.OWNER, owners(store, config, platform)),
        (Rank.APPROVER, map(str, people.approvers)),
        (Rank.MEMBER, map(str, people.members)),
    )
    return next((rank for rank, listed in lists if ids.intersection(listed)), Rank.STRANGER)


def origin_of(platform: str, person: Person, rank: Rank) -> Origin:
    return Origin(f"{platform}:{person.id}", person.name, rank, rank.ceiling)


class Pairing:
    """A code that makes its first sender the owner, on a platform that has none."""

    def __init__(self, store: Store, config: Config) -> None:
        self._store = store
        self._code = "".join(secrets.choice("ABCDEFGHJKMNPQRSTUVWXYZ23456789") for _ in range(10))
        enabled = (name for name, section in config.platforms.items() if section.token)
        self._ownerless = [name for name in enabled if not owners(store, config, name)]

    @property
    def code(self) -> str:
        return self._code if self._ownerless else ""

    def pair(self, platform: str, person: Person, code: str) -> bool:
        is_right = secrets.compare_digest(code.strip().upper().encode(), self._code.encode())
        if is_right and platform in self._ownerless:
            self._store.set_setting(f"owners:{platform}", person.id)
            self._ownerless = []
            return True
        return False


def require_rank(origin: Origin, rank: Rank, action: str) -> None:
    if origin.rank < rank:
        who = "an owner" if rank is Rank.OWNER else "an owner or an approver"
        raise Refusal(f"Only {who} can {action}.")


def require_job(store: Store, config: Config, origin: Origin, job: Job) -> None:
    """Refuse unless the job has no more rights than this person could have given it."""
    if origin.rank is Rank.OWNER:
        return
    job = store.jobs.get(job.loop or job.id)  # a timer has its loop's rights
    chat, holders = store.chats.get(job.chat), job.grant_holders
    has_grants = any(store.grants.held_by(job.chat, holder) for holder in holders)
    given = replace(job.settings, workspace=job.settings.origin_workspace)
    has_more = (
        not origin.rank.ceiling.covers(job.authority)
        or workspace_of(config, chat, given) != workspace_of(config, chat)
        or (origin.rank is Rank.MEMBER and has_grants)
    )
    if has_more:
        raise Refusal(f"{job.title} has more rights than you can give, so an owner has to do this.")


def require_thread(store: Store, config: Config, origin: Origin, thread: Thread) -> None:
    """Check the right to write to a thread, because its history affects every run on it."""
    if origin.rank is Rank.OWNER:
        return
    if job := store.jobs.find(thread.job):
        require_job(store, config, origin, job)
    elif authority_of(config, store.chats.get(thread.chat)) is Authority.YOLO:
        raise Refusal("This chat's authority is yolo, so only an owner can write to it.")
    if goal := store.jobs.goal_of(thread.id):
        require_job(store, config, origin, goal)
