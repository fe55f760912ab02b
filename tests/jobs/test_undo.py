"""/undo and /goal undo, as people use them."""

import asyncio

import pytest

from adapters.app import wiring
from bot.engine.changes import StepWriter, settle
from bot.workspace.checkpoint import restore, walk
from tests.rig import call, until
from tests.world import GROUP, HOUR, MEMBER, SILENT, judged, running, turn

pytestmark = pytest.mark.sandbox
COMMIT = "git -c user.name=a -c user.email=a@b commit -q"


async def undo(world, command="/undo", **how):
    """Gives the card that lists the files, and the result."""
    card = (await world.say(command, **how))[-1]
    listed = card.text
    return listed, (await world.tap(card, "Confirm"))[-1].text


async def goal_that_runs(world, command):
    claim = call("finish_goal", summary="Done.")
    await world.start(judged(turn(call("shell", command=command), claim)))
    return await world.say("/goal --name tidy --check true tidy up")


async def test_a_turn_that_deletes_files_says_so_and_its_button_brings_them_back(world):
    note = world.write("notes/a.md", "precious")
    await world.start(running("rm -rf notes"))
    notice = (await world.say("tidy up"))[-1]
    assert "deleted 1 file: notes/a.md" in notice.text
    [card] = await world.tap(notice, "Undo")
    assert "bring back notes/a.md" in card.text
    assert not note.exists()
    [result] = await world.tap(card, "Confirm")
    assert "as it was before the turn on “tidy up”" in result.text
    assert note.read_text() == "precious"
    await undo(world)
    assert not note.parent.exists()


@pytest.mark.git
async def test_a_deleted_repository_comes_back_with_its_commits(world):
    world.sh("git init -q; echo 1 > a; git add a; git commit -qm first")
    await world.start(running("rm -rf .git; git init"))
    await world.say("start afresh")
    await world.say("/undo --yes")
    assert world.sh("git log --format=%s; git status -s; git fsck") == "first\n"


async def test_undo_passes_over_runs_that_changed_nothing_and_other_chats(world):
    await world.start(running("echo 1 > mine"))
    assert "No run in this chat" in await world.ask("/undo")
    await world.say("write")
    world.model.script = running("ls")
    await world.say("look")
    world.model.script = running("echo 1 > theirs")
    await world.say("@rig_bot write", chat=GROUP)
    listed, _ = await undo(world)
    assert "remove mine" in listed
    assert not (world.workspace / "mine").exists()


async def test_a_member_cannot_undo_another_chats_run_or_one_with_more_rights(world):
    await world.start(running("echo 1 > a"))
    await world.say("write")
    assert "too old" in await world.ask("/undo 1 --yes", user=MEMBER, chat=GROUP)
    await world.say("/task in 1m --authority yolo write", chat=GROUP)
    await world.wait(HOUR)
    assert "owner" in await world.ask("/undo --yes", user=MEMBER, chat=GROUP)


async def test_goal_undo_keeps_a_persons_edits_and_names_the_conflict(world):
    own, both, other = (world.write(name, "old") for name in ("own", "both", "other"))
    await goal_that_runs(world, "echo new | tee own both")
    both.write_text("mine")
    other.write_text("mine")
    listed, result = await undo(world, "/goal undo")
    assert [path.read_text() for path in (own, both, other)] == ["old", "mine", "mine"]
    assert all("conflict" in text and "• both" in text for text in (listed, result))
    assert "as it was" not in result
    await undo(world, "/goal undo")
    assert [path.read_text() for path in (own, both, other)] == ["new\n", "mine", "mine"]
    await undo(world, "/goal undo")
    assert own.read_text() == "old"


async def test_goal_undo_after_undo_still_takes_back_the_whole_goal(world):
    steps = iter(
        [
            call("shell", command="touch one"),
            "Half done.",
            call("shell", command="touch two"),
            call("finish_goal", summary="Done."),
        ]
    )
    await world.start(judged(lambda _: next(steps)))
    await world.say("/goal --check 'test -e two' make both")
    for command, left in (("/undo", ["one"]), ("/undo", ["one", "two"]), ("/goal undo", [])):
        await undo(world, command)
        assert world.sh("ls").split() == left


async def test_large_and_private_files_come_back_as_they_were(world):
    world.sh("head -c 11000000 /dev/urandom > big; echo key > key; chmod 600 key")
    before = world.sh("cksum big key; ls -l big key | cut -c1-10")
    await goal_that_runs(world, "rm big key")
    _, result = await undo(world, "/goal undo")
    assert "as it was before tidy began" in result
    assert world.sh("cksum big key; ls -l big key | cut -c1-10") == before


@pytest.mark.git
async def test_a_goals_branch_and_commits_are_taken_back(world):
    world.sh("git init -qb main; echo 1 > a; git add a; git commit -qm first")
    await goal_that_runs(world, f"git checkout -qb fix; echo 2 > a; {COMMIT} -am second")
    await undo(world, "/goal undo")
    assert world.sh("git branch; git status -s; git log --format=%s") == "* main\nfirst\n"


async def test_an_undo_that_is_cut_off_is_finished_after_the_restart(world, monkeypatch):
    world.sh("mkdir many; for n in $(seq 1500); do echo $n > many/$n; done")
    await world.start(running("rm -r many"))
    await world.say("tidy up")
    write, written, loop = restore._write, [], asyncio.get_running_loop()

    def write_until_killed(*arguments):
        written.append(write(*arguments))
        if len(written) == 501:
            for task in [*world.bot.engine.dispatcher.tasks.values()]:
                loop.call_soon_threadsafe(task.cancel)
            raise asyncio.CancelledError

    monkeypatch.setattr(restore, "_write", write_until_killed)
    assert not await world.say("/undo --yes")
    await world.restart()
    assert "1,500 files put back" in world.shown()[-1].text
    assert "as it was" in world.shown()[-1].text
    assert world.sh("cat many/* | sort -n") == world.sh("seq 1500")
    await world.say("/undo --yes")
    assert not world.sh("ls")


async def test_an_undo_straight_after_a_crash_takes_back_the_run_that_was_cut_off(
    world, monkeypatch
):
    await world.start(running("touch first"))
    await world.say("make one")
    world.model.script = running("touch second; sleep 60")
    world.telegram.say("make another")
    await until(lambda: "second" in world.sh("ls"))
    monkeypatch.setattr(StepWriter, "record", lambda *_: None)  # a kill leaves no time for it
    monkeypatch.setattr(wiring, "settle", lambda *_: asyncio.sleep(0))  # not done yet
    await world.restart()
    assert "make another" in await world.ask("/undo --yes")
    assert world.sh("ls").split() == ["first"]

    world.clock.advance(1)
    with world.store.transaction():
        unsettled = world.store.changesets.unsettled()
    await settle(world.bot.runtime, unsettled)
    assert "before the last undo" in await world.ask("/undo --yes")


async def test_a_long_list_comes_as_a_file(world):
    await world.start(running("touch $(seq 100)"))
    await world.say("make files")
    file, card = await world.say("/undo")
    assert "and 80 more" in card.text
    assert file.file.count(b"remove ") == 100


async def test_where_no_checkpoint_can_be_made_the_person_is_asked_once(world, monkeypatch):
    monkeypatch.setattr(walk, "MAX_FILES", 1)
    world.sh("touch a b")
    await world.start(running("rm a; echo gone"))
    [card] = await world.say("tidy up")
    assert "cannot take back" in card.text
    assert (world.workspace / "a").exists()
    assert (await world.tap(card, "Approve"))[-1].text == "gone"
    await world.restart()
    assert not any(message.buttons for message in await world.say("again"))
    assert "as it was" not in await world.ask("/undo --yes")


async def test_a_quiet_task_that_deletes_files_says_so(world):
    world.write("old.log", "x")
    await world.start(turn(call("shell", command="rm -f old.log"), SILENT))
    await world.say("/task 30m --quiet --name sweep --authority safe sweep up")
    [notice] = await world.wait(3 * HOUR)
    assert "Task sweep deleted 1 file" in notice.text


async def test_a_script_has_to_add_yes(world):
    await world.start(running("touch a"))
    await world.say("make it")
    assert (await world.shell("undo"))[0] == 2
    status, printed = await world.shell("undo", "--yes")
    assert (status, "1 file put back or removed" in printed, world.sh("ls")) == (0, True, "")


@pytest.mark.git
async def test_a_careless_rewrite_of_every_file_spares_the_packs(world):
    world.sh("seq 900000 > a; git init -q; git add a; git commit -qm first; git gc -q")
    await world.start(running("for f in $(find . -type f); do chmod u+w $f; echo oops > $f; done"))
    await world.say("rename it everywhere")
    await world.say("/undo --yes")
    assert world.sh("git fsck; git status -s; tail -1 a") == "900000\n"
