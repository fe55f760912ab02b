"""Shows that the simulation bites: breaks a copy of the source, one way at a time, and runs it.

    python -m benchmarks.mutations

It uses the same few stories as the test suite, and fails if one of the faults gets through.
"""

import re
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import print_table

ROOT = Path(__file__).parent.parent
PACKAGES = ("adapters", "bot", "scheduler", "tests")


class Mutation(NamedTuple):
    fault: str
    file: str
    old: str
    new: str


MUTATIONS = (
    Mutation(
        "A command that a crash cut off is run again",
        "bot/engine/advance.py",
        "if ctx.run.started_step == action.key:",
        "if False:",
    ),
    Mutation(
        "A member's tap approves",
        "bot/commands/answers.py",
        'Rank.APPROVER, "answer this"',
        'Rank.MEMBER, "answer this"',
    ),
    Mutation(
        "A restart forgets the posts that wait",
        "bot/engine/engine.py",
        "in store.outbox.chats_with_unsent():",
        "in store.execute(\"DELETE FROM outbox WHERE state = 'pending'\"):",
    ),
    Mutation(
        "The newest post goes first",
        "bot/store/outbox.py",
        "urgent DESC, state, id",
        "urgent DESC, state, id DESC",
    ),
    Mutation(
        "A redelivered message is taken as new",
        "bot/store/store.py",
        "INTO inbox VALUES (?, ?, 1)",
        "INTO inbox VALUES (? || random(), ?, 1)",
    ),
    Mutation(
        "A loop starts again while it waits for a person",
        "bot/store/runs.py",
        "runs.priority > 0 OR other.priority = 0",
        "other.priority = 0",
    ),
    Mutation(
        "Caps are not checked before a call",
        "bot/engine/advance.py",
        "if not budget.hold(ctx):",
        "if True:",
    ),
    Mutation(
        "An undo overwrites what a person wrote since",
        "bot/workspace/checkpoint/plan.py",
        "elif not (is_undone or same(now, change.after)):",
        "elif False:",
    ),
    Mutation(
        "A call that a crash cut off is free",
        "bot/engine/recovery.py",
        "if ctx.run.unpaid:",
        "if False:",
    ),
    Mutation(
        "Runs at work are not recovered",
        "bot/engine/recovery.py",
        "in store.runs.running():",
        "in ():",
    ),
    Mutation(
        "An interrupted call gets no result",
        "bot/agent/context.py",
        'made += [Message("tool", _NO_RESULT, call_id=call) for call in unanswered]',
        "pass",
    ),
    Mutation(
        "An answered card is not rewritten",
        "bot/engine/questions.py",
        "invalidate(store, CardKind.QUESTION, question.id)",
        "pass",
    ),
)


def broken_promise(mutation: Mutation) -> str:
    """The one that the simulation names, or "" if it notices nothing."""
    with tempfile.TemporaryDirectory() as folder:
        for package in PACKAGES:
            shutil.copytree(ROOT / package, Path(folder, package))
        shutil.copy(ROOT / "pyproject.toml", folder)
        path = Path(folder, mutation.file)
        source = path.read_text()
        if source.count(mutation.old) != 1:
            raise SystemExit(f"{mutation.file} no longer has {mutation.old!r} just once.")
        path.write_text(source.replace(mutation.old, mutation.new))
        tests = [sys.executable, "-m", "pytest", "-x", "tests/simulation"]
        printed = subprocess.run(tests, cwd=folder, capture_output=True, text=True, check=False)
    found = re.search(r"Error: Broken promise: ([^:]+)", printed.stdout)
    return found[1] if found else ""


def main() -> None:
    rows = []
    for mutation in MUTATIONS:
        began = time.monotonic()
        rows.append((mutation.fault, broken_promise(mutation), time.monotonic() - began))
        print(*rows[-1][:2], sep=": ", file=sys.stderr, flush=True)
    print_table(("Fault put in", "The simulation fails on", "Seconds"), rows)
    sys.exit(not all(promise for _, promise, _ in rows))


if __name__ == "__main__":
    main()
