"""The tools that read, write and send files, under the same rules as the sandbox."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace

from bot.authority import Authority, Exposure, Grant, Need
from bot.diff import hunks
from bot.errors import Refusal
from bot.tools.context import ToolContext
from bot.tools.gate import Writes
from bot.tools.near_match import no_match
from bot.tools.rewrite import as_read, rewrite
from bot.tools.tool import UNLISTED, Outcome, ToolError
from bot.workspace.errors import WorkspaceError
from bot.workspace.sandbox.path_rules import Access
lazy from bot.documents import reader
lazy from bot.tools.documents import read_document

MAX_EDIT_BYTES = 10_000_000
MAX_SEND_BYTES = 50_000_000
MAX_DOCUMENT_BYTES = 100_000_000
ATTACHMENTS = "attachments"  # the workspace's folder for what is saved from mail
_RECEIVED = (".eml", ".mbox", ".ics", ".mhtml")


async def read_file(
    ctx: ToolContext, path: str, offset: int = 1, limit: Annotated[int, UNLISTED] = 0
) -> Outcome:
    """Read a text file, PDF, .docx or .xlsx, or look at a picture. To go on in a long text, give
    the line as `offset`."""
    target, first = await _require_read(ctx, path, "read"), max(offset, 1)
    with _as_tool_error("read", path):
        if kind := reader.kind_of(
            target.name, await ctx.workspace.read_head(target, reader.HEAD_BYTES)
        ):
            content = await ctx.workspace.read_path(target, MAX_DOCUMENT_BYTES)
            try:
                return await read_document(ctx.workspace, kind, content, first, max(limit, 0))
            except Refusal as refusal:
                raise ToolError(f"Cannot read {path}. {refusal}") from None
        text, next_line = await ctx.workspace.read_lines(target, first, max(limit, 0))
    nothing = "The file is empty." if first == 1 else f"The file ends before line {first}."
    remark = f"The file goes on, in line {next_line}." if next_line else "" if text else nothing
    is_received = target.suffix.lower() in _RECEIVED or target.parent.name == ATTACHMENTS
    return Outcome(text, remark, exposure=Exposure.BOTH if is_received else Exposure.PRIVATE)


async def write_file(ctx: ToolContext, path: str, content: str) -> Outcome:
    """Create or replace a file, making its folders."""
    target, access = await _locate(ctx, path)
    if len(content.encode()) > MAX_EDIT_BYTES:
        raise ToolError(f"The content is over {MAX_EDIT_BYTES // 10**6} MB.")
    old: bytes | None = None  # None if it may not or cannot be read
    with _as_tool_error("write", path):
        if access >= Access.READ or ctx.gate.authority is Authority.YOLO:
            with suppress(WorkspaceError, PermissionError):
                old = await _read_or_empty(ctx, target)
        redact = (await ctx.workspace.secrets()).redact
        new = rewrite(
            old or b"", content, redact, guards_mark=await ctx.workspace.has_env_secrets()
        )
        note = " (whatever it holds now is replaced)" if old is None else ""
        await _require_write(ctx, target, access, as_read(old or b"", redact), content, note)
        await ctx.workspace.write_path(target, new)
    lines = len(content.splitlines())
    return Outcome(remark=f"Wrote {lines} line{'s' * (lines != 1)} to {path}.")


async def edit_file(ctx: ToolContext, path: str, old: str, new: str) -> Outcome:
    """Replace `old` with `new` in a file. `old` must match exactly, in one place only."""
    target, access = await _locate(ctx, path)
    if not old:
        raise ToolError("`old` is empty. To make a file, use write_file.")
    if hidden := access < Access.READ:
        # Neither the card nor an error may tell what a hidden file holds.
        await _require_write(ctx, target, access, old, new)
    with _as_tool_error("edit", path):
        content, redact = (
            await ctx.workspace.read_path(target, MAX_EDIT_BYTES),
            (await ctx.workspace.secrets()).redact,
        )
        if b"\0" in content:
            raise ToolError(f"Cannot edit {path}: it is not UTF-8 text.")
        before = as_read(content, redact)
        if (after := _edited(before, old, new)) is None:
            return no_match("" if hidden else before, old)
        content = rewrite(content, after, redact, guards_mark=await ctx.workspace.has_env_secrets())
        if not hidden:
            await _require_write(ctx, target, access, before, after)
        await ctx.workspace.write_path(target, content)
    return Outcome(remark=f"Edited {path}.")


async def send_file(ctx: ToolContext, path: str) -> Outcome:
    """Send a file to the chat, up to 50 MB."""
    target = await _require_read(ctx, path, "send")
    with _as_tool_error("send", path):
        file = await ctx.workspace.copy_to_send(target, MAX_SEND_BYTES)
    if not file.size:
        raise ToolError(f"{path} is empty, and a chat takes no empty file.")
    return Outcome(
        remark=f"Sent {file.name} ({file.size:,} bytes).", file=replace(file, name=Path(path).name)
    )


@contextmanager
def _as_tool_error(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"Cannot {verb} {path}: {error.strerror}.") from None


async def _locate(ctx: ToolContext, path: str) -> tuple[Path, Access]:
    target, access = await ctx.workspace.locate(path)
    if access is Access.PRIVATE and ctx.gate.authority is not Authority.YOLO:
        raise ToolError(f"{path} is in keepat's own home, which is closed to this run.")
    return target, access


async def _require_read(ctx: ToolContext, path: str, verb: str) -> Path:
    target, access = await _locate(ctx, path)
    level = Authority.READ_ONLY if access >= Access.READ else Authority.YOLO
    ctx.gate.require(Need(level, f"{verb} a file outside the workspace", str(target)))
    return target


async def _read_or_empty(ctx: ToolContext, target: Path) -> bytes:
    try:
        return await ctx.workspace.read_path(target, MAX_EDIT_BYTES)
    except FileNotFoundError:
        return b""


async def _require_write(
    ctx: ToolContext, target: Path, access: Access, before: str, after: str, note: str = ""
) -> None:
    level = Authority.SAFE if access is Access.WRITE else Authority.YOLO
    action = "write a file" if access is Access.WRITE else "write a file that the sandbox protects"
    need = Need(level, action, "", "diff", always=Grant("write", str(target)), changes=True)
    if is_shown := not ctx.gate.allows(need):
        lines = await asyncio.to_thread(hunks, before, after)
        need = replace(need, detail="\n".join([f"--- {target}{note}", f"+++ {target}", *lines]))
    name, confined = await ctx.workspace.name_of(target), access is Access.WRITE and not is_shown
    await ctx.gate.begin(need, Writes((name,), confined) if name else None)


def _edited(text: str, old: str, new: str) -> str | None:
    old, new = old.replace("\r\n", "\n"), new.replace("\r\n", "\n")
    if (count := text.count(old)) > 1:
        raise ToolError(f"`old` matches in {count} places. Include more of the text around it.")
    return text.replace(old, new) if count else None
