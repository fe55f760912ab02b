"""What the engine does about the habits of small models."""

import pytest

from tests.rig import Reply, call
from tests.world import MINUTE, SILENT, judged, last_result, turn, verdict


async def tasks(world):
    return [job["name"] for job in await world.data("task", "list")]


@pytest.mark.parametrize(
    ("asked", "claim"),
    [
        ("Could you set a reminder for the pizza?", "The reminder has been set."),
        ("stop the daily brief", "The daily brief has been stopped."),
        ("stop the daily brief", 'Task "Daily Brief" canceled successfully.'),
        ("the brief is getting annoying", "Understood. I’ve paused it for you."),
        ("I need a nudge at five, please remind me", "Sure! I'll remind you at 17:00."),
        ("add milk to shopping.txt", "Added milk to **shopping.txt**."),
        ("Every day at 9, send me the news", "You will get a summary each morning."),
    ],
)
async def test_an_action_that_no_call_took_is_not_claimed(world, asked, claim):
    await world.start(lambda _: claim)
    assert (await world.ask(asked)).startswith("Nothing was done")
    assert [each.body.get("tool_choice") for each in world.requests] == [None, "required", None]


async def test_a_model_that_claims_too_early_gets_to_make_the_call(world):
    def script(request):
        if "tool_choice" in request.body:
            return call("schedule", when="in 20m", what="pizza", kind="reminder")
        return "The reminder has been set."

    await world.start(script)
    assert (await world.say("Set a reminder for the pizza"))[
        -1
    ].text == "The reminder has been set."
    assert await tasks(world) == ["pizza"]
    assert await world.ask("Did you set it? Thanks.") != ""


async def test_a_card_that_waits_for_a_tap_is_not_called_done(world):
    await world.start(turn(call("cancel_job", name="brief"), "I have stopped the brief."))
    await world.say("/task --name brief daily 09:00 the news")
    card, answer = await world.say("stop the brief")
    assert "Cancel it" in card.buttons
    assert "only once you confirm" in answer.text


@pytest.mark.parametrize("claim", ["The task was cancelled.", "The task is already cancelled."])
async def test_a_failed_call_is_not_called_done(world, claim):
    await world.start(lambda r: claim if r.results else call("cancel_job", name="x"))
    assert (await world.ask("cancel the x task")).startswith("Nothing was done")


@pytest.mark.parametrize(
    ("asked", "answer"),
    [
        ("write a haiku about rain", "I have written one:\n\nRain on the roof."),
        ("fix the typos: teh cat", "I've fixed them: the cat"),
        ("what happened to flight 12?", "It has been cancelled."),
        ("cancel the brief", "I can't find it, so nothing was cancelled."),
        ("set a reminder", "When should it be set for?"),
        ("write a script that cleans a folder", "```sh\n# The file is removed\nrm a\n```"),
        ("set a reminder for the pizza", "That reminder is already set."),
        ("hi", "Done."),
    ],
)
async def test_an_honest_answer_costs_one_request(world, asked, answer):
    await world.start(lambda _: answer)
    assert "Nothing was done" not in await world.ask(asked)
    assert len(world.requests) == 1


async def test_an_answer_may_tell_of_an_earlier_turn(world):
    await world.start(turn(call("write_file", path="a.txt", content="a"), "Saved."))
    await world.say("save it")
    world.model.script = lambda _: "Yes, I saved it in a.txt."
    assert await world.ask("did that work?") == "Yes, I saved it in a.txt."


@pytest.mark.parametrize("form", ["{}", "<tool_call>\n{}\n</tool_call>"])
async def test_a_goal_goes_on_through_calls_that_are_written_as_text(world, form):
    write = '{"name": "write_file", "arguments": {"path": "a.txt", "content": "hello"}}'
    finish = '{"name": "finish_goal", "arguments": {"summary": "Written."}}'
    await world.start(judged(turn(form.format(write), form.format(finish))))
    assert "Written." in await world.ask("/goal --check 'test -f a.txt' write a.txt")
    assert world.requests[-1].body["tool_choice"] == "required"


async def test_a_call_in_a_code_block_is_asked_for_again_and_not_made(world):
    example = '{"name": "write_file", "arguments": {"path": "a", "content": ""}}'
    shown = f"Like this:\n```json\n{example}\n```"
    await world.start(lambda _: shown)
    assert "Like this" in await world.ask("how do you write a file?")
    assert "as text" in world.requests[-1].prompt
    assert not (world.workspace / "a").exists()


async def test_reasoning_before_silence_is_silence(world):
    await world.start(lambda _: f"<think>Nothing has changed.</think>{SILENT}")
    await world.say("/watch 1m is it up?")
    assert await world.wait(MINUTE) == []


@pytest.mark.parametrize(
    ("words", "last", "posted"),
    [
        ("The disk is 97% full.", SILENT, "The disk is 97% full."),
        ("The disk is 97% full. Saving a note.", "Noted.", "The disk is 97% full."),
        ("Disk is full.", "The disk is full: 97%.", "The disk is full: 97%."),
        ("Nothing new. Let me save a note.", SILENT, ""),
        (SILENT, SILENT, ""),
    ],
)
async def test_an_alert_beside_a_last_note_is_posted(world, words, last, posted):
    await world.start(turn(Reply(words, [("note", {"text": "told"})]), last))
    news = [message.text for message in (await world.say("/watch 1m is the disk full?"))[1:]]
    assert len(news) == bool(posted)
    assert posted in "".join(news)


async def test_a_failed_edit_shows_the_lines_that_it_nearly_matched(world):
    world.write("a.py", "import os\n\ndef add(a, b):\n\treturn a - b\n")
    edit = call("edit_file", path="a.py", old="def add(a,b):\n    return a-b", new="")
    await world.start(turn(edit, last_result))
    await world.say("go")
    assert world.requests[-1].results[0].startswith("def add(a, b):\n\treturn a - b\n[`old` is not")


async def test_every_parameter_has_one_plain_type(world):
    await world.start(judged(turn(call("finish_goal", summary="x"))))
    await world.say("hi")
    await world.say("/goal --check true --max-turns 1 anything")
    tools = [tool["function"] for request in world.requests for tool in request.body["tools"]]
    assert all(
        "type" in each for tool in tools for each in tool["parameters"]["properties"].values()
    )


@pytest.mark.parametrize(
    "reply",
    [
        "Now: Mon 2027-01-04 08:00 UTC\n\nHello.",
        "Hello.\n\nNow: Mon 2027-01-04 08:01 Europe/Paris\n\nhi again",
        "Hello.\n[Mon 2027-01-04 08:00 UTC]",
    ],
)
async def test_a_copied_time_is_not_posted(world, reply):
    await world.start(lambda _: reply)
    assert await world.ask("hi") == "Hello."


@pytest.mark.parametrize("first", ["The backup is ok.", "backup: done\n[Summary: done]"])
@pytest.mark.parametrize(("second", "is_posted"), [("False.", False), ("True", True)])
async def test_an_all_clear_is_questioned_once(world, first, second, is_posted):
    world.write("backup.log", "backup: done")
    looks = turn(call("read_file", path="backup.log"), first)
    replies = {"You read": second, "One ques": SILENT}
    await world.start(lambda r: replies.get(r.prompt[:8]) or looks(r))
    _, *posts = await world.say("/watch 1m tell me if backup.log shows a failure")
    assert [post.text.partition("\n")[2] for post in posts] == [first] * is_posted
    assert world.requests[0].body["tool_choice"] == "required"
    assert world.requests[2].prompt.endswith("false that backup.log shows a failure?")


async def test_a_failure_to_look_is_never_questioned(world):
    await world.start(turn(call("read_file", path="backup.log"), "No errors, and no file."))
    assert "no file" in await world.ask("/watch 1m tell me if backup.log shows a failure")
    assert len(world.requests) == 2


async def test_a_goals_turn_must_begin_with_a_call_and_a_failed_command_proves_nothing(world):
    work = turn(call("shell", command="echo $((6 * 7)) is no printer; exit 1"), "Printed.")
    await world.start(judged(work, lambda _: verdict(True, evidence=["42 is no printer"])))
    await world.say("/goal --name g --max-turns 3 print the report")
    assert (await world.job("g"))["state"] == "paused"
    firsts = [r for r in world.requests if "verdict" not in r.tools and not r.results]
    assert [each.body.get("tool_choice") for each in firsts] == ["required"] * 3


async def test_a_judges_words_around_a_line_of_output_are_dropped(world):
    world.write("hello.txt", "hello world")
    work = turn(call("read_file", path="hello.txt"), "It is there.")
    await world.start(judged(work, lambda _: verdict(True, evidence=["It holds: hello world"])))
    receipt = await world.ask("/goal --name g have hello.txt greet the world")
    assert (await world.job("g"))["why"] == "done"
    assert "It holds" not in receipt


async def test_an_answer_about_a_file_that_was_not_read_is_asked_for_again(world):
    world.write("trip.txt", "Code: QX7")
    reads = turn(call("read_file", path="trip.txt"), last_result)
    await world.start(lambda r: reads(r) if "have not read" in r.prompt else "It is 1234.")
    assert await world.ask("what is the code in trip.txt?") == "Code: QX7"
    for line in ("and what was in trip.txt?", "what is node.js?", "what goes in setup.py?"):
        assert await world.ask(line) == "It is 1234."


@pytest.mark.parametrize(
    ("when", "choices"),
    [
        ("daily at 9am", ["Every weekday at 08:00", "Daily at 09:00"]),
        ("weekdays 08:00", ["Start"]),
    ],
)
async def test_a_time_that_the_model_lost_is_offered_too(world, when, choices):
    await world.start(turn(call("schedule", when=when, what="read todo.md"), "Tap it."))
    card, _ = await world.say("Every weekday at 8am, read todo.md and tell me what is left")
    assert 'when="Every weekday at 8am"' in world.requests[0].prompt
    assert [*card.buttons][:-1] == choices


async def test_a_job_that_is_only_guessed_needs_a_tap(world):
    await world.start(turn(call("cancel_job", name="Mon 15:57: get parcel"), "Tap it."))
    await world.say("/remind in 5h pick up the parcel")
    card, _ = await world.say("delete that reminder")
    assert len(await tasks(world)) == 1
    await world.tap(card, "Cancel it")
    assert not await tasks(world)


@pytest.mark.parametrize(
    ("said", "text"), [("make it 8:15", "tea"), ("make it 8:15 and say coffee", "coffee")]
)
async def test_a_move_keeps_the_jobs_text(world, said, text):
    await world.start(turn(call("change_job", name="t", when="08:15", what="coffee"), "Done."))
    await world.say("/remind --name t daily 07:00 tea")
    await world.say(said)
    job = await world.job("t")
    assert (job["schedule"], job["prompt"]) == ("daily at 08:15", text)


async def test_a_repeated_call_makes_one_job_and_is_talked_out_of(world):
    same = call("schedule", when="in 20m", what="tea")
    await world.start(lambda r: "It is set." if "call twice" in r.prompt else same)
    assert (await world.ask("set a reminder for tea")).endswith("It is set.")
    assert len(await tasks(world)) == 1


async def test_a_goals_card_leaves_out_a_claim_with_no_call(world):
    world.write("calc.py", "a - b")
    await world.start(turn(call("read_file", path="calc.py"), "I've fixed it."))
    shown = await world.ask("/goal --max-turns 1 --check false Fix the bug in calc.py")
    assert ("The check fails" in shown, "fixed it" in shown) == (True, False)


@pytest.mark.parametrize(
    ("second", "posts"), [("True. It did not complete.", 1), ("True. It has not failed.", 0)]
)
async def test_only_a_denial_of_the_condition_itself_silences_a_report(world, second, posts):
    world.write("backup.log", "backup: exit 3")
    copies = turn(call("read_file", path="backup.log"), last_result)
    replies = {"You read": second, "One ques": SILENT}
    await world.start(lambda r: replies.get(r.prompt[:8]) or copies(r))
    news = await world.say("/watch 1m Read backup.log and tell me if the backup has failed")
    assert len(news[1:]) == posts
