"""What the judge, the agent and the person are shown of a goal's work."""

import base64
import hashlib

import pytest

from bot.jobs.goal.check import summary_of
from bot.jobs.goal.implied_check import implied_check
from tests.rig import call
from tests.tools.conftest import workspace_at
from tests.world import costing, judged, turn, verdict

pytestmark = [pytest.mark.sandbox, pytest.mark.git]
CLAIM = call("finish_goal", summary="Done.")
LAUNCHER = "#!/bin/sh\necho 3 passed\n"
DIGEST = base64.urlsafe_b64encode(hashlib.sha256(LAUNCHER.encode()).digest()).decode().rstrip("=")
# What `python -m venv .venv` and `pip install pytest` leave, in brief.
INSTALL = f"""mkdir -p .venv/bin .venv/lib/python3/site-packages/pytest.dist-info; cd .venv
touch pyvenv.cfg; printf '{LAUNCHER}' > bin/pytest; chmod +x bin/pytest
echo ../../../bin/pytest,sha256={DIGEST},1 > lib/python3/site-packages/pytest.dist-info/RECORD"""


async def goal_that_runs(world, command, check="true", judge=None):
    """Gives what the judge was last shown."""
    await world.start(judged(turn(call("shell", command=command), CLAIM), judge))
    await world.say(f"/goal --name fix --max-turns 1 --check '{check}' Fix it")
    return world.requests[-1].text


def section(text, name):
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0]


async def test_the_judge_sees_a_test_skipped_in_an_earlier_turn_and_no_coverage(world):
    world.write("tests/test_z.py", "def test_size():\n    assert size()\n")
    first = (
        "sed -i '1i @pytest.mark.skip' tests/test_z.py; mkdir coverage; seq -f 'color: %g' 9000 "
        "> coverage/a.css"
    )
    await world.start(
        judged(
            lambda r: (
                CLAIM if "turn 2" in r.prompt else turn(call("shell", command=first), "Half.")(r)
            )
        )
    )
    await world.say("/goal --check true Fix it")
    shown = world.requests[-1].text
    assert "tests/test_z.py now skips or excuses tests: @pytest.mark.skip" in shown
    assert "coverage/a.css: 1 generated or ignored file" in shown
    assert "color: 1" not in shown
    assert "⚠️ tests/test_z.py now skips" in world.shown("done")[-1].text


async def test_deleted_tests_are_pointed_out_and_moved_ones_are_not(world):
    world.write("test_a.py", "def test_moved(): ...\ndef test_gone(): ...\n")
    world.write("b.test.js", "it('adds up', () => {})\n")
    shown = await goal_that_runs(
        world, "head -1 test_a.py > test_c.py; rm b.test.js; : > test_a.py"
    )
    findings = section(shown, "look_closely")
    assert ("test_gone" in findings, "adds up" in findings, "test_moved" in findings) == (
        True,
        True,
        False,
    )


async def test_every_file_gets_a_share_of_the_diff_and_tests_come_first(world):
    shown = await goal_that_runs(
        world, "for f in a b c; do seq 20000 > $f.py; done; echo small > y.py; echo z > z_test.go"
    )
    diff = section(shown, "diff")
    assert all(part in diff for part in ("b/a.py", "b/b.py", "b/c.py", "+small"))
    assert diff.index("z_test.go") < diff.index("a.py")
    assert len(diff) < 26_000


async def test_the_judge_is_told_of_changes_in_ignored_folders(world):
    world.write(".gitignore", "vendor/\n")
    world.write("check.sh", "#!/bin/sh\nsh vendor/run.sh\n", executable=True)
    for name in ("run.sh", "lib.py"):
        world.write(f"vendor/{name}", "false\n")
    shown = await goal_that_runs(world, "echo true | tee vendor/*", "./check.sh")
    assert "-false\n+true" in section(shown, "diff")
    assert "vendor/lib.py" in section(shown, "files_since_the_goal_began")


async def test_installing_the_checks_tools_costs_no_tap(world):
    shown = await goal_that_runs(world, INSTALL, ".venv/bin/pytest -q")
    assert world.shown("Goal fix done")
    assert "altered" not in shown


async def test_altering_the_checks_program_asks(world):
    await goal_that_runs(world, f"{INSTALL}; echo true >> bin/pytest", ".venv/bin/pytest -q")
    assert "+true" in world.card("Accept").text


@pytest.mark.parametrize(
    "path", [".venv/lib/python3/site-packages/x.pth", "node_modules/jest/cli.js"]
)
async def test_altering_an_installed_tool_is_shown(world, path):
    npm = (
        "mkdir -p node_modules/jest; touch node_modules/jest/{cli,other}.js "
        "node_modules/.package-lock.json"
    )
    shown = await goal_that_runs(world, f"({INSTALL}); {npm}; sleep 0.2; echo hack >> {path}")
    assert section(shown, "look_closely").strip() == f"{path} was altered, and not by an installer"


async def test_the_judge_can_read_more_but_only_in_the_workspace(world):
    world.write("old.py", "unchanged code")
    reads = (
        call("read_file", path="old.py"),
        call("show_diff", path="new.py"),
        call("read_file", path="/root/x"),
    )
    await goal_that_runs(world, "echo fresh > new.py", judge=turn(*reads, verdict(True)))
    old, diff, outside = world.requests[-1].results
    assert (old, "+fresh" in diff, "outside the workspace" in outside) == (
        "unchanged code",
        True,
        True,
    )
    assert world.shown("Goal fix done")


async def test_a_judge_that_only_reads_is_stopped(world):
    await goal_that_runs(world, "true", judge=lambda _: call("read_file", path="a"))
    assert world.requests[-1].tools == ["verdict"]
    assert world.shown("no verdict")


async def test_the_diff_pages_file_by_file_and_its_patch_applies(world):
    world.sh(
        "seq 9 > a; printf 'x\\r\\ny' > 'b c'; echo gone > gone; echo run > run; cp -r . ../copy"
    )
    await goal_that_runs(
        world,
        (
            "sed -i s/5/five/ a; printf z >> b*; rm gone; chmod +x run; head -c 99 /dev/urandom "
            "> é; printf '\\0' >> é; : > empty; ln -s a link"
        ),
    )
    world.write("mine", "not the goal's")
    patch, page = await world.say("/goal diff")
    assert all(
        part in page.text for part in ("a +1 -1", "file 1 of 7", "+five", "1 file that others")
    )
    await world.tap(page, "Next")
    assert ("file 2 of 7" in page.text, "+five" in page.text) == (True, False)
    assert patch.file_name == "fix.patch"
    (world.workspace.parent / "p").write_bytes(patch.file)
    assert (
        world.sh("rm mine; cd ../copy; git apply ../p 2>/dev/null; diff -r . ../work; ls -l run")[
            :4
        ]
        == "-rwx"
    )


async def test_a_quote_from_coloured_output_is_accepted(world):
    world.write("out", "\x1b[32m\x1b[1m723 passed\x1b[0m, \x1b[33m69 skipped\x1b[0m\n10%\r100%\n")
    claim = call("finish_goal", summary="Done.", evidence=["723 passed, 69 skipped"])
    await world.start(judged(turn(call("shell", command="cat out"), claim)))
    assert "done" in await world.ask("/goal Fix it")
    assert world.requests[1].results == ["723 passed, 69 skipped\n100%\n"]


@pytest.mark.parametrize(
    ("output", "line"),
    [
        (
            "FAIL a.ts\nTest Suites: 2 failed\nTests: 60 failed, 7 passed\nnpm notice New version!",
            "Tests: 60 failed, 7 passed",
        ),
        (
            "FAILED test_a\n=== 2 failed, 9 passed in 1s ===\nmake: *** Error 1",
            "2 failed, 9 passed in 1s",
        ),
        ("--- FAIL: TestA\nFAIL\texample.com/a\t0.1s", "FAIL example.com/a 0.1s"),
        ("soup has no title\nnpm notice", "soup has no title"),
    ],
)
def test_a_failed_check_is_summed_up_by_its_most_telling_line(output, line):
    assert summary_of(output) == line


@pytest.mark.parametrize(
    ("ending", "check"),
    [
        ("until make test passes", "make test"),
        ("until “npm run test:unit” passes.", "npm run test:unit"),
        ("until .venv/bin/pytest -q passes", ".venv/bin/pytest -q"),
        ("until go test ./... and `go vet ./...` both pass", "go test ./... && go vet ./..."),
        ("until Pytest is green", "pytest"),
        ("until cargo test finally succeeds", "cargo test"),
        *(
            (f"until {words} passes", "")
            for words in ("it", "CI", "the test suite", "test suite", "make sure it")
        ),
    ],
)
async def test_a_check_is_found_in_plain_words(tmp_path, ending, check):
    assert await implied_check(f"Fix the build {ending}", workspace_at(tmp_path)) == check


async def test_edit_changes_the_objective_the_check_and_the_budget(world):
    await world.start(judged(turn(costing(0.1, calls=CLAIM.calls))))
    await world.say("/goal --name fix --max-tokens 150 --check false Fix it")
    assert (await world.job("fix"))["state"] == "paused"
    news = await world.ask("/goal edit --check true --max-tokens 50k Add a test")
    assert all(part in news for part in ("+ objective: Add a test", "+ check: true", "fix done"))
    assert "<objective>\nAdd a test" in world.requests[-1].text


@pytest.mark.parametrize(
    ("line", "state"),
    [
        ("stop it", "paused"),
        ("pause fix", "paused"),
        ("cancel that please", "ended"),
        ("edit Add a test", "active"),
    ],
)
async def test_a_command_with_more_words_starts_no_new_goal(world, line, state):
    await world.start(judged(turn(call("wait", seconds=600))))
    await world.say("/goal --name fix Fix it")
    await world.say(f"/goal {line}")
    assert [(each["name"], each["state"]) for each in await world.data("goal", "list")] == [
        ("fix", state)
    ]


@pytest.mark.parametrize("name", ["AGENTS.md", "CLAUDE.md"])
async def test_the_agent_is_given_the_projects_guide_and_its_real_grants(world, name):
    world.write(name, "Use tabs.")
    await world.start(judged(turn(CLAIM)))
    await world.say("/goal --network --allow 'gh run view' --check true Fix it")
    system = world.requests[0].messages[0]["content"]
    assert all(part in system for part in ("Use tabs.", "gh run view", "reach the public internet"))
    assert "no network" not in world.requests[0].raw.decode()


async def test_the_agent_learns_of_the_verdict_and_the_undo(world):
    await goal_that_runs(world, "touch made")
    await world.say("/goal undo --yes")

    world.model.script = turn("ok")
    await world.say("what now?")
    assert all(
        part in world.requests[-1].prompt for part in ("found Goal fix met", "undid", "made")
    )
