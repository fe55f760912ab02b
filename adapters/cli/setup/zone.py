"""Asks for the time zone, since a server's own is seldom its owner's."""

from adapters.cli.prompts import ask
from scheduler import ScheduleError, parse_zone


def choose_zone(current: str) -> str:
    print()
    while True:
        try:
            return parse_zone(ask("Your time zone, for reminders and schedules", current))
        except ScheduleError as error:
            print(f"✗ {error.cause}")
