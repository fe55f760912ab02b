"""How long the real process takes to read mail and a calendar, small and large. Needs Dovecot."""

import asyncio
import statistics
from datetime import UTC, datetime, timedelta

from benchmarks.harness import keepat, print_table
from tests.rig import call
from tests.rig.dovecot import Dovecot, letter
from tests.rig.ics import event, ics
from tests.tools.conftest import Website
from tests.world import last_result, turn

SIZES = (100, 10_000)
CALLS = {
    "List the unread mail, ms": (call("mail", query="is:unread"), "20 messages"),
    "Search by sender, ms": (call("mail", query="from:sender7@"), "1 message"),
    "Today's events, ms": (call("calendar"), "Times are in"),
}


def calendar(size: int) -> str:
    """Ten years of events, of which one in a hundred repeats each week."""
    now, step = datetime.now(UTC), timedelta(3650) / size
    starts = (f"DTSTART:{now - n * step:%Y%m%dT%H%M%SZ}" for n in range(size))
    repeats = (["RRULE:FREQ=WEEKLY"] * (n % 100 == 0) for n in range(size))
    return ics(*(event(start, start, *rule) for start, rule in zip(starts, repeats, strict=True)))


async def measure(size: int) -> list[float]:
    with Dovecot() as dovecot:
        for number in range(size):
            message = letter(f"Letter {number}", sender=f"sender{number}@example.org")
            dovecot.deliver(message, "S" if number % (size // 20) else "")
        async with Website() as website:
            calendars = {"work": website.put("/basic.ics", calendar(size), "text/calendar")}
            async with keepat(mail=dovecot.settings, calendars=calendars) as bot:
                await bot.start()
                medians = []
                for reply, answer in CALLS.values():
                    bot.model.script = turn(reply, last_result)
                    medians.append(
                        statistics.median([await bot.ask("go", answer) for _ in range(5)])
                    )
                return [1000 * each for each in medians]


async def main() -> None:
    columns = [await measure(size) for size in SIZES]
    print_table(["", *(f"{size:,}" for size in SIZES)], zip(CALLS, *columns, strict=True))


if __name__ == "__main__":
    asyncio.run(main())
