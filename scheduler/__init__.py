"""Parses and describes schedules, computes their next times, and provides the clock."""

from scheduler.clock import Clock, SystemClock, TimerHandle
from scheduler.cron import parse_cron
from scheduler.days import day_of, next_midnight, next_month, parse_zone
from scheduler.durations import format_duration, parse_duration
from scheduler.grammar import parse_every, take_schedule, whole_schedule
from scheduler.records import Cron, Every, Once, Schedule, ScheduleError
from scheduler.times import Hours, format_time, parse_at, parse_hours
from scheduler.timetable import describe, next_time, runs_per_day, upcoming
