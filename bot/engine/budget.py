"""Records what each model call costs, and holds work at the caps."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from bot.agent.context import tokens_of
from bot.agent.journal import Key
from bot.agent.steps import Ask, Fail, ModelRequest
from bot.authority import Rank
from bot.config import Config
from bot.delivery.enqueue import invalidate, show_card
from bot.engine import job_state, run_state
from bot.engine.context import RunContext
from bot.markup import dollars, escape
from bot.models.catalog import CAUTIOUS_PRICE
from bot.models.messages import Usage
from bot.store import CardKind, Choice, Decision, Job, JobSettings, Store
from bot.workers.choice import WorkerModel
from scheduler import day_of, next_midnight, next_month

CapName = Literal["daily", "monthly", "tokens"]
TYPICAL_REPLY_TOKENS = 500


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


def turn_limit(ctx: RunContext) -> Ask | Fail | None:
    """An owner's typed turn passes the caps, but asks before it costs more than a day's cap."""
    run, entries = ctx.run, ctx.journal.entries
    if not (run.origin.typed and run.origin.rank is Rank.OWNER and run.tokens):
        return None
    answers = [entry for entry in entries if Key.OVER_CAP.matches(entry.key)]
    if answers and not answers[-1].detail.ok:
        return Fail(f"The turn was stopped after {dollars(run.usd)}.", permanent=True)
    if answers and answers[-1] is entries[-1] and not run.outages:  # it allows at least one call
        return None
    # The next call is taken to cost as much as the last one.
    last = next((e.detail.usage for e in reversed(entries) if e.detail.usage), Usage())
    costs: dict[CapName, tuple[float, float]] = {
        "daily": (run.usd, last.usd),
        "tokens": (run.tokens, last.tokens),
    }
    for cap, (spent, coming) in costs.items():
        limit = limit_of(ctx.store, ctx.config, cap)
        if limit and spent + coming > limit * (len(answers) + 1) + 1e-9:
            text = (
                f"💸 This message has cost {amount(cap, spent)} so far, and the daily cap is "
                f"{amount(cap, limit)}. Let it spend up to that much more?"
            )
            choices = (
                Choice("Continue", None, Decision.APPROVE),
                Choice("Stop", None, Decision.DENY),
            )
            return Ask(Key.OVER_CAP.of(len(answers)), escape(text), choices, "review")
    return None


def estimate(ctx: RunContext, step: ModelRequest) -> Usage | None:
    if isinstance(step.model, WorkerModel):  # only what a worker reports is counted
        return None
    usage = Usage(input=tokens_of(step.request), output=TYPICAL_REPLY_TOKENS)
    return replace(ctx.runtime.models.priced(step.model, usage), guessed_for="")


def _out_of_budget(ctx: RunContext, job: Job) -> None:
    settings = job.settings
    is_tokens = 0 < settings.max_tokens * settings.budgets <= job.tokens
    shown = _tokens if is_tokens else dollars
    step, spent = (settings.max_tokens, job.tokens) if is_tokens else (settings.max_cost, job.usd)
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
    run.unpaid = None
    store.runs.save(run)
    if job:
        job.settings.own_budget &= bool(usage.usd)  # dollars cannot limit an unpriced model
        job.tokens += usage.tokens
        job.usd += usage.usd
        store.jobs.save(job)
    today, name = day_of(store.now, ctx.config.timezone), job.name if job else "conversation"
    store.spend.add(today, run.chat, run.job, name, usage, capped=not ctx.settings.own_budget)
    store.spend.add_for_person(today, run.chat, ctx.starter, usage)
    if usage.guessed_for:
        holder = run.job if ctx.settings.max_cost else 0  # each budget in dollars is told
        if store.claim_key(f"guessed-price:{usage.guessed_for}:{holder}"):
            ctx.warn(guess_notice(usage.guessed_for))


def guess_notice(model: str) -> str:
    return (
        f"No price is known for {model}, so its cost is a guess: ${CAUTIOUS_PRICE.input:g} for a "
        f"million tokens in and ${CAUTIOUS_PRICE.output:g} out. Set its price in config.yaml."
    )
