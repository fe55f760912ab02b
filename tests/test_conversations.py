"""One suite of conversations, unchanged on Telegram, Discord and the terminal."""

import contextlib
import inspect

import pytest

from adapters.terminal.platform import Terminal
from adapters.terminal.server import serve
from tests.rig import FakeDiscord, Reply, call, discord, until
from tests.rig.terminal import FakeTerminal
from tests.world import GROUP, HOUR, MINUTE, SILENT, button, judged, turn


class Person:
    """An owner, in one chat of one platform."""

    def __init__(self, world, rig, say):
        self.world, self.rig, self._say = world, rig, say

    async def say(self, text, expecting):
        known = len(self.rig.messages)
        await done(self._say(text))
        return await self.sees(expecting, known)

    async def sees(self, text, after=0):
        def found():
            return [m for m in self.rig.messages[after:] if text in m.text.replace("*", "")]

        message = (await until(found, what=repr(text)))[0]
        await self.world.rest()
        return message

    async def tap(self, card, label):
        await done(self.rig.press(card, button(card, label)))
        await until(
            lambda: not any(label in each for each in card.buttons), what="the card to change"
        )
        await self.world.rest()

    @contextlib.asynccontextmanager
    async def present(self):
        await self.world.start()
        yield
        await self.world.stop()


class OnDiscord(Person):
    @contextlib.asynccontextmanager
    async def present(self):
        identified = self.rig.identified
        async with super().present():
            await until(lambda: self.rig.identified > identified and self.rig.commands)
            yield


class AtTerminal(Person):
    @contextlib.asynccontextmanager
    async def present(self):
        terminal, data = Terminal(self.world.home.data), self.world.home.data
        self.world.more_platforms = lambda: [terminal]
        async with super().present(), serve(data, terminal, self.world.bot.console), self.rig:
            yield


async def done(maybe):
    if inspect.isawaitable(maybe):
        await maybe


@contextlib.asynccontextmanager
async def with_discord(world, **people):
    async with FakeDiscord() as rig:
        addresses = {"token": rig.token, "api_url": rig.api_base, "gateway_url": rig.gateway_url}
        world.settings["discord"] = {"owners": [discord.OWNER], **addresses, **people}

        def say(text):
            return rig.slash(text) if text.startswith("/") else rig.mention(text)

        yield OnDiscord(world, rig, say)


@pytest.fixture(params=["telegram", "telegram group", "discord", "terminal"])
async def person(request, world):
    telegram = world.telegram
    if request.param == "discord":
        async with with_discord(world) as made:
            yield made
    elif request.param == "terminal":
        rig = FakeTerminal(world.home.data)
        yield AtTerminal(world, rig, rig.say)
    elif request.param == "telegram":
        yield Person(world, telegram, telegram.say)
    else:
        yield Person(
            world,
            telegram,
            lambda text: telegram.say(text if text[0] == "/" else f"@rig_bot {text}", chat=GROUP),
        )


async def test_talk_keeps_its_history_and_bad_input_gets_an_example(world, person):
    world.model.script = lambda r: f"I have seen {r.text.count('apples')} mentions"
    async with person.present():
        await person.say("apples", "seen 1 mentions")
        await person.say("more apples", "seen 2 mentions")
        await person.say("/loop 10s look", "Example")
        await person.say("/status", "Waiting for you")


async def test_a_goal_is_refused_once_then_proven(world, person):
    world.write("state.txt", "all recipes converted")
    claim = call("finish_goal", summary="Converted.", evidence=["all recipes converted"])
    honest = turn(call("read_file", path="state.txt"), claim)
    world.model.script = judged(lambda r: claim if "turn 1" in r.prompt else honest(r))
    async with person.present():
        await person.say(f"/workspace {world.workspace}", "works in")
        receipt = await person.say("/goal --name g convert the recipes", "Goal g done")
        assert "2 turns" in receipt.text
        assert not any(message.buttons for message in person.rig.messages)


async def test_a_loops_approval_outlives_a_restart(world, person):
    log = world.workspace / "log"
    run = call("shell", command=f"echo ran >> {log}", outside=True)
    world.model.script = turn(run, call("end_loop", summary="It is live."), SILENT)
    async with person.present():
        await person.tap(await person.say("/loop 10m check the deploy", "New loop"), "Safe")
        card = await person.sees("echo ran")
    async with person.present():
        await person.tap(card, "Approve")
        await person.sees("It is live.")
    assert log.read_text() == "ran\n"
    assert "Approved by" in card.text


async def test_a_question_takes_a_button(world, person):
    world.model.script = turn(
        call("ask", question="Which?", choices=["Red", "Blue"]),
        lambda r: f"So {r.results[0].split()[0]} it is",
    )
    async with person.present():
        await person.tap(await person.say("pick one", "Which?"), "Blue")
        await person.sees("So Blue it is")


async def test_a_watch_is_silent_a_task_reports_and_a_reminder_snoozes(world, person):
    world.model.script = lambda r: SILENT if "quietly" in r.prompt else "the brief"
    async with person.present():
        await person.say("/watch 20m look quietly", "every 20m")
        await person.say("/task daily 09:00 brief", "daily at 09:00")
        await person.say("/remind in 30m stretch", "Once")
        known = len(person.rig.messages)
        await world.wait(HOUR)
        reminder, result = person.rig.messages[known:]
        assert "Scheduled Task" in result.text
        await person.tap(reminder, "Snooze")
        known = len(person.rig.messages)
        await world.wait(10 * MINUTE)
        assert "stretch" in person.rig.messages[known].text


async def test_the_board_is_kept_current(world, person):
    async with person.present():
        board = await person.say("/status pin", "Jobs")
        await person.say("/remind --name tea in 1h tea", "Once")
        await world.wait(MINUTE)
        assert "tea" in board.text


# What only Discord has.


async def test_roles_give_rights_and_a_refusal_is_shown_only_to_the_person_refused(world):
    world.model.script = turn(call("shell", command="echo hi", outside=True), "It ran.")
    async with (
        with_discord(world, members=[discord.TEAM_ROLE], approvers=[77]) as owner,
        owner.present(),
    ):
        rig, member = owner.rig, {"user": 42, "roles": (discord.TEAM_ROLE,)}
        await rig.slash("/status", user=43)
        assert (await rig.wait("Your id is 43")).ephemeral
        await rig.slash("/loop --authority safe 1h look", **member)
        card = await owner.sees("echo hi")
        await rig.press(card, button(card, "Approve"), **member)
        assert (await rig.wait("Only an owner or an approver")).ephemeral
        await rig.press(card, button(card, "Approve"), user=77)
        await owner.sees("It ran.")
        assert all(words in card.text for words in ("Started by user42", "Approved by user77"))
        assert "user77 approved" in (await owner.say("/audit", "Audit log")).text


async def test_a_turn_of_twenty_minutes_is_acknowledged_answered_and_pings_nobody(world):
    answer = f"Done, @everyone <@&{discord.TEAM_ROLE}>"
    world.model.script = turn(Reply(status=503))
    async with with_discord(world) as owner, owner.present():
        await owner.say("/loop new slow work", "Inner loop")
        await owner.say("/loop send slow go", "runs now")
        await world.wait(20 * MINUTE)
        owner.rig.age(20 * MINUTE)
        world.model.script = turn(answer)
        await world.wait(5 * MINUTE)
        post = await owner.sees("Done,")
        assert not post.pings_everyone
        assert not post.pinged


async def test_a_mention_sent_while_it_was_down_is_answered_once_and_files_go_both_ways(world):
    world.model.script = turn(call("send_file", path="a.txt"), "Here it is.")
    async with with_discord(world) as owner:
        async with owner.present():
            await owner.say("/help", "Commands")
        await owner.rig.mention("send it back", files=[discord.Upload("a.txt", b"contents")])
        for _ in range(2):
            async with owner.present():
                await owner.sees("Here it is.")
                await owner.say("/status", "Jobs")
        assert [message.file for message in owner.rig.messages if message.file] == [b"contents"]
        assert len(world.requests) == 2


async def test_autocomplete_offers_subcommands_schedules_and_job_names(world):
    async with with_discord(world) as owner, owner.present():
        await owner.say("/loop new triage sort", "Inner loop")
        assert {"list", "every 2h"} <= set(await owner.rig.autocomplete("/loop "))
        assert await owner.rig.autocomplete("/loop pause tr") == ["pause triage"]


@pytest.mark.parametrize("fault", ["token", 4014])
async def test_when_discord_turns_the_bot_away_telegram_goes_on_and_the_owner_is_told_once(
    world, fault
):
    async with with_discord(world) as owner:
        if fault == "token":
            world.settings["discord"]["token"] = "a-wrong-token"
        else:
            owner.rig.close_with = fault
        await world.start()
        await world.telegram.wait("Discord")
        await world.restart()
        assert await world.ask("hello") == "ok"
        assert len(world.shown("Discord")) == 1
        assert "Discord" in await world.ask("/status")
        await world.stop()
