"""Shell commands, with and without a running bot."""

import asyncio
import json
import sqlite3
import stat
import sys
from contextlib import closing

import pytest

from tests.rig import call
from tests.world import turn

REMIND = ("remind", "in", "2h", "water the plants")


async def test_with_no_bot_commands_at_once_are_all_answered_and_leave_nothing_running(keepat):
    keepat.model.script = lambda request: "4\x1b[2J" if "2 + 2" in request.prompt else "?"
    answer, listed, refused = await asyncio.gather(
        keepat("chat", typed="what is 2 + 2"), keepat("loop", "list", "--json"), keepat("lop")
    )
    assert (answer.status, answer.out) == (0, "4\ufffd[2J\n")
    assert listed.status == 0
    assert json.loads(listed.out) is not None
    assert (refused.status > 0, refused.out) == (True, "")
    assert "loop" in refused.err
    await keepat.gone()


async def test_a_command_that_makes_work_starts_a_bot_which_leaves_when_it_is_done(keepat):
    made = await keepat("task", "add", "--name", "tea", "--script", "true", "in", "2h")
    bot = await keepat.bot("background")
    assert made.status == 0
    assert f"background (process {bot.pid})" in made.err

    later = keepat.open("task", "rm", "tea")
    await later.see("answer later")
    later.type("")
    assert await later.status() == 1

    screen = keepat.open("task", "rm", "tea")
    await screen.choose("Confirm")
    assert await screen.status() == 0
    await keepat.gone()


async def test_a_command_to_a_running_bot_imports_nothing_heavy(keepat):
    await keepat.run()
    result = await keepat(
        "-X", "importtime", "-m", "adapters.cli", "status", program=sys.executable
    )
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert result.status == 0
    assert "adapters.cli.forward" in imported
    assert not imported & {"asyncio", "bot", "msgspec", "subprocess", "scheduler"}


async def test_wait_starts_a_bot_and_fails_when_the_goal_is_not_done(keepat):
    keepat.model.script = lambda request: (
        call("verdict", met=False, reason="Nothing was done.", evidence=[])
        if "verdict" in request.tools
        else "Working on it."
    )
    result = await keepat("goal", "start", "--wait", "Tidy the notes")
    assert result.status == 1
    assert "turn 3" in result.out


async def test_an_approval_is_answered_at_the_prompt_and_the_answer_follows(keepat):
    asking = call("shell", command="echo it ran", outside=True)
    keepat.model.script = lambda r: f"It said: {r.results[0]}" if r.results else asking
    screen = keepat.open("chat", "run it")
    await screen.choose("Approve")
    await screen.see("It said: it ran")
    assert await screen.status() == 0


@pytest.mark.sandbox
async def test_the_home_is_private_but_the_agents_files_are_not(keepat):
    keepat.model.script = lambda r: r.results[0] if r.results else call("shell", command="umask")
    keepat.home.chmod(0o755)
    result = await keepat(
        "-c", f"umask 022; {sys.executable} -m adapters.cli chat hi", program="sh"
    )
    assert "0022" in result.out
    assert stat.S_IMODE(keepat.home.stat().st_mode) == 0o700
    assert stat.S_IMODE((keepat.home / "keepat.db").stat().st_mode) == 0o600


async def test_a_workspace_that_keepat_makes_is_private(world, tmp_path):
    folder = tmp_path / "new"
    await world.start(turn(call("write_file", path="a", content="b"), "ok"), workspace=str(folder))
    await world.say("write it")
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


async def test_a_bad_config_or_store_is_reported_by_any_command(keepat):
    (keepat.home / "keepat.db").write_text("not a store " * 100)
    damaged = await keepat("status")
    (keepat.home / "config.yaml").write_text("\ntimezome: UTC\n")
    mistyped = await keepat("status")
    assert (damaged.status, mistyped.status) == (1, 1)
    assert "keepat.db cannot be used" in damaged.err
    assert mistyped.err.endswith("line 2: unknown key “timezome”. Did you mean timezone?\n")


async def test_a_backup_of_a_running_bot_is_whole_and_overwrites_nothing(keepat):
    await keepat(*REMIND)
    assert (await keepat("backup", "copy.db")).status == 0
    with closing(sqlite3.connect(keepat.work / "copy.db")) as copy:
        assert "water the plants" in "".join(copy.iterdump())
    assert "already exists" in (await keepat("backup", "copy.db")).err


async def test_help_version_and_completion_need_no_config(keepat):
    (keepat.home / "config.yaml").write_text("broken: [")
    helped, own, version, script = await asyncio.gather(
        keepat("--help"), keepat("service", "-h"), keepat("--version"), keepat("completion", "bash")
    )
    assert all(word in helped.out for word in ("goal", "loop", "doctor", "service"))
    assert "uninstall" in own.out
    assert version.out.startswith("keepat 0.")
    complete = 'COMP_WORDS=(keepat {}); COMP_CWORD={}; _keepat; echo "${{COMPREPLY[@]}}"\n'
    typed = script.out + complete.format("doc", 1) + complete.format("loop pau", 2)
    assert (await keepat(program="bash", typed=typed)).out == "doctor\npause\n"


async def test_looking_does_not_start_a_bot_that_was_stopped(keepat):
    bot = await keepat.run()
    await keepat("remind", "in", "1h", "tea")
    bot.terminate()
    await bot.wait()
    looked = await keepat("status")
    assert ("tea" in looked.out, "not running" in looked.out, looked.err) == (True, True, "")
    await keepat.gone()
