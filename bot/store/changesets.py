"""The runs that changed files, which is what `/undo` chooses from."""

from typing import Literal

from bot.authority import Authority
from bot.store.table import Row, Table


class Changeset(Row, kw_only=True):
    run: int  # it outlives the run's own row
    chat: int
    job: int | None
    title: str  # names the run, in plain text
    workspace: str
    authority: Authority
    since: int  # the mark in the workspace's log before its first change
    at: float  # when it last changed a file
    undoes: Literal["", "run", "goal"] = ""  # what it took back, if it is an undo
    unconfined: bool = False  # it also ran commands outside the sandbox
    pending: bool = False  # a step has begun, and what it changed is not known yet
    changed: bool = False
    deleted: tuple[str, ...] = ()  # files whose deletion is still to be announced
    announced: int = 0  # how many deletions the last notice had


class Changesets(Table[Changeset]):
    def of_run(self, run: int) -> Changeset | None:
        return self._first("run = ?", run)

    def latest(self, chat: int) -> Changeset | None:
        """Just after a crash, a run that has ended may still be pending. It counts."""
        is_open = "EXISTS (SELECT 1 FROM runs WHERE id = run AND ended IS NULL)"
        where = f"chat = ? AND (changed OR NOT pending OR NOT {is_open})"
        return self._first(f"{where} ORDER BY at DESC, id DESC", chat)

    def of_job(self, job: int) -> list[Changeset]:
        """Newest first."""
        return self._all("job = ? ORDER BY at DESC, id DESC", job)

    def unsettled(self) -> list[Changeset]:
        return self._all("pending")
