"""How each story ends: the faults heal, an owner answers everything, and all must come right."""

import json

from bot.authority import Rank
from tests.simulation.acts import unblock
from tests.simulation.referee import CAP, DOUBLED, LOST, words
from tests.world import MINUTE, OWNER

STUCK = "every job can still move"
STALE = "no stale button stays"
SILENT = "nothing fails silently"
ROUNDS = 12
LONGEST_WAIT = 9 * MINUTE  # longer than any backoff or retry


async def end(sim):
    referee = sim.referee
    referee.note("the faults heal")
    sim.fuses, sim.wire.calm, sim.shell.sight = [], True, "A"
    sim.model.fail("", 0)
    sim.chats.fail("", 0)
    await unblock(sim)
    await sim.wait(MINUTE)
    _check_buttons(sim)
    for line in ("/resume", "/spend daily off", "/spend monthly off"):
        await sim.say(line)
    before = {run["id"] for run in referee.rows("SELECT id FROM runs WHERE ended IS NULL")}
    for _ in range(ROUNDS):
        await _answer_everything(sim)
        await sim.wait(LONGEST_WAIT)
        still = {run["id"] for run in referee.rows("SELECT id FROM runs WHERE ended IS NULL")}
        left = referee.rows(
            "SELECT name FROM jobs WHERE ended IS NULL AND (kind = 'goal' OR state = 'paused')"
        )
        stuck, before = before & still, still
        if not (stuck or left):
            break
    referee.require(not (stuck or left), STUCK, f"runs {stuck}, jobs {left}")
    await sim.wait(10)  # for rewrites that are spaced out
    _check_schedules(sim)
    _check_buttons(sim)
    _check_results(referee)
    [ledger] = referee.rows("SELECT total(usd) AS usd FROM days")
    referee.require(ledger["usd"] == referee.paid.total(), CAP, f"{ledger} is not {referee.paid}")


async def _answer_everything(sim):
    rows = sim.referee.rows
    for job in rows("SELECT ref FROM jobs WHERE state = 'paused'"):
        await sim.say(f"/job resume {job['ref']}")
    for question in rows("SELECT id FROM questions WHERE state = 'open' AND run IS NOT NULL"):
        await sim.say(f"/choose {question['id']} 1", OWNER)


def _check_schedules(sim):
    now = sim.clock.now()
    for row in sim.referee.rows(
        "SELECT name, job, schedule FROM triggers JOIN jobs ON jobs.id = job"
        " WHERE state = 'active' AND event = ''"
        " AND NOT EXISTS (SELECT 1 FROM runs WHERE runs.job = jobs.id AND runs.ended IS NULL)"
    ):
        with (store := sim.bot.engine.store).transaction():  # the file may lack a deferred time
            row["next_at"] = store.triggers.schedule_of(row["job"]).next_at
        longest = (json.loads(row["schedule"]) or {}).get("seconds", 2 * 86400) + MINUTE
        is_armed = row["next_at"] and now < row["next_at"] <= now + longest
        sim.referee.require(is_armed, STUCK, f"{row} at {now}")


def _check_buttons(sim):
    referee = sim.referee
    unsent = referee.rows("SELECT id, card FROM outbox WHERE state = 'pending'")
    referee.require(not unsent, LOST, f"these were never sent: {unsent}")
    being_rewritten = referee.rows("SELECT message FROM outbox WHERE state = 'stale'")
    states = {job["ref"]: job["state"] for job in referee.jobs.values() if not job.get("gone")}
    for shown in sim.chats.shown.values():
        if not shown.post or shown.orphaned or {"message": shown.id} in being_rewritten:
            continue
        for button in shown.post.buttons:
            match button.command.split():
                case ["/choose", number, _]:
                    is_current = referee.questions[int(number)]["state"] == "open"
                case ["/job", "pause" | "resume" as verb, ref]:
                    is_current = states.get(ref) == ("active" if verb == "pause" else "paused")
                case ["/spend", *_]:
                    is_current = referee.rows("SELECT 1 FROM runs WHERE waits_for = 'cap'")
                case _:
                    continue
            referee.require(is_current, STALE, f"{button} on {shown.post.text!r}")


def _check_results(referee):
    posts = [*referee.taken.values(), *referee.rejected.values()]
    text = "\n".join(post.text for post in posts)
    told = {row["run"] for row in referee.rows("SELECT DISTINCT run FROM outbox")}
    for word, rank in referee.said.items():
        most = 1 if rank > Rank.STRANGER else 0
        is_refusal = not any(word in run["wake"] for run in referee.runs.values())
        referee.require(referee.heard[word] <= most or is_refusal, DOUBLED, word)
    for run in referee.runs.values():
        wake, job = json.loads(run["wake"]), referee.jobs.get(run["job"], {})
        if run.get("gone") or run["ended"] is None:
            continue
        if run["state"] == "done" and run["kind"] in ("chat", "prompt") and not wake.get("sender"):
            for word in words(run["outcome"], "answer"):
                referee.require(word in text, LOST, f"{word} of run {run['id']}")
        if run["state"] == "done" and run["kind"] == "remind" and not job.get("gone"):
            is_shown = any("Reminder**\n" in p.text and job["prompt"] in p.text for p in posts)
            referee.require(is_shown, LOST, job["prompt"])
        if wake["by"] == "person":
            is_meant = run["id"] in referee.stopped_by_people or run["joined"]
            referee.require(is_meant or run["id"] in told, SILENT, f"run {run['id']} got no answer")
    for job in referee.jobs.values():
        receipts = text.count(f"✅ **Goal {job['name']} done**")
        referee.require(bool(receipts) >= (job["why"] == "done"), LOST, f"{job['name']}'s receipt")
