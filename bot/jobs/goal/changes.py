"""Finds a goal's changes in its workspace's log."""

from bot.store import Job
from bot.workspace.checkpoint.records import Selection


def selection_of(goal: Job, undos: int = 0) -> Selection:
    """A goal of format 1 has a snapshot for its start, and one for the time before each undo."""
    if goal.progress.mark is not None:
        return Selection(job=goal.id, since=goal.progress.mark)
    return Selection(job=goal.id, snapshot=f"{goal.ref}:{undos}" if undos else goal.ref)
