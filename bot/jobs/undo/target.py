"""Works out what an undo is about: one run's changes, or all of a goal's."""

from itertools import takewhile
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from bot.authority import Authority
from bot.jobs.goal.changes import selection_of
from bot.store import Changeset, Job, Store, Wake
from bot.workspace.checkpoint.records import Selection

LAST_UNDO = "the last undo"
ALL = "all"  # as a wake's text: also take back the changes that may be a person's


class Target(Struct, frozen=True, kw_only=True):
    selection: Selection
    title: str  # plain text that completes "the changes of …"
    before: str  # plain text that completes "as it was before …"
    command: str  # that takes back this very target
    scope: Literal["run", "goal"]
    workspace: str
    job: int
    authority: Authority
    unconfined: bool  # commands ran outside the sandbox, and may have changed other files


def wake_for_goal(store: Store, goal: Job) -> Wake:
    """Every second `/goal undo` in a row takes back the one before it."""
    undos = [*takewhile(lambda row: row.undoes == "goal", store.changesets.of_job(goal.id))]
    return Wake("hand", changeset=undos[0].id) if len(undos) % 2 else Wake("hand", goal=goal.id)


def target_of(store: Store, wake: Wake) -> Target | None:
    if not (target := _target_of(store, wake)):
        return None
    return replace(target, selection=replace(target.selection, with_unsure=wake.text == ALL))


def _target_of(store: Store, wake: Wake) -> Target | None:
    if goal := store.jobs.find(wake.goal):
        return _of_goal(goal, store.changesets.of_job(goal.id))
    if not (row := store.changesets.find(wake.changeset)):
        return None
    return Target(
        selection=Selection(run=row.run, since=row.since),
        title=row.title,
        before=row.title,
        command=f"/undo {row.id}",
        scope=row.undoes or "run",
        workspace=row.workspace,
        job=row.job or 0,
        authority=row.authority,
        unconfined=row.unconfined,
    )


def _of_goal(goal: Job, rows: list[Changeset]) -> Target:
    undos = goal.progress.undos
    return Target(
        selection=selection_of(goal, undos),
        title=LAST_UNDO if undos else goal.title,
        before=LAST_UNDO if undos else f"{goal.name} began",
        command=f"/goal undo --job {goal.ref}",
        scope="goal",
        workspace=goal.settings.workspace,
        job=goal.id,
        authority=goal.authority,
        unconfined=any(row.unconfined for row in rows),
    )
