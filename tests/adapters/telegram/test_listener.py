"""Polling Telegram through outages, restarts and rivals."""

import pytest

from adapters.telegram.listener import POLL_TIMEOUT_SECONDS
from bot.chat import Address, MenuItem
from tests.rig import until
from tests.rig.telegram import Message
from tests.rig.telegram_people import BOT


def calls(server, method):
    return [params for _, called, params in server.calls if called == method]


async def backs_off(clock):
    """Wait until the listener sleeps, and give the length of that sleep."""
    await until(lambda: (clock.next_timer() or float("inf")) - clock.now() < POLL_TIMEOUT_SECONDS)
    return clock.next_timer() - clock.now()


async def test_a_tap_is_a_command_and_its_refusal_an_alert(server, inbox):
    inbox.whisper = "Only an owner may. " * 20
    server.press(Message(7, -5, 3, "card"), "/approve 12", user=2002)
    tap = await inbox.next()
    assert (tap.text, tap.pressed, tap.person.id) == ("/approve 12", "7", "2002")
    assert (str(tap.address), tap.can_whisper) == ("telegram:-5:3", True)
    (answer,) = await until(lambda: server.tap_answers)
    assert answer["text"].startswith("Only an owner")
    assert answer["show_alert"] == "true"


async def test_slow_errands_hold_up_no_message(server, listen):
    server.hanging = {"answercallbackquery", "setmycommands"}
    inbox = await listen()
    server.press(Message(7, 1001, None, "card"), "/approve")
    await inbox.next()
    server.say("next")
    assert (await inbox.next()).text == "next"


async def test_an_update_is_not_confirmed_until_it_is_stored(server, clock, listen):
    inbox = await listen()
    inbox.broken = True
    server.say("keep me")
    clock.advance(await backs_off(clock))
    await until(lambda: inbox.attempts == 2)
    await listen()
    inbox.broken = False
    assert (await inbox.next()).text == "keep me"


async def test_an_unreadable_update_blocks_no_other(server, inbox):
    server.push({"message": {"message_id": 1}})
    server.say("after")
    assert (await inbox.next()).text == "after"


async def test_a_poll_that_hangs_is_given_up(server, clock, listen):
    server.hanging = {"getupdates"}
    inbox = await listen()
    await until(lambda: calls(server, "getupdates"))
    server.hanging = set()
    server.say("hello")
    clock.advance(POLL_TIMEOUT_SECONDS)
    assert (await inbox.next()).text == "hello"


async def test_messages_survive_a_restart_of_update_ids(server, clock, inbox):
    server.say("before")
    before = await inbox.next()
    await until(lambda: any("offset" in poll for poll in calls(server, "getupdates")))
    clock.advance(8 * 86400)
    await until(lambda: "offset" not in calls(server, "getupdates")[-1])
    server.restart_update_ids(1)
    server.say("after")
    after = await inbox.next()
    assert (after.text, after.key != before.key) == ("after", True)


async def test_a_key_is_the_same_again_but_not_for_another_bot(server, listen, monkeypatch):
    async def key():
        inbox = await listen()
        server.say("hi", message_id=1, date=1)
        key = (await inbox.next()).key
        await until(lambda: "offset" in calls(server, "getupdates")[-1])
        return key

    first = await key()
    assert await key() == first
    monkeypatch.setitem(BOT, "id", 8)
    assert await key() != first


@pytest.mark.parametrize(
    ("refusal", "advice"),
    [
        (("Unauthorized", 401), "@BotFather"),
        (("Conflict: terminated by other getUpdates request", 409), "Another program"),
        (("Conflict: can't use getUpdates method while webhook is active", 409), "deleteWebhook"),
    ],
)
async def test_what_only_an_owner_can_mend_is_said_once(server, clock, listen, refusal, advice):
    server.refusing["getupdates"] = refusal
    inbox = await listen()
    clock.advance(await backs_off(clock))
    await backs_off(clock)
    assert [advice in trouble for trouble in inbox.troubles] == [True]
    server.refusing.clear()
    clock.advance(600)
    await until(lambda: inbox.troubles[1:] == [""])


@pytest.mark.parametrize(("status", "wait"), [(502, 0.5), (429, 40)])
async def test_polling_goes_on_after_an_outage(server, clock, listen, status, wait):
    server.fail(40, status)
    server.say("meanwhile")
    inbox = await listen()
    assert await backs_off(clock) == pytest.approx(wait, abs=2)
    server.fail(0)
    clock.advance(wait)
    assert (await inbox.next()).text == "meanwhile"
    assert inbox.troubles == [""]


async def test_unblocking_and_moving_are_passed_on(server, inbox):
    inbox.chats = [Address("telegram", "1001", "4"), Address("telegram", "2002")]
    server.unblock(1001)
    server.migrate(-5, -1005)
    await until(lambda: len(inbox.moves) == 2)
    assert inbox.reached == ["telegram:1001", "telegram:1001:4"]
    assert set(inbox.moves) == {("telegram:-5", "telegram:-1005")}
    assert inbox.received.empty()


async def test_the_menu_is_set_only_when_it_changes(server, listen):
    inbox = await listen()
    await until(lambda: inbox.memory)
    await listen()
    for _ in range(2):
        server.say("hi")
        await inbox.next()
    inbox.items = [*inbox.items, MenuItem("loop", "Repeat a prompt", "")]
    await listen()
    await until(lambda: len(server.commands) == 2)
    assert len(calls(server, "setmycommands")) == 2
