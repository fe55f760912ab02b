"""Records what each model call costs, and holds work at the caps."""

import math
from typing import Literal

from msgspec import Struct

from bot.authority import Rank
from bot.chat import Button, Post
from bot.delivery.enqueue import invalidate, show_card
from bot.engine.context import RunContext
from bot.engine.desk import Card, Desk
from bot.engine.job_state import is_over_budget, pause_for_person
from bot.engine.run_state import end, wait
from bot.markup import bold, dollars, escape
from bot.models.messages import Usage
from bot.store.chats import Chat
from bot.store.jobs import Job, Rules
from scheduler import day_of, next_midnight, next_month

CapName = Literal["daily", "monthly", "tokens"]


class Reached(Struct, frozen=True):
    cap: CapName
    limit: float
    spent: float
    clears: float


def limit_of(desk: Desk, cap: CapName) -> float | None:
    """What `/spend` set, or else the config."""
    if chosen := desk.store.get_setting(f"cap:{cap}"):
        return None if chosen == "off" else float(chosen)
    limits = desk.config.limits
    caps = {"daily": limits.daily_usd, "monthly": limits.monthly_usd, "tokens": limits.daily_tokens}
    return caps[cap]


def set_limit(desk: Desk, cap: CapName, limit: float | None) -> None:
    desk.store.set_setting(f"cap:{cap}", "off" if limit is None else str(limit))
    release(desk)


def release(desk: Desk) -> None:
    """Have all held work weighed against the caps again."""
    for run in desk.store.runs.waiting_for("cap"):
        run.due = desk.now
        desk.store.runs.save(run)


def amount(cap: CapName, value: float) -> str:
    return _tokens(value) if cap == "tokens" else dollars(value)


def _tokens(value: float) -> str:
    return f"{value:,.0f} tokens"


def reached(desk: Desk, job: Job | None) -> Reached | None:
    """The cap that holds a job's next model call, if one does."""
    now, zone = desk.now, desk.config.timezone
    today = day_of(now, zone)
    month = desk.store.spend.total(today[:7]).usd
    if (limit := limit_of(desk, "monthly")) is not None and month + 1e-9 >= limit:
        return Reached("monthly", limit, month, next_month(now, zone))
    rules = job.rules if job else Rules()
    if rules.own_budget:
        return None
    spent = desk.store.spend.against_daily_caps(today)
    used: dict[CapName, float] = {"daily": spent.usd, "tokens": spent.tokens}
    for cap, value in used.items():
        if (limit := limit_of(desk, cap)) is not None and value + 1e-9 >= limit * rules.cap_share:
            return Reached(cap, limit, value, next_midnight(now, zone))
    return None


def hold(ctx: RunContext) -> bool:
    """Set the run aside if it may not call a model now."""
    desk, job, origin = ctx.desk, ctx.owner, ctx.run.origin
    if origin.typed and origin.rank is Rank.OWNER:
        return False
    if job and is_over_budget(job):
        _out_of_budget(ctx, job)
        return True
    if not (cap := reached(desk, job)):
        return False
    if wait(ctx, "cap", cap.clears):
        card = f"held:{ctx.chat.id}"
        if desk.store.outbox.copies(card):
            invalidate(desk, card)
        else:
            show_card(desk, ctx.chat.id, card, needs_person=True)
        invalidate(desk, f"job:{ctx.run.job}")
    return True


def _out_of_budget(ctx: RunContext, job: Job) -> None:
    rules = job.rules
    shown = dollars if rules.max_cost else _tokens
    step, spent = rules.max_cost or rules.max_tokens, job.usd if rules.max_cost else job.tokens
    why = f"it has spent {shown(spent)} of its budget of {shown(step * rules.budgets)}."
    if job.state != "active" and ctx.run.wake.by in ("person", "hand"):
        ctx.warn(f"{job.title} cannot run: {why}")
        end(ctx, "stopped", why)
    elif wait(ctx, "budget"):
        pause_for_person(ctx.desk, job, f"{why} Resume adds {shown(step)}.")


def still_held(ctx: RunContext) -> bool:
    """For a held run whose time has come. If a cap still holds it, it waits on."""
    invalidate(ctx.desk, f"held:{ctx.run.chat}")
    if cap := reached(ctx.desk, ctx.owner):
        ctx.run.due = cap.clears
        ctx.desk.store.runs.save(ctx.run)
    return bool(cap)


def charge(ctx: RunContext, usage: Usage) -> None:
    desk, run, job = ctx.desk, ctx.run, ctx.owner
    run.tokens += usage.tokens
    run.usd += usage.usd
    desk.store.runs.save(run)
    if job:
        job.rules.own_budget &= bool(usage.usd)  # dollars do not bound a model with no price
        job.tokens += usage.tokens
        job.usd += usage.usd
        desk.store.jobs.save(job)
    today, name = day_of(desk.now, desk.config.timezone), job.name if job else "conversation"
    desk.store.spend.add(today, run.chat, run.job, name, usage, capped=not ctx.rules.own_budget)


def held_view(desk: Desk, chat: Chat, _: str) -> Card:
    runs = desk.store.runs.waiting_for("cap", chat.id, 8)
    jobs = [desk.store.jobs.find(run.job) for run in runs]
    caps = [cap for job in jobs if (cap := reached(desk, job))]
    if not caps:
        return Card(Post("No work is held at a spending cap any more."), live=False)
    cap = caps[0]
    period, when = ("monthly", "next month") if cap.cap == "monthly" else ("daily", "at midnight")
    share = (
        " Goals stop short of it, to leave room for the rest."
        if cap.spent + 1e-9 < cap.limit
        else ""
    )
    names = ", ".join(dict.fromkeys(job.name if job else "the conversation" for job in jobs))
    raised = math.ceil(max(cap.limit * 2, cap.spent * 1.5, 1))
    text = (
        f"⏸ {bold(f'Held at the {period} cap')}: {amount(cap.cap, cap.spent)} spent of "
        f"{amount(cap.cap, cap.limit)}.{share}\nWaiting: {escape(names)}. It goes on {when}."
    )
    button = Button(f"Raise to {amount(cap.cap, raised)}", f"/spend {cap.cap} {raised}")
    return Card(Post(text, (button,)))
