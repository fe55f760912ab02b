"""The `calendar` tool."""

import json
from dataclasses import replace
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.authority import Exposure
from bot.config import CalendarConfig
from bot.tools.calendar.tool import calendar_tool
from bot.tools.tool import ToolError
from tests.rig.ics import event, ics

NOW = datetime(2027, 1, 4, 0, 30, tzinfo=ZoneInfo("Europe/Berlin"))  # still the 3rd in UTC
NEW_YORK = "TZID=America/New_York"


def outlook_zone(name, offset):
    times = f"DTSTART:16010101T000000\r\nTZOFFSETFROM:{offset}\r\nTZOFFSETTO:{offset}"
    standard = f"BEGIN:STANDARD\r\n{times}\r\nEND:STANDARD"
    return f"BEGIN:VTIMEZONE\r\nTZID:{name}\r\n{standard}\r\nEND:VTIMEZONE"


@pytest.fixture
def calendar(website, context_at):
    async def call(*parts, others=None, **arguments):
        urls = {"work": website.put("/private-key/basic.ics", ics(*parts), "text/calendar")}
        tool = calendar_tool(
            {name: CalendarConfig(url=url) for name, url in (urls | (others or {})).items()}
        )
        return await tool.run(replace(context_at(), now=NOW), json.dumps(arguments))

    return call


async def test_of_800_events_it_gives_todays(calendar):
    days = (date(2026, 1, 1) + timedelta(n // 2) for n in range(800))
    events = [
        event(f"Visit {n}", f"DTSTART:{day:%Y%m%d}T{9 + n % 2:02}0000Z")
        for n, day in enumerate(days)
    ]
    today = await calendar(*events)
    assert today.output == "Mon 2027-01-04 10:00 | Visit 736\nMon 2027-01-04 11:00 | Visit 737"
    assert today.remark == "2 events on Mon 2027-01-04. Times are in Europe/Berlin."
    assert today.exposure is Exposure.BOTH
    assert (
        await calendar(*events, days=30, query="VISIT 750")
    ).output == "Mon 2027-01-11 10:00 | Visit 750"


async def test_a_series_keeps_its_own_zone_and_its_exceptions(calendar):
    def changed(day, *lines):
        return event("Sync", f"RECURRENCE-ID;{NEW_YORK}:{day}T090000", *lines)

    found = await calendar(
        event(
            "Sync",
            f"DTSTART;{NEW_YORK}:20200106T090000",
            "DURATION:PT30M",
            "RRULE:FREQ=WEEKLY;UNTIL=20270412T130000Z",
            f"EXDATE;{NEW_YORK}:20270322T090000",
        ),
        changed("20270405", f"DTSTART;{NEW_YORK}:20270405T090000", "STATUS:CANCELLED"),
        changed("20270301", f"DTSTART;{NEW_YORK}:20270310T110000", "DURATION:PT1H"),
        changed("20270329", f"DTSTART;{NEW_YORK}:20280101T090000"),
        start="2027-03-08",
        days=60,
    )
    assert found.output.splitlines() == [
        "Mon 2027-03-08 15:00–15:30 | Sync",
        "Wed 2027-03-10 17:00–18:00 | Sync",
        "Mon 2027-03-15 14:00–14:30 | Sync",  # New York has summer time, and Berlin not yet
        "Mon 2027-04-12 15:00–15:30 | Sync",
    ]


async def test_all_day_events_and_the_edges_of_a_day(calendar):
    found = await calendar(
        event("Yesterday", "DTSTART;VALUE=DATE:20270103", "DTEND;VALUE=DATE:20270104"),
        event("Tomorrow", "DTSTART;VALUE=DATE:20270105"),
        event("Birthday", "DTSTART;VALUE=DATE:19900104", "RRULE:FREQ=YEARLY"),
        event("Leave", "DTSTART;VALUE=DATE:20261201", "DTEND;VALUE=DATE:20270201"),
        event("Ended", "DTSTART:20270103T220000Z", "DTEND:20270103T230000Z"),
        event("Night", "DTSTART:20270103T220000Z", "DTEND:20270104T050000Z"),
        event("Midnight", "DTSTART:20270103T230000Z"),
        event("Next day here", "DTSTART:20270104T230000Z"),
        event("Floating", "DTSTART:20270104T233000", "STATUS:TENTATIVE", "LOCATION:Room 2\\, left"),
        event("Off", "DTSTART:20270104T100000Z", "STATUS:CANCELLED"),
    )
    assert found.output.splitlines() == [
        "Tue 2026-12-01 to Sun 2027-01-31, all day | Leave",
        "Sun 2027-01-03 23:00 to Mon 2027-01-04 06:00 | Night",
        "Mon 2027-01-04 all day | Birthday",
        "Mon 2027-01-04 00:00 | Midnight",
        "Mon 2027-01-04 23:30 | Floating (tentative) | at Room 2, left",
    ]


async def test_what_sloppy_generators_write(calendar):
    found = await calendar(
        event(
            "Last time",
            "DTSTART;TZID=Europe/Berlin:20260104T090000",
            "RRULE:FREQ=DAILY;UNTIL=20270104",
        ),
        event("Paper", "DTSTART:20270104T100000Z", uid="bins"),
        event("Glass", "DTSTART:20270104T110000Z", uid="bins"),
    )
    assert [line.split(" | ")[1] for line in found.output.splitlines()] == [
        "Last time",
        "Paper",
        "Glass",
    ]


async def test_outlooks_zones(calendar):
    named = event("Call", "DTSTART;TZID=Pacific Standard Time:20270104T080000")
    assert (await calendar(named)).output == "Mon 2027-01-04 17:00 | Call"
    own = event("Call", "DTSTART;TZID=Customized Time Zone:20270104T120000")
    for offset, shown in (("+0530", "07:30"), ("-0300", "16:00")):
        found = await calendar(outlook_zone("Customized Time Zone", offset), own)
        assert found.output == f"Mon 2027-01-04 {shown} | Call"


async def test_a_bad_event_is_counted_and_loses_no_other(calendar):
    found = await calendar(
        event("Bad rule", "DTSTART:20270104T090000Z", "RRULE:FREQ=SOMETIMES"),
        event("Bad start", "DTSTART:soon"),
        event("Good", "DTSTART:20270104T090000Z"),
    )
    assert found.output == "Mon 2027-01-04 10:00 | Good"
    assert "2 more events could not be read" in found.remark


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        ("gone", 404, "HTTP status 404. Its private address may have been reset"),
        ("<html>Sign in</html>", 200, "does not give a calendar"),
        (ics(event("Cut", "DTSTART:20270104T090000Z"))[:-20], 200, "damaged or incomplete"),
    ],
)
async def test_a_failure_is_never_read_as_a_free_day(calendar, website, body, status, cause):
    others = {"home": website.put("/secret-token.ics", body, status=status)}
    with pytest.raises(ToolError, match=cause) as error:
        await calendar(others=others, name="Home")
    assert "secret-token" not in str(error.value)
    both = await calendar(event("Gym", "DTSTART:20270104T090000Z"), others=others)
    assert (both.output, both.ok) == ("Mon 2027-01-04 10:00 | Gym | in work", False)
    assert both.remark.startswith("The calendar home cannot be read.")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [({"start": "1/4"}, "not a day"), ({"days": 999}, "1 to 366"), ({"name": "wrok"}, "mean work")],
)
async def test_bad_arguments(calendar, arguments, cause):
    with pytest.raises(ToolError, match=cause):
        await calendar(**arguments)
