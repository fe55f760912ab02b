"""Races keepat against its peers, on the same stand-in Telegram and the same instant model.

    python -m benchmarks.race keepat
    PEERS_DIR=DIR unshare -n sh -c 'ip link set lo up && exec python -m benchmarks.race'

Each row is the runtime's own cost: the model and the network take no time here. The peers offer
the model more tools than keepat does. peers.py says how to install them.
"""

import argparse
import asyncio
import contextlib
import itertools
import json
import os
import re
import statistics
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from datetime import UTC, datetime
from typing import Any

import psutil

from benchmarks.harness import Keepat, Program, print_table, stand_ins
from benchmarks.peers import PEERS
from tests.rig import FakeModel, ModelRequest, Reply, until
from tests.rig.model import text_of
from tests.rig.telegram import OWNER

Figures = dict[str, float | str]

BURST = 100
# Seconds that each is given to add its jobs. Hermes and OpenClaw take over a second for one.
LEAD = {"keepat": 8, "nanobot": 20, "hermes": 200, "openclaw": 200}
# From their Telegram adapters: how long each waits on purpose after a short message.
GATHER_MS = {"nanobot": 200, "hermes": 180}
STRAGGLER_SECONDS = 90  # Hermes looks for due jobs once a minute
IDLE_SECONDS = 60

START = "Start to first answer, s"
REPLY = "Reply, ms"
BARE_REPLY = "Reply without the wait to gather messages, ms"
SHELL = "Reply with one shell call, ms"
REQUEST = "First model request, bytes"
MEMORY = "Memory after 30 turns, MB"
IDLE = "Idle CPU, ms a minute"
DELIVERED = f"Of {BURST} jobs due at once, delivered"
LATE = "The last of them late by, s"
KILLED = "Answer after kill -9 mid-turn"
OUTAGE = "Answer after 30 s of 502"
COSTS = (START, REPLY, BARE_REPLY, SHELL, REQUEST, MEMORY, IDLE, LATE)  # less is better


def one_shot(request: ModelRequest, number: int, due: float) -> tuple[str, dict[str, Any]]:
    """The call by which a peer's agent schedules a model run at `due`."""
    at, prompt = datetime.fromtimestamp(due, UTC).isoformat(), f"ping-9{number:03}"
    name = f"job{number}"
    if "cronjob" in request.tools:
        return "cronjob", {"action": "create", "name": name, "schedule": at, "prompt": prompt}
    if "tool_call" in request.tools:
        job = {
            "name": name,
            "schedule": {"kind": "at", "at": at},
            "sessionTarget": "isolated",
            "payload": {"kind": "agentTurn", "message": prompt},
            "delivery": {"mode": "announce"},
        }
        return "tool_call", {"id": "automations", "args": {"action": "add", "job": job}}
    return "cron", {"action": "add", "name": name, "at": at, "message": prompt}


def in_this_turn(message: dict[str, Any]) -> bool:
    return message["role"] != "assistant" or bool(message.get("tool_calls"))


class Runner:
    def __init__(self, name: str, program: Program, model: FakeModel) -> None:
        self.name, self.program, self.model = name, program, model
        self.telegram = program.telegram
        self.hang = False
        model.script = self.script

    def script(self, request: ModelRequest) -> Reply | str:
        """Answer the highest-numbered mark of this turn. Peers add user messages of their own."""
        turn = list(itertools.takewhile(in_this_turn, reversed(request.messages)))
        said = "\n".join(text_of(m) for m in turn if m["role"] == "user")
        marks = re.findall(r"(ping|tool|slow|plan)-(\d+)", said)
        if not marks or not request.tools:
            return "ok"
        kind, number = max(marks, key=lambda mark: int(mark[1]))
        if not any(message["role"] == "tool" for message in turn):
            if kind == "tool":
                shell = next(t for t in ("shell", "exec", "terminal") if t in request.tools)
                return Reply(calls=[(shell, {"command": "ls"})])
            if kind == "plan":
                return Reply(calls=[one_shot(request, n, int(number)) for n in range(BURST)])
        delay = 600 if self.hang else 2 if kind == "slow" else 0
        return Reply(f"pong {number} end", delay=delay)

    async def ask(self, kind: str, number: int, seconds: float = 90) -> float:
        return await self.program.ask(f"{kind}-{number}", f"pong {number} end", seconds)

    async def reaches_the_model(self, mark: str) -> None:
        self.telegram.say(mark)
        await until(lambda: any(mark in r.text and r.tools for r in self.model.requests), 60, mark)

    async def arrives(self, number: int, seconds: float) -> str:
        try:
            await self.telegram.wait(f"pong {number} end", seconds)
        except TimeoutError:
            return f"not within {seconds:g} s"
        await asyncio.sleep(3)
        copies = len(self.telegram.shown(f"pong {number} end"))
        return "once" if copies == 1 else f"{copies} times"


@contextlib.asynccontextmanager
async def warmed_up(name: str) -> AsyncIterator[Runner]:
    async with stand_ins() as (folder, telegram, model):
        if name in PEERS:
            argv, env = PEERS[name](folder, telegram.url, model.base_url, telegram.token, OWNER)
            program = Program(argv, env, folder, telegram)
        else:
            program = Keepat(folder, telegram, model)
        runner = Runner(name, program, model)
        try:
            await program.start()
            await asyncio.sleep(1)
            await runner.ask("ping", 1)
            yield runner
        finally:
            await program.kill()


async def answer(runner: Runner) -> Figures:
    """Only that it starts and answers."""
    return {REQUEST: next(request for request in runner.model.requests if request.tools).size}


async def speed(runner: Runner) -> Figures:
    program, starts = runner.program, []
    for number in range(2, 5):
        await program.stop()
        began = time.time()
        await program.start()
        await runner.ask("ping", number)
        starts.append(time.time() - began)
    turns: dict[str, list[float]] = {"ping": [], "tool": []}
    for number in range(10, 40):
        await asyncio.sleep(1.1)  # longer than any of them waits to merge messages
        kind = "tool" if number % 3 == 0 else "ping"
        turns[kind].append(await runner.ask(kind, number))
    await asyncio.sleep(10)
    before = program.cpu()
    await asyncio.sleep(IDLE_SECONDS)
    return await answer(runner) | {
        START: statistics.median(starts),
        REPLY: 1000 * statistics.median(turns["ping"]),
        BARE_REPLY: 1000 * statistics.median(turns["ping"]) - GATHER_MS.get(runner.name, 0),
        SHELL: 1000 * statistics.median(turns["tool"]),
        MEMORY: program.memory(),
        IDLE: 1000 * (program.cpu() - before) * 60 / IDLE_SECONDS,
    }


async def burst(runner: Runner) -> Figures:
    """One-shot model runs, all due in the same second. OpenClaw lets its agent add only 30."""
    due = int(time.time()) + LEAD[runner.name]
    if runner.name in PEERS:
        await runner.ask("plan", due, seconds=due - time.time())
    else:
        at = datetime.fromtimestamp(due, UTC).strftime("%Y-%m-%dT%H:%M:%S")
        for number in range(BURST):
            runner.telegram.say(f"/task --own --at {at} ping-9{number:03}")
    late: list[float] = []
    while len(late) < BURST and time.time() < due + max(late, default=0) + STRAGGLER_SECONDS:
        await asyncio.sleep(0.5)
        times = (message.changed_at - due for message in runner.telegram.shown("pong 9"))
        late = [seconds for seconds in times if seconds >= 0]  # early is not delivered
    return {DELIVERED: len(late), LATE: max(late, default="never")}


async def faults(runner: Runner) -> Figures:
    runner.hang = True
    await runner.reaches_the_model("ping-50")
    await asyncio.sleep(1)
    await runner.program.kill()
    runner.hang = False
    await runner.program.start()
    killed = await runner.arrives(50, 60)

    await runner.ask("ping", 51)
    await runner.reaches_the_model("slow-52")
    runner.telegram.fail(30)
    return {KILLED: killed, OUTAGE: await runner.arrives(52, 150)}


async def compete(name: str, event: Callable[[Runner], Awaitable[Figures]]) -> Figures:
    try:
        async with warmed_up(name) as runner:
            figures = await event(runner)
    except (TimeoutError, ChildProcessError) as fault:
        print(f"{name} did not finish {event.__name__}: {fault}", file=sys.stderr)
        return {}
    print(name, json.dumps(figures), file=sys.stderr, flush=True)
    return figures


def lead(row: str, results: dict[str, Figures]) -> str:
    """How many times less keepat costs than the best peer."""
    ours = results.get("keepat", {}).get(row)
    theirs = [figures.get(row) for name, figures in results.items() if name in PEERS]
    best = min((figure for figure in theirs if isinstance(figure, int | float)), default=None)
    if row not in COSTS or best is None or not isinstance(ours, int | float):
        return ""
    return f"{best / ours:.1f}x"


async def main() -> None:
    events = {event.__name__: event for event in (answer, speed, burst, faults)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("runtimes", nargs="*", help=f"of {', '.join(LEAD)}; by default all")
    parser.add_argument("--events", nargs="+", choices=events, default=list(events)[1:])
    arguments = parser.parse_args()
    results: dict[str, Figures] = {name: {} for name in arguments.runtimes or LEAD}
    if unknown := results.keys() - LEAD.keys():
        parser.error(f"there is no runtime {unknown.pop()}")
    if results.keys() & PEERS.keys() and not ("PEERS_DIR" in os.environ and is_isolated()):
        parser.error("the peers need PEERS_DIR and a network namespace; see benchmarks/peers.py")
    for event in map(events.get, arguments.events):
        heats = [compete(name, event) for name in results]
        # Faults are mostly waiting and are not timed, so all meet them at once.
        found = await asyncio.gather(*heats) if event is faults else [await h for h in heats]
        for figures, more in zip(results.values(), found, strict=True):
            figures.update(more)
    print_table(
        ["", *results, "Over the best peer"],
        (
            [row, *(figures.get(row, "") for figures in results.values()), lead(row, results)]
            for row in (*COSTS, DELIVERED, KILLED, OUTAGE)
            if any(row in figures for figures in results.values())
        ),
    )


def is_isolated() -> bool:
    """Whether loopback is the only network. A new namespace may also list unused tunnels."""
    cards = psutil.net_if_stats()
    return all(name == "lo" or not card.isup for name, card in cards.items())


if __name__ == "__main__":
    asyncio.run(main())
