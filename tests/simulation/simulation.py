"""The real bot on one store, through any number of deaths, with time and the outside in hand."""

import asyncio
import contextlib
import itertools
import logging
import random
from functools import partial
from unittest.mock import patch

import msgspec

from adapters.app import wiring
from adapters.app.config.load import ConfigFile, from_file
from bot.chat import Address, Incoming, Person
from bot.config import Home
from bot.errors import Refusal
from bot.store.store import Store
from tests.clock import ManualClock
from tests.simulation.outside import Chats, Dice, Killed, Model, Shell, Wire, no_threads
from tests.world import APPROVER, MEMBER, MONDAY, OWNER

QUIET_PASSES = 6  # of the event loop, after which the bot is taken to be waiting for the outside
MAX_CALLS = 5000  # without time passing, after which it is taken never to come to rest


class MortalStore(Store):
    """Tells the simulation of each commit, just before it and just after."""

    def __init__(self, simulation, *arguments):
        super().__init__(*arguments)
        self._simulation, self._nested = simulation, False
        self.execute("PRAGMA synchronous = OFF")  # a process dies here, but not the machine

    @contextlib.contextmanager
    def transaction(self):
        self._simulation.wire.stir()
        nested, self._nested = self._nested, True
        changes = self._connection.total_changes
        try:
            with super().transaction():
                yield
                if commits := not nested and self._connection.total_changes != changes:
                    self._simulation.near_commit()
        finally:
            self._nested = nested
        if commits:
            self._simulation.referee.committed()
            self._simulation.near_commit()

    async def synced(self):
        pass

    async def commit(self, work):
        task = asyncio.current_task()

        def watched():
            self._simulation.referee.recording(task)
            return work()

        return await super().commit(watched)


class _Complaints(logging.Handler):
    def __init__(self, simulation):
        super().__init__(logging.WARNING)
        self._simulation = simulation

    def emit(self, record):
        if record.exc_info and not self._simulation.wire.dead:
            self._simulation.referee.require(False, "no error of its own", self.format(record))


class Simulation:
    def __init__(self, folder, seed, make_referee, **settings):
        people = {"owners": [OWNER], "approvers": [APPROVER], "members": [MEMBER]}
        price = {"input": 125, "output": 125}
        usual = {
            "timezone": "UTC",
            "workspace": str(folder / "work"),
            "model": {"name": "m", "base_url": "http://m", "context_window": 4000, "price": price},
            "telegram": {"token": "7000000001:simulated", **people},
            "limits": {"daily_usd": 12, "parallel_runs": 3, "run_steps": 8},
            "goals": {"max_turns": 4},
            "notify": [],
        }
        self.home = Home(folder / "home", folder / "home")
        self.config = from_file(msgspec.convert(usual | settings, ConfigFile), self.home)
        self.clock, self.wire = ManualClock(MONDAY), Wire(Dice(seed))
        self.referee = make_referee(self)
        self.chats = Chats(self.wire, self.referee)
        self.model = Model(self.config, self.wire, self.referee)
        self.shell = Shell(self.wire, self.referee)
        self.bot = None
        self.delivered = []  # what the platform has handed over
        self.fuses = []  # each counts down the sides of commits, and kills the process at 0
        self.downtime = 0
        self.together = 1  # calls that are ending at this moment
        self.latest = MONDAY  # the furthest that the clock has been
        self._seed, self._keys = seed, itertools.count()
        self._life = contextlib.AsyncExitStack()

    @contextlib.asynccontextmanager
    async def running(self):
        def on_lost_exception(_, context):
            is_expected = isinstance(context.get("exception"), Killed)
            self.referee.require(is_expected, "no error of its own", repr(context))

        asyncio.get_running_loop().set_exception_handler(on_lost_exception)
        random.seed(self._seed)  # for jitter
        with (
            self.shell.installed(),
            no_threads(self.wire, self.referee),
            patch.object(wiring, "Store", partial(MortalStore, self)),
            patch.multiple(logging.getLogger(), handlers=[_Complaints(self)]),
        ):
            try:
                await self._start()
                await self.settle()
                yield self
            finally:
                self.wire.dead = True
                await self._stop()

    # Life and death

    def near_commit(self):
        if self.fuses:
            self.fuses[0] -= 1
            if self.fuses[0] < 0:
                self.fuses.pop(0)
                self.kill()
                raise Killed

    def kill(self):
        self.wire.dead = True
        self.referee.killed()

    async def restart(self):
        await self._stop()
        self.clock = ManualClock(self.clock.now())  # a process's timers end with it
        self.move_clock(self.downtime)
        self.downtime = 0
        await self._start()

    async def _start(self):
        self.wire.dead = False
        opening = wiring.open_bot(self.config, [self.chats], clock=self.clock, models=self.model)
        try:
            self.bot = await self._life.enter_async_context(opening)
        except Refusal:
            if not self.wire.dead:
                raise

    async def _stop(self):
        stopping = asyncio.create_task(self._life.aclose())
        while not stopping.done():
            await self._spin()
            for call in self.wire.calls:
                call.set()
        await stopping

    # Time and the outside

    async def _spin(self):
        quiet = 0
        for _ in range(100 * MAX_CALLS):
            stirs = self.wire.stirs
            await asyncio.sleep(0)
            quiet = quiet + 1 if stirs == self.wire.stirs else 0
            if quiet == QUIET_PASSES:
                return
        raise AssertionError("nothing waits at a cost: the bot spins")

    async def settle(self):
        """Let the bot do all that it can without the outside, starting it again if it dies."""
        await self._spin()
        while self.wire.dead:
            await self.restart()
            await self._spin()

    async def let_through(self, most=MAX_CALLS):
        """Complete calls in flight, in a random order."""
        await self.settle()
        for _ in range(most):
            if not self.wire.calls:
                return
            self.together = min(self.wire.dice.choice((1, 1, 3)), len(self.wire.calls))
            for call in self.wire.dice.sample(self.wire.calls, self.together):
                call.set()
            await self.settle()
            self.together = 1
        self.referee.require(most < MAX_CALLS, "nothing spends without a bound", "it never rests")

    def move_clock(self, seconds):
        self.clock.advance(seconds)
        self.latest = max(self.latest, self.clock.now())

    async def wait(self, seconds):
        """Let time pass, with each timer going off at its moment."""
        end = self.clock.now() + seconds
        await self.let_through()
        while (at := self.clock.next_timer()) is not None and at <= end:
            self.move_clock(max(at - self.clock.now(), 0))
            await self.let_through()
        self.move_clock(max(end - self.clock.now(), 0))

    # People

    async def say(self, text, who=OWNER, chat=None, **how):
        incoming = Incoming(
            key=f"update:{next(self._keys)}",
            address=Address("telegram", str(chat or who)),
            person=Person(str(who), f"User{who}"),
            text=text,
            private=int(chat or who) > 0,
            can_whisper=bool(how.get("pressed")),
            **how,
        )
        await self.deliver(incoming)

    async def deliver(self, incoming):
        """As a platform does: again after each crash, until the bot has confirmed it."""
        await self.hand_over(incoming, lambda console: console.receive(incoming))

    async def hand_over(self, arrival, give):
        while True:
            with contextlib.suppress(Killed), self.referee.receiving(arrival):
                await give(self.bot.console)
                break
            await self.settle()
        self.delivered.append((arrival, give))
        await self.settle()
