"""Who is who, how the first owner pairs, and what is above a member."""

import secrets

from bot.authority import Authority, Origin, Rank
from bot.chat import TERMINAL, Person
from bot.chat_settings import authority_of, owners, workspace_of
from bot.engine.desk import Desk
from bot.errors import Refusal
from bot.store.chats import Thread
from bot.store.jobs import Job


def rank_of(desk: Desk, platform: str, person: Person) -> Rank:
    if platform == TERMINAL:
        return Rank.OWNER  # only the user who runs keepat can reach its socket
    if not (people := desk.config.platforms.get(platform)):
        return Rank.STRANGER
    ids = {person.id, *person.roles}
    lists = (
        (Rank.OWNER, owners(desk, platform)),
        (Rank.APPROVER, map(str, people.approvers)),
        (Rank.MEMBER, map(str, people.members)),
    )
    return next((rank for rank, listed in lists if ids.intersection(listed)), Rank.STRANGER)


def origin_of(platform: str, person: Person, rank: Rank) -> Origin:
    return Origin(f"{platform}:{person.id}", person.name, rank, rank.ceiling)


class Pairing:
    """A code that makes its first sender the owner, on a platform that has none."""

    def __init__(self, desk: Desk) -> None:
        self._desk = desk
        self._code = "".join(secrets.choice("ABCDEFGHJKMNPQRSTUVWXYZ23456789") for _ in range(10))
        self._open = [
            name
            for name, people in desk.config.platforms.items()
            if people.token and not owners(desk, name)
        ]

    @property
    def code(self) -> str:
        return self._code if self._open else ""

    def pair(self, platform: str, person: Person, code: str) -> bool:
        is_right = secrets.compare_digest(code.strip().upper().encode(), self._code.encode())
        if is_right and platform in self._open:
            self._desk.store.set_setting(f"owners:{platform}", person.id)
            self._open = []
            return True
        return False


def require_rank(origin: Origin, rank: Rank, action: str) -> None:
    if origin.rank < rank:
        who = "an owner" if rank is Rank.OWNER else "an owner or an approver"
        raise Refusal(f"Only {who} can {action}.")


def require_job(desk: Desk, origin: Origin, job: Job) -> None:
    """Nobody may steer a job that has more than they could have given it."""
    if origin.rank is Rank.OWNER:
        return
    job = desk.store.jobs.get(job.rules.loop or job.id)  # a timer acts through its loop
    chat, holders = desk.store.chats.get(job.chat), desk.kinds[job.rules.action].grant_holders(job)
    has_grants = any(desk.store.grants.held_by(job.chat, holder) for holder in holders)
    has_more = (
        not origin.rank.ceiling.covers(job.authority)
        or workspace_of(desk, chat, job.rules) != workspace_of(desk, chat)
        or (origin.rank is Rank.MEMBER and has_grants)
    )
    if has_more:
        raise Refusal(f"{job.title} has more rights than you can give, so an owner has to do this.")


def require_thread(desk: Desk, origin: Origin, thread: Thread) -> None:
    """The same for writing to a thread, whose history steers every run on it."""
    if origin.rank is Rank.OWNER:
        return
    if job := desk.store.jobs.find(thread.job):
        require_job(desk, origin, job)
    elif authority_of(desk, desk.store.chats.get(thread.chat)) is Authority.YOLO:
        raise Refusal("This chat's authority is yolo, so only an owner can write to it.")
    if goal := desk.store.jobs.goal_of(thread.id):
        require_job(desk, origin, goal)
