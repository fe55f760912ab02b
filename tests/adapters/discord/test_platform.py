"""Sending, failing and connecting."""

import asyncio
import logging

import pytest

from bot.chat import Address, Button, File, Post, Rejected, TryLater, TurnProgress, Unreachable
from tests.rig import until
from tests.rig.discord import BOT_ID, CHANNEL, GUILD, TEAM_ROLE
from tests.rig.discord_wire import ATTACH, GRANTED, PIN, SEND, VIEW

HERE = Address("discord", str(CHANNEL))


async def test_a_post_goes_out_before_the_bot_listens(stopped):
    sent = await stopped.send(Post("See https://example.org", silent=True))
    assert (sent.text, sent.silent, sent.embeds_links) == ("See https://example.org", True, False)


async def test_text_pings_nobody(bot):
    sent = await bot.send(Post(f"@everyone @here <@&{TEAM_ROLE}> <@42>"))
    assert (sent.pings_everyone, sent.pinged) == (False, set())


async def test_mentions_ping_users_and_the_roles_of_this_server(bot, discord):
    post = Post("x" * 1990 + " <@43>", mentions=("42", str(TEAM_ROLE), str(GUILD)))
    assert (await bot.send(post)).pinged == {42, TEAM_ROLE}
    assert (await bot.send(post, discord.dm_channel())).pinged == {42}


async def test_a_long_post_has_its_file_and_25_buttons_on_the_last_part(bot, discord):
    buttons = tuple(Button(f"{n} " + "long " * 30, "/" + "x" * 63) for n in range(25))
    await bot.send(Post("word " * 900, buttons, File('é "1"\n.txt', b"data")))
    parts = [(len(m.buttons), m.file_name, m.file) for m in discord.shown()]
    assert parts == [(0, "", None), (0, "", None), (25, 'é "1"\n.txt', b"data")]


async def test_a_card_is_rewritten_without_its_buttons_and_deleted(bot, discord):
    card = await bot.send(Post("Run it?", (Button("Yes", "/approve"),)))
    part = bot.platform.split(Post("Approved @everyone"))[0]
    await bot.platform.edit(HERE, str(card.id), part)
    assert (card.buttons, card.pings_everyone, card.embeds_links) == ({}, False, False)
    await bot.platform.delete(HERE, str(card.id))
    with pytest.raises(Rejected, match="Unknown Message"):
        await bot.platform.edit(HERE, str(card.id), part)


async def test_a_card_in_an_archived_thread_is_still_rewritten(bot, discord):
    thread = await discord.new_thread()
    card = await bot.send(Post("Running"), thread)
    discord.channels[thread].archived = True
    part = bot.platform.split(Post("Done"))[0]
    await bot.platform.edit(Address("discord", str(thread)), str(card.id), part)
    assert card.text == "Done"


async def test_work_shows_as_typing(bot, discord):
    assert not await bot.platform.show(HERE, TurnProgress(1, text="Hel"))
    assert not await bot.platform.show(HERE, TurnProgress(1, over=True))
    assert discord.typing == [CHANNEL]


async def test_a_post_whose_reply_was_lost_is_not_doubled(bot, discord):
    discord.lose_replies()
    with pytest.raises(TryLater, match="502"):
        await bot.send(Post("Once"), nonce="same")
    assert [await bot.send(Post("Once"), nonce="same")] == discord.shown()


async def test_a_rate_limit_says_how_long_and_delays_no_other_channel(bot, discord):
    other = await discord.new_channel()
    discord.flood(20)
    with pytest.raises(TryLater) as limited:
        await bot.send(Post("Held"))
    assert 0 < limited.value.after < 20
    assert [await bot.send(Post("Free"), other)] == discord.shown()
    assert len(discord.refused) == 1


async def test_a_channel_whose_allowance_is_spent_is_not_tried_until_it_returns(bot, discord):
    other, discord.burst = await discord.new_channel(), 2
    await bot.send(Post("1"))
    await bot.send(Post("2"))
    with pytest.raises(TryLater) as limited:
        await bot.send(Post("3"))
    await bot.send(Post("Free"), other)
    bot.clock.advance(limited.value.after)
    await bot.send(Post("3"))
    assert [message.text for message in discord.shown()] == ["1", "2", "Free", "3"]


@pytest.mark.parametrize(("denied", "why"), [(VIEW, "no access"), (SEND, "Send Messages")])
async def test_a_closed_channel_is_unreachable_until_its_permissions_change(
    bot, discord, denied, why
):
    discord.channels[CHANNEL].denied = denied
    with pytest.raises(Unreachable, match=why):
        await bot.send(Post("Hello"))
    await discord.deny(0)
    assert await until(lambda: bot.inbox.reopened) == [HERE]


async def test_a_blocked_dm_and_a_deleted_channel_are_unreachable(bot, discord):
    await discord.deny(SEND, discord.dm_channel())
    with pytest.raises(Unreachable, match="no direct messages"):
        await bot.send(Post("Hello"), discord.dm_channel())
    with pytest.raises(Unreachable, match="does not exist"):
        await bot.send(Post("Hello"), 12345)


async def test_a_file_or_pin_that_is_not_allowed_does_not_close_the_chat(bot, discord):
    await discord.deny(ATTACH | PIN)
    with pytest.raises(Rejected, match="Attach Files"):
        await bot.send(Post("", file=File("a", b"a")))
    with pytest.raises(Rejected, match="over Discord's 10 MB"):
        await bot.send(Post("", file=File("a", bytes(bot.platform.file_limit + 1))))
    with pytest.raises(Rejected, match="Pin Messages"):
        await bot.platform.pin(HERE, str((await bot.send(Post("Board"))).id))


async def test_a_rejected_token_is_reported_once_and_not_used_again(stopped, discord):
    discord.token = "another"
    await stopped.platform.listen(stopped.inbox)
    with pytest.raises(Unreachable, match=r"discord\.token"):
        await stopped.send(Post("Hello"))
    [trouble] = stopped.inbox.troubles
    assert "discord.token" in trouble
    assert len(discord.calls) == 1


@pytest.mark.parametrize("code", [4004, 4010, 4011, 4012, 4013, 4014])
async def test_a_fatal_close_is_reported_once_and_ends_listening(stopped, discord, code):
    discord.close_with = code
    await stopped.platform.listen(stopped.inbox)
    [trouble] = stopped.inbox.troubles
    assert ("token" if code == 4004 else str(code)) in trouble


async def test_results_still_go_out_after_a_fatal_close(bot, discord):
    await discord.disconnect(4014)
    await asyncio.wait_for(bot.listening, 10)
    assert (await bot.send(Post("Result"))).text == "Result"


async def test_an_outage_at_login_is_waited_out(stopped, discord):
    discord.fail(600)
    stopped.launch()
    for _ in range(10):
        await stopped.wait_out(90)
    with pytest.raises(TryLater):
        await stopped.send(Post("Hello"))
    await until(stopped.clock.next_timer)
    discord.fail(0)
    await stopped.wait_out(90)
    assert await until(lambda: stopped.inbox.troubles) == [""]


async def test_a_bot_in_no_server_announces_its_invite_link(stopped, discord):
    discord.in_guild = False
    await stopped.start()
    [line] = stopped.announced
    assert line.endswith(
        f"client_id={BOT_ID}&scope=bot+applications.commands&permissions={GRANTED}"
    )


async def test_a_usual_start_and_stop_say_nothing(stopped, discord, caplog):
    with caplog.at_level(logging.WARNING):
        await stopped.start()
        await stopped.stop()
    assert (stopped.announced, caplog.messages, discord.refused) == ([], [], [])
