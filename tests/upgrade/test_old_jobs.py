"""The release's jobs and triggers go on after an upgrade."""

import asyncio

import aiohttp
import pytest

from tests.world import HOUR, MINUTE

PROGRESS = ("id", "state", "next_run", "runs", "model_calls_saved", "last_error")


def only(keys, job):
    return {key: job[key] for key in keys}


async def runs_of(world, name):
    return (await world.job(name))["runs"]


async def test_every_job_gives_scripts_all_that_it_gave_before(world, upgraded):
    jobs = upgraded.facts["jobs"]
    assert {name: only(job, await world.job(name)) for name, job in jobs.items()} == jobs


async def test_starting_posts_only_what_the_release_could_not_deliver(world, upgraded):
    await world.wait(MINUTE)
    [reminder] = upgraded.news()
    assert "lock the door" in reminder.text
    assert not world.requests


@pytest.mark.sandbox
async def test_every_job_runs_as_often_as_it_would_have_under_the_release(world, upgraded):
    await world.restart(fetch={"allow": ["127.0.0.1"]})  # the changelog's step, for `online`
    await world.wait(40 * MINUTE)
    jobs = upgraded.facts["jobs 40 minutes later"]
    found = {name: only(PROGRESS, await world.job(name)) for name in jobs}
    assert found == {name: only(PROGRESS, job) for name, job in jobs.items()}
    assert not upgraded.news("⚠️")


@pytest.mark.sandbox
async def test_each_kind_of_job_posts_what_it_should(world, upgraded):
    await world.wait(40 * MINUTE)
    reporting = ("garden", "brief", "triage", "librarian", "inbox", "diary", "later")
    expected = (*reporting, "oven", "the disk is fine", "call the dentist")
    assert [text for text in expected if not upgraded.news(text)] == []
    # The report of `launch` repeats the one that the release posted.
    silent = ("launch", "trouble", "ledger", "stars", "resting", "dropped", "pills")
    assert [name for name in silent if upgraded.news(name)] == []


@pytest.mark.sandbox
async def test_each_kind_of_job_tells_the_model_what_it_should(world, upgraded):
    await world.wait(40 * MINUTE)
    prompts = ("anything new?", "file the papers", "Is the site up?", "add up the ledger", "oven")
    assert [prompt for prompt in prompts if not upgraded.asked(prompt)] == []
    assert not upgraded.asked("call the dentist")

    launch, paris = upgraded.asked("follow the launch")[0], upgraded.asked("greet Paris")[0]
    assert "It was at stage 2." in launch.prompt
    assert "Not out yet." in launch.text
    assert paris.body["model"] == "small"
    assert ("read_file" in paris.tools, "shell" in paris.tools) == (True, False)

    of_the_chat = "Please suggest a task."
    diary = upgraded.asked("write the diary")[0]
    assert of_the_chat in upgraded.asked("summarize my inbox")[0].text
    assert of_the_chat not in diary.text
    assert "Here is my report." in diary.text


@pytest.mark.sandbox
async def test_after_a_slow_upgrade_what_was_due_once_still_runs(world, old):
    world.clock.advance(2 * HOUR)
    await old.start()
    assert old.news("call the dentist")
    assert [await runs_of(world, name) for name in ("later", "oven", "inbox")] == [1, 1, 0]


async def test_a_paused_job_can_be_resumed_and_an_ended_one_cannot(world, upgraded):
    for name in ("resting", "dropped"):
        await world.say(f"/task resume {name}")
    assert (await world.job("resting"))["next_run"]
    assert (await world.job("dropped"))["state"] == "ended"


async def test_a_declared_loop_still_follows_the_config(world, old):
    await old.start(loops={})
    assert (await world.job("librarian"))["state"] == "ended"
    assert (await world.job("triage"))["state"] == "active"


async def test_a_chat_trigger_fires_only_on_its_pattern(world, upgraded):
    await world.say("Good morning.")
    assert await runs_of(world, "clerk") == 0
    await world.say("Here is an invoice.")
    assert await runs_of(world, "clerk") == 1


async def test_a_trigger_that_was_off_stays_off_until_its_number_is_switched_on(world, upgraded):
    await world.say("/remind in 3h stretch")
    assert await runs_of(world, "clerk") == 0
    await world.say(f"/trigger on {upgraded.facts['trigger that is off']}")
    await world.say("/remind in 4h walk")
    assert await runs_of(world, "clerk") == 1


async def test_a_webhook_trigger_takes_only_its_name(world, old, unused_tcp_port):
    address, secret = f"127.0.0.1:{unused_tcp_port}", "a long secret"
    await old.start(webhooks={"listen": address, "secret": secret})
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {secret}"}) as client:

        async def post(name):
            async with asyncio.timeout(10):
                while True:
                    try:
                        async with client.post(f"http://{address}/hooks/{name}", json={}) as answer:
                            return answer.status
                    except aiohttp.ClientConnectorError:  # it does not listen yet
                        await asyncio.sleep(0.02)

        assert [await post("other"), await post("github")] == [404, 202]
    await world.wait(1)
    assert await runs_of(world, "clerk") == 1


async def test_a_file_trigger_fires_on_its_folder(world, upgraded):
    async with asyncio.timeout(20):
        while not upgraded.asked("inbox/new.txt"):  # the watcher takes a moment to start
            world.write("inbox/new.txt", "A new letter.")
            world.write("other.txt", "Not a letter.")
            await asyncio.sleep(0.3)
            await world.wait(30)
    assert not upgraded.asked("other.txt")
