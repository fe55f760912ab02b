"""Saves the files that people send into the workspace, without overwriting any."""

import re
from pathlib import PurePosixPath

from bot.authority import Trust
from bot.chat import Attachment
from bot.errors import Refusal
from bot.jobs.conversation import UPLOAD_SIZE
from bot.store import Upload
from bot.workspace.workspace import Workspace


async def save(workspace: Workspace, attachment: Attachment, trust: Trust) -> Upload:
    if attachment.size > UPLOAD_SIZE:
        cause = f"{attachment.name} is over {UPLOAD_SIZE // 2**20} MB."
        raise Refusal(f"{cause} Send a link to it, or copy it to {workspace.path}.")
    content = await attachment.download()
    name = re.sub(r"[^\w .()+-]", "_", attachment.name.rpartition("/")[2]).lstrip(". -")[-60:]
    wanted = PurePosixPath("" if attachment.kind == "file" else "uploads", name or attachment.kind)
    return Upload(await workspace.add(str(wanted), content, trust), attachment.kind)
