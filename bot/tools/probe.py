"""Reads a probe's URL or command, as content that changes only when what a person sees does."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from ipaddress import ip_address
lazy from email.utils import parsedate_to_datetime

from msgspec.structs import replace

from bot import child_process
from bot.addresses import AllowList
from bot.config import Config
from bot.diff import digest_of
from bot.errors import Refusal
from bot.pages import extract, fingerprint
from bot.pages.aspects import Extract
from bot.pages.page import Page
from bot.readings import Content, Reading, Trouble, Version, View
from bot.secrets import Secrets
from bot.tools.context import ToolContext
from bot.tools.grants import endpoint
from bot.tools.sandbox_hints import NO_ROUTE, hint_for
from bot.tools.shell import ShellCommand, exposure_of
from bot.tools.tool import ToolError
from bot.workspace.errors import WorkspaceError
from bot.workspace.process import ProcessResult, as_seen
lazy from bot.tools.web.reader import read_page
lazy from bot.tools.web.visit import FetchError, Visit

COMMAND_SECONDS = 60
SMALL_CHARACTERS = 20_000  # up to this size, reading in place is faster than starting a child
MAX_RETRY_AFTER = 86400
MISSING = (404, 410)

_OFFLINE = re.compile(
    rf"{NO_ROUTE.pattern}|(?:could(?: not|n't)|unable to|failed to) connect|no route to host"
    r"|dial tcp"
    r"|connection (?:refused|timed out|reset)|connection to the server .{0,200} was refused"
    r"|\bECONNREFUSED\b",
    re.IGNORECASE,
)


class ProbeError(ToolError):
    """The probe cannot be read. This must never be taken for "nothing changed"."""

    def __init__(
        self, cause: str, trouble: Trouble = Trouble.BLIND, retry_after: float = 0
    ) -> None:
        super().__init__(cause)
        self.trouble, self.retry_after = trouble, retry_after


class Confined(ProbeError):
    """The command failed because it needs something that the sandbox hides."""


def is_plainly_private(config: Config, url: str) -> bool:
    """Whether the URL, without a DNS lookup, is a private address that the config omits."""
    host, port = endpoint(url)
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host)
    except ValueError:
        return False
    return not AllowList(config.fetch.allow).allows(host, port, [address])


async def read_url(
    ctx: ToolContext,
    url: str,
    view: View = View(),
    headers: Mapping[str, str] = {},
    known: Version = Version(),
) -> Reading:
    visit, secrets = Visit(ctx, url, headers), ctx.services.secrets
    secrets = secrets.plus(_secret_parts(headers)) if headers else secrets
    try:
        page = first = await visit.get(url, known)
        if page.status == 304 and known.url:
            return Reading(Content(""), version=known, is_known=True)
        if page.status < 300 and (same := _unchanged(page, known)):
            return Reading(Content(""), version=same, is_known=True)
        if page.status < 300:
            read = partial(extract.for_probe, view=view)
            page, found = await read_page(visit, page, read, in_background=True)
    except FetchError as error:
        raise ProbeError(secrets.redact(error.cause), error.trouble) from None
    if page.status in MISSING:  # its text is left out, since that often has an id or a time
        return Reading(Content(f"HTTP status {page.status}", is_missing=True), is_error=True)
    if page.status >= 300:
        raise _refused(url, page)
    if not (page.body.strip() or page.status == 204 or page.media_type == "text/plain"):
        raise ProbeError("The page is blank.")
    content = _checked(found, secrets)
    # What a page's scripts draw, or what it refreshes to, can change while its own bytes do not.
    version = _version(page, found.has_skeleton) if page is first else Version()
    return Reading(content, version=version, digest=version.body)


def _unchanged(page: Page, known: Version) -> Version | None:
    """The page's version, if it is sure to read as the known one did."""
    if not known.body:
        return None
    if (version := _version(page)).body == known.body:
        return replace(version, skeleton=known.skeleton)
    if known.skeleton and len(page.body) <= fingerprint.MAX_BYTES:
        is_same = fingerprint.digest(fingerprint.skeleton(page.body)) == known.skeleton
        # Keeping the old digest spares the store a new one at each look.
        return replace(version, body=known.body, skeleton=known.skeleton) if is_same else None
    return None


def _version(page: Page, has_skeleton: bool = False) -> Version:
    """A file can change twice within the second that `Last-Modified` names."""
    etag, modified = page.headers.get("etag", ""), page.headers.get("last-modified", "")
    if etag or (modified and _seconds_between(modified, page.headers.get("date", "")) < 60):
        modified = ""
    skeleton = fingerprint.digest(fingerprint.skeleton(page.body)) if has_skeleton else ""
    url = page.url if etag or modified else ""
    return Version(url, etag, modified, fingerprint.digest(page.body), skeleton)


def _seconds_between(earlier: str, later: str) -> float:
    """Of two HTTP dates, of which an empty one means now. It is 0 if one cannot be read."""
    with suppress(ValueError, OverflowError):
        start, end = (
            parsedate_to_datetime(each).timestamp() if each else time.time()
            for each in (earlier, later)
        )
        return end - start
    return 0


def _refused(url: str, page: Page) -> ProbeError:
    status, wait = page.status, page.headers.get("retry-after", "").strip()
    seconds = (
        float(wait) if wait.isdecimal() else _seconds_between(page.headers.get("date", ""), wait)
    )
    retry_after = min(max(seconds, 0), MAX_RETRY_AFTER) if wait else 0
    trouble = Trouble.DOWN if status >= 500 else Trouble.PASSING if status == 429 else Trouble.BLIND
    meaning = {
        401: ": it wants a login, which --header can give",
        403: ": it blocks keepat, or wants a login",
        429: ": it wants fewer requests",
    }
    cause = f"{url} answered with HTTP status {status}{meaning.get(status, '')}."
    return ProbeError(cause, trouble, retry_after)


def _secret_parts(headers: Mapping[str, str]) -> set[str]:
    """A page may repeat a header's value, or the token in it."""
    usual = ("accept", "accept-language", "content-type", "origin", "referer")
    values = [value for name, value in headers.items() if name.lower() not in usual]
    tokens = [
        part for value in values for part in re.split(r"[\s;=]+", value) if not part.isalpha()
    ]
    return {each for each in (*values, *tokens) if len(each) >= 6}


async def read_command(
    ctx: ToolContext,
    line: str,
    view: View = View(),
    *,
    outside: bool = False,
    network: bool = False,
) -> Reading:
    """`outside` and `network` ask for those, as the shell tool's do."""
    try:
        await ctx.workspace.create()
        command = ShellCommand(ctx, line, COMMAND_SECONDS, is_probe=True)
        result = await command.unattended(outside=outside, network=network)
    except (ToolError, WorkspaceError) as error:
        raise ProbeError(str(error)) from None
    is_confined = result.status and (result.refused or not result.was_online)
    if is_confined and _is_sandbox_to_blame(
        await hint_for(ctx, line, result, True, network), result
    ):
        last = result.output.strip().rpartition("\n")[2][:300]
        raise Confined(f"The command fails in the sandbox: {last}")
    _require_output(result)
    status = f"exit status {result.status}" if result.status else ""
    try:
        content = await narrow_text(ctx, as_seen(result.output), view)
    except ProbeError as error:
        raise ProbeError(f"{error} ({status})" if status else str(error)) from None
    content = replace(content, text=f"{status}\n{content.text}".strip("\n"))
    digest = digest_of(result.output.encode())
    return Reading(content, bool(status), exposure_of(result), digest=digest)


def _is_sandbox_to_blame(hint: str, result: ProcessResult) -> bool:
    """A refused write does not count, since a probe should never write."""
    return bool(hint) and "read-only file system" not in result.output[-4000:].lower()


def _require_output(result: ProcessResult) -> None:
    tail = result.output[-4000:].strip()
    if result.stopped:
        raise ProbeError(f"The command {result.stopped}.")
    if result.status in (126, 127) or (result.status and tail.startswith("bwrap: ")):
        raise ProbeError(f"The command cannot run: {tail[-300:] or f'exit status {result.status}'}")
    if result.status and (found := _OFFLINE.search(tail)):
        line = tail[tail.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
        trouble = Trouble.PASSING if NO_ROUTE.search(line) else Trouble.DOWN
        raise ProbeError(f"The command cannot connect: {line[:300]}", trouble)


async def narrow_text(ctx: ToolContext, text: str, view: View) -> Content:
    """The part of a command's or a tool's output that the view picks."""
    is_simple = not view.select or (
        text.lstrip()[:1] in "[{" and re.fullmatch(r"[\w.]+", view.select)
    )
    try:
        if len(text) <= SMALL_CHARACTERS and is_simple:
            found = extract.from_text(text, view)
        else:
            found = await child_process.call(extract.from_text, text, view, in_background=True)
    except Refusal as refusal:
        raise ProbeError(refusal.cause) from None
    return _checked(found, ctx.services.secrets)


def _checked(found: Extract, secrets: Secrets) -> Content:
    if found.problem:
        raise ProbeError(secrets.redact(found.problem.strip()))
    # JSON can spell half a surrogate pair, which cannot be stored.
    return found.content.cleaned(
        lambda text: secrets.redact(text).encode(errors="replace").decode()
    )
