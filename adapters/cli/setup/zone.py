"""Asks for the time zone, since a server's own is seldom its owner's."""

from adapters.cli.prompts import ask
from scheduler import ScheduleError, find_zone


def choose_zone(current: str) -> str:
    print()
    while True:
        try:
            return find_zone(ask("Your time zone or city, for reminders and schedules", current))
        except ScheduleError as error:
            print(f"✗ {error.cause}")
