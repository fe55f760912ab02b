"""A site whose page a test can change, and a bot with no model that may fetch from it."""

import asyncio

import pytest
from aiohttp import web

from tests.rig.server import LoopbackServer


class Site(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.body, self.status, self.headers = "<p>Open today", 200, {}
        self.media_type = "text/html"
        self.requests, self.in_flight, self.most_in_flight = [], 0, 0
        self.may_answer = asyncio.Event()
        self.may_answer.set()
        self.app.router.add_get("/{path:.*}", self._serve)

    async def _serve(self, request):
        """The body and the status may be functions of the request's number."""
        self.requests.append(request)
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        await self.may_answer.wait()
        self.in_flight -= 1
        body, status = (
            each(len(self.requests)) if callable(each) else each
            for each in (self.body, self.status)
        )
        if request.headers.get("If-None-Match", "") == self.headers.get("ETag"):
            return web.Response(status=304)
        headers = self.headers | {"Content-Type": f"{self.media_type}; charset=utf-8"}
        return web.Response(body=body.encode(), status=status, headers=headers)


async def _site(world):
    world.settings["fetch"] = {"allow": ["127.0.0.1"]}
    async with Site() as made:
        yield made
        made.may_answer.set()


site, other_site = (pytest.fixture(_site, name=name) for name in ("site", "other_site"))
