"""What can happen to the bot. Each act takes the details from dice of its own."""

import asyncio
import contextlib
from pathlib import Path

from bot.chat import Address, Hook
from tests.simulation.outside import Killed
from tests.simulation.referee import LOST
from tests.world import APPROVER, DAY, GROUP, HOUR, MEMBER, MINUTE, OWNER, STRANGER

SPEAKERS = [
    *[(OWNER, OWNER)] * 4,
    *[(OWNER, GROUP), (MEMBER, GROUP)] * 2,
    (APPROVER, GROUP),
    (MEMBER, MEMBER),
    (STRANGER, GROUP),
]
MAX_SET_BACK = 20 * HOUR  # past a day the clock counts as having been wrong, and slots come again
EVENTS = ("inbox", "inbox", "chat", "outbox", "timer", "tool_call", "llm_call", "logs", "startup")


def _some(dice, *options):
    return " ".join(option for option in options if dice.choice((True, False, False)))


def _job(sim, dice, chat, kind=None):
    return dice.choice(sim.referee.names(chat, kind)[-3:] or ["nothing"])


async def talk(sim, dice):
    who, chat = dice.choice(SPEAKERS)
    here = [shown.id for shown in sim.chats.shown.values() if shown.chat == str(chat)]
    reply_to = dice.choice(here[-5:]) if here and dice.random() < 0.3 else ""
    await sim.say(sim.wire.word("said"), who, chat, reply_to=reply_to)


async def start_job(sim, dice):
    who, chat = dice.choice(SPEAKERS)
    word, loop = sim.wire.word, _job(sim, dice, chat, "loop")
    name, authority = f"--name {word('job')}", dice.choice(("read-only", "safe", "safe", "yolo"))
    again = dice.choice(("5m", "every 10m", "cron */5 * * * *", "daily 09:00"))
    when = dice.choice((again, "in 1m", "in 4m"))
    rights, budget = f"--authority {authority}", _some(dice, "--max-cost 0.25")
    limits = f"{budget} {_some(dice, '--max-runs 2', '--until 12m')}"
    manner = _some(dice, "--own", "--quiet", "--jitter 30s", "--catch-up once")
    lines = (
        [f"/goal {name} {budget} {_some(dice, rights)} get it done"],
        [f"/goal {name} {budget} {rights} --check {word('check')} get it done"],
        [f"/loop {again} {name} {rights} {limits} keep an eye on it"],
        [f"/loop auto {name} {_some(dice, rights, rights)} {limits} keep an eye on it"],
        [f"/loop new {word('job')} {rights} {budget} help the others"],
        [f"/loop new {(inner := word('job'))} help the others", f"/loop {inner}"],
        [f"/task {when} {name} {rights} {limits} {manner} look around"],
        [f"/task {when} {name} {rights} --script {word('script')}"],
        [f"/remind {when} {name} {word('reminder')}"],
        [f"/timer {when} {name} --loop {loop} your turn"],
        [f"/watch {again} {name} {_some(dice, '--probe probe')} tell me of changes"],
        [f"/watch {again} {name} --probe probe"],
        ["/heartbeat checklist - Is it up?", "/heartbeat interval 10m", "/heartbeat enable"],
        [f"/trigger add {dice.choice(EVENTS)} --loop {loop} {_some(dice, '--debounce 30s')}"],
        [f"/trigger add inbox --loop {loop} {_some(dice, '--batch 30s')}"],
    )
    for line in dice.choice(lines[4:6] if loop == "nothing" and dice.random() < 0.3 else lines):
        await sim.say(line, who, chat)


async def manage_job(sim, dice):
    who, chat = dice.choice(SPEAKERS)
    job, loop = _job(sim, dice, chat), _job(sim, dice, chat, "loop")
    change = dice.choice(("every 7m", "in 2m", "--until 9m", "--max-cost 0.5", "--authority yolo"))
    lines = (
        *(f"/job {verb} {job}" for verb in ("pause", "resume", "run", "run", "cancel", "show")),
        f"/job rm {job} {dice.choice(('', '--yes', '--yes'))}",
        f"/task edit {_job(sim, dice, chat, 'task')} {change}",
        f"/loop edit {loop} {change} {dice.choice(('', '--yes'))}",
        f"/loop send {loop} have a look",
        f"/loop send {loop} have a look",
        f"/loop {loop}",
        f"/stop {job}",
        f"/goal {dice.choice(('pause', 'resume', 'resume try harder', 'clear'))}",
        f"/goal {dice.choice(('undo --yes', 'diff', 'draft tidy up'))}",
    )
    await sim.say(dice.choice(lines), who, chat)


async def steer(sim, dice):
    lines = (
        *("/stop", "/stop", "/clear", "/clear --yes", "/compact", "/main", "/pause", "/resume"),
        *("/resume", "/status", "/status pin", "/waiting", "/approve", "/deny", "/history"),
        *(f"/spend daily {cap}" for cap in (0, 1, 3, "off")),
        f"/spend monthly {dice.choice((2, 'off'))}",
        f"/authority {dice.choice(('read-only', 'safe', 'yolo'))}",
        "/grants revoke all",
    )
    await sim.say(dice.choice(lines), *dice.choice(SPEAKERS))


async def tap(sim, dice):
    """Mostly a button that is there now. Otherwise one that was, on a screen that lags."""
    now = [(m, m.post.buttons) for m in sim.chats.shown.values() if m.post and m.post.buttons]
    if cards := (now if dice.random() < 0.75 else sim.referee.cards)[-5:]:
        shown, buttons = dice.choice(cards)
        button = dice.choice((buttons[0], *buttons))
        for _ in range(dice.choice((1, 1, 1, 2))):
            in_group = dice.choice((OWNER, APPROVER, APPROVER, MEMBER, MEMBER, STRANGER))
            who = in_group if shown.chat == str(GROUP) else int(shown.chat)
            await sim.say(button.command, who, shown.chat, pressed=shown.id)


async def tap_in_turn(sim, dice):
    """Everyone in the group says yes to its newest question, the least trusted first."""
    await sim.let_through(dice.choice((0, 20)))
    here = [m for m in sim.chats.shown.values() if m.chat == str(GROUP) and m.post]
    asks = [(m.id, b.command) for m in here for b in m.post.buttons[:1] if "/choose" in b.command]
    for message, command in asks[-1:]:
        for who in (STRANGER, MEMBER, APPROVER):
            await sim.say(command, who, GROUP, pressed=message)


async def edit_file(sim, dice):
    """An edit made while a command runs in that folder cannot be told from the command's own."""
    if folders := sim.referee.files.folders:
        await sim.let_through(dice.choice((0, 0, 20)))
        folder, text = dice.choice(folders), sim.wire.word("edit")
        is_writing = any(
            Path(run["workspace"]) == folder and run["started_step"] and run["state"] == "running"
            for run in sim.referee.runs.values()
        )
        path = sim.referee.files.write(folder, dice, text, is_protected=not is_writing)
        sim.referee.note(f"a person edits {path}")


async def undo(sim, dice):
    if dice.random() < 0.7:
        await edit_file(sim, dice)
    await sim.say(
        dice.choice(("/undo --yes", "/undo --yes", "/goal undo --yes", "/undo")),
        *dice.choice(SPEAKERS),
    )


async def webhook(sim, dice):
    async def accept(console):
        if await console.accept(hook):
            is_kept = any(hook.body in run["wake"] for run in sim.referee.runs.values())
            sim.referee.require(is_kept, LOST, f"{hook.body} was accepted and woke nothing")

    hook = Hook("ci", sim.wire.word("delivery"), "push", sim.wire.word("hook"))
    await sim.hand_over(hook, accept)


async def redeliver(sim, dice):
    if sim.delivered:
        await sim.hand_over(*dice.choice(sim.delivered[-6:]))


async def step(sim, dice):
    await sim.let_through(dice.randint(1, 8))


async def race(sim, dice):
    """A person ends some work in the instant in which its calls come back."""
    job = _job(sim, dice, OWNER)
    for call in sim.wire.calls:
        call.set()
    sim.together = len(sim.wire.calls) or 1
    for _ in range(dice.randrange(5)):
        await asyncio.sleep(0)
    await sim.say(dice.choice(("/stop", *(f"/job {v} {job}" for v in ("pause", "cancel")))))
    sim.together = 1


async def wait(sim, dice):
    await sim.wait(dice.choice((2, MINUTE, 5 * MINUTE, 11 * MINUTE)))


def _leap(sim, dice):
    seconds = dice.choice((1, 1, 90, 5 * MINUTE, 5 * MINUTE, 3 * HOUR, DAY, -30, -400, -5 * HOUR))
    return max(seconds, sim.latest - MAX_SET_BACK - sim.clock.now())


async def jump(sim, dice):
    """The machine sleeps or its clock is set, with the calls in flight staying there."""
    sim.move_clock(_leap(sim, dice))
    await sim.settle()


async def break_model(sim, dice):
    sim.model.fail(dice.choice(sim.model.FAULTS), dice.choice((1, 3, 8)))


async def break_platform(sim, dice):
    sim.chats.fail(dice.choice(sim.chats.FAULTS), dice.choice((1, 2, 6)))


async def block(sim, dice):
    chat = str(dice.choice((OWNER, GROUP)))
    if sim.chats.blocked:
        await unblock(sim)
    else:
        sim.chats.blocked.add(chat)


async def unblock(sim):
    while sim.chats.blocked:
        with contextlib.suppress(Killed):
            chat = min(sim.chats.blocked)
            sim.bot.console.reachable(Address("telegram", chat))
            sim.chats.blocked.remove(chat)
        await sim.settle()


async def change_sight(sim, dice):
    sim.shell.sight = dice.choice(("A", "B", "C", ""))


async def crash_at_commit(sim, dice):
    """Just before or just after one of the next commits, and perhaps again while recovering."""
    sim.fuses = [dice.randrange(16), *(dice.randrange(6) for _ in range(dice.choice((0, 0, 2))))]
    sim.downtime = dice.choice((0, _leap(sim, dice)))


async def crash_now(sim, dice):
    sim.downtime = dice.choice((0, _leap(sim, dice)))
    sim.kill()
    await sim.settle()


async def restart(sim, dice):
    await sim.restart()
    await sim.settle()


WEIGHTS = {
    start_job: 8,
    talk: 6,
    manage_job: 8,
    steer: 5,
    tap: 7,
    tap_in_turn: 2,
    edit_file: 3,
    undo: 4,
    webhook: 2,
    redeliver: 1,
    step: 10,
    race: 2,
    wait: 4,
    jump: 3,
    break_model: 2,
    break_platform: 2,
    block: 1,
    change_sight: 1,
    crash_at_commit: 5,
    crash_now: 2,
    restart: 1,
}
ACTS = {act.__name__: act for act in WEIGHTS}
NAMES = [act.__name__ for act, weight in WEIGHTS.items() for _ in range(weight)]
