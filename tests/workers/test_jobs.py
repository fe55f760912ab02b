"""Each kind of run, with a worker in place of keepat's own agent."""

import asyncio

import pytest

from tests.rig import Reply, call, until
from tests.world import HOUR, MEMBER, MINUTE, SILENT, judged, last_result, turn, verdict

pytestmark = pytest.mark.sandbox


def bash(command, **how):
    return call("bash", command=command, **how)


def claim(*evidence):
    return call("finish_goal", summary="It is there.", evidence=list(evidence))


async def test_a_worker_alone_holds_a_conversation_in_one_session(world, with_worker, agents):
    await with_worker(turn(bash("echo $((6 * 7))"), last_result))
    assert await world.ask("my name is Ada") == "42"
    assert not agents()
    assert await world.ask("again") == "42"
    first, second = (m["content"] for m in world.requests[-1].messages if m["role"] == "user")
    assert "You are keepat" in first
    assert "my name is Ada" in first
    assert second.splitlines()[1:] == ["", "again"]
    assert "REPLAYED" not in await world.ask("/history")


async def test_a_worker_that_cannot_load_a_session_is_told_what_came_before(world, with_worker):
    await with_worker(lambda _: "Hello, Ada.", loads=False)
    await world.say("my name is Ada")
    await world.say("who am I?")
    assert all(
        part in world.requests[-1].prompt for part in ("my name is Ada", "Hello, Ada.", "who am I?")
    )


async def test_clearing_the_history_starts_a_new_session(world, with_worker):
    await with_worker(lambda _: "ok")
    await world.say("my name is Ada")
    await world.say("/clear --yes")
    await world.say("who am I?")
    assert "Ada" not in world.requests[-1].text


async def test_a_goal_is_believed_only_after_the_check_the_quotes_and_the_judge(
    world, with_worker, agents
):
    turns = {
        "turn 1": turn(claim("everything passes"), "Claimed."),
        "turn 2": turn(
            call("write", path="out.txt", text="made up words"), claim("made up words"), "Claimed."
        ),
        "turn 3": turn(bash("wc -c out.txt"), claim("13 out.txt"), "Claimed."),
    }

    def agent(request):
        return next(turns[name] for name in reversed(turns) if name in request.prompt)(request)

    def judge(request):
        if request.results:
            return verdict(True) if len(request.results) == 1 else "Judged."
        return bash("touch by-the-judge", asks=False)

    await with_worker(judged(agent, judge), env={"COST": "0.25"})
    await world.say("/goal --check 'test -s out.txt' Write out.txt")
    [receipt] = world.shown("done")[-1:]
    assert all(
        part in receipt.text
        for part in ("3 turns", "out.txt", "13 out.txt", "$1.00", "4,000 tokens")
    )
    prompts = "\n".join(request.prompt for request in world.requests)
    assert "The check `test -s out.txt` fails" in prompts
    assert "is not in any output" in prompts
    judges = [request for request in world.requests if "verdict" in request.tools]
    assert len(judges[0].messages) == 1
    assert "wc -c out.txt" in judges[0].prompt
    assert not (world.workspace / "by-the-judge").exists()
    assert not agents()
    assert "$1.00" in await world.ask("/spend")

    await world.say("/goal undo --yes")
    assert not (world.workspace / "out.txt").exists()


async def test_a_model_judges_where_there_is_one_and_an_unreported_cost_is_unknown(
    world, with_worker
):
    model = {"name": "scripted", "base_url": world.model.base_url}
    await with_worker(
        judged(
            turn(
                bash("date +year-%Y | cut -c1-7 | sed s/year/the-year/"), claim("the-year-20"), "ok"
            )
        ),
        model=model,
    )
    await world.say("/goal --worker RIG Tell the year")
    assert {r.body["model"] for r in world.requests if "verdict" in r.tools} == {"scripted"}
    assert {r.body["model"] for r in world.requests if "verdict" not in r.tools} == {"worker"}
    assert "cost unknown" in world.shown("Evidence")[-1].text


async def test_a_chat_chooses_its_worker_and_only_an_owner_may(world, with_worker):
    await with_worker(
        lambda request: request.body["model"],
        model={"name": "scripted", "base_url": world.model.base_url},
    )
    assert await world.ask("who?") == "scripted"
    assert "rig does the work" in await world.ask("/worker rig")
    assert await world.ask("who?") == "worker"
    assert "scripted" in world.requests[-1].prompt
    await world.say("/worker none")
    assert await world.ask("who?") == "scripted"
    assert "rig" in await world.ask("/worker rgi")
    assert "owner" in await world.ask("/worker rig", user=MEMBER, chat=MEMBER)


@pytest.mark.git
async def test_a_goal_on_a_branch_leaves_the_checkout_alone(world, with_worker):
    world.sh("git init -q; echo a > a; git add a; git commit -qm a")
    await with_worker(judged(turn(bash("echo b > b; git add b; git commit -qm b"), claim(), "ok")))
    await world.say("/goal --branch --check 'test -f b' Add b")
    assert not (world.workspace / "b").exists()
    await world.tap(world.card("Merge"), "Merge")
    assert (world.workspace / "b").read_text() == "b\n"


async def test_what_a_worker_deletes_unasked_can_be_taken_back(world, with_worker):
    world.write("notes/a.md", "keep")
    await with_worker(turn(bash("rm -rf notes", asks=False), "Tidied."))
    await world.say("tidy up")
    assert "deleted" in world.card("Undo").text
    await world.say("/undo --yes")
    assert (world.workspace / "notes/a.md").read_text() == "keep"


async def test_a_watch_that_a_worker_pinned_starts_no_process(world, with_worker, agents):
    world.write("status", "green")
    await with_worker(turn(call("watch", command="cat status"), SILENT))
    await world.say("/watch 5m tell me when the status changes")
    await world.wait(6 * MINUTE)
    calls = len(world.requests)
    assert calls
    assert not await world.wait(HOUR)
    assert (len(world.requests), agents()) == (calls, [])
    world.model.script = lambda _: "It is red."
    world.write("status", "red")
    assert "It is red." in (await world.wait(5 * MINUTE))[0].text


async def test_a_loop_asks_and_ends_itself(world, with_worker):
    asks = call("ask", question="Ship it?", choices=["Yes", "No"])
    await with_worker(
        turn(asks, lambda request: call("end_loop", summary=request.results[0]), SILENT)
    )
    await world.say("/loop --authority safe 10m ask me whether to ship")
    await world.tap(world.card("Yes"), "Yes")
    assert "Yes" in world.shown("🏁")[-1].text


async def test_a_long_wait_keeps_no_process_and_the_worker_gets_the_difference(
    world, with_worker, agents
):
    world.write("ci", "pending")

    def agent(request):
        return (
            "Seen."
            if request.results
            else claim("success")
            if "+success" in request.prompt
            else call("wait", command="cat ci")
        )

    await with_worker(judged(agent))
    await world.say("/goal --check 'grep -q success ci' --max-turns 1 Get CI green")
    await world.wait(10 * MINUTE)
    assert not agents()
    assert "Waiting for cat ci" in world.shown("Goal")[0].text
    calls = len(world.requests)
    await world.wait(20 * MINUTE)
    assert len(world.requests) == calls
    world.write("ci", "success")
    await world.wait(10 * MINUTE)
    assert any(
        "Result of wait" in each.prompt and "+success" in each.prompt for each in world.requests
    )


async def test_a_person_steers_a_worker_at_its_next_step_and_sees_what_it_does(world, with_worker):
    def agent(request):
        if "Call it parse_size" in request.prompt:
            return turn(
                Reply("Renaming.", [("bash", {"command": "touch parse_size"})]), claim(), "ok"
            )(request)
        return (
            bash("until [ -e go ]; do sleep 0.02; done")
            if not request.results
            else Reply("Wrong.", delay=2)
        )

    await with_worker(judged(agent))
    world.telegram.say("/goal --check 'test -e parse_size' Add a parser")
    await until(
        lambda: [run for run in world.store.runs.running_in(None, 5) if "until" in run.doing], 20
    )
    world.telegram.say("Call it parse_size")
    await until(lambda: world.store.runs.queued_count(1))
    world.write("go", "")
    await world.rest()
    assert world.shown("Renaming.")
    assert "1 turn" in world.shown("Evidence")[-1].text


@pytest.mark.parametrize("authority", ["safe", "yolo"])
async def test_stop_ends_the_worker_and_its_commands(world, with_worker, agents, authority):
    await with_worker(turn(bash("setsid sleep 300 & touch began; wait")), authority=authority)
    world.telegram.say("work")
    await until((world.workspace / "began").exists, 20)
    [agent] = agents()
    family = [agent, *agent.children(recursive=True)]
    await world.say("/stop")
    await until(lambda: not any(each.is_running() and each.status() != "zombie" for each in family))


async def test_a_server_that_it_starts_through_keepat_serves_its_own_commands(world, with_worker):
    world.write("page.txt", "served")
    serve = call("shell", command="python3 -um http.server 8765", background=True)
    get = "python3 -c \"import urllib.request as u; print(u.urlopen('http://localhost:8765/page.txt').read())\""
    await with_worker(
        turn(serve, bash(f"for _ in 1 2 3 4 5; do {get} 2>&- && break; sleep 1; done"), last_result)
    )
    assert "served" in await world.ask("serve it")


async def test_the_limit_on_time_ends_a_worker(world, with_worker, agents):
    await with_worker(turn(bash("sleep 300")), limits={"run_minutes": 0.04})
    assert "limit" in await world.ask("work")
    await asyncio.sleep(0)
    assert not agents()


@pytest.mark.parametrize(
    ("create", "edit"),
    [("/task --name j 1h look", "/task edit j"), ("/goal --name j Fix it", "/goal edit")],
)
async def test_an_edit_can_change_only_the_worker(world, with_worker, create, edit):
    await with_worker(turn("ok"))
    await world.say("/pause")
    await world.say(create)
    assert "+ worker: rig" in await world.ask(f"{edit} --worker rig")
    assert "- worker: rig" in await world.ask(f"{edit} --worker default")
