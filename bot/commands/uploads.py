"""Saves the files that people send into the workspace, and tells a command about them."""

import dataclasses
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from msgspec.structs import replace

from bot.authority import Exposure, Trust
from bot.chat import Attachment
from bot.commands.records import Args, Caller
from bot.errors import Refusal
from bot.jobs.conversation import UPLOAD_SIZE
from bot.store import Upload
from bot.workspace.workspace import Workspace

_SENT_WITH = "sent-with"  # an option that nobody can type: a folder, then the files saved in it
_OTHER_WORKSPACE = ("workspace", "branch", "agent", "loop")  # options


async def save(workspace: Workspace, attachment: Attachment, trust: Trust) -> Upload:
    """No file is overwritten. A forwarded one is a stranger's, so it cannot become `mind.md`."""
    if attachment.size > UPLOAD_SIZE:
        cause = f"{attachment.name} is over {UPLOAD_SIZE // 2**20} MB."
        raise Refusal(f"{cause} Send a link to it, or copy it to {workspace.path}.")
    content, kind, forwarded = await attachment.download(), attachment.kind, attachment.forwarded
    name = re.sub(r"[^\w .()+-]", "_", attachment.name.rpartition("/")[2]).lstrip(". -")[-60:]
    wanted = PurePosixPath("" if kind == "file" and not forwarded else "uploads", name or kind)
    path = await workspace.add(str(wanted), content, Trust.MEMBER if forwarded else trust)
    return Upload(path, kind, forwarded)


def as_options(workspace: Workspace, uploads: Sequence[Upload]) -> dict[str, list[str]]:
    """As an option, the files stay with a command that first asks a question."""
    return {_SENT_WITH: [str(workspace.path), *(each.path for each in uploads)]} if uploads else {}


def attach(caller: Caller, args: Args) -> Caller:
    """Name a command's files at the end of its text. What it starts has read outside text."""
    if _SENT_WITH not in args:
        return caller
    folder, *names = args.options[_SENT_WITH]
    if any(option in args for option in _OTHER_WORKSPACE):
        names = [f"{folder}/{name}" for name in names]
    note = f"Attached: {', '.join(names)}"
    if args.text and note not in args.text:
        args.text += f"\n\n{note}"
    return dataclasses.replace(caller, origin=replace(caller.origin, exposure=Exposure.OUTSIDE))
