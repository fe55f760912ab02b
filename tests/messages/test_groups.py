"""In a group an answer is a reply, a reminder pings, and a thread shares its channel."""

from tests.rig import call, discord, until
from tests.test_conversations import with_discord
from tests.world import GROUP, MEMBER, MINUTE, turn


async def test_an_answer_is_a_reply_to_its_question_only_in_a_group(world):
    await world.start()
    for text in ("@rig_bot hello", "/status", "/nonsense"):
        question = world.telegram.say(text, chat=GROUP)
        await world.rest()
        assert world.shown()[-1].reply_to == question["message_id"]
    assert [answer.reply_to for answer in await world.say("hello")] == [0]


async def test_only_the_first_part_of_a_long_answer_is_a_reply_on_discord(world):
    world.model.script = turn("word " * 500 + "end")
    async with with_discord(world) as owner, owner.present():
        question = await owner.rig.mention("hello")
        await owner.sees("end")
        assert [message.reply_to for message in owner.rig.messages] == [question, 0]


async def test_a_reminder_in_a_group_pings_whoever_asked(world):
    await world.start()
    await world.say("@rig_bot remind me in 5m stretch", user=MEMBER, chat=GROUP)
    [reminder] = await world.wait(5 * MINUTE)
    assert reminder.pinged == [str(MEMBER)]
    await world.tap(reminder, "Snooze")
    assert "stretch" in reminder.text
    async with with_discord(world) as owner:
        await world.stop()
        async with owner.present():
            await owner.say("/remind me in 1m tea", "tea")
            await world.wait(MINUTE)
            assert owner.rig.messages[-1].pinged == {discord.OWNER}


async def test_a_thread_shares_its_channels_memory_workspace_settings_and_jobs(world):
    world.model.script = turn(call("write_file", path="mind.md", content="Ann likes tea"), "noted")
    async with with_discord(world) as owner, owner.present():
        rig = owner.rig

        async def in_thread(thread, text):
            known = len(rig.messages)
            await rig.mention(text, channel=thread)
            await until(lambda: rig.messages[known:])
            await world.rest()
            assert rig.messages[-1].channel == thread
            return rig.messages[-1].text

        await owner.say("the deploy is on Friday", "noted")
        await owner.say("/remind --name standup daily 09:00 standup", "standup")
        world.model.script = turn("ok")
        thread, private = await rig.new_thread(), await rig.new_thread(private=True)
        await in_thread(thread, "when is it?")
        assert "Ann likes tea" in world.requests[-1].text
        assert "the deploy is on Friday" in world.requests[-1].text
        assert "standup" in await in_thread(thread, "/tasks")
        assert "standup" in await in_thread(thread, "/reminders")
        assert "paused" in await in_thread(thread, "/task pause standup")
        await owner.say("/authority read-only", "read-only")
        assert "read-only" in await in_thread(thread, "/authority")

        await in_thread(thread, "/remind --name tea in 1m tea")
        await owner.say("/tasks", "tea")
        await world.wait(MINUTE)
        assert rig.messages[-1].channel == thread

        await owner.say("/loop new triage sort", "Inner loop")
        assert "triage" in await in_thread(thread, "/loops")
        assert "triage" in await in_thread(thread, "/status")
        assert "Schedule" in await in_thread(thread, "/task show standup")
        known = len(rig.messages)
        await rig.slash("/tasks", channel=await rig.new_thread())
        await owner.sees("standup", known)

        await in_thread(private, "secret")
        assert "Ann likes tea" not in world.requests[-1].text
        assert "standup" not in await in_thread(private, "/tasks")
