"""When schedules fire, how often, and how that is said."""

import itertools
import random
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from cronsim import CronSim

from scheduler import Cron, Every, Once, describe, next_time, parse_cron, runs_per_day, upcoming

ZONES = [
    "UTC",
    "Europe/Paris",
    "Europe/Dublin",
    "America/Chicago",
    "America/Havana",
    "America/Santiago",
    "America/St_Johns",
    "America/Nuuk",
    "Africa/Cairo",
    "Asia/Kathmandu",
    "Australia/Sydney",
    "Antarctica/Troll",
]


def at(moment):
    return datetime.fromisoformat(moment).timestamp()


NOW = at("2027-01-02T12:00Z")


def times(expression, zone, after, count):
    found = upcoming(parse_cron(expression, zone, NOW, shell=True), at(after), count)
    return [f"{datetime.fromtimestamp(time, UTC):%m-%d %H:%M}" for time in found]


def test_a_time_of_day_follows_the_clocks():
    assert times("0 7 * * *", "Europe/Paris", "2027-03-27T00:00Z", 2) == [
        "03-27 06:00",
        "03-28 05:00",
    ]


def test_a_repeated_or_skipped_time_of_day_fires_once():
    zone = "America/Chicago"
    assert times("30 1 * * *", zone, "2027-11-07T00:00Z", 2) == ["11-07 06:30", "11-08 07:30"]
    assert times("30 1 * * *", zone, "2027-11-07T07:10Z", 1) == ["11-08 07:30"]
    assert times("30 2 * * *", zone, "2027-03-14T00:00Z", 2) == ["03-14 08:00", "03-15 07:30"]


def test_a_half_hour_change_of_the_clocks_loses_no_slot():
    found = times("*/15 * * * *", "Australia/Lord_Howe", "2027-04-03T14:40Z", 4)
    assert found == ["04-03 14:45", "04-03 15:00", "04-03 15:15", "04-03 15:30"]


@pytest.mark.parametrize(
    ("days", "dates"),
    [
        ("* * 0", [3, 10, 17]),
        ("* * 7", [3, 10, 17]),
        ("* * sun", [3, 10, 17]),
        ("* * 1-5", [4, 5, 6, 7, 8, 11]),
        ("* * 1-1", [4, 11]),
        ("* * sat-sun", [3, 9, 10]),
        ("* * sun-sun", [3, 10]),
        ("* * 7-0", [3, 10]),
        ("* * 7-1", [3, 4, 10]),
        ("* * 1/3", [3, 4, 7, 10]),
        ("* * 1#2", [11]),
        ("* * 5L", [29]),
        ("13 * fri", [8, 13, 15]),
        ("*/10 * fri", [8, 11, 15]),
    ],
)
def test_days_are_read_as_cron_reads_them(days, dates):
    found = times(f"0 9 {days}", "UTC", "2027-01-02T12:00Z", len(dates))
    assert found == [f"01-{date:02} 09:00" for date in dates]


def test_the_next_time_is_strictly_later():
    assert next_time(Cron("0 12 * * *", "UTC"), NOW) == NOW + 86400
    assert next_time(Cron("0 12 * * *", "UTC"), NOW - 0.001) == NOW
    assert upcoming(Cron("*/10 * * * * *", "UTC"), NOW + 0.5, 2) == [NOW + 10, NOW + 20]
    assert upcoming(Every(60), NOW) == [NOW + 60, NOW + 120, NOW + 180]
    assert upcoming(Once(NOW, "UTC"), NOW - 1) == [NOW]


def agrees_with_cronsim(expression, zone, after):
    oracle = CronSim(expression, datetime.fromtimestamp(after, ZoneInfo(zone)))
    # Asked within a repeated hour, cronsim can give a fixed time that has already passed.
    later = (time.timestamp() for time in oracle if time.timestamp() > after)
    found = upcoming(parse_cron(expression, zone, NOW), after, 4)
    assert found == list(itertools.islice(later, 4)), (expression, zone, after)


@pytest.mark.parametrize("zone", ZONES)
def test_times_agree_with_cronsim_around_each_change_of_the_clocks(zone):
    hours = range(int(NOW), int(NOW) + 365 * 86400, 3600)
    offsets = [datetime.fromtimestamp(hour, ZoneInfo(zone)).utcoffset() for hour in hours]
    changes = [hours[i] for i in range(1, len(hours)) if offsets[i] != offsets[i - 1]]
    clocks = ["0 0", "30 23", "30 1", "30 2", "15,45 0-3", "0 *", "*/20 *", "*/30 2", "10 */2"]
    for change, shift, clock in itertools.product(
        changes or [NOW], (-9000, -3000, -1, 0, 1500), clocks
    ):
        agrees_with_cronsim(f"{clock} * * *", zone, change + shift)


def test_times_agree_with_cronsim_for_any_fields():
    chance = random.Random(1)

    def field(low, high):
        a, b = sorted(chance.choices(range(low, high + 1), k=2))
        step = chance.randint(2, 5)
        return chance.choice(
            ["*", f"{a}", f"{a},{b}", f"{a}-{b}", f"{a}/{step}", f"{a}-{b}/{step}"]
        )

    for _ in range(400):
        fields = [field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 7)]
        agrees_with_cronsim(" ".join(fields), chance.choice(ZONES), NOW + chance.randrange(10**8))


@pytest.mark.parametrize(
    ("schedule", "words", "runs"),
    [
        (Every(5400), "every 1h30m", 16),
        (Every(3601), "every 1h1s", 24),
        (Once(NOW, "UTC"), "once", 0),
        (Cron("0 9 * * *", "UTC"), "daily at 09:00", 1),
        (Cron("0 8 * * mon-fri", "UTC"), "at 08:00, Monday through Friday", 5 / 7),
        (Cron("*/10 * * * * *", "UTC"), "every 10 seconds", 8640),
        (
            Cron("0 9 13 * fri", "UTC"),
            "at 09:00, on the 13th day of every month, and also at 09:00, on Friday",
            0.171,
        ),
    ],
)
def test_a_schedule_is_said_in_words_and_counted(schedule, words, runs):
    assert describe(schedule) == words
    assert runs_per_day(schedule) == pytest.approx(runs, rel=0.01)
