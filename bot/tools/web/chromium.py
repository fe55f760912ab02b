"""Starts the machine's Chromium with no network of its own, and talks to it over DevTools."""

import asyncio
import itertools
import json
import os
import shutil
import signal
import socket
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

PROGRAMS = (
    *("chromium-headless-shell", "chrome-headless-shell", "chromium", "chromium-browser"),
    *("google-chrome", "google-chrome-stable", "brave-browser", "microsoft-edge"),
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
)
HOW_TO_GET = (
    "Install it: `sudo apt install chromium-headless-shell` on Debian, `sudo dnf install chromium`"
    " on Fedora, or Google Chrome on Ubuntu and macOS. No restart is needed."
)
MAX_MESSAGE_BYTES = 30_000_000

_FLAGS = (
    *("--headless", "--remote-debugging-pipe", "--no-first-run", "--disable-gpu", "--mute-audio"),
    *("--disable-extensions", "--disable-background-networking", "--disable-component-update"),
    *("--disable-sync", "--disable-breakpad", "--disable-dev-shm-usage", "--use-mock-keychain"),
    *("--password-store=basic", "--window-size=1280,2000", "--js-flags=--max-old-space-size=512"),
    "--blink-settings=imagesEnabled=false",
    # keepat answers its requests. Whatever else it tries, such as a WebSocket or WebRTC, has to go
    # through a proxy that does not exist.
    *("--proxy-server=http://nowhere.invalid", "--proxy-bypass-list=<-loopback>", "--disable-quic"),
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-features=MediaRouter,WebRtcHideLocalIpsWithMdns",
)
# Chromium reads descriptor 3 and writes to 4. It exits when they close, however keepat ends.
_LAUNCHER = 'exec nice -n 10 "$@" 3<&0 4>&0 </dev/null'

Message = dict[str, Any]


class ChromiumError(Exception):
    """It refused a command, or has exited."""


def find() -> str | None:
    return next(filter(None, map(shutil.which, PROGRAMS)), None)


class DevTools:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self._writer = reader, writer
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Message]] = {}

    async def call(self, method: str, session: str = "", /, **params: object) -> Message:
        number = next(self._numbers)
        message = {"id": number, "method": method, "params": params}
        self._waiting[number] = answer = asyncio.get_running_loop().create_future()
        message |= {"sessionId": session} if session else {}
        self._writer.write(json.dumps(message).encode() + b"\0")
        if "error" in (reply := await answer):
            raise ChromiumError(reply["error"].get("message", ""))
        result: Message = reply["result"]
        return result

    async def listen(self, on_event: Callable[[str, Message], None]) -> None:
        """Deliver answers and events, until cancelled."""
        while True:
            try:
                message = json.loads((await self._reader.readuntil(b"\0"))[:-1])
            except asyncio.LimitOverrunError:
                raise ChromiumError("the page is too large") from None
            except EOFError, OSError:
                raise ChromiumError("it exited") from None
            if "id" not in message:
                on_event(message["method"], message.get("params", {}))
            elif not (answer := self._waiting.pop(message["id"])).done():
                answer.set_result(message)


@asynccontextmanager
async def started(program: str) -> AsyncIterator[DevTools]:
    """A browser with an empty profile. It is killed on leaving, with all its processes."""
    folder = Path(tempfile.mkdtemp(prefix="keepat-chromium-"))
    ours, theirs = socket.socketpair()
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []  # its sandbox refuses to run as root
    try:
        with theirs, (folder / "log").open("wb") as log:
            process = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", _LAUNCHER, "sh", program, *_FLAGS, *as_root),
                f"--user-data-dir={folder}/profile",
                stdin=theirs.fileno(),
                stdout=log,
                stderr=log,
                env={"PATH": f"{os.environ.get('PATH', '')}:{os.defpath}"}
                | dict.fromkeys(("HOME", "TMPDIR"), str(folder)),
                start_new_session=True,
            )
        try:
            reader, writer = await asyncio.open_connection(sock=ours, limit=MAX_MESSAGE_BYTES)
            try:
                yield DevTools(reader, writer)
            except ChromiumError as error:
                raise ChromiumError(_fatal_line(folder / "log") or str(error)) from None
            finally:
                writer.transport.abort()
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()
    finally:
        await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)


def _fatal_line(log: Path) -> str:
    with log.open(errors="replace") as lines:
        head = lines.read(20_000).splitlines()
    fatal = (line for line in head if "FATAL" in line or "sandbox" in line or "not found" in line)
    return next(fatal, "").rpartition("] ")[2][:300]
