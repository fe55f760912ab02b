"""Saves the files that people send into the workspace, never over another."""

import asyncio
import itertools
import re
from pathlib import Path, PurePosixPath

from bot.chat import Attachment
from bot.errors import Refusal
from bot.jobs.conversation import UPLOAD_SIZE
from bot.store.runs import Upload
from bot.tools.tool import ToolError
from bot.workspace.paths import read_bytes_inside, write_inside


async def save(workspace: Path, attachment: Attachment) -> Upload:
    if attachment.size > UPLOAD_SIZE:
        raise Refusal(
            f"{attachment.name} is over {UPLOAD_SIZE // 2**20} MB. Send a link to it, or copy it "
            f"to {workspace}."
        )
    content = await attachment.download()
    name = re.sub(r"[^\w .()+-]", "_", attachment.name.rpartition("/")[2]).lstrip(". -")[-60:]
    wanted = PurePosixPath("" if attachment.kind == "file" else "uploads", name or attachment.kind)
    try:
        return Upload(await asyncio.to_thread(_write, workspace, wanted, content), attachment.kind)
    except ToolError as error:
        raise Refusal(str(error)) from None


def _write(workspace: Path, wanted: PurePosixPath, content: bytes) -> str:
    others = (wanted.with_stem(f"{wanted.stem}-{number}") for number in itertools.count(2))
    for name in map(str, itertools.chain([wanted], others)):
        path = workspace / name
        if not (path.exists() or path.is_symlink()):
            write_inside(workspace, name, content)
            break
        if (
            path.is_file()
            and path.lstat().st_size == len(content)
            and read_bytes_inside(workspace, name, len(content)) == content
        ):
            break  # the same message, delivered again
    return name
