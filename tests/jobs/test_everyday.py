"""Schedules typed in a chat as people type them, from the line to the run."""

import pytest

from tests.rig import call
from tests.world import DAY, HOUR, MINUTE, SILENT, last_result, turn


async def only_job(world, kind="task"):
    (job,) = await world.data(kind, "list")
    return job


async def test_a_plain_remind_me_needs_no_model(world):
    await world.start()
    assert "Tue 5 Jan 09:00" in await world.ask("Remind me to call mum tomorrow at 9")
    (reminder,) = await world.wait(DAY + HOUR)
    assert (reminder.text, world.requests) == ("⏰ Reminder\ncall mum", [])


async def test_two_readings_get_a_button_each(world):
    await world.start()
    (card,) = await world.say("/remind me next friday at 3pm to see the dentist")
    assert list(card.buttons) == ["Fri 8 Jan 15:00", "Fri 15 Jan 15:00", "Cancel"]
    assert await world.data("task", "list") == []
    await world.tap(card, "15 Jan")
    job = await only_job(world)
    assert (job["next_run"], job["prompt"]) == ("2027-01-15T15:00:00Z", "see the dentist")


async def test_a_reading_that_has_passed_when_it_is_tapped_is_refused(world):
    await world.start()
    (card,) = await world.say("/remind 20m tea")
    await world.wait(HOUR)
    await world.tap(card, "08:20")
    assert await world.data("task", "list") == []


async def test_a_script_is_never_asked(world):
    await world.start()
    status, printed = await world.shell("remind", "next friday at 3pm", "dentist")
    assert (status != 0, "Fri 15 Jan" in printed) == (True, True)
    assert (await world.data("remind", "20m", "tea"))["schedule"] == "every 20m"


async def test_the_24_hour_form_stands_and_the_other_half_is_a_tap_away(world):
    await world.start()
    (reply,) = await world.say("/task daily 5:30 brief")
    assert (await only_job(world))["schedule"] == "daily at 05:30"
    await world.tap(reply, "17:30")
    assert (await only_job(world))["schedule"] == "daily at 17:30"


async def test_several_single_times_each_come_and_then_it_ends(world):
    await world.start()
    await world.say("/remind me tomorrow at 9am and 9pm to take the pills")
    assert len(await world.wait(DAY + 2 * HOUR)) == 1
    await world.restart(down=DAY)
    assert len(world.shown("⏰")) == 2
    assert await world.data("task", "list") == []


async def test_every_other_week_goes_on_after_a_restart(world):
    await world.start()
    await world.say("/remind me every other tuesday at 7pm to put the bins out")
    assert len(await world.wait(2 * DAY)) == 1
    await world.restart(down=7 * DAY)
    assert (await only_job(world))["next_run"] == "2027-01-19T19:00:00Z"


@pytest.mark.parametrize("words", ["10m for half an hour", "every 10 minutes until 8:30am"])
async def test_a_loop_ends_when_its_words_say(world, words):
    await world.start(turn(SILENT))
    await world.say(f"/loop {words} check the deploy")
    await world.tap(world.card("Read only"), "Read only")
    assert "ended" in (await world.wait(2 * HOUR))[-1].text
    assert len(world.requests) == 3


@pytest.mark.parametrize(
    ("line", "schedule", "prompt"),
    [
        ("/task every monday at 9am --name j plan", "every Monday at 09:00", "plan"),
        ("/task --tz Asia/Tokyo plan it every day at 7pm", "daily at 19:00", "plan it"),
        ("/task daily 9am -- today in history", "daily at 09:00", "today in history"),
        ("/task --every 2 hours plan for tomorrow", "every 2h", "plan for tomorrow"),
        ("/task --every 'other friday at 5pm' plan", "every 2 weeks on Friday at 17:00", "plan"),
        ("/task --at tomorrow 5 pm plan", "once, Tue 5 Jan 17:00", "plan"),
        ("/task cron @daily plan", "daily at 00:00", "plan"),
        ("/remindme in an hour to stretch", "once, Mon 4 Jan 09:00", "stretch"),
        ("/remind at 17:30 to do list", "once, Mon 4 Jan 17:30", "to do list"),
    ],
)
async def test_options_and_words_go_together(world, line, schedule, prompt):
    await world.start()
    await world.say(line)
    job = await only_job(world)
    assert (job["schedule"], job["prompt"]) == (schedule, prompt)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("/loop 15 go", "Example: /loop every"),
        ("/loop 30s go", "one minute"),
        ("/task every 30 seconds go", "one minute"),
        ("/loop cron */10 * * * * * go", "five fields"),
        ("/remind me yesterday to go", "in the past"),
        ("/task summarize my inbox", "needs a schedule"),
    ],
)
async def test_a_refusal_names_its_cause_and_calls_no_model(world, line, cause):
    await world.start()
    assert cause in await world.ask(line)
    assert world.requests == []


async def test_a_reminder_asks_for_what_it_lacks(world):
    await world.start()
    assert "when?" in await world.ask("remind me to call mum")
    assert "Fri 8 Jan 15:00" in await world.ask("friday at 3")
    assert "what should it say?" in await world.ask("remind me in 10 minutes")
    await world.say("tea for tomorrow")
    assert [m.text for m in await world.wait(10 * MINUTE)] == ["⏰ Reminder\ntea for tomorrow"]


@pytest.mark.parametrize("words", ["morgen um 9 Mama anrufen", "at 9:00 mañana Mama anrufen"])
async def test_another_language_goes_to_the_model_and_comes_back_as_a_preview(world, words):
    await world.start(turn(call("schedule", when="tomorrow 9am", what="Mama anrufen"), "Gut."))
    card, _ = await world.say(f"/remind --name mama {words}")
    assert words in world.requests[0].prompt
    assert "Tue 5 Jan 09:00" in card.text
    assert await world.data("task", "list") == []
    await world.tap(card, "Start")
    assert (await world.job("mama"))["kind"] == "reminder"


async def test_remind_me_what_is_a_question_for_the_agent(world):
    await world.start(turn("You mended the gate."))
    assert await world.ask("remind me what I did on friday") == "You mended the gate."


@pytest.mark.parametrize(
    ("line", "when", "schedule"),
    [
        ("/task every weekday at 9am news", "10:00", "every weekday at 10:00"),
        ("/task every weekday at 9pm news", "at 10", "every weekday at 22:00"),
        ("/task cron 0 9 * * mon news", "8.30", "at 08:30, on Monday"),
        ("/task daily 7am news", "on weekdays", "every weekday at 07:00"),
        ("/task friday at 9am news", "10:00", "once, Fri 8 Jan 10:00"),
        ("/task friday at 4pm news", "tomorrow", "once, Tue 5 Jan 16:00"),
        ("/task daily 7am news", "every 2 hours", "every 2h"),
    ],
)
async def test_a_change_keeps_what_it_does_not_name(world, line, when, schedule):
    await world.start(turn(call("change_job", name="news", when=when), last_result))
    await world.say(line)
    await world.say(f"make that {when}")
    await world.tap(world.card("Change it"), "Change it")
    assert (await only_job(world))["schedule"] == schedule


async def test_reminders_with_the_same_words_each_have_a_button_that_says_when(world):
    await world.start()
    for words in ("at 6pm to have tea", "at 4pm to have tea"):
        await world.say(f"/remind me {words}")
    (listing,) = await world.say("/reminders")
    await world.tap(listing, "Cancel: Mon 4 Jan 18:00 have tea")
    assert (await only_job(world))["next_run"][11:16] == "16:00"


async def test_an_option_that_a_script_lacks_is_refused_with_the_reason(world):
    await world.start()
    await world.say("/task --name tidy --script true 1h")
    assert "made with --script" in await world.ask("/task edit tidy --model other")


async def test_reminders_are_listed_soonest_first_and_cancelled_by_their_words(world):
    await world.start()
    for words in ("on friday to pay rent", "at 6pm to call mum", "every day at noon to eat"):
        await world.say(f"/remind me {words}")
    await world.say("/task 1h look")
    (listing,) = await world.say("/reminders")
    assert listing.text.splitlines()[1:] == [
        "• Mon 4 Jan 12:00 eat (daily at 12:00)",
        "• Mon 4 Jan 18:00 call mum",
        "• Fri 8 Jan 09:00 pay rent",
    ]
    assert "is cancelled" in await world.ask("/cancel call mum")
    await world.tap((await world.say("/remind cancel pay rent"))[0], "Cancel it")
    await world.tap((await world.say("/remind delete all"))[0], "Confirm")
    assert (await only_job(world))["name"] == "look"


async def test_snooze_brings_the_last_reminder_back(world):
    await world.start()
    assert "No reminder" in await world.ask("/snooze")
    await world.say("/remind in 1m tea")
    await world.wait(MINUTE)
    await world.say("/snooze 1 hour")
    assert await world.wait(59 * MINUTE) == []
    assert "tea" in (await world.wait(MINUTE))[0].text


@pytest.mark.parametrize("words", ["cron 0 9,21 * * *", "twice a day"])
async def test_a_twice_daily_task_that_is_a_little_late_runs(world, words):
    await world.start(turn("the brief"))
    await world.say(f"/task {words} write it")
    await world.restart(down=HOUR + 2 * MINUTE)
    assert len(world.shown("the brief")) == 1
    await world.restart(down=16 * HOUR)
    assert world.card("Run now")
    await world.restart(down=DAY + 8 * HOUR)
    assert len(world.shown("the brief")) == 2


@pytest.mark.parametrize("change", ["/task edit pills --tz Asia/Tokyo", "/task rezone"])
async def test_after_the_zone_changes_a_card_is_true_and_its_job_can_move(world, change):
    await world.start()
    await world.say("/remind daily 21:00 pills")
    await world.restart(timezone="Asia/Tokyo")
    assert "daily at 21:00 (UTC)" in await world.ask("/task show pills")
    await world.say(change)
    assert (await world.job("pills"))["next_run"] == "2027-01-04T21:00:00+09:00"


async def test_the_shell_takes_timezone_for_tz(world):
    await world.start()
    options = ("--cron", "0 9 * * *", "--timezone", "Asia/Shanghai", "--prompt", "brief")
    assert (await world.data("cron", "add", *options))["next_run"] == "2027-01-05T09:00:00+08:00"


async def test_a_loops_history_is_cleared_by_name_and_searched_by_several_words(world):
    await world.start(turn("The tyre shop is closed."))
    await world.say("hello")
    await world.say("/loop new triage sort the mail")
    await world.say("/loop run triage")
    assert "is closed" in await world.ask("/history triage --find tyre shop")
    assert "History of triage" in await world.ask("/history --find tyre triage")
    await world.tap((await world.say("/loop clear triage"))[0], "Confirm")
    assert "It is empty" in await world.ask("/history triage")
    assert "is closed" in await world.ask("/history --find tyre shop")
    assert "is closed" in (await world.shell("history", "--find", "tyre", "shop"))[1]


async def test_a_heartbeat_takes_english_and_its_checklist_is_added_to(world):
    await world.start()
    assert "is on. Runs every 2h" in await world.ask("/heartbeat every 2 hours")
    assert "09:00 to 17:00" in await world.ask("/heartbeat interval every hour from 9 to 5")
    assert "every 45m" in await world.ask("/heartbeat interval 45 minutes")
    for line in ("- inbox?", "add - rent?", "add the site"):
        shown = await world.ask(f"/heartbeat checklist {line}")
    assert (world.workspace / "heartbeat.md").read_text() == "- inbox?\n- rent?\n- the site\n"
    assert "- the site" in shown


@pytest.mark.parametrize("line", ["/goal stop it", "/goal status please"])
async def test_a_polite_word_after_a_verb_starts_no_goal(world, line):
    await world.start()
    await world.say(line)
    assert (await world.data("goal", "list"), world.requests) == ([], [])


async def test_a_button_moves_a_time_to_the_other_half_of_the_day(world):
    await world.start()
    (card,) = await world.say("/remind --name tea daily 5:30 tea")
    await world.tap(card, "Make it daily at 17:30")
    assert (await world.job("tea"))["schedule"] == "daily at 17:30"
