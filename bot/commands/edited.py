"""Decides what happens when a person edits a message that was taken as a command."""

import re

from msgspec.structs import replace

from bot.commands import confirm, jobs, uploads
from bot.commands.records import Caller, Result
from bot.jobs.recurring.reminder import ReminderSettings
from bot.lazy_regex import lazy_regex
from bot.markup import bold, code, shorten
from bot.store import Invocation, Job

_CREATION = lazy_regex(
    r"/(remind|task|timer|cron|watch|loop|goal)\s+(?:(?:add|start)\s+)?(.+)",
    re.IGNORECASE | re.DOTALL,
)


def rerun(caller: Caller, invocation: Invocation, made: Job | None) -> Result:
    """`made` is the job that the first version created. Only a reminder is replaced unasked."""
    creation = _CREATION.fullmatch(invocation.line)
    quoted = code(shorten(invocation.line, 300))
    if not (made and creation) or made.ended:
        text = f"You edited a command that has already run. Run it again like this?\n{quoted}"
        return confirm.choose(caller, text, {"Run it": invocation})
    name, rest = creation[1].lower(), creation[2]
    if name == "remind" and isinstance(made.settings, ReminderSettings):
        jobs.cancel(caller, made)
        result = uploads.execute(caller, invocation)
        return replace(result, text=f"Your edit replaces the earlier reminder.\n{result.text}")
    target = f"--job {made.ref}" if name == "goal" else made.ref
    change = replace(invocation, line=f"/{name} edit {target} {rest}")
    text = f"You edited the command that started {bold(made.name)}. What should happen?\n{quoted}"
    return confirm.choose(caller, text, {"Change it": change, "Start another": invocation})
