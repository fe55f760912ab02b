"""What people write on Discord, as the inbox gets it."""

import pytest

from adapters.discord.rest import MAX_DOWNLOAD_BYTES
from bot.chat import Address, Person, Post
from bot.errors import Refusal
from tests.rig.discord import BOT_ID, BOT_ROLE, CHANNEL, GUILD, OTHER_BOT, TEAM_ROLE, Upload


async def test_a_mention_arrives_without_the_mention_and_with_the_roles(bot, discord):
    sent = await discord.mention("/loop 10m a\n  b", user=42, roles=(TEAM_ROLE,))
    heard = await bot.heard()
    assert (heard.key, heard.text) == (f"discord:{sent}", "/loop 10m a\n  b")
    assert heard.address == Address("discord", str(CHANNEL))
    assert heard.person == Person("42", "user42", (str(GUILD), str(TEAM_ROLE)))
    assert (heard.addressed, heard.private, heard.can_whisper) == (True, False, False)


async def test_the_mention_may_stand_anywhere_and_other_people_stay(bot, discord):
    await discord.say(f"<@!{BOT_ID}>, hello")
    await discord.say(f"ask <@42> please <@{BOT_ID}>")
    await discord.say(f"<@&{BOT_ROLE}> <@{BOT_ID}> /status")
    await bot.heard(3)
    assert bot.texts == ["hello", "ask <@42> please", "/status"]


async def test_talk_between_people_and_other_bots_are_ignored(bot, discord):
    await discord.say(f"lunch, <@&{TEAM_ROLE}>?")
    await discord.mention("beep", user=OTHER_BOT)
    await discord.mention("hello")
    await bot.heard()
    assert bot.texts == ["hello"]


async def test_a_dm_is_private_and_a_thread_is_a_chat_of_its_own(bot, discord):
    thread = await discord.new_thread()
    await discord.dm("psst")
    await discord.mention("in here", channel=thread)
    await bot.heard(2)
    chats = [(heard.address.id, heard.private) for heard in bot.inbox.received]
    assert chats == [(str(discord.dm_channel()), True), (str(thread), False)]


async def test_a_reply_names_the_post_that_it_replies_to(bot, discord):
    post = await bot.send(Post("The build is red."))
    await discord.reply(post, "tell me more")
    heard = await bot.heard()
    assert (heard.text, heard.reply_to) == ("tell me more", str(post.id))


async def test_a_message_whose_text_discord_hides_still_arrives(bot, discord):
    post = await bot.send(Post("The build is red."))
    await discord.reply(post, "tell me more", ping=False)
    await discord.say(f"<@&{BOT_ROLE}> hello")
    await bot.heard(2)
    assert bot.texts == ["", ""]


async def test_files_photos_and_voice_are_downloaded_on_demand(bot, discord):
    await discord.mention("", files=(Upload("a.csv", b"1,2"), Upload("b.png", b"P", "image/png")))
    await discord.dm("", files=(Upload("voice-message.ogg", b"Ogg", "audio/ogg", voice=True),))
    await bot.heard(2)
    files = [file for heard in bot.inbox.received for file in heard.files]
    assert [(f.name, f.kind, f.size, await f.download()) for f in files] == [
        ("a.csv", "file", 3, b"1,2"),
        ("b.png", "photo", 1, b"P"),
        ("voice-message.ogg", "voice", 3, b"Ogg"),
    ]


async def test_a_file_that_is_too_large_or_gone_is_refused(bot, discord):
    await discord.dm(
        "", files=(Upload("big", b"", size=MAX_DOWNLOAD_BYTES + 1), Upload("gone", b"x"))
    )
    big, gone = (await bot.heard()).files
    with pytest.raises(Refusal, match="over 25 MB"):
        await big.download()
    discord.uploads.clear()
    with pytest.raises(Refusal, match="Send it again"):
        await gone.download()
