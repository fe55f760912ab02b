"""The requests of one fetch, which follow redirects and share cookies."""

import asyncio
import errno
import socket
import zlib
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import httpx

from bot.authority import Authority
from bot.errors import Refusal
from bot.pages.page import Page
from bot.readings import Trouble, Version
from bot.tools import download
from bot.tools.context import ToolContext
from bot.tools.tool import ToolError

MAX_REDIRECTS = 10
TIMEOUT_SECONDS = 30
FAILURES = (httpx.HTTPError, httpx.InvalidURL, OSError, UnicodeError, zlib.error)

_HEADERS = {"user-agent": "Mozilla/5.0 (compatible; keepat)", "accept": "*/*"}
_REDIRECTS = (301, 302, 303, 307, 308)
_parsed = lru_cache(256)(httpx.URL)


class FetchError(ToolError):
    def __init__(self, cause: str, trouble: Trouble = Trouble.BLIND) -> None:
        super().__init__(cause)
        self.trouble = trouble


class Visit:
    """Its cookies end with it. The user's `headers` go only to the site of its `url`."""

    def __init__(self, ctx: ToolContext, url: str, headers: Mapping[str, str] = {}) -> None:
        self._ctx, self.url = ctx, url
        self._headers = {name.lower(): value for name, value in headers.items()}
        self._with_cookies: list[tuple[httpx.Request, Page]] = []

    async def get(self, url: str, known: Version = Version()) -> Page:
        """Follow redirects. The status is 304 if the page still has the `known` version."""
        trouble = Trouble.DOWN
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                target = _parsed(url)
                for _ in range(MAX_REDIRECTS + 1):
                    page = await self._get_one(target, known)
                    if page.status not in _REDIRECTS or "location" not in page.headers:
                        return page
                    target = target.join(page.headers["location"])
            raise Refusal(f"more than {MAX_REDIRECTS} redirects")
        except TimeoutError:
            cause = f"no whole answer in {TIMEOUT_SECONDS} s"
        except Refusal as refusal:
            cause, trouble = refusal.cause, Trouble.BLIND
        except FAILURES as error:
            is_unresolved = isinstance(error, socket.gaierror)
            cause = "could not resolve the host" if is_unresolved else _in_words(error)
            trouble = Trouble.PASSING if _is_offline(error) else trouble
        raise FetchError(f"Cannot fetch {self.url}: {cause.rstrip('.')}.", trouble)

    def request(
        self, method: str, url: httpx.URL, headers: Mapping[str, str], body: bytes = b""
    ) -> httpx.Request:
        own = self._headers if self._headers and self._is_own_site(url) else {}
        merged = {**_HEADERS, **headers, **own, "accept-encoding": "gzip"}
        lines = {b"host": url.netloc} | {name.encode(): v.encode() for name, v in merged.items()}
        if body or method not in ("GET", "HEAD"):
            lines[b"content-length"] = b"%d" % len(body)
        # With `content=`, httpx would add those two headers, at thrice the cost.
        request = httpx.Request(
            method, url, headers=[*lines.items()], stream=httpx.ByteStream(body)
        )
        if url.userinfo:
            return next(httpx.BasicAuth(url.username, url.password).auth_flow(request))
        return request

    async def send(self, request: httpx.Request, *, by_script: bool = False) -> Page:
        """A page's scripts may reach a private address only if it is allowed by name."""
        ctx, gate = self._ctx, self._ctx.gate
        if (network := ctx.processes.network) and await ctx.is_served_inside(self.url):
            if request.url.netloc == _parsed(self.url).netloc:
                return await download.send_inside(request, network)
            if not by_script:
                raise Refusal(f"it redirects to {request.url}")
        if by_script and not self._is_own_site(request.url):
            gate = replace(gate, authority=Authority.READ_ONLY)
        return await ctx.services.web().send(request, gate, self.url)

    def cookies(self) -> httpx.Cookies:
        """They are parsed only when they are needed, which for most pages is never."""
        jar = httpx.Cookies()
        for request, page in self._with_cookies:
            lines = [(b"set-cookie", each.encode()) for each in page.cookies]
            jar.extract_cookies(httpx.Response(page.status, headers=lines, request=request))
        return jar

    def _is_own_site(self, url: httpx.URL) -> bool:
        start = _parsed(self.url)
        return url.netloc == start.netloc and url.scheme in (start.scheme, "https")

    async def _get_one(self, url: httpx.URL, known: Version) -> Page:
        asks = {"if-none-match": known.etag, "if-modified-since": known.modified}
        is_known = bool(known.url) and known.url == str(url)
        request = self.request("GET", url, {name: v for name, v in asks.items() if v and is_known})
        if self._with_cookies:
            given = request.headers.pop("cookie", None)
            self.cookies().set_cookie_header(request)
            if given:
                request.headers["cookie"] = f"{given}; {request.headers.get('cookie', '')}"
        if (page := await self.send(request)).cookies:
            self._with_cookies.append((request, page))
        return page


def _causes(error: BaseException | None) -> list[BaseException]:
    inner = error.exceptions[0] if isinstance(error, BaseExceptionGroup) else None
    return [error, *_causes(inner or error.__cause__ or error.__context__)] if error else []


def _is_offline(error: BaseException) -> bool:
    numbers = {each.errno for each in _causes(error) if isinstance(each, OSError)}
    return not numbers.isdisjoint((socket.EAI_AGAIN, errno.ENETUNREACH, errno.ENETDOWN))


def _in_words(error: BaseException) -> str:
    if isinstance(error, httpx.ConnectTimeout):
        return f"no connection in {download.CONNECT_SECONDS} s"
    return str(error) or "the connection broke"
