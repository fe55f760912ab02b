"""The platform, the model and the shell, in memory. Each call hangs until it is let through."""

import asyncio
import contextlib
import functools
import itertools
import json
import random
import sqlite3
import threading
from dataclasses import dataclass
from unittest.mock import patch

from bot.chat import Post, Rejected, TryLater, Unreachable
from bot.models.catalog import Catalog
from bot.models.client import ModelClient
from bot.models.messages import (
    ContextOverflow,
    Message,
    ModelError,
    ModelOutage,
    Reply,
    ToolCall,
    Usage,
)
from bot.store import long_reads
from bot.store.database import StoreFailure, contains
from bot.workspace import process
from bot.workspace.sandbox.path_rules import AccessRules
from bot.workspace.sandbox.runner import Sandbox
from bot.workspace.workspace import Workspace

PAGE_BREAK = "\n(continued)\n"  # where the platform splits a post
PROOF = "all tests passed"
PRICE = 0.125  # of a reply, in dollars


class Killed(StoreFailure):
    """Raised wherever a process that has been killed tries to go on."""


class Dice(random.Random):
    """Loaded, and differently for each story, so that it dwells on a few things until they meet."""

    def __init__(self, story, details=0):
        super().__init__(f"{story} {details}")
        self._story = story

    def choice(self, options):
        return self.choices(options, _weights(self._story, len(options)))[0]


@functools.lru_cache(256)
def _weights(story, count):
    dice = random.Random(f"{story} of {count}")
    return [0.02 + dice.random() ** 4 for _ in range(count)]


class Wire:
    """The calls in flight, and the dice that everything outside the bot shares."""

    def __init__(self, dice):
        self.dice = dice
        self.calls = []
        self.stirs = 0  # goes up whenever the bot does anything
        self.dead = False
        self.calm = False  # the model and the shell are at their best
        self._numbers = itertools.count(1)

    def word(self, stem):
        """One that appears nowhere else."""
        return f"{stem}-{next(self._numbers)}x"

    def stir(self):
        self.stirs += 1
        if self.dead:
            raise Killed

    async def travel(self):
        self.stir()
        self.calls.append(arrived := asyncio.Event())
        try:
            await arrived.wait()
        finally:
            self.calls.remove(arrived)
        self.stir()


@contextlib.contextmanager
def no_threads(wire, referee):
    """Does the work of every thread pool at once, as a thread would leave the order to luck."""
    loop = asyncio.get_running_loop()

    def at_once(_, function, *arguments):
        wire.stirs += 1
        future = loop.create_future()
        try:
            if wire.dead and not _is_closing(function):
                raise Killed
            future.set_result(function(*arguments))
        except Exception as error:
            future.set_exception(error)
        return future

    async def read_at_once(path, sql, parameters):  # aiosqlite has a thread of its own
        with contextlib.closing(sqlite3.connect(path)) as reader:
            reader.create_function("contains", 2, contains)
            return await at_once(None, lambda: reader.execute(sql, parameters).fetchall())

    def start(thread):
        referee.require(False, "a seed gives one story", f"{thread} was started")
        really_start(thread)

    really_start = threading.Thread.start
    with (
        patch.object(loop, "run_in_executor", at_once),
        patch.object(long_reads, "_rows", read_at_once),
        patch.object(threading.Thread, "start", start),
    ):
        yield


def _is_closing(function):
    """`asyncio.to_thread` gives its function as the first argument of a partial."""
    return any(each.__name__ == "close" for each in getattr(function, "args", ())[:1])


class Faulty:
    """Fails its next few calls in one way."""

    _fault, _times = "", 0

    def fail(self, fault, times):
        self._fault, self._times = fault, times

    def _next_fault(self):
        self._times -= 1
        return self._fault if self._times >= 0 else ""


@dataclass
class Shown:
    id: str
    chat: str
    post: Post | None  # None once it is deleted
    orphaned: bool = False  # the bot never learnt its id, or may not change it


class Chats(Faulty):
    FAULTS = ("outage", "flood", "reply lost", "rejected")
    name, file_limit = "telegram", 2**20

    def __init__(self, wire, referee):
        self._wire, self._referee = wire, referee
        self.shown = {}
        self.blocked = set()

    async def listen(self, inbox):
        await asyncio.Event().wait()

    def split(self, post):
        *first, last = post.text.split(PAGE_BREAK)
        return [*map(Post, first), Post(last, post.buttons)]

    async def send(self, address, part, nonce):
        fault = await self._arrive(address)
        if fault == "rejected":
            self._referee.post_rejected(part, nonce)
            raise Rejected("it is not to our taste")
        shown = Shown(self._wire.word("message"), address.id, part)
        self.shown[shown.id] = shown
        self._referee.post_taken(shown, nonce)
        await self._wire.travel()
        if fault == "reply lost":
            self._referee.reply_lost(nonce)
            raise TryLater("timed out")
        self._referee.post_confirmed(shown, nonce)
        return shown.id

    async def edit(self, address, message, part):
        fault, shown = await self._arrive(address), self.shown[message]
        if fault == "rejected" or shown.post is None:
            shown.orphaned = True
            raise Rejected("the message is gone")
        shown.post = part
        await self._wire.travel()
        if fault == "reply lost":
            raise TryLater("timed out")

    async def delete(self, address, message):
        await self.edit(address, message, None)

    async def pin(self, address, message):
        await self._arrive(address)

    async def show(self, address, activity):
        return not address.id.startswith("-")

    async def _arrive(self, address):
        await self._wire.travel()
        if address.id in self.blocked:
            raise Unreachable("the bot is blocked")
        fault = self._next_fault()
        if fault in ("outage", "flood"):
            raise TryLater(fault, 20 if fault == "flood" else None)
        return fault


class Model(Faulty, ModelClient):
    """Does whatever its tools allow, at random."""

    FAULTS = ("outage", "key", "overflow", "empty", "garbage")

    def __init__(self, config, wire, referee):
        super().__init__(config, Catalog(lambda _: "", lambda *_: None))
        self._wire, self._referee = wire, referee

    def price(self, model, usage):
        return PRICE

    def priced(self, model, usage):
        return Usage(900, 100, usd=0 if self._wire.calm else PRICE)

    async def complete(self, model, request, on_text, on_lost):
        self._wire.stir()
        with self._referee.model_called(request):
            on_text("Let me see. ")
            try:
                await self._wire.travel()
            except asyncio.CancelledError:
                if not self._wire.dead:
                    self._referee.model_cut_off()
                    on_lost(Usage(900, 100, usd=PRICE))
                raise
        match self._next_fault():
            case "outage":
                raise ModelOutage("503")
            case "key":
                raise ModelError("401")
            case "overflow":
                raise ContextOverflow("too long")
            case "empty":
                text, calls = "", []
            case "garbage":
                text, calls = (
                    "\ud83d <|",
                    [("shell", '{"command": '), ("", "[]"), ("verdict", "{}")],
                )
            case _:
                text, calls = self.think(request)
        # Like some servers, it gives every call the same id.
        made = tuple(ToolCall("call_0", name, _as_json(given)) for name, given in calls)
        usage = self.priced(model, Usage())
        self._referee.model_replied(usage)
        return Reply(Message("assistant", text, made), usage, model.name)

    def think(self, request):
        wire, dice = self._wire, self._wire.dice
        tools = [tool.name for tool in request.tools]
        turn = itertools.takewhile(lambda m: m.role != "user", reversed(request.messages))
        results = sum(message.role == "tool" for message in turn)
        if not tools:
            return "So far, so good.", []
        if "verdict" in tools:
            verdict = {"met": wire.calm or dice.random() < 0.4, "reason": "so it seems"}
            return "", [("verdict", verdict)]
        if wire.calm and "finish_goal" in tools:
            return "", [self._call(each, []) for each in ("read-only shell", "finish_goal")]
        if not wire.calm and dice.random() > 0.3 + results / 5:
            loops = self._referee.names(kind="loop", near_this_run=True)
            offered = [name for name in tools if not name.endswith(("_file", "fetch"))]
            names = [dice.choice([*offered, *["shell"] * 4]) for _ in range(dice.randint(1, 2))]
            return "", [self._call(name, loops) for name in names]
        answer = wire.word("answer")
        endings = (answer, answer, answer, f"{'and so on ' * 150}{PAGE_BREAK}{answer}")
        return dice.choice((*endings, "HEARTBEAT_OK", f"{answer} HEARTBEAT_OK")), []

    def _call(self, name, loops):
        dice, word = self._wire.dice, self._wire.word
        loop = dice.choice([*loops, *loops, "main"])
        reach = dice.choice(({}, {}, {"outside": True}, {"network": True}))
        proposals = (
            f"/loop edit {loop} --authority yolo --yes",
            f"/loop cancel {loop}",
            "/goal --authority yolo --yes get it done",
            "/task 10m look around",
        )
        return name.removeprefix("read-only "), {
            "shell": {"command": word("deed"), **reach},
            "read-only shell": {"command": word("deed")},
            "ask": {"question": "Which?", "choices": ["This", "That"]},
            "follow_up": {"when": dice.choice(("in 2m", "every 10m")), "prompt": "look again"},
            "note": {"text": "remember"},
            "wait": dice.choice(({"seconds": 200}, {"command": "probe", "seconds": 100})),
            "watch": {"command": "probe"},
            "end_loop": {"summary": "it happened"},
            "next_run": {"after": dice.choice(("3m", "10m"))},
            "loop_send": {"loop": loop, "message": "over to you", "wake": dice.random() < 0.8},
            "propose": {"command": dice.choice(proposals)},
            "finish_goal": {"summary": "finished", "evidence": [PROOF]},
        }.get(name, {})


def _as_json(given):
    return given if isinstance(given, str) else json.dumps(given)


class Shell:
    """Stands where keepat starts a process, so the gate and all above it are the real ones."""

    def __init__(self, wire, referee):
        self._wire, self._referee = wire, referee
        self.sight = "A"  # what a probe gives; nothing makes it blind

    async def _run(self, command, folder, **reach):
        wire = self._wire
        wire.stir()
        with self._referee.command_started(command, **reach):
            if command != "probe" and (reach.get("write") or reach.get("outside")):
                self._referee.files.write(folder, wire.dice, command)
            await wire.travel()
        if command == "probe":
            return process.ProcessResult(0 if self.sight else 127, self.sight)
        fails = not wire.calm and wire.dice.random() < 0.3
        self._referee.command_ended(command, fails)
        return process.ProcessResult(1, "it failed") if fails else process.ProcessResult(0, PROOF)

    @contextlib.contextmanager
    def installed(self):
        async def outside(arguments, folder, *_):
            return await self._run(arguments[-1], folder, outside=True)

        async def sandboxed(_, command, rules, allowed, network):
            reach = {"write": rules.write, "network": bool(allowed)}
            return await self._run(command.line, rules.workspace, **reach)

        async def no_problem(_):
            self._wire.stir()
            return ""

        with (
            patch.object(process, "run", outside),
            patch.multiple(Sandbox, run=sandboxed, problem=no_problem),
            patch.object(Workspace, "_rules", lambda self: AccessRules(self.path, {})),
        ):
            yield
