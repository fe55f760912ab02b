"""Writes what an undo would do, and what it did."""

from bot.chat import File
from bot.jobs.undo.target import Target
from bot.markup import code, count, escape
from bot.workspace.checkpoint.plan import Plan
from bot.workspace.checkpoint.tracker import WHOLE

NAMES_SHOWN = 20  # in each list; if one is longer, all come in a file too
_VERBS = {"deleted": "bring back", "changed": "revert", "added": "remove"}
Lists = dict[str, list[tuple[str, str]]]  # under each heading, a verb and a name for each line


def preview(target: Target, plan: Plan) -> tuple[str, File | None]:
    if not plan.restore:
        return _message(_nothing(target), target, plan, {})
    question = f"↩️ Take back the changes of {escape(target.title)}, in {code(target.workspace)}?"
    return _message(question, target, plan, {"": _actions(plan)})


def result(target: Target, plan: Plan) -> tuple[str, File | None]:
    if not plan.restore:
        return _message(_nothing(target), target, plan, {})
    files = sum(change.is_file for change in plan.restore)
    git = any(change.git_folder for change in plan.restore)
    git &= not any(".git/" in name for name in (*plan.unsaved, *plan.conflicts))
    parts = files and f"{count(files, 'file')} put back or removed", git and "git’s state restored"
    done = ", and ".join(str(part) for part in parts if part) or "folders put back or removed"
    is_exact = not (plan.conflicts or plan.unsaved or plan.derived or plan.others or plan.expired)
    if is_exact:
        text = f"↩️ The workspace is as it was before {escape(target.before)}: {done}."
    else:
        kept = " What others have changed since is kept." if plan.others else ""
        text = f"↩️ Took back the changes of {escape(target.title)}: {done}.{kept}"
    again = "/goal undo" if target.scope == "goal" else "/undo"
    return _message(f"{text} {again} takes this back.", target, plan, {})


def _nothing(target: Target) -> str:
    return f"There is nothing to take back from {escape(target.title)}."


def _actions(plan: Plan) -> list[tuple[str, str]]:
    """A folder is listed only if nothing in it is."""
    plain = [change for change in plan.restore if not change.git_folder]
    parents = {change.path.rpartition("/")[0] for change in plan.restore}
    repositories = dict.fromkeys(change.git_folder for change in plan.restore if change.git_folder)
    return [
        *(("restore the branches, commits and index in", f"{name}/") for name in repositories),
        *(
            (verb, change.name)
            for kind, verb in _VERBS.items()
            for change in plain
            if change.kind == kind and change.path not in parents
        ),
    ]


def _message(first: str, target: Target, plan: Plan, lists: Lists) -> tuple[str, File | None]:
    left = {
        "⚠️ Left alone, because they conflict with someone else’s changes:": plan.conflicts,
        "Left alone, because a person may have changed them while it ran:": plan.unsure,
        "⚠️ Not restored, because no copy could be kept or written:": plan.unsaved,
        "Not restored, because tools fill them and no copy is kept:": [
            name for name in plan.derived if name != f"{WHOLE}/"
        ],
    }
    lists |= {heading: [("", name) for name in names] for heading, names in left.items() if names}
    parts = [first]
    for heading, lines in lists.items():
        shown = [
            f"• {verb} {code(name)}" if verb else f"• {code(name)}"
            for verb, name in lines[:NAMES_SHOWN]
        ]
        more = [f"… and {len(lines) - NAMES_SHOWN:,} more, in the file above"] * (
            len(lines) > NAMES_SHOWN
        )
        parts.append("\n".join(filter(None, [heading, *shown, *more])))
    notes = (
        f"{WHOLE}/" in plan.derived
        and "⚠️ The workspace has too many files, so what commands changed is not covered.",
        plan.expired and "⚠️ Some of the changes are older than the checkpoints that are kept.",
        target.unconfined
        and "Commands ran outside the sandbox. What they did outside the workspace stays.",
    )
    text = "\n\n".join([*parts, *(note for note in notes if note)])
    if all(len(lines) <= NAMES_SHOWN for lines in lists.values()):
        return text, None
    whole = (line for heading, lines in lists.items() for line in (heading, *map(" ".join, lines)))
    return text, File("files.txt", "\n".join(map(str.strip, whole)).strip().encode())
