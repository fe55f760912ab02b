"""The tools that read, write and send files, under the same rules as the sandbox."""

import asyncio
import difflib
import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from bot.authority import Authority, Grant
from bot.chat import File
from bot.tools.context import ToolContext
from bot.tools.gate import Need
from bot.tools.tool import Outcome, ToolError
from bot.workspace import nofollow
from bot.workspace.paths import Access

MAX_READ = 1_000_000  # characters in one call
MAX_EDIT_BYTES = 10_000_000
MAX_SEND_BYTES = 50_000_000
MAX_COMPARED_LINES = 5_000  # difflib is quadratic; past this a diff shows all as replaced


async def read_file(ctx: ToolContext, path: str, offset: int = 1, limit: int = 0) -> Outcome:
    """Read a text file. For part of it, give `offset` (the first line, from 1) and `limit`
    (how many lines)."""
    target = _readable(ctx, path, "read")
    with _explained("read", path):
        return await asyncio.to_thread(_read_lines, target, max(offset, 1), max(limit, 0))


async def write_file(ctx: ToolContext, path: str, content: str) -> Outcome:
    """Create or replace a file, making its folders."""
    target, access = _locate(ctx, path)
    if len(encoded := content.encode()) > MAX_EDIT_BYTES:
        raise ToolError(f"The content is over {MAX_EDIT_BYTES // 10**6} MB.")

    def diff() -> str:
        try:
            old = _whole(target, MAX_EDIT_BYTES) if access >= Access.READ else None
        except FileNotFoundError:
            old = b""
        except ToolError:
            old = None
        if old is None:
            return _diff(target, "", content, " (whatever it holds now is replaced)")
        return _diff(target, old.decode(errors="replace"), content)

    with _explained("write", path):
        await _require_write(ctx, target, access, diff)
        await asyncio.to_thread(nofollow.replace, target, encoded)
    lines = len(content.splitlines())
    return Outcome(remark=f"Wrote {lines} line{'s' * (lines != 1)} to {path}.")


async def edit_file(ctx: ToolContext, path: str, old: str, new: str) -> Outcome:
    """Replace `old` with `new` in a file. `old` must match exactly, in one place only."""
    target, access = _locate(ctx, path)
    if not old:
        raise ToolError("`old` is empty. To make a file, use write_file.")
    if hidden := access < Access.READ:
        # Neither the card nor an error may tell what a hidden file holds.
        await _require_write(ctx, target, access, lambda: _diff(target, old, new))
    with _explained("edit", path):
        before = (await asyncio.to_thread(_whole, target, MAX_EDIT_BYTES)).decode()
        after = _edited(before, old, new)
        if not hidden:
            await _require_write(ctx, target, access, lambda: _diff(target, before, after))
        await asyncio.to_thread(nofollow.replace, target, after.encode())
    return Outcome(remark=f"Edited {path}.")


async def send_file(ctx: ToolContext, path: str) -> Outcome:
    """Send a file to the chat, up to 50 MB."""
    target = _readable(ctx, path, "send")
    with _explained("send", path):
        content = await asyncio.to_thread(_whole, target, MAX_SEND_BYTES)
    if not content:
        raise ToolError(f"{path} is empty, and a chat takes no empty file.")
    file = File(Path(path).name, content)
    return Outcome(remark=f"Sent {file.name} ({len(content):,} bytes).", file=file)


@contextmanager
def _explained(verb: str, path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise ToolError(f"Cannot {verb} {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise ToolError(f"Cannot {verb} {path}: it is not UTF-8 text.") from None


def _locate(ctx: ToolContext, path: str) -> tuple[Path, Access]:
    try:
        target = nofollow.real(ctx.workspace / Path(path).expanduser())
    except (OSError, ValueError, RuntimeError):
        raise ToolError(f"{path!r} is not a path.") from None
    access = ctx.view().access(target)
    if access is Access.PRIVATE and ctx.gate.authority is not Authority.YOLO:
        raise ToolError(f"{path} is in keepat's own home, which is closed to this run.")
    return target, access


def _readable(ctx: ToolContext, path: str, verb: str) -> Path:
    target, access = _locate(ctx, path)
    level = Authority.READ_ONLY if access >= Access.READ else Authority.YOLO
    ctx.gate.require(Need(level, f"{verb} a file outside the workspace", str(target)))
    return target


async def _require_write(
    ctx: ToolContext, target: Path, access: Access, diff: Callable[[], str]
) -> None:
    level = Authority.SAFE if access is Access.WRITE else Authority.YOLO
    action = "write a file" if access is Access.WRITE else "write a file that the sandbox protects"
    need = Need(level, action, "", "diff", always=Grant("write", str(target)), changes=True)
    if not ctx.gate.allows(need):
        need = replace(need, detail=await asyncio.to_thread(diff))
    ctx.gate.require(need)


def _whole(target: Path, limit: int) -> bytes:
    with nofollow.reader(target) as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise ToolError(f"{target.name} is over the limit of {limit // 10**6} MB.")
    return content


def _read_lines(target: Path, first: int, limit: int) -> Outcome:
    kept: list[str] = []
    number, room = 1, MAX_READ
    with io.TextIOWrapper(nofollow.reader(target), "utf-8-sig", "replace") as file:
        while piece := file.readline(room or 1):
            if "\0" in piece:
                raise ToolError(f"{target.name} is not a text file.")
            if not room or (limit and number >= first + limit):
                return Outcome("".join(kept), f"The file goes on, in line {number}.")
            if number >= first:
                kept.append(piece)
                room -= len(piece)
            number += piece.endswith("\n")
    nothing = "The file is empty." if first == 1 else f"The file ends before line {first}."
    return Outcome("".join(kept), "" if kept else nothing)


def _edited(text: str, old: str, new: str) -> str:
    """The model reads every line end as \\n, so its text is given the file's own."""
    as_crlf = [part.replace("\r\n", "\n").replace("\n", "\r\n") for part in (old, new)]
    if "\r\n" in text and as_crlf[0] in text:
        old, new = as_crlf
    if (count := text.count(old)) > 1:
        raise ToolError(f"`old` matches in {count} places. Include more of the text around it.")
    if not count:
        raise ToolError("`old` is not in the file. Read the file, and copy the text exactly.")
    return text.replace(old, new)


def _diff(target: Path, before: str, after: str, note: str = "") -> str:
    old, new = before.splitlines(), after.splitlines()
    if max(len(old), len(new)) > MAX_COMPARED_LINES:
        body = [f"-{line}" for line in old] + [f"+{line}" for line in new]
    else:
        body = list(difflib.unified_diff(old, new, lineterm=""))[2:]
    return "\n".join([f"--- {target}{note}", f"+++ {target}", *body])
