"""Tells a person that they are needed, outside any chat: on the desktop, by ntfy or by webhook."""

import asyncio
import hashlib
import hmac
import shutil
import sys
from collections.abc import Sequence
from subprocess import DEVNULL, PIPE
lazy import html

import httpx
import msgspec

from bot import http, markup
from bot.chat import Address, Platform, Post, Rejected, TryLater
from bot.config import NotifyTarget

TITLE = "keepat"
TIMEOUT_SECONDS = 15
MAX_DESKTOP_CHARACTERS = 500
MAX_NTFY_BYTES = 4000  # ntfy turns a body of 4,096 bytes into an attachment
_APPLESCRIPT = (
    "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run"
)


class Notify(Platform):
    """A platform whose chat `notify:N` is the Nth target, and in which nobody answers."""

    name = "notify"
    file_limit = 0

    def __init__(self, targets: Sequence[str | NotifyTarget]) -> None:
        self._targets = {str(index): target for index, target in enumerate(targets)}

    def split(self, post: Post) -> Sequence[Post]:
        text = markup.plain(post.text).replace("\0", "").encode(errors="replace").decode()
        return [Post(text, silent=post.silent)]

    async def send(self, address: Address, part: Post, nonce: str) -> str:
        match self._targets.get(address.id):
            case "desktop":
                await _desktop(part)
            case NotifyTarget() as target if target.ntfy:
                await _ntfy(target, part)
            case NotifyTarget() as target if target.webhook:
                await _webhook(target, part, nonce)
            case _:
                raise Rejected("that notify target is no longer in the config")
        return nonce


def _desktop_command(text: str) -> list[str]:
    if sys.platform == "darwin":
        return ["osascript", "-e", _APPLESCRIPT, TITLE, text]
    # notify-send reads backslash escapes in the body, and the desktop reads tags in it.
    body = html.escape(text, quote=False).replace("\\", "\\\\")
    return ["notify-send", f"--app-name={TITLE}", "--", TITLE, body]


async def _desktop(post: Post) -> None:
    command = _desktop_command(markup.shorten(post.text, MAX_DESKTOP_CHARACTERS))
    if not shutil.which(command[0]):
        raise Rejected(f"this machine has no {command[0]}: install it, or add a target to notify")
    try:
        process = await asyncio.create_subprocess_exec(
            *command, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE
        )
    except OSError as failure:
        raise Rejected(f"{command[0]} cannot be run: {failure.strerror}") from None
    try:
        _, stderr = await asyncio.wait_for(process.communicate(), TIMEOUT_SECONDS)
    except TimeoutError:
        raise Rejected(f"{command[0]} did not end within {TIMEOUT_SECONDS} s") from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        reason = markup.shorten(stderr.decode(errors="replace"), 200)
        raise Rejected(f"{command[0]} failed: {reason}")


async def _ntfy(target: NotifyTarget, post: Post) -> None:
    headers = {"Title": TITLE, "Priority": "low" if post.silent else "default"}
    if target.secret:
        headers["Authorization"] = f"Bearer {target.secret}"
    body = post.text.encode()
    if len(body) > MAX_NTFY_BYTES:
        body = (body[:MAX_NTFY_BYTES].decode(errors="ignore") + "…").encode()
    await _post("ntfy", target.ntfy, body, headers)


async def _webhook(target: NotifyTarget, post: Post, nonce: str) -> None:
    body = msgspec.json.encode({"id": nonce, "text": post.text, "silent": post.silent})
    headers = {"Content-Type": "application/json", "Idempotency-Key": nonce}
    if target.secret:
        headers["X-Hub-Signature-256"] = signature(target.secret, body)
    await _post("the notify webhook", target.webhook, body, headers)


def signature(secret: str, body: bytes) -> str:
    """Sign a body as GitHub signs its webhooks, so that any receiver of those can check it."""
    return "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()


async def _post(name: str, url: str, body: bytes, headers: dict[str, str]) -> None:
    """An error never repeats the URL, which is often the only secret."""
    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            http.client(TIMEOUT_SECONDS) as client,
            client.stream("POST", url, content=body, headers=headers) as response,
        ):
            status, wait = response.status_code, response.headers.get("Retry-After", "")
    except httpx.InvalidURL, httpx.UnsupportedProtocol, httpx.LocalProtocolError, UnicodeError:
        raise Rejected(f"{name} needs a full https:// URL, and a secret in plain ASCII") from None
    except (httpx.HTTPError, TimeoutError) as failure:
        raise TryLater(f"{name} cannot be reached ({type(failure).__name__})") from None
    if status in (408, 429) or status >= 500:
        raise TryLater(f"{name} answered {status}", float(wait) if wait.isdecimal() else None)
    if status >= 300:
        raise Rejected(f"{name} answered {status}: check its URL and secret")
