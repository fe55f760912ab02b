"""/spend: shows what was spent, and sets the caps."""

import re
from datetime import date, timedelta
from typing import cast

from bot.chat import Button
from bot.commands import values
from bot.commands.records import Args, Caller, Result
from bot.engine import budget
from bot.errors import Refusal
from bot.markup import bar, bold, count, dollars, escape
from bot.models.messages import Usage
from bot.store.ledger import Grouping, Spent
from bot.store.long_reads import long_read
from scheduler import day_of

ROWS_SHOWN = 8  # of jobs and of people
DAYS_SHOWN = 31
MAX_DAYS = 365  # for which spending by job is kept
PERIODS = (7, 30)
_DAYS_IN = {"today": 1, "week": 7, "month": 30, "year": 365}
Rows = list[tuple[str, Spent]]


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
    jobs = _breakdown(caller, "spender", 1)[:ROWS_SHOWN]
    capped = today if scope else store.spend.against_daily_caps(day)
    uncapped = today.usd - capped.usd
    periods = {days: _sum(_breakdown(caller, "day", days)) for days in PERIODS}
    lines = [
        f"Today: {dollars(capped.usd)}{of_cap['daily']} · {count(today.calls, 'call')}",
        *([f"Also {dollars(uncapped)} from goals' own budgets"] if uncapped > 1e-9 else []),
        f"Tokens today: {capped.tokens:,}{of_cap['tokens'].removesuffix(' tokens')}",
        f"This month: {dollars(month.usd)}{of_cap['monthly']}",
        *(f"Last {days} days: {dollars(spent.usd)}" for days, spent in periods.items()),
        *(["", "Today by job", *_bars(jobs, today)] if jobs else []),
    ]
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
    if caller.config.workers or caller.chat.worker:
        lines.append("A worker counts only as far as it reports; the rest of its cost is unknown.")
    heading = bold("Spend" if scope is None else "Spend in this chat")
    by_job = [{"name": name, "spent": spent} for name, spent in jobs]
    data = {"today": today, "month": month, "caps": caps, "jobs": by_job}
    data |= {f"last_{days}_days": spent for days, spent in periods.items()}
    return Result("\n".join([heading, *map(escape, lines)]), data, _period_buttons())


def period(caller: Caller, args: Args) -> Result:
    days = _days_in(args.text)
    by_day, jobs = sorted(_breakdown(caller, "day", days)), _breakdown(caller, "job", days)
    total, people = _sum(by_day), _breakdown(caller, "person", days)
    if total.calls > (known := _sum(people)).calls:  # from before people were recorded
        rest = total.calls - known.calls, total.tokens - known.tokens, max(total.usd - known.usd, 0)
        people.append(("not recorded", Spent(*rest)))
    dated = [(f"{date.fromisoformat(day):%a %d %b}", spent) for day, spent in by_day[-DAYS_SHOWN:]]
    where = "" if caller.scope is None else " in this chat"
    lines = [
        bold(f"Spend{where}, last {count(days, 'day')}"),
        escape(f"{dollars(total.usd)} · {count(total.calls, 'call')} · {total.tokens:,} tokens"),
    ]
    for heading, rows in (("By day", dated), ("By job", _top(jobs)), ("By person", _top(people))):
        lines += ["", bold(heading), *map(escape, _bars(rows, total))] if rows else []
    data: dict[str, object] = {"total": total}
    for key, rows in (("days", by_day), ("jobs", jobs), ("people", people)):
        data[key] = [{"name": name, "spent": spent} for name, spent in rows]
    return Result("\n".join(lines), data, _period_buttons(without=days))


def _days_in(typed: str) -> int:
    words = re.sub(r"(?i)\b(for|the|last|past|this|by (day|job|person))\b", "", typed).strip()
    found = re.fullmatch(r"(?i)([0-9]{1,3}) ?(d|days?)?", words or str(PERIODS[0]))
    days = int(found[1]) if found else _DAYS_IN.get(words.lower(), 0)
    if not 0 < days <= MAX_DAYS:
        cause = f"Give a number of days up to {MAX_DAYS}, or set a cap: /spend daily 10."
        raise Refusal(cause, "/spend 7")
    return days


def _breakdown(caller: Caller, by: Grouping, days: int) -> Rows:
    today = day_of(caller.store.now, caller.config.timezone)
    first = date.fromisoformat(today) - timedelta(days - 1)
    read = long_read(caller.store, caller.calls)
    return caller.store.spend.breakdown(read, by, str(first), today, caller.scope)


def _sum(rows: Rows) -> Spent:
    calls, tokens = sum(s.calls for _, s in rows), sum(s.tokens for _, s in rows)
    return Spent(calls, tokens, sum(s.usd for _, s in rows))


def _top(rows: Rows) -> Rows:
    rest = rows[ROWS_SHOWN:]
    return [*rows[:ROWS_SHOWN], (count(len(rest), "other"), _sum(rest))] if rest else rows


def _bars(rows: Rows, total: Spent) -> list[str]:
    """Where nothing has a price, the bars and the figures are of tokens."""
    return [
        f"{bar(spent.usd / total.usd)} {name} · {dollars(spent.usd)}"
        if total.usd
        else f"{bar(spent.tokens / max(total.tokens, 1))} {name} · {spent.tokens:,} tokens"
        for name, spent in rows
    ]


def _period_buttons(without: int = 0) -> tuple[Button, ...]:
    return tuple(Button(f"Last {n} days", f"/spend {n}") for n in PERIODS if n != without)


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
