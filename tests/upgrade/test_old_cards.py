"""The buttons that the release sent still act after an upgrade."""

import pytest

from tests.upgrade.surroundings import TWO_COMMANDS
from tests.world import APPROVER, GROUP, MEMBER, MINUTE


async def state_of(world, name):
    return (await world.job(name))["state"]


@pytest.mark.sandbox
async def test_an_approval_runs_its_command_once(world, upgraded):
    assert "The build is shipped." in await upgraded.tap("approval", "Approve")
    await upgraded.tap("approval", "Approve")
    assert (world.workspace / "shipped.log").read_text() == "shipped\n"
    assert not upgraded.now_shown("approval").buttons


async def test_always_on_an_approval_also_covers_the_next_run(world, upgraded):
    await upgraded.tap("approval", "Always")
    await world.say("/loop run ship")
    assert (world.workspace / "shipped.log").read_text() == "shipped\n" * 2


async def test_a_denied_approval_runs_nothing_and_its_run_goes_on(world, upgraded):
    await upgraded.tap("approval", "Deny")
    assert not (world.workspace / "shipped.log").exists()
    assert (await world.job("ship"))["runs"] == 1


@pytest.mark.sandbox
async def test_a_command_approved_before_the_upgrade_is_not_repeated_by_the_next(upgraded):
    [log] = upgraded.folder.rglob("log")
    await upgraded.tap("second command", "Approve", user=MEMBER)
    assert log.read_text() == "one\n"

    await upgraded.tap("second command", "Approve", user=APPROVER)
    assert log.read_text() == "one\ntwo\n"
    [answer] = upgraded.news("Both steps ran.")
    assert (answer.chat, answer.thread) == (GROUP, TWO_COMMANDS)


async def test_a_call_that_needs_two_approvals_does_not_ask_for_the_first_again(upgraded):
    assert "a note from the server" in await upgraded.tap("second host", "Approve")


async def test_a_question_takes_a_tap(upgraded):
    await upgraded.tap("ask", "Green")
    [request] = upgraded.asked("paint the fence")
    assert "Green" in request.results[0]
    assert not upgraded.now_shown("ask").buttons


async def test_a_question_takes_a_reply_in_words(world, upgraded):
    await world.say("Sky blue", reply_to=upgraded.sent("ask"))
    [request] = upgraded.asked("paint the fence")
    assert "Sky blue" in request.results[0]


async def test_waiting_posts_the_open_questions_again(world, upgraded):
    posted = await world.ask("/waiting")
    waiting = ("echo shipped", "Which colour?", "echo two", "/moved", "check.sh", "Metric?")
    assert [text for text in waiting if text not in posted] == []
    assert "echo one" not in posted


@pytest.mark.git
async def test_a_goal_finishes_once_its_question_is_answered(upgraded):
    assert "Goal units done" in await upgraded.tap("goal's ask", "Yes")


@pytest.mark.sandbox
@pytest.mark.git
async def test_accepting_a_changed_check_finishes_the_goal(upgraded):
    assert "Goal tables done" in await upgraded.tap("review", "Accept")


@pytest.mark.sandbox
@pytest.mark.git
async def test_a_changed_check_that_is_not_accepted_is_still_not_trusted(world, upgraded):
    await upgraded.tap("review", "Continue")
    assert await state_of(world, "tables") == "active"
    assert "-exit 1\n+exit 0" in upgraded.news("check.sh")[-1].text


@pytest.mark.git
async def test_a_goal_that_ran_out_of_turns_resumes_with_its_subgoal(world, upgraded):
    assert "Goal maps done" in await upgraded.tap("out of turns", "Resume")
    assert "keep the legend" in world.requests[0].text


@pytest.mark.parametrize(("label", "authority"), [("Read only", "read-only"), ("Safe", "safe")])
async def test_a_new_loops_card_starts_it_with_the_chosen_authority(
    world, upgraded, label, authority
):
    await upgraded.tap("authority", label)
    loop = await world.job("attic")
    assert (loop["prompt"], loop["authority"], loop["runs"]) == ("tidy the attic", authority, 1)
    assert loop["next_run"] == "2027-01-04T11:20:00Z"


async def test_a_proposal_starts_its_task(world, upgraded):
    await upgraded.tap("proposal", "Start")
    task = await world.job("plants")
    assert (task["prompt"], task["next_run"]) == ("water the plants", "2027-01-04T19:00:00Z")


@pytest.mark.parametrize(("label", "stays"), [("Confirm", False), ("Cancel", True)])
async def test_a_job_is_deleted_only_if_that_is_confirmed(world, upgraded, label, stays):
    await upgraded.tap("removal", label)
    status, _ = await world.shell("job", "show", "ledger")
    assert (status == 0) is stays
    assert not upgraded.now_shown("removal").buttons


@pytest.mark.sandbox
async def test_a_reminder_can_be_snoozed(world, upgraded):
    await upgraded.tap("reminder", "Snooze")
    early, due = await world.wait(9 * MINUTE), await world.wait(MINUTE)
    assert [sum("make the tea" in m.text for m in news) for news in (early, due)] == [0, 1]


async def test_a_follow_up_can_be_cancelled(world, upgraded):
    await upgraded.tap("follow-up", "Cancel")
    assert [await state_of(world, name) for name in ("kiln", "oven")] == ["ended", "active"]


async def test_a_jobs_card_runs_it_and_pauses_it(world, upgraded):
    assert "Here is my report." in await upgraded.tap("job", "Run now")
    await upgraded.tap("job", "Pause")
    assert await state_of(world, "inbox") == "paused"
    assert "Resume" in "".join(upgraded.now_shown("job").buttons)


@pytest.mark.parametrize(
    ("card", "label", "on_next_page"), [("tasks", "Next", "dentist"), ("history", "Older", "kiln")]
)
async def test_a_paging_button_turns_the_page_in_place(upgraded, card, label, on_next_page):
    assert on_next_page not in upgraded.sent(card).text
    assert await upgraded.tap(card, label) == ""
    assert on_next_page in upgraded.now_shown(card).text


async def test_the_pinned_board_is_kept_current(world, upgraded):
    await world.wait(MINUTE)
    assert "Which colour?" in upgraded.now_shown("board").text
    await upgraded.tap("ask", "Red")
    await world.wait(MINUTE)
    board = upgraded.now_shown("board")
    assert board.pinned
    assert "echo shipped" in board.text
    assert "Which colour?" not in board.text


async def test_the_buttons_of_the_pinned_board_work(upgraded):
    assert "cat queue.txt" in await upgraded.tap("board", "queue")
    assert "Which colour?" in await upgraded.tap("board", "Answer")
