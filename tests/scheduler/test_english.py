"""Schedules in everyday English. The cases are in english.tsv, and are model-labelled."""

import contextlib
import re
from datetime import datetime
from pathlib import Path

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import scheduler
from scheduler import Certainty, Every, Reading, ScheduleError, Style
from scheduler.english import words

LONDON = "Europe/London"
NOW = datetime.fromisoformat("2027-01-02T13:17Z").timestamp()  # a Saturday
STYLES = {
    "remind": Style(is_reminder=True),
    "task": Style(),
    "loop": Style(only_repeats=True),
    "watch": Style(only_repeats=True, usual=Every(3600)),
}
MARKS = {Certainty.SURE: "", Certainty.LIKELY: "offers: ", Certainty.UNSURE: "asks: "}


def outcome(command, line, now=NOW):
    try:
        parsed = scheduler.read_line(line, now, LONDON, STYLES[command])
    except ScheduleError as error:
        return f"refuses: {error.cause}"
    if not parsed:
        return "no schedule"
    each = (f"{scheduler.in_full(one, now, LONDON)} [{one.text}]" for one in parsed.readings)
    return MARKS[parsed.certainty] + " | ".join(each)


def cases():
    lines = Path(__file__).with_name("english.tsv").read_text(encoding="utf-8").splitlines()
    rows = [line.split("\t") for line in lines if line and not line.startswith("#")]
    return [pytest.param(*row, id=row[1]) for row in rows]


@pytest.mark.parametrize(("command", "line", "result"), cases())
def test_a_line_is_read_asked_about_or_refused(command, line, result):
    assert outcome(command, line) == result


@pytest.mark.parametrize(
    ("typed_at", "line", "result"),
    [
        ("01-04T10:00", "next friday at 9", "asks: Fri 8 Jan 09:00 [] | Fri 15 Jan 09:00 []"),
        ("01-04T10:00", "next monday", "Mon 11 Jan 09:00 []"),
        ("01-04T10:00", "monday at 9am", "Mon 11 Jan 09:00 []"),
        ("01-04T10:00", "on the 4th at 9am", "Thu 4 Feb 09:00 []"),
        ("01-04T16:00", "at 3", "asks: Tue 5 Jan 03:00 [] | Tue 5 Jan 15:00 []"),
        ("01-04T22:10", "tonight", "Mon 4 Jan 22:30 []"),
        ("01-04T00:30", "tonight at 2", "Mon 4 Jan 02:00 []"),
        (
            "01-06T10:00",
            "next tue and thu",
            (
                "asks: Thu 7 Jan 09:00 and Tue 12 Jan 09:00 [] | "
                "Tue 12 Jan 09:00 and Thu 14 Jan 09:00 []"
            ),
        ),
        ("01-31T10:00", "in a month", "Sun 28 Feb 10:00 []"),
        ("03-27T10:00", "in 2 days", "Mon 29 Mar 10:00 []"),
        ("03-27T10:00", "in 48 hours", "Mon 29 Mar 11:00 []"),
    ],
)
def test_a_reading_depends_on_when_it_is_typed(typed_at, line, result):
    now = datetime.fromisoformat(f"2027-{typed_at}Z").timestamp()
    assert outcome("remind", line, now) == result


@pytest.mark.parametrize(
    ("line", "times"),
    [
        ("every other sunday at 1:30am from 14 march", "03-14 01:30, 03-28 02:30, 04-11 01:30"),
        ("every sunday at 1:30am from 24 oct", "10-24 01:30, 10-31 01:30, 11-07 01:30"),
        ("monthly on the 31st", "01-31 09:00, 02-28 09:00, 03-31 09:00"),
        ("every 2 months on the last day", "01-31 09:00, 03-31 09:00, 05-31 09:00"),
        ("every last working day of the month", "01-29 09:00, 02-26 09:00, 03-31 09:00"),
        ("every 2 weeks on mon and thu", "01-04 09:00, 01-07 09:00, 01-18 09:00"),
        ("every 3 days at 8pm", "01-02 20:00, 01-05 20:00, 01-08 20:00"),
        ("every 2h between 9 and 5", "01-02 15:00, 01-02 17:00, 01-03 09:00"),
        ("every friday night at 1am", "01-09 01:00, 01-16 01:00, 01-23 01:00"),
        ("every weekday except 5 jan", "01-04 09:00, 01-06 09:00, 01-07 09:00"),
        ("every 29 feb", "02-29 09:00, 02-29 09:00, 02-29 09:00"),
        ("every 8 hours starting at 6pm", "01-02 18:00, 01-03 02:00, 01-03 10:00"),
    ],
)
def test_a_repeat_comes_at_its_times(line, times):
    schedule = scheduler.whole_schedule(line, NOW, LONDON)
    found = (scheduler.local(at, LONDON) for at in scheduler.upcoming(schedule, NOW))
    assert ", ".join(f"{at:%m-%d %H:%M}" for at in found) == times


def test_a_long_text_is_kept_whole_with_its_schedule_at_either_end():
    text = "Look at 5 things on Monday,\n  then stop. " * 2000 + "Report"
    for line in (f"every day at 9am {text}", f"{text} every day at 9am"):
        assert outcome("task", line) == f"daily at 09:00 [{text}]"


VOCABULARY = sorted(
    words.TIME_WORDS | words.PREPOSITIONS | words.DETERMINERS | {*words.NUMBERS, *words.ORDINALS}
)
USUAL = (
    "every at on in for until except from to and , - the of other next a 0 1 2 5 9 12 24 31 60 99 "
    "999999 9am 5:30 12pm 15th 31st 3/4 2027-03-01 0001-01-01 9999-12-31 mon fri fridays feb march "
    "day days week month year hour minutes 10m 2d tomorrow daily UTC EST starting before between"
)
WORD = st.sampled_from(USUAL.split()) | st.sampled_from(VOCABULARY)


@settings(max_examples=1000, deadline=None, derandomize=True)
@given(st.sampled_from(sorted(STYLES)), st.lists(WORD, max_size=9).map(" ".join))
def test_any_words_give_a_schedule_that_works_or_a_refusal(command, line):
    with contextlib.suppress(ScheduleError):
        parsed = scheduler.read_line(line, NOW, LONDON, STYLES[command])
        for reading in parsed.readings if parsed else ():
            assert scheduler.next_time(reading.schedule, NOW) > NOW
            assert scheduler.in_full(reading, NOW, LONDON)
            assert msgspec.json.decode(msgspec.json.encode(reading), type=Reading) == reading


def test_each_form_in_the_manual_is_a_schedule():
    manual = (Path(__file__).parents[2] / "docs" / "schedules.md").read_text(encoding="utf-8")
    rows = re.findall(r"(?m)^\| (.*?) \| (`.*) \|$", manual.split("## Forms")[1].split("## ")[0])
    assert len(rows) > 10
    for kind, examples in rows:
        for example in re.findall("`(.*?)`", examples):
            line = f"every day {example}" * (kind == "Limits") or example
            result = outcome("task", line.replace("day for 2 hours", "hour for 2 hours"))
            assert re.fullmatch(r"(?!asks|refuses).* \[\]", result), example
