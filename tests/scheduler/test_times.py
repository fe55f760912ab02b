"""Zones, days, hours, and how times and lengths of time are written."""

from datetime import datetime

import pytest

import scheduler
from scheduler import ScheduleError, parse_hours, parse_zone


def at(moment):
    return datetime.fromisoformat(moment).timestamp()


def test_a_zone_is_found_in_any_case_or_suggested():
    assert parse_zone(" america/new york ") == "America/New_York"
    assert parse_zone("utc") == "UTC"
    for typed in ("Europe/Pariss", "paris"):
        with pytest.raises(ScheduleError, match="Did you mean Europe/Paris"):
            parse_zone(typed)
    for typed in ("", "../../etc/passwd", "GMT+2", "\0", "x" * 10**6):
        with pytest.raises(ScheduleError, match="region and a city"):
            parse_zone(typed)


def test_a_zone_is_found_by_its_everyday_name():
    named = map(scheduler.find_zone, ("tokyo", "New York", "PST", "eastern time", "GMT+2", "utc"))
    assert " ".join(named) == (
        "Asia/Tokyo America/New_York America/Los_Angeles America/New_York Etc/GMT-2 UTC"
    )


def test_days_and_months_end_at_local_midnight():
    late = at("2027-12-31T23:30+01:00")
    assert scheduler.day_of(late, "Asia/Tokyo") == "2028-01-01"
    assert scheduler.next_midnight(late, "Europe/Paris") == late + 1800
    assert scheduler.next_month(late, "Europe/Paris") == late + 1800
    assert scheduler.next_month(at("2027-01-31T12:00Z"), "UTC") == at("2027-02-01T00:00Z")


def test_a_day_begins_even_where_the_clocks_skip_midnight():
    assert scheduler.next_midnight(at("2027-03-13T12:00Z"), "America/Havana") == at(
        "2027-03-14T05:00Z"
    )


@pytest.mark.parametrize(
    ("typed", "said", "inside"),
    [
        ("08:00-22:00", "08:00-22:00", range(8, 22)),
        ("22:00 – 2:00", "22:00-02:00", [0, 1, 22, 23]),
        ("00:00-24:00", "00:00-24:00", range(24)),
    ],
)
def test_hours_may_cross_midnight(typed, said, inside):
    hours, midnight = parse_hours(typed), at("2027-01-02T00:00+09:00")
    assert str(hours) == said
    assert [h for h in range(24) if hours.contains(midnight + h * 3600, "Asia/Tokyo")] == [*inside]


@pytest.mark.parametrize("typed", ["8-22", "08:00", "08:00-24:30", "09:00-09:00"])
def test_wrong_hours_are_refused(typed):
    with pytest.raises(ScheduleError, match="08:00-22:00"):
        parse_hours(typed)


def test_times_and_lengths_are_short():
    now = at("2027-01-02T09:00Z")
    assert scheduler.format_time(now, "UTC", now) == "Sat 2 Jan 09:00"
    assert (
        scheduler.format_time(at("2028-03-01T09:00:30Z"), "UTC", now) == "Wed 1 Mar 2028 09:00:30"
    )
    lengths = [scheduler.format_duration(s) for s in (-3, 59.7, 90, 3601, 5400, 90061)]
    assert lengths == ["0s", "1m", "1m30s", "1h", "1h30m", "1d1h"]
