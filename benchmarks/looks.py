"""What one look at an unchanged page costs, beside changedetection.io.

    cd "$PEERS_DIR" && python3 -m venv changedetection
    changedetection/bin/pip install changedetection.io==0.60.10
    unshare -n sh -c 'ip link set lo up && exec python -m benchmarks.looks'

Each program, on its defaults, watches 100 shop pages of about 100 KB every 10 s. The visible text
never changes. `same` pages repeat their bytes, `nonce` pages differ in a script at each load, and
`etag` pages answer 304 to a client that asks. `class` pages differ in a class name, so that keepat
too has to parse each load. Without $PEERS_DIR only keepat is measured.
"""

import argparse
import asyncio
import json
import os
import socket
from pathlib import Path

import aiohttp
from aiohttp import web

from benchmarks.harness import Keepat, Program, print_table, stand_ins
from tests.rig import until
from tests.rig.server import LoopbackServer

WATCHES, PERIOD = 100, 10
KINDS = ("same", "nonce", "etag", "class")
MEASURES = ("CPU a look, ms", "Written a look, KB", "Downloaded a look, KB", "Memory, MB")
ITEMS = "".join(
    f'<li class="item"><a href="/item/{n}"><img src="/{n}.jpg" alt=""><h3>Item {n}</h3></a>'
    f'<p>A short description of item {n}, in stock.</p><span class="price">{n}.99</span></li>'
    for n in range(600)
)


class Shop(LoopbackServer):
    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind, self.looks, self.sent = kind, 0, 0
        self.app.router.add_get("/{page}", self._serve)

    async def _serve(self, request: web.Request) -> web.Response:
        self.looks += 1
        headers = {"ETag": '"one"'} if self.kind == "etag" else {}
        nonce, name = (self.looks * (self.kind == kind) for kind in ("nonce", "class"))
        page = (
            f"<html><head><script>var n={nonce}</script></head><body class=c{name}>"
            f"<h1>{request.path}</h1><ul>{ITEMS}</ul></body></html>"
        )
        if headers and request.headers.get("If-None-Match") == '"one"':
            response = web.Response(status=304, headers=headers)
        else:
            response = web.Response(text=page, content_type="text/html", headers=headers)
        await response.prepare(request)
        await response.write_eof()
        self.sent += response.body_length  # with the head
        return response


async def start_keepat(place: tuple, urls: list[str]) -> Program:
    bot = Keepat(*place)
    bot.settings = {}  # like the peer, it has no chat platform
    bot.configure(timezone="UTC")
    bot.launch()
    await asyncio.sleep(2)
    for number, url in enumerate(urls):
        seconds = f"{number % PERIOD}-59/{PERIOD} * * * * *"
        status, printed = await bot.shell("watch", "--cron", seconds, "--probe", url)
        assert status == 0, printed
    return bot


async def start_peer(place: tuple, urls: list[str]) -> Program:
    home, telegram, _ = place
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # With a store in place it adds no sample watches, which would point at other hosts.
    store = {"watching": {}, "settings": {"application": {"api_access_token_enabled": False}}}
    (home / "changedetection.json").write_text(json.dumps(store))
    program = Path(os.environ["PEERS_DIR"], "changedetection/bin/changedetection.io")
    argv = [str(program), "-d", str(home), "-h", "127.0.0.1", "-p", str(port), "-l", "ERROR"]
    flags = dict.fromkeys(("DISABLE_VERSION_CHECK", "ALLOW_IANA_RESTRICTED_ADDRESSES"), "true")
    peer = Program(argv, flags | {"HOME": str(home)}, home, telegram)
    peer.launch()
    await until(lambda: _is_listening(port), 120, "the peer")
    period = {"time_between_check_use_default": False, "time_between_check": {"seconds": PERIOD}}
    async with aiohttp.ClientSession(
        headers={"x-api-key": "unused"}, raise_for_status=True
    ) as http:
        for url in urls:
            async with http.post(
                f"http://127.0.0.1:{port}/api/v1/watch", json={"url": url} | period
            ):
                pass
    return peer


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


async def measure(start, kind: str, seconds: int) -> list[float]:
    """The share of the due looks that were made, then each of `MEASURES`."""
    async with Shop(kind) as shop, stand_ins() as place:
        program = await start(place, [f"{shop.url}/page{n}" for n in range(WATCHES)])

        def totals() -> list[float]:
            written = sum(each.io_counters().write_bytes for each in program.family())
            return [shop.looks, 1000 * program.cpu(), written / 1000, shop.sent / 1000]

        try:
            await asyncio.sleep(2 * PERIOD)
            before = totals()
            await asyncio.sleep(seconds)
            looks, *used = (now - then for now, then in zip(totals(), before, strict=True))
            share = looks / (seconds / PERIOD * WATCHES)
            return [100 * share, *(each / looks for each in used), program.memory()]
        finally:
            await program.kill()


async def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pages", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument("--seconds", type=int, default=60, help="keepat writes once in 50")
    options, rows = parser.parse_args(), []
    for kind in options.pages:
        ours = await measure(start_keepat, kind, options.seconds)
        has_peer = "PEERS_DIR" in os.environ
        theirs = await measure(start_peer, kind, options.seconds) if has_peer else [0] * len(ours)
        rows.append((kind, "Looks made, % of those due", ours[0], theirs[0] or "", ""))
        for name, our, their in zip(MEASURES, ours[1:], theirs[1:], strict=True):
            rows.append(
                (kind, name, our, their or "", f"{their / our:.1f}x" if our and their else "")
            )
    print_table(["Pages", "", "keepat", "changedetection.io", "Ratio"], rows)


if __name__ == "__main__":
    asyncio.run(main())
