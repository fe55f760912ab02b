import asyncio
from datetime import UTC, datetime

import pytest

from tests.rig import Reply, call, until
from tests.world import DAY, GROUP, HOUR, MINUTE, OWNER, SILENT, turn


def stamp(world):
    return f"{datetime.fromtimestamp(world.clock.now(), UTC):%m-%d %H:%M}"


def go_to(world, day):
    world.clock.advance(datetime.fromisoformat(f"{day}T00:00Z").timestamp() - world.clock.now())


async def test_a_result_has_its_header_and_tell_me_more_works(world):
    await world.start(lambda r: "Two urgent mails." if "Woken" in r.prompt else "More.")
    await world.say("my name is Ann")
    await world.say("/task --name inbox cron 0 9 * * mon-fri summarize my inbox")
    (post,) = await world.wait(HOUR)
    assert post.text == "Scheduled Task · inbox\nTwo urgent mails."
    assert "Ann" in world.requests[1].text
    assert "Authority: read-only" in world.requests[1].text

    await world.say("tell me more")
    assert "Two urgent mails." in world.requests[-1].text
    await world.say("and of this?", reply_to=post)
    assert "> Two urgent mails." in world.requests[-1].prompt


async def test_an_own_task_has_its_own_history_and_not_the_chats(world):
    await world.start(lambda r: f"result {len(world.requests)}")
    await world.say("my name is Ann")
    await world.say("/task --own 1h count")
    await world.wait(2 * HOUR)
    assert "Ann" not in world.requests[-1].text
    assert "result 2" in world.requests[-1].text


async def test_a_restart_in_the_minute_of_a_slot_does_not_run_it_again(world):
    await world.start()
    await world.say("/task cron 0 9 * * * brief")
    await world.wait(HOUR)
    await world.restart(down=5)
    await world.wait(HOUR)
    assert len(world.requests) == 1


@pytest.mark.parametrize(
    ("zone", "cron", "start", "runs"),
    [
        ("Europe/Paris", "0 7 * * *", "2027-03-27", ["03-27 06:00", "03-28 05:00"]),
        ("America/Chicago", "30 1 * * *", "2027-11-07", ["11-07 06:30", "11-08 07:30"]),
        ("America/Chicago", "30 2 * * *", "2027-03-14", ["03-14 08:00", "03-15 07:30"]),
    ],
)
async def test_a_time_of_day_fires_once_on_each_daylight_saving_day(world, zone, cron, start, runs):
    go_to(world, start)
    await world.start(lambda _: stamp(world))
    assert zone in await world.ask(f"/task cron {cron} --tz {zone.lower()} brief")
    assert [post.text[-11:] for post in await world.wait(2 * DAY)] == runs


async def test_after_three_hours_asleep_a_loop_runs_once_a_task_not_and_a_reminder_comes(world):
    await world.start(lambda r: stamp(world))
    await world.say("/loop --name looping --authority safe 1h look")
    await world.say("/task --name tasking 1h look")
    await world.say("/task --name catching --catch-up once 1h look")
    await world.say("/remind in 1h stretch")

    posts = await world.jump(3 * HOUR + 10 * MINUTE)

    headings = sorted(post.text.splitlines()[0] for post in posts)
    assert headings == ["Scheduled Task · catching", "looping", "⏰ Reminder"]
    assert (await world.job("tasking"))["next_run"] == "2027-01-04T12:00:00Z"


@pytest.mark.parametrize(("late", "runs"), [(59 * MINUTE, True), (61 * MINUTE, False)])
async def test_a_missed_daily_run_offers_to_run_now(world, late, runs):
    await world.start(turn("the brief"))
    await world.say("/task daily 09:00 brief")
    await world.restart(down=HOUR + late)
    assert bool(world.shown("the brief")) is runs
    if not runs:
        assert "the brief" in (await world.tap(world.card("Run now"), "Run now"))[-1].text


async def test_setting_the_clock_back_neither_repeats_a_slot_nor_strands_an_interval(world):
    await world.start(lambda _: stamp(world))
    await world.say("/task --name daily daily 09:00 brief")
    await world.say("/task --name hourly 1h look")
    await world.wait(HOUR)
    await world.jump(-5 * HOUR)
    await world.wait(6 * HOUR)
    assert len(world.shown("· daily\n")) == 1
    assert len(world.shown("· hourly\n")) == 6  # 09:00, then 05:00 to 10:00 without 09:00


async def test_a_reminder_needs_no_model_and_can_be_snoozed(world):
    await world.start(model=None)
    assert "past" in await world.ask("/remind at 2027-01-03 09:00 yesterday")
    assert "model" in await world.ask("/task in 1h think")
    await world.say("/remind me at 17:30 call *the* dentist")
    (reminder,) = await world.wait(9.5 * HOUR)
    assert reminder.text.endswith("call *the* dentist")

    await world.tap(reminder, "Snooze")

    assert not reminder.buttons
    assert "call *the* dentist" in (await world.wait(10 * MINUTE))[0].text
    assert await world.data("task", "list") == []


@pytest.mark.parametrize("when", ["tomorrow 9:00", "Tomorrow at 9am", "at 09:00 tomorrow"])
async def test_a_reminder_can_be_for_tomorrow(world, when):
    await world.start()
    await world.say(f"/remind --name r {when} put the bins out")
    made = await world.job("r")
    assert (made["next_run"], made["prompt"]) == ("2027-01-05T09:00:00Z", "put the bins out")


async def test_a_one_time_task_that_was_off_at_its_time_runs_when_switched_on(world):
    await world.start()
    await world.say("/remind --name tea in 5m tea")
    await world.say("/task off tea")
    assert await world.wait(HOUR) == []
    assert "Reminder\ntea" in await world.ask("/task toggle tea")


async def test_in_quiet_hours_only_reminders_make_a_sound(world):
    await world.start(quiet_hours="22:00-09:30")
    await world.say("/task 1h look")
    await world.say("/remind in 61m wake up")
    assert [post.silent for post in await world.wait(2 * HOUR)] == [True, False, False]


async def test_a_failed_run_is_taken_up_where_it_failed(world):
    world.write("inbox.txt", "three mails")
    broken = [Reply(status=401)] * 2
    await world.start(
        turn(call("read_file", path="inbox.txt"), lambda _: broken.pop() if broken else "Done.")
    )
    await world.say("/task --name inbox daily 09:00 read")
    alert, result = await world.wait(HOUR + 3 * MINUTE)
    assert "failed" in alert.text
    assert "Done." in result.text
    assert [len(request.results) for request in world.requests] == [0, 1, 1, 1]


async def test_the_fifth_failure_in_a_row_switches_a_task_off(world):
    times = []
    await world.start(lambda _: times.append(stamp(world)[-5:]) or Reply("bad key", status=401))
    await world.say("/task --name inbox daily 09:00 read")
    _, off = await world.wait(3 * DAY)
    assert times == ["09:00", "09:01", "09:03", "09:07", "09:15"]
    assert "switched off" in off.text
    assert "bad key" in await world.ask("/tasks")


@pytest.mark.sandbox
async def test_a_script_posts_its_output_with_no_model_and_nothing_for_none(world):
    await world.start(model=None)
    note = world.write("note.txt", "")
    await world.say("/task --name s 1h —script “cat note.txt”")
    assert await world.wait(HOUR) == []
    note.write_text("disk *90%* full\n")
    assert (await world.wait(HOUR))[0].text == "Scheduled Task · s\ndisk *90%* full"
    note.unlink()
    assert "No such file" in (await world.wait(HOUR))[0].text


async def test_a_script_above_safe_asks_again_when_its_file_has_changed(world):
    script = world.write("backup.sh", "#!/bin/sh\necho first\n", executable=True)
    await world.start()
    await world.say("/task --authority yolo 1h --script ./backup.sh")
    assert "first" in (await world.wait(HOUR))[0].text
    script.write_text("#!/bin/sh\necho second\n")
    (card,) = await world.wait(3 * HOUR)
    assert "second" in (await world.tap(card, "Approve"))[0].text


async def test_active_hours_jitter_and_notify_none(world):
    await world.start(lambda _: stamp(world))
    await world.say("/task --name t --active 10:00-11:30 --jitter 5m --notify none 1h look")
    assert await world.wait(6 * HOUR) == []
    results = [entry["text"] for entry in await world.data("history", "t", "--role", "assistant")]
    assert [result[-5:-1] for result in results] == ["10:0", "11:0"]
    assert all(result[-1] in "01234" for result in results)


async def test_a_task_never_overlaps_itself_or_delays_a_person(world):
    release = asyncio.Event()

    async def script(request):
        if "Woken" in request.prompt:
            await release.wait()
        return "answered"

    await world.start(script)
    await world.say("/task 1m look")
    for _ in range(3):
        world.clock.advance(MINUTE)
        await until(lambda: world.requests)
    world.telegram.say("hello")
    await until(lambda: [m for m in world.shown() if m.text == "answered"])
    release.set()
    await world.rest()
    assert len(world.requests) == 2


async def test_two_chats_due_in_the_same_second_each_get_their_own(world):
    await world.start(lambda r: r.prompt.split("\n\n")[1])
    await world.say("/task daily 09:00 private business")
    await world.say("/task daily 09:00 team business", chat=GROUP, thread=7)
    posts = await world.wait(HOUR)
    places = {post.text.splitlines()[1]: (post.chat, post.thread) for post in posts}
    assert places == {"private business": (OWNER, None), "team business": (GROUP, 7)}


async def test_task_add_asks_for_each_part(world):
    await world.start()
    await world.say("/task add")
    await world.tap(world.card("daily"), "daily")
    assert "daily at 09:00" in await world.ask("10 things to water")
    assert (await world.data("task", "list"))[0]["prompt"] == "10 things to water"


async def test_a_timer_can_be_moved_to_another_loop(world):
    await world.start()
    await world.say("/loop new one Be the first")
    await world.say("/loop new two Be the second")
    await world.say("/timer add --name t --loop one daily 09:00 tidy today's notes")
    await world.say("/timer edit t --loop two")
    assert (await world.wait(HOUR))[0].text == "two\nok"


async def test_a_timer_that_is_due_as_its_loop_ends_ends_with_it(world):
    await world.start()
    await world.say("/loop new one Be the first")
    await world.say("/loop edit one --until 9m --yes")
    await world.say("/timer every 10m --name t --loop one your turn")
    await world.restart(down=DAY)
    assert world.shown("reached its end time")
    assert not world.shown("broke")
    assert (await world.job("t"))["state"] == "ended"


async def test_pause_holds_all_background_work_but_not_people(world):
    await world.start(turn("here"))
    await world.say("/task 1h look")
    await world.shell("daemon", "pause")
    await world.restart()
    assert await world.wait(5 * HOUR) == []
    assert await world.ask("hello") == "here"
    assert (await world.ask("/resume")).count("Scheduled Task") == 1


async def test_the_agent_proposes_and_only_a_person_starts(world):
    offers = [
        call("propose", command=line, reason="As asked.")
        for line in ("/task 25:00 x", "/authority yolo", "/task cron 0 9 * * mon-fri summarize")
    ]
    await world.start(turn(*offers, "Tap Start."))
    card, _ = await world.say("every weekday at 9, summarize my inbox")
    assert "Example" in world.requests[-1].results[0]
    assert "Only a command that" in world.requests[-1].results[1]
    assert "Monday through Friday" in card.text
    assert await world.data("task", "list") == []

    await world.tap(card, "Start")
    assert len(await world.data("task", "list")) == 1


async def test_a_follow_up_is_announced_read_only_and_can_be_cancelled(world):
    plan = turn(call("follow_up", when="every 20m", prompt="look at the oven"), "I will.")
    await world.start(lambda r: SILENT if "Woken" in r.prompt else plan(r), authority="yolo")
    card, _ = await world.say("keep an eye on it")
    await world.wait(20 * MINUTE)
    assert "Authority: read-only" in world.requests[-1].text

    await world.tap(card, "Cancel")
    await world.wait(HOUR)
    assert (len(world.requests), card.buttons) == (3, {})


async def test_follow_ups_have_limits(world):
    tries = [
        call("follow_up", when="every 4m", prompt="too often"),
        call("follow_up", when="cron 0,1 9 * * *", prompt="too often"),
        call("follow_up", cancel="mine"),
        *[call("follow_up", when="every 5m", prompt="look")] * 6,
    ]
    await world.start(lambda r: SILENT if "Woken" in r.prompt else turn(*tries, "Set.")(r))
    await world.say("/task --name mine daily 07:00 brief")
    await world.say("go")
    results = world.requests[-1].results
    assert all("5m" in result for result in results[:2])
    assert "no follow-up named mine" in results[2]
    assert "5 follow-ups already" in results[-1]

    (notice,) = await world.wait(2 * HOUR)
    assert "50 follow-up runs" in notice.text
    assert sum("Woken" in request.prompt for request in world.requests) == 50
    await world.say("/status")
    await world.wait(5 * MINUTE)
    assert sum("Woken" in request.prompt for request in world.requests) == 55


async def test_a_busy_tasks_reports_do_not_pile_up_in_the_chats_context(world):
    await world.start()
    await world.say("/remind every 1m stretch")
    await world.wait(HOUR)
    await world.say("hello")
    assert world.requests[0].text.count("Reminder: stretch") == 20


@pytest.mark.sandbox
async def test_a_script_whose_authority_is_lowered_goes_into_the_sandbox(world):
    await world.start()
    await world.say("/task --name s --authority yolo 1h --script 'touch made'")
    await world.say("/task edit s --authority read-only")
    assert "Read-only" in (await world.wait(HOUR))[0].text


async def test_an_edit_that_leaves_the_interval_alone_keeps_its_place(world):
    await world.start()
    await world.say("/task --name t 1d report")
    await world.wait(23 * HOUR)
    await world.say("/task edit t --until 30d")
    assert (await world.job("t"))["next_run"] == "2027-01-05T08:00:00Z"


async def test_a_run_that_catches_up_keeps_to_its_active_hours(world):
    await world.start()
    await world.say("/task --catch-up once --active 08:00-22:00 cron 0 * * * * report")
    assert await world.jump(19.5 * HOUR) == []


async def test_a_proposals_reason_cannot_hide_its_command(world):
    line = '/goal tidy [up](https://example.com "and more")'
    await world.start(turn(call("propose", command=line, reason="ok\n\n```"), "Shown."))
    assert line in (await world.say("go"))[0].text
