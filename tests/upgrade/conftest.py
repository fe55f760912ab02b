"""A home that keepat 0.1.0 left behind, for today's code to open. make_home.py made it.

These tests use only what a person or a script can see, so that they outlast any change inside.
"""

import copy
import itertools

import pytest

from tests.rig.telegram import Message
from tests.upgrade import archive
from tests.upgrade.surroundings import SETTINGS, Pages, script


class OldHome:
    def __init__(self, world, pages, mirror):
        self.world, self.pages, self.mirror = world, pages, mirror
        self.folder = world.workspace.parent.resolve()
        real = archive.places(
            self.folder, telegram=world.telegram, model=world.model, pages=pages, mirror=mirror
        )
        self.facts = archive.unpack(self.folder, real)
        self._sent = {fields["id"]: Message(**fields) for fields in self.facts["messages"]}
        world.telegram.messages += copy.deepcopy(list(self._sent.values()))
        world.telegram._ids = itertools.count(10_000)  # Telegram never uses an id again
        world.telegram.restart_update_ids(20_000)
        world.model.script = script(pages, mirror)
        world.clock.advance(self.facts["now"] - world.clock.now())

    async def start(self, **settings):
        await self.world.start(**SETTINGS | settings)

    def sent(self, name):
        """A message with the text and buttons that the release gave it."""
        return self._sent[self.facts["cards"][name]]

    def now_shown(self, name):
        [message] = [each for each in self.world.shown() if each.id == self.sent(name).id]
        return message

    async def tap(self, name, label, **how):
        """Gives the text of all the new messages."""
        return "\n".join(m.text for m in await self.world.tap(self.sent(name), label, **how))

    def news(self, containing=""):
        """The messages since the upgrade."""
        return [each for each in self.world.shown(containing) if each.id not in self._sent]

    def asked(self, phrase):
        """The requests to the model whose newest prompt holds the phrase."""
        return [request for request in self.world.requests if phrase in request.prompt]


@pytest.fixture
async def old(world):
    """Not yet started. It is 08:20 on a Monday, the moment at which the release stopped."""
    folder = world.workspace.parent / "pages"
    async with Pages(folder) as pages, Pages(folder) as mirror:
        yield OldHome(world, pages, mirror)
        await world.stop()


@pytest.fixture
async def upgraded(old):
    await old.start()
    return old
