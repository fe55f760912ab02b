"""The morning brief, from set-up to the recipe as it is printed, with a real Dovecot."""

import asyncio
import base64
import quopri
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.adapters.cli.test_setup import ready_or
from tests.rig import Reply
from tests.rig.dovecot import PASSWORD, USER, Dovecot
from tests.rig.ics import event, ics
from tests.tools.conftest import Website
from tests.world import DAY, GROUP, MEMBER

pytestmark = pytest.mark.dovecot

RECIPES = (Path(__file__).parents[3] / "docs/recipes.md").read_text()
TEXTS = {
    "utf-8": "Café ☕",
    "iso-8859-1": "Größe",
    "gbk": "发票",
    "shift_jis": "請求書",
    "koi8-r": "Счёт",
}
TRANSFERS = {"base64": base64.encodebytes, "quoted-printable": quopri.encodestring, "8bit": bytes}


def message(number):
    charset, transfer = [*TEXTS][number % 5], [*TRANSFERS][number % 3]
    text = f"{TEXTS[charset]} {number}".encode(charset)
    headers = (
        f"From: sender{number}@example.org\r\nDate: Sun, 3 Jan 2027 18:00 +0000\r\n"
        f"Subject: =?{charset}?B?{base64.b64encode(text).decode()}?=\r\n"
        f"Content-Type: text/{'html' if number % 2 else 'plain'}; charset={charset}\r\n"
        f"Content-Transfer-Encoding: {transfer}\r\n\r\n"
    )
    return headers.encode() + TRANSFERS[transfer](b"<p>%s</p>" % text if number % 2 else text)


def brief(request):
    if request.results:
        return "\n".join(request.results)
    return Reply(calls=[("calendar", {}), ("mail", {"query": "is:unread"})])


async def test_the_recipe_with_10000_messages_and_1000_events(world):
    first = datetime(2025, 1, 5, 9, tzinfo=UTC)
    events = [
        event(f"Visit {n}", f"DTSTART:{first + timedelta(n):%Y%m%dT%H%M%SZ}") for n in range(999)
    ]
    events.append(event("Standup", "DTSTART:20200106T083000Z", "RRULE:FREQ=WEEKLY"))
    unread = range(1, 10_001, 667)
    async with Website() as website:
        with Dovecot() as dovecot:
            for number in range(1, 10_001):
                dovecot.deliver(message(number), "" if number in unread else "S")
            before, url = dovecot.files(), website.put("/basic.ics", ics(*events), "text/calendar")
            await world.start(brief, mail=dovecot.settings, calendars={"work": {"url": url}})
            await world.ask(re.search(r"/task --name brief .*", RECIPES)[0])
            await world.wait(DAY - 60)
            posted = "\n".join(each.text for each in await world.wait(120))
            assert dovecot.files() == before
    assert "Tue 2027-01-05 09:00 | Visit 730" in posted
    assert (posted.count("Visit"), posted.count("Standup")) == (1, 0)
    for number in unread:
        assert posted.count(f"{[*TEXTS.values()][number % 5]} {number}") == 2
    assert "15 messages in INBOX" in posted
    assert world.requests[0].size < 7900


async def test_only_the_owners_chats_and_listed_ones_get_the_tools(world):
    async def tools(**where):
        await world.ask("@rig_bot hello", **where)
        return {"mail", "calendar"} & set(world.requests[-1].tools)

    await world.start(lambda _: "Hi.")
    assert await tools() == set()
    family = {"url": "https://example.org/a.ics", "chats": [f"telegram:{GROUP}"]}
    mail = {"user": USER, "password": PASSWORD, "host": "127.0.0.1"}
    await world.restart(
        mail=mail, calendars={"family": family, "work": {"url": "https://example.org/b.ics"}}
    )
    assert await tools() == {"mail", "calendar"}
    assert await tools(user=MEMBER) == set()
    assert await tools(chat=GROUP) == {"calendar"}
    assert "work" not in str(world.requests[-1].body["tools"][-1])


async def test_set_up_tries_each_account_and_the_doctor_tries_them_again(keepat):
    keepat.model.script = ready_or("")
    async with Website() as website:
        with Dovecot() as dovecot:
            dovecot.deliver(message(1))
            screen = keepat.open("setup")
            await screen.choose("Keep")
            await screen.see("time zone")
            screen.type("")
            await screen.choose("Only this terminal")
            for password, verdict in (
                ("wrong", "did not accept"),
                (PASSWORD, "has 1 unread message"),
            ):
                await screen.choose("Mail")
                answers = {
                    "address or user": USER,
                    "IMAP server": f"127.0.0.1:{dovecot.port}",
                    "not shown": password,
                }
                for question, answer in answers.items():
                    await screen.see(question)
                    screen.type(answer)
                await screen.see(verdict)
            await screen.choose("Calendar")
            await screen.see("not shown")
            screen.type(website.put("/basic.ics", ics(), "text/calendar"))
            await screen.see("A name for it")
            screen.type("")
            await screen.see("personal has 0 events")
            await screen.choose("Nothing more")
            assert await screen.status() == 0
            assert PASSWORD not in screen.text
            assert "✓ Mail" in (await keepat("doctor")).out
        report = (await keepat("doctor")).out
    assert re.search(r"✗ Mail.*refused the connection", report)
    assert "✓ Calendar" in report


async def test_the_libraries_stay_out_of_the_bot_until_they_are_used(keepat):
    mail = {"user": USER, "password": PASSWORD, "host": "127.0.0.1", "port": 1}
    keepat.configure(mail=mail, calendars={"work": "http://127.0.0.1:1/a.ics"})
    keepat.model.script = lambda request: " ".join(request.tools)
    keepat.environ["PYTHONPROFILEIMPORTTIME"] = "1"
    bot = await keepat.start("run")
    imports = asyncio.create_task(bot.stderr.read())
    await keepat.bot("foreground")
    assert "mail calendar" in (await keepat("chat", "hello")).out
    bot.terminate()
    imported = set(re.findall(r"(?m)\| +([\w.]+)$", (await imports).decode()))
    assert "bot.tools.files" in imported
    unused = {"mcp", "icalendar", "pypdfium2", "python_calamine", "bot.tools.mail.imap"}
    assert not imported & {*unused, "bot.workers.session", "selectolax", "discord"}
