"""/timezone: shows or sets the zone in which times are read and days are counted."""

from bot import live_config
from bot.commands import rezone
from bot.commands.records import Args, Caller, Result
from bot.engine import budget
from bot.errors import Refusal
from bot.markup import bold, code
from scheduler import ScheduleError, local
lazy from scheduler import find_zone


def timezone(caller: Caller, args: Args) -> Result:
    store, config = caller.store, caller.config
    if args.text:
        caller.require_owner("change the time zone")
        try:
            zone = "" if args.text.lower() == "default" else find_zone(args.text)
        except ScheduleError as error:
            raise Refusal(error.cause, f"/timezone {error.example}") from None
        live_config.choose_zone(store, config, zone)
        budget.release(store)  # the day may now end at another time
        caller.audit(f"set the time zone to {config.timezone}")
    now = local(store.now, config.timezone)
    text = f"The time zone is {bold(config.timezone)}, where it is {now:%a %H:%M}."
    note, buttons = rezone.offer(caller)
    how = "" if args.text else f"To change it, name your city or zone: {code('/timezone Paris')}"
    return Result(
        "\n".join(filter(None, (text, how, note))), {"timezone": config.timezone}, buttons
    )
