import random
import re

import pytest

from bot.commands.options import OPTIONS
from bot.commands.table import TABLE
from tests.rig import Reply, call, until
from tests.world import GROUP, HOUR, SILENT, turn


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("/task --tz Europe/Pariss daily 09:00 x", "Europe/Paris"),
        ("/task --max-cost lots 1h x", "--max-cost 2.50"),
        ("/task --max-runs -1 1h x", "whole number"),
        ("/task --catch-up always 1h x", "skip or once"),
        ("/task --tools shel 1h x", "Did you mean shell"),
        ("/task --name 'a/b' 1h x", "letters"),
        ("/task --name taken 1h x", "already has a job"),
        ("/task --every 1h --at 17:30 x", "one schedule"),
        ("/task --select .a 1h x", "--probe"),
        ("/task --allow bash 1h x", "any program"),
        ("/task 1h --script df -h", "in quotes"),
        ("/task cron 0 0 31 2 * x", "never"),
        ("/task summarize my inbox", "needs a schedule"),
        ("/loop in 5m x", "use a task"),
        ("/loop --name main 5m x", "cannot be a name"),
        ("/loop pause taken", "is a task"),
        ("/task run takn", "Did you mean taken"),
        ("/workspace /no/such/place", "not a folder"),
        ("/authority root", "read-only, safe or yolo"),
        ("/subgoal add x", "no goal"),
    ],
)
async def test_bad_input_names_the_cause_and_changes_nothing(world, line, cause):
    await world.start()
    await world.say("/task --name taken 1h x")
    before = await world.data("audit")
    (refusal,) = await world.say(line)
    assert cause in refusal.text
    assert (await world.data("audit"), refusal.buttons, world.requests) == (before, {}, [])


async def test_no_command_line_breaks_the_bot(world):
    """The fixture fails the test if keepat hits an error of its own."""
    dice = random.Random(1)
    await world.start(turn(SILENT))
    for line in (
        "/pause",
        "/loop new a work",
        "/task --name b 1h x",
        "/goal --name c x",
        "/remind --name d in 1h x",
    ):
        await world.say(line)
    values = [
        "a",
        "b",
        "c",
        "d",
        "main",
        "0",
        "1",
        "9" * 18,
        "-1",
        "",
        "é",
        "10m",
        "daily 09:00",
        "in 5s",
        "all",
        "off",
        "auto",
    ]
    forms = [
        (c.name, f) for c in TABLE for f in c.forms if c.name not in ("resume", "daemon", "chat")
    ]
    for _ in range(1200):
        name, form = dice.choice(forms)
        argv = [
            name,
            *form.names.split("|")[:1],
            *dice.choices(values, k=dice.randint(0, len(form.params.split()))),
        ]
        for option in dice.sample(form.options, min(len(form.options), dice.randint(0, 2))):
            if option not in ("probe", "wait", "workspace"):
                example = OPTIONS[option].value.strip("'")
                argv += (
                    [f"--{option}", dice.choice([example, *values[:8]])]
                    if example
                    else [f"--{option}"]
                )
        status, printed = await world.shell(*filter(None, argv))
        assert status in (0, 1, 2)
        assert "error of its own" not in printed, argv


async def test_a_job_is_found_by_name_id_or_prefix_in_any_case(world):
    await world.start()
    made = await world.data("task", "add", "--every", "30", "--prompt", "Has CI finished?")
    assert (made["name"], made["schedule"], made["chat"]) == (
        "ci-finished",
        "every 30m",
        "telegram:1001",
    )
    for word in ("CI-Finished", made["id"], made["id"][:3].upper()):
        assert (await world.job(word))["id"] == made["id"]


async def test_the_shell_takes_six_cron_fields_and_never_deletes_unasked(world):
    await world.start()
    made = await world.data(
        "loop",
        "start",
        "--authority",
        "safe",
        "--every",
        "*/10 * * * * *",
        "-c",
        f"telegram:{GROUP}",
        "Check it",
    )
    assert made["next_run"] == "2027-01-04T08:00:10Z"
    assert not world.shown()
    status, printed = await world.shell("loop", "rm", made["name"])
    assert (status, "--yes" in printed) == (2, True)
    assert (await world.shell("loop", "rm", made["name"], "--yes"))[0] == 0


async def test_chat_from_the_shell_prints_its_answer_and_posts_nothing(world):
    await world.start(turn("**Four**"))
    assert await world.shell("chat", "2 + 2?") == (0, "**Four**")
    assert not world.shown()
    world.model.script = turn(Reply("bad key", status=401))
    assert (await world.shell("chat", "2 + 2?"))[0] == 1


async def test_a_terminal_works_in_its_folder_and_its_jobs_stay_there(world, tmp_path):
    await world.start()
    await world.shell("task", "-c", "terminal", "1h", "look", folder=tmp_path)
    assert str(world.workspace) in (await world.shell("workspace", "-c", "terminal", folder="/"))[1]
    await world.wait(HOUR)
    assert f"Workspace: {tmp_path}\n" in world.requests[0].text


async def test_interrupt_stops_a_loops_run_and_the_loop_goes_on(world):
    await world.start(turn(Reply("late", delay=600)))
    world.telegram.say("/loop --name l --authority safe 1h look")
    await until(lambda: world.requests)
    assert "Stopped" in (await world.shell("interrupt", "--loop", "l"))[1]
    assert (await world.job("l"))["next_run"] == "2027-01-04T09:00:00Z"


async def test_status_opens_each_job_and_its_card_follows_it(world):
    await world.start(turn("the brief"))
    await world.say("/task --name brief daily 09:00 x")
    (status,) = await world.say("/status")
    (card,) = await world.tap(status, "brief")
    assert list(card.buttons) == ["Run now", "Pause", "History"]
    await world.tap(card, "Run now")
    assert await world.tap(card, "Pause") == []
    assert "Resume" in card.buttons
    assert "the brief" in (await world.tap(card, "History"))[0].text


async def test_history_pages_in_place_and_filters(world):
    await world.start(lambda r: turn(call("read_file", path="x"), f"Écho {r.prompt.split()[0]}")(r))
    for number in range(12):
        await world.say(f"m{number}")
    (page,) = await world.say("/history --find “écho m” --role assistant")
    assert re.findall(r"Écho m(\d+)", page.text) == [str(n) for n in range(2, 12)]
    assert "tokens" in page.text
    assert await world.tap(page, "Older") == []
    assert (re.findall(r"Écho m(\d+)", page.text), list(page.buttons)) == (["0", "1"], ["Newest"])
    assert len(await world.data("history", "--tool", "read_file")) == 12


async def test_clear_asks_first(world):
    await world.start()
    await world.say("my name is Ann")
    for choice, remembers in (("Cancel", True), ("Confirm", False)):
        await world.tap((await world.say("/clear"))[0], choice)
        await world.say("who am I?")
        assert ("Ann" in world.requests[-1].text) is remembers


async def test_compact_summarizes_deletes_nothing_and_is_refused_mid_turn(world):
    await world.start(
        lambda r: turn(call("ask", question="Sure?"), "ok")(r) if r.tools else "They are Ann."
    )
    await world.say("my name is Ann " + "really " * 300)
    assert "middle of a turn" in await world.ask("/compact")
    await world.say("yes")
    before = (await world.data("context"))["total"]

    assert "They are Ann." in await world.ask("/compact")

    assert (await world.data("context"))["total"] < before - 400
    assert len(await world.data("history")) == 4
    await world.say("who am I?")
    assert "really" not in world.requests[-1].text


async def test_a_chat_and_a_job_can_each_have_a_model(world):
    await world.start()
    await world.say("/model small")
    await world.say("/task --model large in 1m x")
    await world.say("hello")
    await world.wait(HOUR)
    await world.say("/model default")
    await world.say("hello")
    assert [request.body["model"] for request in world.requests] == ["small", "large", "scripted"]


async def test_a_message_past_the_limit_is_refused(world):
    await world.start()
    status, printed = await world.shell("chat", "x" * 100_001)
    assert (status, "100,000" in printed, world.requests) == (2, True, [])


async def test_help_and_the_menu_come_from_the_table(world):
    await world.start()
    overview = await world.ask("/help")
    listed = [command for command in TABLE if command.listed]
    assert all(f"/{command.name} " in overview for command in listed)
    assert await world.ask("/help /Loop") == await world.ask("/loop —help")
    await until(lambda: len(world.telegram.commands) >= len(listed))


@pytest.mark.parametrize("line", ["/cancel", "/status", "cancel"])
async def test_a_command_that_asks_for_its_parts_can_be_left(world, line):
    await world.start()
    await world.say("/remind")
    (card,) = await world.say("/task add")
    assert "/cancel" in await world.ask("what is the weather?")
    await world.say(line)
    assert (await world.ask("what is the weather?"), card.buttons) == ("ok", {})


async def test_a_task_can_be_all_options(world):
    await world.start()
    assert "every 5m" in await world.ask("/task --every 5 --script 'df -h'")


async def test_a_confirmation_says_what_will_really_happen(world):
    await world.start()
    said = await world.ask("/task --active 20:00-21:30 --network --quiet 1h look --max-cost 2")
    assert "Next: Mon 4 Jan 20:00, 21:00, Tue 5 Jan 20:00." in said
    assert all(part in said for part in ("network", "quiet", "--max-cost was taken as part"))


async def test_history_leaves_out_the_time_that_heads_a_message(world):
    await world.start()
    await world.say("where is my bike?")
    assert "\nwhere is my bike?\n" in await world.ask("/history")
    await world.say("@rig_bot and mine?", chat=GROUP)
    assert "owner · and mine?\n" in await world.ask("/history", chat=GROUP)
