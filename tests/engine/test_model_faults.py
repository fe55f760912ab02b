import json
from functools import partial

import pytest

from bot.agent.context import tokens_in
from bot.models.client import ModelClient
from bot.models.messages import ToolCall
from bot.store.runs import Detail, Entry
from tests.rig import FakeModel, Reply, call, until
from tests.world import HOUR, MINUTE, judged, turn, verdict


def fill(world, entries):
    """Gives main a history in which every other reply makes two calls."""
    with world.store.transaction():
        thread = world.store.threads.of_chat(1).id
        for number in range(entries // 5):
            calls = tuple(ToolCall(f"old{number}{part}", "shell", "{}") for part in "ab")
            rows = [
                ("user", "", ()),
                ("assistant", "", calls),
                *(("tool", c.id, ()) for c in calls),
                ("assistant", "", ()),
            ]
            for role, key, made in rows:
                text = f"{role} number {number} " + "and so on " * 10
                entry = Entry(
                    thread=thread,
                    run=-1 - number,
                    role=role,
                    key=key,
                    at=world.clock.now(),
                    text=text,
                    tokens=tokens_in(text),
                    detail=Detail(calls=made),
                )
                world.store.entries.add(entry)


def summarizing(script):
    return lambda r: script(r) if r.tools else "SUMMARY of it all"


@pytest.mark.parametrize(
    ("reply", "told"),
    [
        (Reply(calls=[("read_file", "{oops")]), "not a valid JSON"),
        (call("read_file", file="x"), "path"),
        (call("reed_file", path="x"), "Did you mean read_file"),
        (Reply(""), "was empty"),
    ],
)
async def test_the_model_is_told_of_its_mistake_and_the_run_goes_on(world, reply, told):
    replies = ["Sorry.", reply]
    await world.start(lambda _: replies.pop())
    assert await world.ask("go") == "Sorry."
    assert told in world.requests[1].messages[-1]["content"]


async def test_a_model_that_only_gives_empty_replies_is_given_up_on(world):
    await world.start(turn(""))
    assert "empty replies" in await world.ask("go")
    assert len(world.requests) == 3


async def test_a_server_that_gives_every_call_the_same_id_still_gets_each_result(world):
    def script(request):
        made = {
            "index": 0,
            "id": "call_0",
            "function": {
                "name": "read_file",
                "arguments": json.dumps({"path": f"{len(request.results)}"}),
            },
        }
        chunk = {
            "choices": [
                {"index": 0, "delta": {"tool_calls": [made]}, "finish_reason": "tool_calls"}
            ]
        }
        more = Reply(body=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")
        return more if len(request.results) < 2 else " ".join(request.results)

    world.write("0", "first")
    world.write("1", "second")
    await world.start(script)
    assert await world.ask("go") == "first second"


async def test_a_person_is_told_of_an_outage_at_once_and_each_message_is_answered_after_it(world):
    await world.start(turn(Reply(status=503)))
    assert "unavailable" in await world.ask("one")
    assert await world.say("two") == await world.wait(HOUR) == []
    assert len(world.requests) < 25

    world.model.script = lambda r: f"answer to {r.prompt.split()[0]}"
    assert [post.text for post in await world.wait(5 * MINUTE)] == [
        "answer to one",
        "answer to two",
    ]


async def test_an_outage_is_no_failure_of_a_job_for_six_hours_and_the_chat_is_told_once(world):
    await world.start(turn(Reply(status=429)))
    for name in "ab":
        await world.say(f"/loop --name {name} --authority safe 1d look")
    assert len(await world.wait(6 * HOUR - 1)) == 1
    assert (await world.job("a"))["last_error"] == ""
    assert ["failed" in post.text for post in await world.wait(6 * MINUTE)] == [True, True]


async def test_a_model_that_never_answers_times_out_and_other_jobs_go_on(world, monkeypatch):
    monkeypatch.setattr("adapters.app.wiring.ModelClient", partial(ModelClient, timeout=0.3))
    hangs = [Reply("never", delay=600)]
    await world.start(
        lambda r: hangs.pop() if hangs and "slow" in r.prompt else r.prompt.split("\n\n")[1]
    )
    await world.say("/task in 1m slow")
    await world.say("/task in 1m quick")
    assert [post.text.split()[-1] for post in await world.wait(2 * MINUTE)] == ["quick", "slow"]


async def test_a_fallback_takes_over_in_an_outage(world):
    async with FakeModel(turn("from the spare")) as spare:
        await world.start(
            turn(Reply(status=500)), fallback=[{"name": "spare", "base_url": spare.base_url}]
        )
        assert await world.ask("hello") == "from the spare"


async def test_no_more_background_runs_than_the_limit_and_people_do_not_queue_behind_them(world):
    await world.start(
        lambda r: Reply("late", delay=600) if "Woken" in r.prompt else "Hello!",
        limits={"parallel_runs": 2},
    )
    for line in [*["/task in 1m look"] * 3, "/remind in 1m tea"]:
        await world.say(line)
    world.clock.advance(MINUTE)
    await until(lambda: len(world.requests) == 2)
    world.telegram.say("hi")
    await world.telegram.wait("Hello!")
    assert world.shown("Reminder\ntea")
    assert len(world.requests) == 3


async def test_when_the_provider_says_too_long_it_compacts_and_tries_again(world):
    world.model.window = 6000
    await world.start(summarizing(turn("Hello!")), model={"context_window": 200_000})
    await world.say("/status")
    fill(world, 400)
    assert await world.ask("hi") == "Hello!"
    assert len(world.model.rejected) == 1
    assert "SUMMARY of it all" in world.requests[-1].text


async def test_one_message_too_long_for_the_model_fails_and_the_next_is_answered(world):
    world.model.window = 6000
    await world.start(summarizing(turn("Hello!")))
    assert (await world.shell("chat", "word " * 10_000))[0] == 1
    assert await world.ask("hi") == "Hello!"


async def test_a_thread_of_5000_entries_compacts_by_itself_and_keeps_its_goal(world):
    agent = turn(call("read_file", path="x"), "looked")
    await world.start(summarizing(judged(agent, lambda _: verdict(False))), goals={"max_turns": 2})
    await world.say("/status")
    fill(world, 5000)

    await world.say("/goal Convert every recipe")

    asked = [request for request in world.requests if "shell" in request.tools]
    assert len(asked) == 4
    assert all("Convert every recipe" in r.text and "SUMMARY" in r.text for r in asked)
    assert max(request.size for request in world.requests) < 4 * 80_000
    assert await world.data("history", "--before", "3")


async def test_a_long_run_is_compacted_midway_and_keeps_its_opening(world):
    world.write("big.txt", "line of text\n" * 400)
    reads = [call("read_file", path="big.txt", offset=line) for line in range(12)]
    await world.start(summarizing(lambda _: reads.pop() if reads else "Read it all."))
    await world.say("/compaction 6k")
    assert await world.ask("study the file") == "Read it all."
    assert world.requests[-1].prompt.startswith("study the file")
    assert 0 < len(world.requests[-1].results) < 5


async def test_long_output_is_clipped_and_the_rest_can_be_read(world):
    def rest(request):
        path = request.results[0].split("the whole is in ")[1].split()[0]
        return call("read_file", path=path, offset=50_000, limit=1)

    await world.start(turn(call("shell", command="seq 100000"), rest, "Seen."), authority="yolo")
    await world.say("go")
    clipped, middle = world.requests[-1].results
    assert (clipped.split()[0], clipped.split()[-1], middle.split()[0]) == ("1", "100000", "50000")
    assert len(clipped) < 17_000


async def test_the_start_of_a_request_is_the_same_from_call_to_call(world):
    await world.start(turn(call("read_file", path="x"), "ok"))
    await world.say("one")
    await world.wait(HOUR)
    await world.say("two")
    for earlier, later in zip(world.requests, world.requests[1:], strict=False):
        assert later.messages[: len(earlier.messages)] == earlier.messages
        assert later.body["tools"] == earlier.body["tools"]


async def test_keepats_own_secrets_reach_no_request_message_or_command(world, monkeypatch):
    token = world.telegram.token
    monkeypatch.setenv("SOME_TOKEN", token)
    world.write("mind.md", f"remember {token}")
    world.write("leak.txt", f"the token is {token}")
    steps = (
        call("shell", command="cat leak.txt; env > env.txt"),
        call("send_file", path="leak.txt"),
        f"It is {token}",
    )
    await world.start(turn(*steps), authority="yolo")
    posts = await world.say(f"is it {token}?")
    assert not any(token.encode() in request.raw for request in world.requests)
    assert not any(token in post.text or token.encode() in (post.file or b"") for post in posts)
    assert token not in (world.workspace / "env.txt").read_text()


async def test_a_long_history_is_out_of_sight_once_cleared_and_off_the_disk_within_a_day(world):
    await world.start()
    await world.say("/status")
    fill(world, 3000)
    await world.say("/clear --yes")
    await world.say("/task in 1m look")
    await world.say("hello")
    assert await world.data("history", "--find", "and so on") == []
    await world.wait(24 * HOUR)
    assert not any("and so on" in request.text for request in world.requests)
    assert not world.store.value("SELECT count(*) FROM entries WHERE text LIKE '%and so on%'")


async def test_a_secret_is_redacted_before_text_is_escaped_or_clipped(world):
    secret = "hook_-secret-0123456789"
    world.write("mind.md", "a" * (3001 - len(secret)) + secret + "b" * 5000)
    await world.start(turn(Reply(f"a proxy saw {secret}", status=503)), webhooks={"secret": secret})
    assert secret not in await world.ask("hello")
    assert secret[:-1] not in world.requests[0].text
