"""The short forms of a schedule, which scripts use."""

import contextlib
from datetime import datetime

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scheduler
from scheduler import Cron, Every, Once, Schedule, ScheduleError, Style, parse_every

PARIS = "Europe/Paris"
NOW = datetime.fromisoformat("2027-01-02T12:00+01:00").timestamp()
WEEKDAYS = Cron("0 8 * * mon-fri", PARIS)


def take_schedule(text, now, zone):
    parsed = scheduler.read_line(text, now, zone, Style(is_script=True))
    reading = parsed and scheduler.only_reading(parsed, now, zone)
    return reading and (reading.schedule, reading.text)


def once(moment):
    return Once(datetime.fromisoformat(moment).timestamp(), PARIS)


@pytest.mark.parametrize(
    ("typed", "schedule"),
    [
        ("10m", Every(600)),
        ("10M,", Every(600)),
        (" Every 1h30m", Every(5400)),
        ("every 90s", Every(90)),
        ("cron 0 8 * * mon-fri", WEEKDAYS),
        ("CRON 0 8 * * Mon–Fri", WEEKDAYS),
        ("cron “0 8 * * monday-friday”", WEEKDAYS),
        ("cron '0 8 ? * mon-fri'", WEEKDAYS),
        ("cron 0 8 L jan,jul *", Cron("0 8 L jan,jul *", PARIS)),
        ("cron @daily", Cron("0 0 * * *", PARIS)),
        ("cron 0 9 * * 1#2", Cron("0 9 * * 1#2", PARIS)),
        ("cron 0 9 * * 5L", Cron("0 9 * * L5", PARIS)),
        ("daily 5:30", Cron("30 5 * * *", PARIS)),
        ("tomorrow 5:30", once("2027-01-03T05:30+01:00")),
        ("at 05:30", once("2027-01-03T05:30+01:00")),
        ("at 10:30", once("2027-01-03T10:30+01:00")),
        ("at 5:30", once("2027-01-02T17:30+01:00")),
        ("daily 09:00", Cron("0 9 * * *", PARIS)),
        ("Daily at 9:30 PM", Cron("30 21 * * *", PARIS)),
        ("in 5s", Once(NOW + 5, PARIS)),
        ("at 17:30", once("2027-01-02T17:30+01:00")),
        ("at 12:00", once("2027-01-03T12:00+01:00")),
        ("at 5pm", once("2027-01-02T17:00+01:00")),
        ("at 5:30 p.m.", once("2027-01-02T17:30+01:00")),
        ("at 5:30\u202fPM", once("2027-01-02T17:30+01:00")),
        ("at 12am", once("2027-01-03T00:00+01:00")),
        ("at 2027-07-01 09:00", once("2027-07-01T09:00+02:00")),
        ("at 2027-03-01T09:00:30Z", once("2027-03-01T09:00:30Z")),
    ],
)
def test_the_schedule_is_taken_and_the_prompt_left_as_it_is(typed, schedule):
    prompt = "Amend  “this” – and\n that"
    assert take_schedule(f"{typed}  {prompt}", NOW, PARIS) == (schedule, prompt)
    assert take_schedule(typed, NOW, PARIS) == (schedule, "")
    assert msgspec.json.decode(msgspec.json.encode(schedule), type=Schedule) == schedule


@pytest.mark.parametrize(
    "typed", ["", "check CI", "in the garden", "at work", "every file", "inbox", "cronjobs"]
)
def test_a_plain_prompt_is_no_schedule(typed):
    assert take_schedule(typed, NOW, PARIS) is None


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("15", "its unit"),
        ("-5m", "its unit"),
        ("30s", "one minute"),
        ("in 0s", "no time"),
        ("99999999d", "100 years"),
        pytest.param("9" * 100_000 + "m", "not a length", id="endless"),
        ("daily 25:00", "time of day"),
        ("at 17:30 pm", "not a time"),
        ("daily 9:00 tomorrow", "date"),
        ("at 2027-01-01 09:00", "past"),
        ("at 2027-02-30 09:00", "calendar"),
        ("at 9999-12-31 23:59", "100 years"),
        ("cron 0 0 30 2 *", "never fires"),
        ("cron 60 * * * *", "minute"),
        ("cron */0 * * * *", "minute"),
        ("cron R * * * *", "minute"),
        ("cron 0 8 * *", "weekday"),
        ("cron */10 * * * * *", "five fields"),
        ("cron 0 0 8 * * mon-fri", "five fields"),
        ("cron 0 0 8 * * 1", "quotes"),
        ("cron '0 0 8 * * *'", "five fields"),
    ],
)
def test_a_wrong_schedule_is_refused_with_an_example_that_works(typed, cause):
    with pytest.raises(ScheduleError) as refusal:
        take_schedule(f"{typed} check CI", NOW, PARIS)
    assert cause.lower() in refusal.value.cause.lower()
    assert len(refusal.value.cause) < 200
    assert take_schedule(refusal.value.example, NOW, PARIS)


@pytest.mark.parametrize(
    ("cron", "prompt"),
    [
        ("0 8 * * mon", "3 things to do"),
        ("0 8 * * 1", "3 things to do"),
        ("0 8 * * *", "10 things to do"),
        ("'0 8 * * *'", "3 things to do"),
        ("0 8 * * *\n", "* a list"),
        ("0 8 * * *", "**bold** start"),
        ("0 8 * * *", "Monday plans"),
    ],
)
def test_a_prompt_may_begin_like_a_cron_field(cron, prompt):
    assert take_schedule(f"cron {cron} {prompt}", NOW, PARIS)[1] == prompt


def test_only_the_shell_may_go_under_a_minute():
    for typed, schedule in (("*/10 * * * * *", Cron("*/10 * * * * *", PARIS)), ("5s", Every(5))):
        assert parse_every(typed, PARIS, NOW, shell=True) == schedule
        with pytest.raises(ScheduleError):
            parse_every(typed, PARIS, NOW)
    with pytest.raises(ScheduleError):
        parse_every("0s", PARIS, NOW, shell=True)


def test_a_bare_number_is_minutes_only_where_that_is_asked_for():
    assert parse_every("30", PARIS, NOW, bare_minutes=True) == Every(1800)
    with pytest.raises(ScheduleError):
        parse_every("30", PARIS, NOW)


def test_a_date_may_stand_alone_or_carry_an_offset():
    assert scheduler.parse_at("2027-03-01", PARIS, NOW) == once("2027-03-01T00:00+01:00")
    assert scheduler.parse_at("2027-03-01t09:00-0500", PARIS, NOW) == once("2027-03-01T14:00Z")


_WORDS = (
    "every in at cron daily * * * */5 0 1 7 31 59 5-5 fri-mon 1,L L ? feb 10m 1h 0s 17:30 24:00 "
    "pm 5am 2027-03-14 0001-01-01 9999-12-31 T09:00 +99:99 - – / , ' “ ” ٣ ² ſ İn"
)
WORDS = st.sampled_from(_WORDS.split())
GLUE = st.sampled_from([" ", " ", " ", "", "\n"])
LINES = st.lists(st.tuples(WORDS | st.text(max_size=3), GLUE).map("".join), max_size=8).map("".join)


@settings(max_examples=300, deadline=None)
@given(st.sampled_from(["", "cron ", "cron * * * ", "at ", "daily ", "* * * * "]), LINES)
def test_no_text_breaks_a_parser(opening, line):
    text = opening + line
    for parse in (
        lambda: (take_schedule(text, NOW, PARIS) or [Every(60)])[0],
        lambda: parse_every(text, PARIS, NOW, shell=True, bare_minutes=True),
        lambda: scheduler.parse_cron(text, PARIS, NOW),
        lambda: scheduler.parse_at(text, PARIS, NOW),
    ):
        with contextlib.suppress(ScheduleError):
            schedule = parse()
            assert scheduler.next_time(schedule, NOW) > NOW
            assert scheduler.describe(schedule)
            assert scheduler.runs_per_day(schedule) >= 0
    for parse in (scheduler.parse_duration, scheduler.parse_hours):
        with contextlib.suppress(ScheduleError):
            parse(text)
