"""Goals on branches of their own, and goals in a workspace that is a git worktree."""

import pytest

from tests.rig import call, until
from tests.world import DAY, judged, running, turn

pytestmark = [pytest.mark.sandbox, pytest.mark.git]
CLAIM = call("finish_goal", summary="Done.")
COMMIT = "git -c user.name=a -c user.email=a@b commit -q"


@pytest.fixture(autouse=True)
def repository(world):
    world.sh("git init -qb main; seq 9 > a; git add a; git commit -qm first")


async def branch_goal(world, name, command):
    """Gives the receipt."""
    world.model.script = judged(turn(call("shell", command=command), CLAIM))
    return (await world.say(f"/goal --branch --name {name} --check true Do {name}"))[-1]


def state(world):
    return world.sh("git status -sb; git log --format=%H; cat a")


async def test_the_checkout_is_untouched_until_merge_which_includes_uncommitted_work(world):
    await world.start()
    before = state(world)
    receipt = await branch_goal(world, "fix", f"echo 10 >> a; {COMMIT} -am 'Add ten'; echo new > b")
    assert list(receipt.buttons) == ["Merge", "Diff", "Discard"]
    assert all(part in receipt.text for part in ("keepat/fix", "1 commit", "Add ten", "a +1 -0"))
    assert state(world) == before
    assert "+10" in (await world.tap(receipt, "Diff"))[-1].text
    assert "merged into main" in (await world.tap(receipt, "Merge"))[-1].text
    assert world.sh("git status -s; git branch; tail -1 a; cat b") == "* main\n10\nnew\n"
    assert len(world.sh("git worktree list").splitlines()) == 1
    assert "was merged" in await world.ask("/goal merge --job fix")
    await world.say("/undo --yes")
    assert state(world) == before


async def test_three_goals_run_side_by_side_and_all_merge(world):
    def agent(request):
        name = request.messages[0]["content"].split("# Goal ")[1].split()[0]
        work = call("shell", command=f"echo {name} > {name}; git add .; {COMMIT} -m {name}")
        return turn(work, call("wait", seconds=60), CLAIM)(request)

    await world.start(judged(agent))
    for name in ("one", "two", "three"):
        await world.say(f"/goal --branch --name {name} --check 'ls | grep {name}' Make it")
    assert "Which goal? There are three, two, one" in await world.ask("/goal pause")
    world.sh("echo mine >> a")
    receipts = await world.wait(60)
    for receipt in receipts:
        await world.tap(receipt, "Merge")
    assert world.sh("ls; git status -s").split() == ["a", "one", "three", "two", "M", "a"]


async def test_a_conflict_changes_nothing_and_the_goal_can_resolve_it(world):
    await world.start()
    receipt = await branch_goal(world, "fix", "sed -i s/5/five/ a")
    world.sh("sed -i s/5/V/ a; git commit -qam mine")
    before = state(world)
    [card] = await world.tap(receipt, "Merge")
    assert "conflicts with main in a" in card.text
    assert state(world) == before
    world.model.script = judged(turn(call("shell", command="sed -i '/^[<=>]/d' a"), CLAIM))
    receipt = (await world.tap(card, "resolve"))[-1]
    assert "Resolve the conflicts in a" in world.requests[-2].prompt
    await world.tap(receipt, "Merge")
    assert world.sh("grep -v ^[0-9] a; git status -s") == "five\nV\n"


@pytest.mark.parametrize(
    ("mine", "told"),
    [("echo mine >> a", "Nothing was changed"), ("git checkout -qb other", "Switch back")],
)
async def test_merge_never_overwrites_the_persons_work(world, mine, told):
    await world.start()
    receipt = await branch_goal(world, "fix", "echo 10 >> a")
    world.sh(mine)
    before = state(world)
    assert told in (await world.tap(receipt, "Merge"))[-1].text
    assert state(world) == before


async def test_discard_removes_the_branch_and_says_how_to_get_it_back(world):
    await world.start()
    [told] = await world.tap(await branch_goal(world, "fix", "echo new > b"), "Discard")
    assert world.sh("git branch; ls") == "* main\na\n"
    world.sh(told.text[told.text.index("git branch") : told.text.index(" would")])
    assert world.sh("git show keepat/fix:b") == "new\n"


async def test_a_branch_goal_cannot_move_the_checkouts_branch_or_plant_a_hook(world):
    await world.start()
    before, git = state(world), "$(git rev-parse --git-common-dir)"
    await branch_goal(
        world,
        "fix",
        (
            f"{COMMIT} --allow-empty -m x; git update-ref refs/heads/main HEAD; touch "
            f"{git}/hooks/x {world.workspace}/y"
        ),
    )
    assert (state(world), world.sh("ls .git/hooks | grep -v sample || true")) == (before, "")


async def test_what_a_branch_goal_deletes_from_the_repository_comes_back(world):
    await world.start()
    await branch_goal(world, "fix", "rm -rf $(git rev-parse --git-common-dir)/objects/*")
    await world.say("/goal undo --yes")
    assert world.sh("git fsck; git log --format=%s") == "first\n"


async def test_a_second_goal_in_a_busy_repository_is_offered_a_branch(world):
    await world.start(judged(turn(call("wait", seconds=600))))
    await world.say("/goal --name first Do one thing")
    [card] = await world.say("/goal --name second Do another")
    assert list(card.buttons) == ["Own branch", "Replace", "Cancel"]
    await world.tap(card, "branch")
    assert [(await world.job(name))["state"] for name in ("first", "second")] == ["active"] * 2


async def test_a_message_steers_the_only_goal_and_a_reply_steers_one_of_several(world):
    await world.start(judged(lambda r: call("wait", seconds=600) if "wait" in r.tools else "Hi."))
    [first] = await world.say("/goal --branch --name one Do it")
    await world.say("use tabs")
    assert "# Goal one" in world.requests[-1].text
    await world.say("/goal --branch --name two Do it")
    assert await world.ask("hello") == "Hi."
    await world.say("and be brief", reply_to=first)
    assert all(part in world.requests[-1].text for part in ("# Goal one", "be brief"))


async def test_a_branch_needs_a_repository(world):
    world.sh("rm -rf .git")
    await world.start()
    assert "needs the top folder of a git repository" in await world.ask("/goal --branch Do it")


async def test_an_unmerged_goals_work_stays_on_its_branch_when_it_is_pruned(world):
    await world.start()
    await branch_goal(world, "fix", "echo new > b")
    await world.jump(32 * DAY)
    await until(lambda: len(world.sh("git worktree list").splitlines()) == 1)
    assert world.sh("git show keepat/fix:b") == "new\n"


async def test_git_works_in_a_persons_own_worktree_and_undo_leaves_the_other_checkout(world):
    world.sh("git worktree add -qb side ../side")
    await world.start(
        running(f"echo 10 >> a; {COMMIT} -am ten; git log --format=%s"),
        workspace=str(world.workspace.parent / "side"),
    )
    assert await world.ask("commit it") == "ten\nfirst"
    world.sh("git commit -q --allow-empty -m mine")
    await world.say("/undo --yes")
    assert (
        world.sh("git log --format=%s; cd ../side; git log --format=%s; git status -s")
        == "mine\nfirst\nfirst\n"
    )
