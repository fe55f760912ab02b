"""Saves the files that people send into the workspace, and tells a command about them."""

import dataclasses
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from bot.authority import Exposure, Trust
from bot.chat import Attachment
from bot.commands.records import Caller, Result
from bot.errors import Refusal
from bot.jobs.conversation import UPLOAD_SIZE
from bot.sanitize import safe_file_name
from bot.store import Invocation, Upload
from bot.workspace.workspace import Workspace

_SENT_WITH = "sent-with"  # an option that nobody can type: a folder, then the files saved in it


async def save(workspace: Workspace, attachment: Attachment, trust: Trust) -> Upload:
    """No file is overwritten. A forwarded one is a stranger's, so it cannot become `mind.md`."""
    if attachment.size > UPLOAD_SIZE:
        cause = f"{attachment.name} is over {UPLOAD_SIZE // 2**20} MB."
        raise Refusal(f"{cause} Send a link to it, or copy it to {workspace.path}.")
    content, kind, forwarded = await attachment.download(), attachment.kind, attachment.forwarded
    name = safe_file_name(attachment.name)
    wanted = PurePosixPath("" if kind == "file" and not forwarded else "uploads", name or kind)
    path = await workspace.add(str(wanted), content, Trust.MEMBER if forwarded else trust)
    return Upload(path, kind, forwarded)


def as_options(workspace: Workspace, uploads: Sequence[Upload]) -> dict[str, list[str]]:
    """As an option, the files stay with a command that first asks a question."""
    return {_SENT_WITH: [str(workspace.path), *(each.path for each in uploads)]} if uploads else {}


def execute(caller: Caller, invocation: Invocation) -> Result:
    """Run a command. If it came with files and creates a job, that job's prompt names them."""
    if _SENT_WITH not in invocation.options:
        return caller.execute(caller, invocation)
    store, origin = caller.store, replace(caller.origin, exposure=Exposure.OUTSIDE)
    newest = store.received.newest_job()
    result = caller.execute(dataclasses.replace(caller, origin=origin), invocation)
    if (job := store.jobs.find(newest + 1)) and job.prompt:
        folder, *names = invocation.options[_SENT_WITH]
        if str(caller.workspace(job).path) != folder:
            names = [f"{folder}/{name}" for name in names]
        job.prompt += f"\n\nAttached: {', '.join(names)}"
        store.jobs.save(job)
    return result
