"""Slash commands and taps."""

import asyncio

import pytest

from bot.chat import Ack, Address, Button, File, MenuItem, Post, TryLater
from tests.rig import until
from tests.rig.discord import CHANNEL, TEAM_ROLE

HERE = Address("discord", str(CHANNEL))


async def ask(bot, line="/status"):
    """Send a command whose answer is in the outbox, and return its key."""
    bot.inbox.receipt = Ack(answered=True)
    await bot.discord.slash(line)
    return (await bot.heard()).key


async def think(bot):
    await bot.wait_out(2)
    await until(lambda: bot.inbox.get_setting("discord.thinking"))
    return next(message for message in bot.discord.shown() if message.thinking)


async def test_commands_are_registered_only_when_they_change(bot, discord):
    assert [(c["name"], len(c["options"])) for c in discord.commands] == [
        ("loop", 1),
        ("status", 1),
    ]
    await bot.restart()
    bot.inbox.commands.append(MenuItem("goal", "Goals", "an objective"))
    await bot.restart()
    await until(lambda: len(discord.commands) == 3)
    assert sum(call.startswith("PUT") for call in discord.calls) == 2


async def test_autocomplete_offers_what_follows_the_name(bot, discord):
    bot.inbox.lines = ["/loop pause deploy", "/loop pause " + "x" * 100, "/loop list", "/loops"]
    assert await discord.autocomplete("/loop pa") == ["pause deploy"]
    assert await discord.autocomplete("/loop") == ["pause deploy", "list"]
    assert bot.inbox.received == []


async def test_the_answer_is_the_response_and_can_be_changed_after_a_restart(bot, discord):
    bot.inbox.receipt = Ack(answered=True)
    command = await discord.slash("/loop 10m check", user=42, roles=(TEAM_ROLE,))
    heard = await bot.heard()
    assert (heard.text, heard.can_whisper, heard.private) == ("/loop 10m check", True, False)
    assert str(TEAM_ROLE) in heard.person.roles
    card = await bot.send(Post("Started", answers=heard.key, file=File("a.txt", b"a")))
    assert (card.response_to, card.ephemeral, card.file) == (command.id, False, b"a")
    discord.age(3600)
    await bot.restart()
    await bot.platform.edit(HERE, str(card.id), bot.platform.split(Post("Paused"))[0])
    await bot.platform.pin(HERE, str(card.id))
    assert (card.text, card.pinned, discord.shown(), discord.refused) == (
        "Paused",
        True,
        [card],
        [],
    )


async def test_the_answer_may_come_before_the_receipt(bot, discord):
    bot.inbox.before = lambda incoming: bot.send(Post("Early", answers=incoming.key))
    await ask(bot)
    assert [(m.text, bool(m.response_to)) for m in discord.shown()] == [("Early", True)]


async def test_a_slash_command_in_a_dm_is_private(bot, discord):
    await discord.slash("/status", channel=discord.dm_channel())
    heard = await bot.heard()
    assert (heard.text, heard.private) == ("/status", True)


async def test_a_refusal_is_shown_as_plain_text_to_that_person_alone(bot, discord):
    bot.inbox.receipt = Ack(whisper="No *such* loop")
    await discord.slash("/loop pause x")
    refusal = await discord.wait("loop")
    assert (refusal.text, refusal.ephemeral) == (r"No \*such\* loop", True)


async def test_a_late_refusal_is_still_private_and_leaves_no_thinking(bot, discord):
    stored = asyncio.Event()
    bot.inbox.before, bot.inbox.receipt = lambda _: stored.wait(), Ack(whisper="Not yours")
    await discord.slash("/loop pause x")
    thinking = await think(bot)
    stored.set()
    await until(lambda: thinking.deleted)
    assert [(m.text, m.ephemeral) for m in discord.shown()] == [("Not yours", True)]


async def test_a_command_with_no_answer_gets_a_private_ok(bot, discord):
    await discord.slash("/status")
    assert (await discord.wait("OK")).ephemeral


async def test_a_command_that_cannot_be_stored_says_so(bot, discord):
    async def fail(_incoming):
        raise RuntimeError("the disk is full")

    bot.inbox.before = fail
    await discord.slash("/status")
    assert (await discord.wait("Try again")).ephemeral


async def test_a_slow_answer_takes_the_place_of_thinking(bot, discord):
    key = await ask(bot)
    thinking = await think(bot)
    assert await bot.send(Post("Done", (Button("Go", "/go"),), answers=key)) is thinking
    await until(lambda: not bot.inbox.get_setting("discord.thinking"))
    assert (discord.shown(), thinking.thinking, thinking.buttons) == (
        [thinking],
        False,
        {"Go": "/go"},
    )


async def test_a_slow_answer_that_pings_is_a_new_message(bot, discord):
    key = await ask(bot)
    thinking = await think(bot)
    assert (await bot.send(Post("Approve?", mentions=("42",), answers=key))).pinged == {42}
    await until(lambda: thinking.deleted)


async def test_a_turn_of_twenty_minutes_is_acknowledged_and_still_answered(bot, discord):
    key = await ask(bot)
    thinking = await think(bot)
    discord.age(14 * 60)
    await bot.wait_out(14 * 60)
    await until(lambda: thinking.deleted)
    discord.age(6 * 60)
    answer = await bot.send(Post("At last", answers=key))
    assert (discord.shown(), discord.refused) == ([answer], [])


async def test_an_answer_whose_token_died_unnoticed_is_an_ordinary_message(bot, discord):
    key = await ask(bot)
    await think(bot)
    discord.age(20 * 60)
    assert not (await bot.send(Post("At last", answers=key))).response_to


async def test_thinking_does_not_outlive_a_restart(bot, discord):
    key = await ask(bot)
    thinking = await think(bot)
    await bot.restart()
    answer = await bot.send(Post("Done", answers=key))
    await until(lambda: thinking.deleted)
    assert discord.shown() == [answer]


async def test_a_response_whose_reply_was_lost_is_not_doubled(bot, discord):
    post = Post("Once", answers=await ask(bot))
    discord.lose_replies()
    with pytest.raises(TryLater):
        await bot.send(post)
    assert [await bot.send(post)] == discord.shown()


async def test_a_tap_after_a_restart_runs_its_command_and_is_acknowledged_quietly(bot, discord):
    card = await bot.send(
        Post("Run it?", (Button("Yes", "/approve 7"), Button("Ja", "/approve 7")))
    )
    await bot.restart()
    tap = await discord.press(card, card.buttons["Ja"], user=42)
    heard = await bot.heard()
    assert (heard.text, heard.pressed, heard.person.id) == ("/approve 7", str(card.id), "42")
    await until(lambda: tap.answered)
    assert discord.shown() == [card]


async def test_a_slow_answer_to_a_tap_leaves_the_card_alone(bot, discord):
    card = await bot.send(Post("Card", (Button("History", "/history"),)))
    bot.inbox.receipt = Ack(answered=True)
    tap = await discord.press(card, card.buttons["History"])
    key = (await bot.heard()).key
    await bot.wait_out(2)
    await until(lambda: tap.answered)
    await bot.send(Post("Runs", answers=key))
    assert [message.text for message in discord.shown()] == ["Card", "Runs"]
