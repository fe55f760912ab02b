"""A model client that talks to stand-ins, and a short way to ask it."""

from contextlib import AsyncExitStack

import pytest

from bot.config import CoreConfig, ModelConfig
from bot.models.catalog import Catalog
from bot.models.client import ModelClient
from bot.models.messages import Message, Request, ToolSpec
from tests.rig import FakeAnthropic, FakeModel, FakeResponses

SHELL = ToolSpec("shell", "Run a command.", {"type": "object", "properties": {}})


class Bench:
    """`settings` outlives the clients made here, as the store outlives a process."""

    def __init__(self, stack):
        self.stack = stack
        self.settings = {}
        self.shown = []
        self.time = 0

    async def serve(self, kind=FakeModel, *script, **options):
        return await self.stack.enter_async_context(kind(*script, **options))

    def model(self, server, name="scripted", **options):
        options = {"provider": server.provider, "base_url": server.base_url} | options
        return ModelConfig(name=name, **options)

    def start(self, model=None, timeout=30, **config):
        self.client = ModelClient(
            CoreConfig(model=model, **config),
            Catalog(lambda key: self.settings.get(key, ""), self.settings.__setitem__),
            timeout=timeout,
            now=lambda: self.time,
        )
        self.stack.push_async_callback(self.client.aclose)
        return self.client

    async def open(self, kind=FakeModel, *script, timeout=30, **options):
        server = await self.serve(kind, *script)
        self.start(self.model(server, **options), timeout)
        return server

    async def ask(self, *history, system="Be brief.", model=""):
        messages = [Message("user", m) if isinstance(m, str) else m for m in history or ["hi"]]
        request = Request(system, tuple(messages), (SHELL,))
        return await self.client.complete(self.client.choose(model), request, self.shown.append)

    def answered(self, reply):
        """A reply, and a result for each of its calls."""
        results = [Message("tool", "done", call_id=call.id) for call in reply.message.calls]
        return [reply.message, *results]


@pytest.fixture
async def bench():
    async with AsyncExitStack() as stack:
        yield Bench(stack)


@pytest.fixture(params=[FakeModel, FakeAnthropic, FakeResponses])
def kind(request):
    return request.param
