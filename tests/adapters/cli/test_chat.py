"""The terminal chat, through a pty."""

import pytest

from tests.rig import Reply, call, until

CHECK = (
    "#!/bin/sh\ngrep -L '^title:' recipes/* | grep . && exit 1\necho every recipe is converted\n"
)
PROOF = ["every recipe is converted"]
SHIFT_LEFT, SHIFT_RIGHT, UP, CTRL_C, CTRL_D = "\x1b[1;2D", "\x1b[1;2C", "\x1b[A", "\x03", "\x04"


async def chat(keepat, *arguments, term="xterm"):
    screen = keepat.open(*arguments, TERM=term)
    await screen.see("Ctrl-D leaves" if term == "dumb" else r"›[\s\S]* main ")
    return screen


def in_order(*replies):
    """A script whose judge is satisfied, and whose agent gives these replies, then "Done."."""
    left = list(replies)

    def script(request):
        if "verdict" in request.tools:
            return call("verdict", met=True, reason="The check passes.", evidence=PROOF)
        return left.pop(0) if left else "Done."

    return script


@pytest.mark.sandbox
async def test_a_goal_has_a_false_claim_refused_and_ends_with_a_receipt(keepat):
    recipes = keepat.work / "recipes"
    recipes.mkdir()
    for name in ("soup", "bread"):
        (recipes / name).write_text("old\n")
    (keepat.work / "check.sh").write_text(CHECK)
    (keepat.work / "check.sh").chmod(0o755)
    keepat.model.script = in_order(
        call("write_file", path="recipes/soup", content="title: soup\n"),
        call("finish_goal", summary="All converted.", evidence=PROOF),
        call("write_file", path="recipes/bread", content="title: bread\n"),
        call("shell", command="./check.sh"),
        call("finish_goal", summary="Both recipes have the new format.", evidence=PROOF),
    )
    screen = await chat(keepat)
    screen.type("/goal Get every recipe in ./recipes into the new format until ./check.sh passes")
    await screen.see(r"Goal \S+ done[\s\S]*Both recipes have the new format")
    assert (recipes / "bread").read_text() == "title: bread\n"
    assert "recipes/bread" in keepat.model.requests[2].prompt  # the failed check's output

    screen.keys(CTRL_D)
    assert await screen.status() == 0
    await keepat.gone()


@pytest.mark.parametrize("term", ["xterm", "dumb"])
async def test_a_loops_approval_outlives_kill_9_and_its_command_runs_once(keepat, term):
    keepat.model.script = in_order(
        call("shell", command="echo looked >> looks", outside=True),
        call("end_loop", summary="The deploy has finished."),
    )
    bot = await keepat.run()
    screen = await chat(keepat, term=term)
    screen.type("/loop 10m check whether the deploy finished and tell me")
    await screen.choose("Safe")
    approve = await screen.see(r"echo looked >> looks[\s\S]*?(\d+)\) \W*Approve")

    bot.kill()
    await screen.see("The bot has stopped")
    screen.type(approve[1])
    await keepat.run()
    await screen.see("The deploy has finished")
    assert (keepat.work / "looks").read_text() == "looked\n"
    assert term != "dumb" or b"\x1b" not in screen.raw


async def test_it_opens_with_what_is_waiting_once_and_can_change_conversation(keepat):
    keepat.model.script = in_order(call("ask", question="Which colour?", choices=["Red", "Blue"]))
    await keepat.run()
    await keepat("chat", "--chat", "terminal:paint", "paint it")
    screen = await chat(keepat, "-c", "terminal:paint", term="dumb")
    await screen.see("Waiting for you")
    await until(lambda: "Blue" in screen.text)
    screen.type("blue")
    await screen.see("Done")
    assert "Blue" in keepat.model.requests[-1].results[0]
    assert screen.text.count(") Blue") == 1

    elsewhere = await chat(keepat, term="dumb")
    elsewhere.type("/resume")
    await elsewhere.choose("terminal:paint")
    await elsewhere.see("Now in terminal:paint")
    elsewhere.type("and the door?")
    await elsewhere.see("Done")
    assert "paint it" in keepat.model.requests[-1].text


async def test_the_editor_completes_pastes_stops_and_keeps_a_draft_for_each_thread(keepat):
    keepat.model.script = lambda r: Reply("late", delay=60) if "slow" in r.prompt else "Noted."
    screen = await chat(keepat)
    screen.type("\x1b[200~first line\rsecond line\x1b[201~")
    await screen.see("Noted")
    assert "first line\nsecond line" in keepat.model.requests[0].prompt

    screen.type("be slow")
    await screen.see("thinking")
    screen.keys(CTRL_C)
    await screen.see("(?i)stopped")

    screen.keys("/sube\x7fg")
    await screen.see("/subgoal")
    screen.keys(CTRL_C)
    screen.type("/loop new triage Sort new mail")
    await screen.see("Shift")
    screen.keys(SHIFT_RIGHT)
    await screen.see("triage ›")
    screen.keys(f"a draft{SHIFT_LEFT}")
    await screen.see("You are talking to main[\\s\\S]*main ›")
    screen.keys(UP)
    await screen.see("/loop new triage")
    screen.keys(SHIFT_RIGHT)
    await screen.see("triage › a draft")
    screen.type("")
    await screen.see("Noted")
    assert "a draft" in keepat.model.requests[-1].prompt
    assert "Sort new mail" in keepat.model.requests[-1].text


@pytest.mark.parametrize(("choice", "goes_on"), [("Read only", True), ("Pause it", False)])
async def test_leaving_with_a_goal_unfinished_asks_what_becomes_of_it(keepat, choice, goes_on):
    keepat.model.script = lambda _: Reply("working", delay=60)
    screen = await chat(keepat)
    screen.type("/goal --name tidy Tidy the notes")
    await screen.see("goal tidy")
    screen.keys(CTRL_D)
    await screen.choose(choice)
    assert await screen.status() == 0
    status = (await keepat("goal", "status", "--json")).out
    assert ("paused" not in status, "read-only" in status) == (goes_on, goes_on)
