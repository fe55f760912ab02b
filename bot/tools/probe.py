"""Reads a probe's URL or command, as text that changes only when the content does."""

import asyncio
import json
import re
from contextlib import suppress
from ipaddress import ip_address
from typing import Any

from msgspec import Struct

from bot.addresses import AllowList
from bot.authority import Exposure
from bot.config import Config
from bot.diff import digest_of
from bot.errors import Refusal
from bot.tools.context import ToolContext
from bot.tools.grants import host_grant
from bot.tools.sandbox_hints import NO_ROUTE
from bot.tools.shell import ShellCommand, exposure_of
from bot.tools.tool import ToolError
from bot.tools.web import extract
from bot.tools.web.extract import Page
from bot.workspace.errors import WorkspaceError
from bot.workspace.process import ProcessResult

MAX_CHARACTERS = 50_000  # any further text is compared by its digest
COMMAND_SECONDS = 60
MAX_SELECT_CHARACTERS = 500

_OFFLINE = re.compile(
    rf"{NO_ROUTE.pattern}|(?:could(?: not|n't)|unable to|failed to) connect|no route to host"
    r"|dial tcp"
    r"|connection (?:refused|timed out|reset)|connection to the server .{0,200} was refused"
    r"|\bECONNREFUSED\b",
    re.IGNORECASE,
)
_URL = re.compile(r"https?://", re.IGNORECASE)
_JSON_START = re.compile(r"^\s?[\[{]", re.MULTILINE)


class ProbeError(ToolError):
    """The probe cannot be read. This must never be taken for "nothing changed"."""


class Reading(Struct, frozen=True):
    text: str
    is_error: bool = False  # the page has an error status, or the command failed
    exposure: Exposure = Exposure.OUTSIDE
    digest: str = ""  # of all the bytes that were read


def is_url(target: str) -> bool:
    return bool(_URL.match(target.strip()))


def is_plainly_private(config: Config, url: str) -> bool:
    """Whether the URL, without a DNS lookup, is a private address that the config omits."""
    host, _, port = host_grant(url).subject.rpartition(":")
    try:
        address = ip_address("127.0.0.1" if host == "localhost" else host.strip("[]"))
    except ValueError:
        return False
    return not AllowList(config.fetch.allow).allows(host.strip("[]"), int(port), [address])


def check_select(select: str) -> None:
    import cssselect
    import jmespath

    if len(select) <= MAX_SELECT_CHARACTERS:
        with suppress(cssselect.SelectorError, RecursionError):
            cssselect.HTMLTranslator().css_to_xpath(select)
            return
        with suppress(ValueError, RecursionError):
            jmespath.compile(select)
            return
    cause = f"{select[:MAX_SELECT_CHARACTERS]} is neither a CSS selector nor a JMESPath."
    raise Refusal(cause, "--select .price, or --select jobs[0].status")


async def read_probe(
    ctx: ToolContext, target: str, select: str = "", *, outside: bool = False, network: bool = False
) -> Reading:
    """`outside` and `network` ask for those, as the shell tool's do."""
    target, exposure = target.strip(), Exposure.OUTSIDE
    try:
        if is_url(target):
            page, status = await _download(ctx, target)
        else:
            command = ShellCommand(ctx, target, COMMAND_SECONDS, is_probe=True)
            result = await command.unattended(outside=outside, network=network)
            page, status, exposure = *_page_of(result), exposure_of(result)
        text = await asyncio.to_thread(_selected_text if select else _all_text, page, select)
    except (ToolError, WorkspaceError) as error:
        raise ProbeError(str(error)) from None
    if text is None:
        raise ProbeError(f"Nothing matches {select}{f' ({status})' if status else ''}.")
    text = ctx.services.secrets.redact(f"{status}\n{text}".strip("\n"))
    if rest := text[MAX_CHARACTERS:]:
        digest = digest_of(rest.encode(errors="replace"))
        text = f"{text[:MAX_CHARACTERS]}\n[{len(rest):,} more characters, digest {digest}]"
    return Reading(text, bool(status), exposure, digest_of(page.body))


async def _download(ctx: ToolContext, url: str) -> tuple[Page, str]:
    page = await ctx.download(url)
    if page.status >= 500 or page.status == 429:
        raise ProbeError(f"{url} answered with HTTP status {page.status}.")
    return page, "" if page.status == 200 else f"HTTP status {page.status}"


def _page_of(result: ProcessResult) -> tuple[Page, str]:
    tail = result.output[-4000:].strip()
    if result.stopped:
        raise ProbeError(f"The command {result.stopped}.")
    if result.status in (126, 127) or (result.status and tail.startswith("bwrap: ")):
        raise ProbeError(f"The command cannot run: {tail[-300:] or f'exit status {result.status}'}")
    if result.status and (found := _OFFLINE.search(tail)):
        line = tail[tail.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
        raise ProbeError(f"The command cannot connect: {line[:300]}")
    page = Page("", 200, "text/plain", "utf-8", result.output.encode())
    return page, f"exit status {result.status}" if result.status else ""


def _all_text(page: Page, _: str) -> str:
    kind = extract.page_type(page)
    if kind == "binary":
        return f"{len(page.body):,} bytes, digest {digest_of(page.body)}"
    text = extract.whole_text(page)
    if kind == "text" and _JSON_START.match(text):
        with suppress(ValueError, RecursionError):
            return _format_json(json.loads(text))
    return "\n".join(line.rstrip() for line in text.splitlines())


def _selected_text(page: Page, select: str) -> str | None:
    if extract.page_type(page) == "text":
        text = extract.whole_text(page)
        # A command may print a warning before or after its JSON.
        starts = [] if text.lstrip().startswith("<") else list(_JSON_START.finditer(text[:10_000]))
        for start in starts:
            try:
                document, _ = json.JSONDecoder().raw_decode(text, start.end() - 1)
            except (ValueError, RecursionError):
                continue
            return _by_jmespath(document, select)
    return _by_css(page, select)


def _by_jmespath(document: Any, select: str) -> str | None:
    import jmespath

    try:
        found = jmespath.search(select, document)
    except (ValueError, TypeError) as error:
        cause = f"The answer is JSON, and {select} does not work as a JMESPath: {error}"
        raise ProbeError(cause) from None
    if found is None:
        # A field that is there and null is a value: a CI run's conclusion, until it ends.
        outer, _, key = select.strip().rpartition(".")
        with suppress(ValueError):
            parent = jmespath.search(outer or "@", document)
            return "null" if isinstance(parent, dict) and key in parent else None
        return None
    return found if isinstance(found, str) else _format_json(found)


def _by_css(page: Page, select: str) -> str | None:
    import cssselect
    from lxml import etree

    root = extract.tree(page)
    translator = cssselect.HTMLTranslator if root.tag == "html" else cssselect.GenericTranslator
    try:
        found = root.xpath(translator().css_to_xpath(select))
    except (cssselect.SelectorError, etree.XPathError):
        raise ProbeError(f"The answer is not JSON, and {select} is not a CSS selector.") from None
    texts = [extract.visible_text(node) or node.get("content", "") for node in found]
    return "\n".join(texts) if found else None


def _format_json(value: Any) -> str:
    text = json.dumps(value, indent=1, sort_keys=True, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can spell half a surrogate pair
