"""Parses and describes schedules, computes their next times, and provides the clock."""

from scheduler.clock import Clock, SystemClock, TimerHandle
from scheduler.cron import parse_cron
from scheduler.days import day_of, local, next_midnight, next_month, parse_zone
from scheduler.durations import format_duration, parse_duration
from scheduler.grammar import (
    is_english,
    is_schedule,
    may_hold_time,
    only_reading,
    parse_at,
    parse_every,
    parse_until,
    read_line,
    read_schedule,
    whole_schedule,
)
from scheduler.records import (
    Calendar,
    Certainty,
    Cron,
    Every,
    Once,
    Parsed,
    Reading,
    Schedule,
    ScheduleError,
    Style,
    UnreadError,
)
from scheduler.times import Hours, format_minute, format_time, parse_hours
from scheduler.timetable import describe, in_full, next_time, runs_per_day, upcoming, zone_in
lazy from scheduler.english.zones import find_zone
