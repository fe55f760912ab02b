"""/spend: shows what was spent, and sets the caps."""

from typing import cast

from bot.commands import values
from bot.commands.records import Args, Caller, Result
from bot.engine import budget
from bot.markup import bar, bold, count, dollars, escape
from bot.models.messages import Usage
from scheduler import day_of

JOBS_SHOWN = 8


def spend(caller: Caller, args: Args) -> Result:
    store, scope = caller.store, caller.scope
    day = day_of(store.now, caller.config.timezone)
    today, month = store.spend.total(day, scope), store.spend.total(day[:7], scope)
    names: tuple[budget.CapName, ...] = ("daily", "tokens", "monthly")
    caps = {cap: budget.limit_of(store, caller.config, cap) for cap in names}
    of_cap = {
        cap: "" if limit is None or scope else f" of {budget.amount(cap, limit)}"
        for cap, limit in caps.items()
    }
    jobs = store.spend.biggest(day, scope, JOBS_SHOWN)
    capped = today if scope else store.spend.against_daily_caps(day)
    uncapped = today.usd - capped.usd
    lines = [
        f"Today: {dollars(capped.usd)}{of_cap['daily']} · {count(today.calls, 'call')}",
        *([f"Also {dollars(uncapped)} from goals' own budgets"] if uncapped > 1e-9 else []),
        f"Tokens today: {capped.tokens:,}{of_cap['tokens'].removesuffix(' tokens')}",
        f"This month: {dollars(month.usd)}{of_cap['monthly']}",
        *([""] if jobs else []),
    ]
    for name, spent in jobs:
        share = spent.usd / today.usd if today.usd else spent.tokens / max(today.tokens, 1)
        lines.append(f"{bar(share)} {name} · {dollars(spent.usd)} · {spent.tokens:,} tokens")
    guessed = sorted(
        filter(
            None,
            {
                caller.runtime.models.priced(each, Usage()).guessed_for
                for each in caller.config.models
            },
        )
    )
    lines += map(budget.guess_notice, guessed if month.usd else ())
    heading = bold("Spend" if scope is None else "Spend in this chat")
    by_job = [{"name": name, "spent": spent} for name, spent in jobs]
    data = {"today": today, "month": month, "caps": caps, "jobs": by_job}
    return Result("\n".join([heading, *map(escape, lines)]), data)


def set_cap(caller: Caller, args: Args) -> Result:
    caller.require_owner("change a cap")
    cap, typed = cast(budget.CapName, args.words["MODE"]), args.words["AMOUNT"]
    read = values.whole_number if cap == "tokens" else values.usd
    with values.example_on_error(f"/spend {cap} {'8m' if cap == 'tokens' else 10}"):
        limit = None if typed.lower() == "off" else read(typed)
    budget.set_limit(caller.store, cap, limit)
    amount = "off" if limit is None else budget.amount(cap, limit)
    caller.audit(f"set the {cap} cap to {amount}")
    name = "daily token" if cap == "tokens" else cap
    return Result(escape(f"The {name} cap is now {amount}."), {cap: limit})
