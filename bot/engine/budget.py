"""Records what each model call costs, and holds work at the caps."""

from typing import Literal

from msgspec import Struct

from bot.authority import Rank
from bot.config import Config
from bot.delivery.enqueue import invalidate, show_card
from bot.engine import job_state, run_state
from bot.engine.context import RunContext
from bot.markup import dollars
from bot.models.messages import Usage
from bot.store import CardKind, Job, JobSettings, Store
from scheduler import day_of, next_midnight, next_month

CapName = Literal["daily", "monthly", "tokens"]


class ReachedCap(Struct, frozen=True):
    cap: CapName
    limit: float
    spent: float
    resets_at: float


def limit_of(store: Store, config: Config, cap: CapName) -> float | None:
    """The limit that `/spend` set, or else the one in the config."""
    if chosen := store.get_setting(f"cap:{cap}"):
        return None if chosen == "off" else float(chosen)
    limits = config.limits
    caps = {"daily": limits.daily_usd, "monthly": limits.monthly_usd, "tokens": limits.daily_tokens}
    return caps[cap]


def set_limit(store: Store, cap: CapName, limit: float | None) -> None:
    store.set_setting(f"cap:{cap}", "off" if limit is None else str(limit))
    release(store)


def release(store: Store) -> None:
    """Make all held runs due, so that each is checked against the caps again."""
    for run in store.runs.waiting_for("cap"):
        run.due = store.now
        store.runs.save(run)


def amount(cap: CapName, value: float) -> str:
    return _tokens(value) if cap == "tokens" else dollars(value)


def _tokens(value: float) -> str:
    return f"{value:,.0f} tokens"


def reached(store: Store, config: Config, job: Job | None) -> ReachedCap | None:
    """The cap that holds a job's next model call, if one does."""
    now, zone = store.now, config.timezone
    today = day_of(now, zone)
    month = store.spend.total(today[:7]).usd
    if (limit := limit_of(store, config, "monthly")) is not None and month + 1e-9 >= limit:
        return ReachedCap("monthly", limit, month, next_month(now, zone))
    settings = job.settings if job else JobSettings()
    if settings.own_budget:
        return None
    spent = store.spend.against_daily_caps(today)
    used: dict[CapName, float] = {"daily": spent.usd, "tokens": spent.tokens}
    for cap, value in used.items():
        limit = limit_of(store, config, cap)
        if limit is not None and value + 1e-9 >= limit * settings.cap_share:
            return ReachedCap(cap, limit, value, next_midnight(now, zone))
    return None


def hold(ctx: RunContext) -> bool:
    """Make the run wait, and return True, if a cap or its budget forbids a model call now."""
    store, job, origin = ctx.store, ctx.optional_job, ctx.run.origin
    if origin.typed and origin.rank is Rank.OWNER:
        return False
    if job and job_state.is_over_budget(job):
        _out_of_budget(ctx, job)
        return True
    if not (cap := reached(store, ctx.config, job)):
        return False
    if run_state.wait(ctx, "cap", cap.resets_at):
        if store.outbox.copies(CardKind.HELD, ctx.chat.id):
            invalidate(store, CardKind.HELD, ctx.chat.id)
        else:
            show_card(store, ctx.chat.id, CardKind.HELD, ctx.chat.id, needs_person=True)
        invalidate(store, CardKind.JOB, ctx.run.job)
    return True


def _out_of_budget(ctx: RunContext, job: Job) -> None:
    settings = job.settings
    shown = dollars if settings.max_cost else _tokens
    step = settings.max_cost or settings.max_tokens
    spent = job.usd if settings.max_cost else job.tokens
    why = f"it has spent {shown(spent)} of its budget of {shown(step * settings.budgets)}."
    if job.state != "active" and ctx.run.wake.by in ("person", "hand"):
        ctx.warn(f"{job.title} cannot run: {why}")
        run_state.end(ctx, "stopped", why)
    elif run_state.wait(ctx, "budget"):
        job_state.pause_for_person(ctx.runtime, job, f"{why} Resume adds {shown(step)}.")


def still_held(ctx: RunContext) -> bool:
    """Check a held run that is due. If a cap still holds it, postpone it."""
    invalidate(ctx.store, CardKind.HELD, ctx.run.chat)
    if cap := reached(ctx.store, ctx.config, ctx.optional_job):
        ctx.run.due = cap.resets_at
        ctx.store.runs.save(ctx.run)
    return bool(cap)


def charge(ctx: RunContext, usage: Usage) -> None:
    store, run, job = ctx.store, ctx.run, ctx.optional_job
    run.tokens += usage.tokens
    run.usd += usage.usd
    store.runs.save(run)
    if job:
        job.settings.own_budget &= bool(usage.usd)  # dollars cannot limit an unpriced model
        job.tokens += usage.tokens
        job.usd += usage.usd
        store.jobs.save(job)
    today, name = day_of(store.now, ctx.config.timezone), job.name if job else "conversation"
    store.spend.add(today, run.chat, run.job, name, usage, capped=not ctx.settings.own_budget)
