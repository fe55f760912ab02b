"""Runs a page's scripts in Chromium. keepat makes each request for it, under the address rules."""

import asyncio
import base64
import time
from contextlib import suppress
from weakref import WeakKeyDictionary

import httpx
from msgspec.structs import replace

from bot.errors import Refusal
from bot.pages.page import Page
from bot.pages.symptoms import is_still_loading
from bot.readings import Trouble
from bot.tools.gate import NeedsApproval
from bot.tools.web import chromium
from bot.tools.web.chromium import ChromiumError, DevTools, Message
from bot.tools.web.visit import FAILURES, FetchError, Visit

MAX_BROWSERS = 2
SECONDS = 45  # for all of it
SETTLE_SECONDS = 15  # after this, the page is taken as it is
QUIET_SECONDS = 0.5  # with no request and no new text, after which the page counts as drawn
PATIENT_SECONDS = 5  # the same, while it is blank or says "Loading"
MAX_REQUESTS, MAX_AT_ONCE, MAX_BYTES = 400, 8, 60_000_000

_SKIPPED = ("Image", "Media", "Font", "Ping", "Prefetch", "EventSource", "CSPViolationReport")
_OF_THE_WIRE = ("content-encoding", "content-length", "transfer-encoding", "connection", "host")
# A copy of the document with its shadow trees in place, and marks on what the styles hide.
_COPY = """(() => {
  const inert = document.implementation.createHTMLDocument();
  const copy = node => {
    const made = inert.importNode(node, false);
    if (node.nodeType !== Node.ELEMENT_NODE) return made;
    const isHidden = document.body?.contains(node) && getComputedStyle(node).display === "none";
    if (isHidden) made.setAttribute("hidden", "");
    const slotted = node.assignedNodes?.() ?? [];
    const inside = slotted.length ? slotted : (node.shadowRoot ?? node).childNodes;
    for (const child of inside) if (child.nodeName !== "NOSCRIPT") made.append(copy(child));
    return made;
  };
  return [location.href, "<!doctype html>" + copy(document.documentElement).outerHTML];
})()"""
_STATE = "[document.readyState, document.body?.innerText.slice(0, 200000) ?? '']"

_slots: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Semaphore] = WeakKeyDictionary()


async def render(program: str, visit: Visit, page: Page) -> Page:
    async with _slots.setdefault(asyncio.get_running_loop(), asyncio.Semaphore(MAX_BROWSERS)):
        try:
            async with asyncio.timeout(SECONDS), chromium.started(program) as devtools:
                return await _Tab(devtools, visit, page).render()
        except TimeoutError:
            raise FetchError(f"Its scripts did not finish within {SECONDS} s.") from None
        except (ChromiumError, OSError) as error:
            raise FetchError(f"Scripts draw this page, and Chromium failed: {error}") from None


class _Tab:
    def __init__(self, devtools: DevTools, visit: Visit, page: Page) -> None:
        self._devtools, self._visit, self._page = devtools, visit, page
        self._first: Page | None = page  # already downloaded, for the first request
        self._session = ""
        self._requests: set[asyncio.Task[None]] = set()
        self._slots = asyncio.Semaphore(MAX_AT_ONCE)
        self._count, self._bytes, self._active_at = 0, 0, time.monotonic()
        self._failure: FetchError | None = None  # the cause, if the page is not drawn

    async def render(self) -> Page:
        listening = asyncio.create_task(self._devtools.listen(self._on_event))
        drawing = asyncio.create_task(self._draw())
        try:
            await asyncio.wait((listening, drawing), return_when=asyncio.FIRST_COMPLETED)
            if not drawing.done():
                listening.result()
            return drawing.result()
        finally:
            for task in (tasks := [listening, drawing, *self._requests]):
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _draw(self) -> Page:
        call = self._devtools.call
        await call("Fetch.enable")  # for the whole browser, so also for frames and workers
        await call("Browser.setDownloadBehavior", behavior="deny")
        for cookie in self._visit.cookies().jar:
            fields = {"name": cookie.name, "value": cookie.value or "", "path": cookie.path}
            domain = (
                cookie.domain if cookie.domain_specified else cookie.domain.removesuffix(".local")
            )
            with suppress(ChromiumError):
                await call("Storage.setCookies", cookies=[fields | {"domain": domain}])
        target = (await call("Target.createTarget", url="about:blank"))["targetId"]
        attached = await call("Target.attachToTarget", targetId=target, flatten=True)
        self._session = attached["sessionId"]
        await call("Page.enable", self._session)
        await call("Page.navigate", self._session, url=self._page.url)
        if not await self._settle() and self._failure:
            raise self._failure
        url, html = await self._evaluate(_COPY)
        if not url.startswith("http"):
            raise self._failure or FetchError("Its scripts lead to a page that cannot be read.")
        headers = {"content-type": "text/html; charset=utf-8"}
        body = html.encode(errors="replace")
        return replace(self._page, url=url, body=body, headers=headers, is_rendered=True)

    async def _settle(self) -> bool:
        """Whether the page is drawn. Only its text's length is compared, as it may show a clock."""
        deadline, size = time.monotonic() + SETTLE_SECONDS, -1
        while (now := time.monotonic()) < deadline:
            state, text = "loading", ""
            with suppress(ChromiumError):  # it is going to another page
                state, text = await self._evaluate(_STATE)
            if self._requests or state != "complete" or len(text) != size:
                self._active_at, size = now, len(text)
            is_waiting = not text.strip() or is_still_loading(text)
            if now - self._active_at >= (PATIENT_SECONDS if is_waiting else QUIET_SECONDS):
                return not is_waiting
            await asyncio.sleep(0.1)
        return True

    async def _evaluate(self, code: str) -> list[str]:
        reply = await self._devtools.call(
            "Runtime.evaluate", self._session, expression=code, returnByValue=True
        )
        match reply["result"].get("value"):
            case [str(first), str(second)]:
                return [first, second]
        raise ChromiumError("the page could not be read")

    def _on_event(self, name: str, event: Message) -> None:
        if name in ("Fetch.requestPaused", "Page.javascriptDialogOpening"):
            self._active_at = time.monotonic()
            self._requests.add(task := asyncio.create_task(self._answer(event)))
            task.add_done_callback(self._requests.discard)

    async def _answer(self, event: Message) -> None:
        call = self._devtools.call
        with suppress(ChromiumError):  # the page no longer waits for it
            if not (number := event.get("requestId")):
                await call("Page.handleJavaScriptDialog", self._session, accept=False)
            elif page := await self._download(event):
                await call("Fetch.fulfillRequest", requestId=number, **_as_response(page))
            else:
                await call("Fetch.failRequest", requestId=number, errorReason="BlockedByClient")

    async def _download(self, event: Message) -> Page | None:
        asked = event["request"]
        if self._first and event["resourceType"] == "Document":
            page, self._first = self._first, None
            return page
        self._count += 1
        is_over = self._count > MAX_REQUESTS or self._bytes > MAX_BYTES
        if is_over or event["resourceType"] in _SKIPPED:
            return None
        headers = {name.lower(): value for name, value in asked["headers"].items()}
        kept = {name: value for name, value in headers.items() if name not in _OF_THE_WIRE}
        parts = asked.get("postDataEntries", ())
        body = b"".join(base64.b64decode(part.get("bytes", "")) for part in parts)
        try:
            request = self._visit.request(asked["method"], httpx.URL(asked["url"]), kept, body)
            async with self._slots:
                page = await self._visit.send(request, by_script=True)
        except NeedsApproval:
            place = request.url.netloc.decode()
            self._failure = FetchError(
                f"Its scripts need {place}, which `fetch.allow` does not list."
            )
            return None
        except (Refusal, *FAILURES):
            return None
        if page.status >= 500:
            cause = f"Its scripts got HTTP status {page.status} from {request.url.host}."
            self._failure = FetchError(cause, Trouble.DOWN)
        self._bytes += len(page.body)
        return page


def _as_response(page: Page) -> Message:
    pairs = [(name, line) for name, value in page.headers.items() for line in value.splitlines()]
    headers = [{"name": name, "value": value} for name, value in pairs if name not in _OF_THE_WIRE]
    return {
        "responseCode": page.status,
        "responsePhrase": "OK",
        "responseHeaders": headers,
        "body": base64.b64encode(page.body).decode(),
    }
