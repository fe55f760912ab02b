"""The tools that read, write and send files, under the same rules as the sandbox."""

import asyncio
import difflib
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from bot.authority import Authority, Grant, Need
from bot.chat import File
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome, ToolError
from bot.workspace.errors import WorkspaceError
from bot.workspace.sandbox.path_rules import Access

MAX_EDIT_BYTES = 10_000_000
MAX_SEND_BYTES = 50_000_000
MAX_COMPARED_LINES = 5_000  # difflib is quadratic; past this a diff shows all as replaced


async def read_file(ctx: ToolContext, path: str, offset: int = 1, limit: int = 0) -> Outcome:
    """Read a text file. For part of it, give `offset` (the first line, from 1) and `limit`
    (how many lines)."""
    target, first = await _require_read(ctx, path, "read"), max(offset, 1)
    with _as_tool_error("read", path):
        text, next_line = await ctx.workspace.read_lines(target, first, max(limit, 0))
    if next_line:
        return Outcome(text, f"The file goes on, in line {next_line}.")
    nothing = "The file is empty." if first == 1 else f"The file ends before line {first}."
    return Outcome(text, "" if text else nothing)


async def write_file(ctx: ToolContext, path: str, content: str) -> Outcome:
    """Create or replace a file, making its folders."""
    target, access = await _locate(ctx, path)
    if len(encoded := content.encode()) > MAX_EDIT_BYTES:
        raise ToolError(f"The content is over {MAX_EDIT_BYTES // 10**6} MB.")

    async def diff() -> str:
        if access >= Access.READ:
            with suppress(WorkspaceError):
                try:
                    old = await ctx.workspace.read_path(target, MAX_EDIT_BYTES)
                except FileNotFoundError:
                    old = b""
                return await _diff(target, old.decode(errors="replace"), content)
        return await _diff(target, "", content, " (whatever it holds now is replaced)")

    with _as_tool_error("write", path):
        await _require_write(ctx, target, access, diff)
        await ctx.workspace.write_path(target, encoded)
    lines = len(content.splitlines())
    return Outcome(remark=f"Wrote {lines} line{'s' * (lines != 1)} to {path}.")


async def edit_file(ctx: ToolContext, path: str, old: str, new: str) -> Outcome:
    """Replace `old` with `new` in a file. `old` must match exactly, in one place only."""
    target, access = await _locate(ctx, path)
    if not old:
        raise ToolError("`old` is empty. To make a file, use write_file.")
    if hidden := access < Access.READ:
        # Neither the card nor an error may tell what a hidden file holds.
        await _require_write(ctx, target, access, lambda: _diff(target, old, new))
    with _as_tool_error("edit", path):
        before = (await ctx.workspace.read_path(target, MAX_EDIT_BYTES)).decode()
        after = _edited(before, old, new)
        if not hidden:
            await _require_write(ctx, target, access, lambda: _diff(target, before, after))
        await ctx.workspace.write_path(target, after.encode())
    return Outcome(remark=f"Edited {path}.")


async def send_file(ctx: ToolContext, path: str) -> Outcome:
    """Send a file to the chat, up to 50 MB."""
    target = await _require_read(ctx, path, "send")
    with _as_tool_error("send", path):
        content = await ctx.workspace.read_path(target, MAX_SEND_BYTES)
    if not content:
        raise ToolError(f"{path} is empty, and a chat takes no empty file.")
    file = File(Path(path).name, content)
    return Outcome(remark=f"Sent {file.name} ({len(content):,} bytes).", file=file)


@contextmanager
def _as_tool_error(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"Cannot {verb} {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ToolError(f"Cannot {verb} {path}: it is not UTF-8 text.") from None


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


async def _require_write(
    ctx: ToolContext, target: Path, access: Access, diff: Callable[[], Awaitable[str]]
) -> None:
    level = Authority.SAFE if access is Access.WRITE else Authority.YOLO
    action = "write a file" if access is Access.WRITE else "write a file that the sandbox protects"
    need = Need(level, action, "", "diff", always=Grant("write", str(target)), changes=True)
    if not ctx.gate.allows(need):
        need = replace(need, detail=await diff())
    ctx.gate.require(need)


def _edited(text: str, old: str, new: str) -> str:
    """The model reads every line end as \\n, so its text is converted to the file's line ends."""
    as_crlf = [part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new)]
    if "\r\n" in text and as_crlf[0] in text:
        old, new = as_crlf
    if (count := text.count(old)) > 1:
        raise ToolError(f"`old` matches in {count} places. Include more of the text around it.")
    if not count:
        raise ToolError("`old` is not in the file. Read the file, and copy the text exactly.")
    return text.replace(old, new)


async def _diff(target: Path, before: str, after: str, note: str = "") -> str:
    old, new = before.splitlines(), after.splitlines()
    if max(len(old), len(new)) > MAX_COMPARED_LINES:
        body = [f"-{line}" for line in old] + [f"+{line}" for line in new]
    else:
        body = (await asyncio.to_thread(list, difflib.unified_diff(old, new, lineterm="")))[2:]
    return "\n".join([f"--- {target}{note}", f"+++ {target}", *body])
