import asyncio

import pytest
from aiohttp import web

from bot.store.runs import Entry
from tests.rig import Reply, call, until
from tests.rig.server import LoopbackServer
from tests.world import DAY, HOUR, MINUTE, SILENT, turn

TICK = 5 * MINUTE


class Website(LoopbackServer):
    def __init__(self):
        super().__init__()
        self.body, self.status = '{"ci": "A", "at": 0}', 200
        self.app.router.add_get("/", self._serve)

    async def _serve(self, _):
        return web.Response(text=self.body, status=self.status, content_type="application/json")

    def shows(self, state):
        self.body = f'{{"ci": "{state}", "at": {hash(self.body)}}}'


@pytest.fixture
async def site(world):
    async with Website() as made:
        world.settings["fetch"] = {"allow": ["127.0.0.1"]}
        yield made


def pinning(site):
    """Pins the site on its first run, and reports each change that it is shown."""

    def script(request):
        if "Changed:" in request.prompt:
            return f"CI is now {request.prompt.split('Now:')[1].split()[0]}"
        return turn(call("watch", url=site.url, select="ci"), SILENT)(request)

    return script


def runs(world):
    return sum(not request.results for request in world.requests)


def sent(world):
    """Polling and registering the menu go on in the background, and reach no chat."""
    background = ("getupdates", "setmycommands")
    return [method for _, method, _ in world.telegram.calls if method not in background]


@pytest.mark.parametrize(
    "answer",
    [
        SILENT,
        f"**{SILENT}**",
        f"`{SILENT}`",
        f"{SILENT}.",
        f"```text\n{SILENT}\n```",
        "HEARTBEAT\\_OK",
        f"<b>{SILENT}</b> ✅",
        f"“{SILENT.lower()}”",
    ],
)
async def test_silence_sends_nothing_and_leaves_no_trace(world, answer):
    await world.start(turn(answer))
    await world.say("/watch --name w --own 5m anything new?")
    before = sent(world)

    await world.wait(2 * TICK)

    assert (len(world.requests), sent(world)) == (3, before)
    assert await world.data("history", "w") == await world.data("history") == []
    assert "silent" in await world.ask("/task history w")


@pytest.mark.sandbox
@pytest.mark.parametrize(("command", "is_kept"), [("ls", False), ("touch seen", True)])
async def test_a_silent_run_is_remembered_only_if_it_changed_something(world, command, is_kept):
    await world.start(turn(call("shell", command=command), SILENT))
    await world.say("/loop --name w --authority safe cron 0 9 * * * look")
    await asyncio.sleep(0.02)  # files are stamped by a coarse clock, and the workspace is new
    await world.wait(HOUR)
    assert bool(await world.data("history", "w")) is is_kept


@pytest.mark.parametrize(
    ("second", "posts"), [(SILENT, []), (f"Disk full. {SILENT}", ["Disk full."])]
)
async def test_mixed_words_are_asked_about_once(world, second, posts):
    answers = [second, f"Checked all three, nothing new. {SILENT}"]
    await world.start(lambda _: answers.pop())
    _, *told = await world.say("/watch 5m anything new?")
    assert [post.text.splitlines()[1] for post in told] == posts


@pytest.mark.parametrize(
    "lines", [["/task 5m look"], ["/watch --name w 1h look", "/task run w"], ["hello"]]
)
async def test_a_plain_task_a_run_by_hand_and_a_person_always_get_an_answer(world, lines):
    await world.start(turn(SILENT))
    for line in lines:
        await world.say(line)
    await world.wait(TICK)
    assert len(world.shown("Nothing to report")) == 1
    assert not world.shown("HEARTBEAT")


async def test_a_quiet_jobs_401_is_a_failed_run_and_one_alert(world):
    await world.start(lambda _: Reply("bad key", status=401))
    await world.say("/watch --name w 1h look")
    (alert,) = await world.wait(HOUR + 5 * MINUTE)
    assert "bad key" in alert.text
    assert "bad key" in (await world.job("w"))["last_error"]


async def test_a_report_identical_to_the_last_runs_is_dropped(world):
    answers = [SILENT, "down", "down", SILENT, "down", "up"]
    await world.start(lambda _: answers.pop(0))
    await world.say("/watch 5m look")
    assert [post.text.split()[-1] for post in await world.wait(5 * TICK)] == ["down", "down", "up"]


async def test_a_probe_wakes_the_model_only_for_a_change_and_an_outage_swallows_none(world, site):
    await world.start(pinning(site))
    await world.say("/watch --name ci 5m tell me when CI changes")
    posts = []
    for state in "AAABB":
        site.shows(state)
        posts.append([post.text for post in await world.wait(TICK)])
    assert posts == [[], [], [], ["Scheduled Task · ci\nCI is now B"], []]
    assert (runs(world), (await world.job("ci"))["model_calls_saved"]) == (2, 4)

    site.shows("C")
    world.model.script = lambda _: Reply(status=503)
    await world.wait(4 * TICK)
    world.model.script = pinning(site)
    await world.wait(2 * TICK)
    assert len(world.shown("CI is now C")) == 1


async def test_a_failed_run_does_not_move_the_stored_output_on(world, site):
    await world.start(pinning(site))
    await world.say("/loop --authority read-only 5m tell me when CI changes")
    site.shows("B")
    world.model.script = lambda _: Reply(status=401)
    await world.wait(TICK)
    world.model.script = pinning(site)
    assert "CI is now B" in (await world.wait(TICK))[0].text


async def test_the_model_still_wakes_after_the_recheck_time(world, site):
    await world.start(pinning(site))
    await world.say("/watch 1h look")
    await world.wait(DAY + HOUR)
    assert runs(world) == 3


async def test_a_silent_run_that_only_read_is_asked_once_to_pin(world, site):
    def script(request):
        is_asked = "depend only on what you just read" in request.prompt
        look = call("watch" if is_asked and willing else "fetch", url=site.url)
        return turn(look, SILENT)(request)

    willing = False
    await world.start(script)
    await world.say("/watch 5m look")
    await world.wait(3 * TICK)
    assert runs(world) == 5

    willing = True
    await world.wait(13 * HOUR)
    calls = len(world.requests)
    await world.wait(HOUR)
    assert len(world.requests) == calls
    assert not world.shown("Scheduled Task")


async def test_a_blind_probe_is_reported_once_and_again_when_it_recovers(world, site):
    await world.start(pinning(site))
    await world.say("/watch 5m look")
    site.status = 403
    (alert,) = await world.wait(10 * TICK)
    site.status = 200
    (relief,) = await world.wait(2 * TICK)
    assert "403" in alert.text
    assert "again" in relief.text
    assert runs(world) == 1


async def test_a_pinned_command_that_cannot_resolve_its_host_gives_one_alert(world):
    gh = world.write("gh", "#!/bin/sh\ncat checks || exit 1\n", executable=True)
    world.write("checks", "pending")
    await world.start(turn(call("watch", command="./gh pr checks"), SILENT))
    await world.say("/watch --authority yolo 5m look")
    await world.wait(TICK)
    gh.write_text("#!/bin/sh\necho 'could not resolve host: example.invalid' >&2; exit 1\n")
    (alert,) = await world.wait(HOUR)
    assert "could not resolve host" in alert.text


async def test_a_probe_that_is_blind_at_first_is_not_pinned(world, site):
    await world.start(turn(call("watch", url=site.url, select="nothing"), SILENT))
    assert "was not started" in await world.ask(f"/watch 5m --probe {site.url} --select nothing")
    assert not world.shown("✓")
    await world.say("/watch 5m look")
    await world.wait(2 * TICK)
    assert "Not pinned" in world.requests[1].results[0]
    assert runs(world) == 3


async def test_a_bare_probe_needs_no_model_and_an_owner_may_aim_it_at_a_private_address(
    world, site
):
    await world.start(model=None, fetch={"allow": []})
    (first,) = await world.say(f"/watch 5m --probe {site.url} --select ci")
    assert first.text.endswith("\nA")
    site.shows("A")
    assert await world.wait(TICK) == []
    site.shows("B")
    assert (await world.wait(2 * TICK))[0].text.endswith("-A\n+B")


async def test_a_new_prompt_wakes_the_model_in_spite_of_old_pins(world, site):
    await world.start(pinning(site))
    await world.say("/watch --name w 5m look")
    await world.wait(2 * TICK)
    await world.say("/task edit w look at the docs too")
    await world.wait(2 * TICK)
    assert runs(world) == 2


async def test_a_note_lasts_from_run_to_run_at_any_authority(world):
    await world.start(turn(call("note", text="last id: 42"), SILENT))
    await world.say("/watch 5m look")
    await world.wait(2 * TICK)
    assert "last id: 42" in world.requests[2].prompt


@pytest.mark.parametrize(
    "text", ["", "# Checks\r\n\r\n## Daily\r\n", "\ufeff# Checks\n- \n- [ ]\n1.\n<!-- mail\n-->\n"]
)
async def test_a_checklist_without_items_costs_no_model_call(world, text):
    world.write("heartbeat.md", text)
    await world.start()
    await world.say("/heartbeat enable")
    assert await world.wait(DAY) == []
    assert not world.requests


async def test_a_heartbeat_reads_its_checklist_from_disk_at_each_beat(world):
    await world.start(turn(SILENT))
    for line in ("checklist - Is the site up?", "interval 15", "enable"):
        await world.say(f"/heartbeat {line}")
    await world.wait(15 * MINUTE)
    world.write("heartbeat.md", "- Any {new} mail?")
    await world.wait(15 * MINUTE)
    await world.say("/heartbeat disable")
    await world.wait(HOUR)
    first, second = world.requests
    assert "Is the site up?" in first.prompt
    assert "Any {new} mail?" in second.prompt


async def test_a_checklist_in_another_encoding_is_a_failure_that_says_so(world):
    (world.workspace / "heartbeat.md").write_text("- Is the café open?", encoding="utf-16")
    await world.start()
    assert "UTF-8" in await world.ask("/heartbeat run")


async def test_a_beat_is_no_larger_in_a_chat_of_5000_messages_than_of_50(world):
    await world.start(turn(SILENT))
    await world.say("/heartbeat checklist - Is the site up?")
    await world.say("/heartbeat enable")
    for more in (50, 4950):
        with world.store.transaction():
            main = world.store.threads.of_chat(1)
            for number in range(more):
                role, now = ("user", "assistant")[number % 2], world.clock.now()
                said = Entry(thread=main.id, run=-1, role=role, at=now, text="some talk " * 9)
                world.store.entries.add(said)
        await world.wait(30 * MINUTE)
    small, large = world.requests
    assert "some talk" in small.text
    assert large.size <= small.size


async def test_a_person_who_writes_during_a_beat_gets_their_own_answer_at_once(world):
    await world.start(lambda r: Reply(SILENT, delay=600) if "Woken" in r.prompt else "Hello!")
    await world.say("/heartbeat checklist - Is the site up?")
    await world.say("/heartbeat enable")
    world.clock.advance(30 * MINUTE)
    await until(lambda: world.requests)
    world.telegram.say("hi")
    assert await world.telegram.wait("Hello!")


async def test_a_change_seen_while_pinning_is_reported(world, site):
    def script(request):
        if "Woken" in request.prompt:
            return turn(call("fetch", url=site.url), SILENT)(request)
        return turn(call("watch", url=site.url), f"It has just gone red. {SILENT}")(request)

    await world.start(script)
    assert "gone red" in await world.ask("/watch 5m look")
