"""Decides what an undo would restore, and what it has to leave. It touches no file."""

import re
from collections import defaultdict
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from bot.pacing import paced
from bot.workspace.checkpoint.contents import is_git_object
from bot.workspace.checkpoint.records import DERIVED, UNSAVED, Change, Selection, Version, same
from bot.workspace.layout import SHARED

# The files of a repository that a commit, a checkout or `git add` changes.
_GIT_POSITION = ("/HEAD", "/index", "/logs/HEAD", "/reftable/tables.list")


class Plan(Struct):
    """In each change, `before` is the state to go back to and `after` is the state to leave."""

    restore: list[Change] = []
    conflicts: list[str] = []  # changed by someone else since
    unsaved: list[str] = []  # their earlier contents were not kept, or could not be written
    derived: list[str] = []  # folders that are not recorded, and that the runs changed
    unsure: list[str] = []  # changed while only a background process ran, and not selected
    others: bool = False  # someone else has changed something since the first selected change
    expired: bool = False  # some of the selected changes are no longer in the log


def plan(
    history: list[Change],
    selection: Selection,
    current: Callable[[str], Version | None],
    own_git: str,
) -> Plan:
    """`history` has everyone's changes, oldest first."""
    made, by_path = Plan(), defaultdict[str, list[Change]](list)
    begun, moved = set(), set()  # repositories that the runs changed, and that others then moved
    for change in paced(history):
        checkout = own_git if change.git_folder == SHARED else change.git_folder
        if selection.has(change):
            begun.add(change.git_folder)
        elif change.git_folder in begun and change.path.removeprefix(checkout) in _GIT_POSITION:
            moved.add(change.git_folder)
        elif change.is_file and replace(selection, with_unsure=True).has(change):
            made.unsure.append(change.name)
        made.others |= bool(begun) and not selection.has(change)
        if selection.has(change) or change.path in by_path:
            by_path[change.path].append(change)
    for path, changes in paced(sorted(by_path.items())):
        _plan_path(made, changes, selection, current(path), moved)
    # Later commits may need the objects that the runs added, so those go only with the repository.
    removed = {c.git_folder for c in made.restore if c.path == c.git_folder and not c.before}
    made.restore = [
        change
        for change in made.restore
        if change.before or change.git_folder in removed or not _is_in_objects(change)
    ]
    made.unsure = sorted(set(made.unsure))
    made.conflicts = [name for name in dict.fromkeys(made.conflicts) if name not in made.unsure]
    return made


def _plan_path(
    made: Plan, changes: list[Change], selection: Selection, now: Version | None, moved: set[str]
) -> None:
    original, git_folder = changes[0].before, changes[0].git_folder
    own = [change for change in changes if selection.has(change)]
    # Go back through the selected changes for as long as each starts where the last one ended.
    target = own[-1].before
    for earlier in reversed(own[:-1]):
        if not same(earlier.after, target):
            break
        target = earlier.before
    change = Change(own[-1].path, target, own[-1].after)
    is_whole, is_undone = same(target, original), same(now, target)
    if same(target, change.after) and is_whole:
        return
    if git_folder in moved and not (target and is_git_object(change.path)):
        made.conflicts.append(f"{git_folder}/")
    elif DERIVED in (version.content for version in (target, change.after) if version):
        made.derived.append(change.name)
    elif not (is_undone or same(now, change.after)):
        # Reflogs and FETCH_HEAD change with every fetch, and matter to nobody's work.
        is_minor = git_folder and not re.search(
            r"git/(config\Z|packed-refs|refs/heads/.)", change.path
        )
        made.conflicts += [] if is_minor else [change.name]
    elif any(v and v.content.startswith(UNSAVED) for v in (target, change.after)):
        made.unsaved.append(change.name)
    else:
        made.restore.append(change)
        made.conflicts += [] if is_whole or git_folder else [change.name]


def _is_in_objects(change: Change) -> bool:
    return bool(change.git_folder) and "/objects/" in change.path[len(change.git_folder) :]
