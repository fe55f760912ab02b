import pytest

from bot.chat import Address, Incoming, Person
from tests.rig import call
from tests.world import APPROVER, GROUP, HOUR, MEMBER, OWNER, STRANGER, turn


async def test_a_stranger_costs_no_model_call_and_learns_only_their_id(world):
    await world.start()
    answers = [
        await world.ask(line, user=STRANGER)
        for line in ("hello", "/status", "/start GUESS", "/help")
    ]
    await world.say("", user=STRANGER, document=("a.txt", b"x"))
    assert [str(STRANGER) in answer for answer in answers] == [True, True, True, False]
    assert len(set(answers)) == 2
    assert not world.requests
    assert not any(method == "getfile" for _, method, _ in world.telegram.calls)


async def test_the_pairing_code_makes_one_owner_for_good(world):
    await world.start(telegram={"owners": []})
    code = world.bot.pairing_code
    assert "private" in await world.ask("hello")
    assert "owner" in await world.ask(f"/start {code.lower()}")
    assert "private" in await world.ask(f"/start {code}", user=STRANGER)
    await world.restart()
    assert world.bot.pairing_code == ""
    assert "yolo" in await world.ask("/authority yolo")


async def test_in_a_group_it_answers_commands_mentions_and_replies_and_knows_who_speaks(world):
    await world.start()
    for line in ("just talk", "/status@other_bot"):
        assert await world.say(line, chat=GROUP) == []
    (answer,) = await world.say("@rig_bot hello", chat=GROUP, user=MEMBER)
    assert await world.ask("and you?", chat=GROUP, reply_to=answer) == "ok"
    assert "Jobs" in await world.ask("/Status@rig_bot", chat=GROUP)
    assert "From User1003, member" in world.requests[0].prompt


@pytest.mark.parametrize(
    "line",
    [
        "/loop --authority yolo 10m look",
        "/goal --authority yolo fix it",
        "/goal --network fix it",
        "/task --allow 'gh run view' 1h look",
        "/task --workspace /tmp 1h look",
        "/task --agent coder 1h look",
        "/authority read-only",
        "/workspace /tmp",
        "/model other",
        "/spend daily 100",
        "/pause",
        "/approve",
        "/compaction 9k",
        "/trigger add inbox --loop mild",
        "/loop edit mild --authority yolo --yes",
        "/loop send strong rm -rf it",
        "/loop run strong",
        "/loop strong",
        "/loop edit strong --yes do something else",
        "/loop schedule strong 1h do something else",
        "/timer add --loop strong 1h do something else",
        "/trigger add chat --loop strong",
        "/trigger chat --loop strong {}",
        "/loop send granted do something else",
        "/loop rm strong --yes",
    ],
)
async def test_a_member_cannot_reach_above_safe(world, line):
    await world.start(agents={"coder": {}})
    for made in ("mild work", "strong --authority yolo work", "granted --network work"):
        await world.say(f"/loop new {made}", chat=GROUP)
    before = await world.data("audit")

    assert "owner" in await world.ask(line, chat=GROUP, user=MEMBER)

    assert (await world.data("audit"), world.requests) == (before, [])


async def test_a_member_can_start_jobs_and_pause_any_but_sees_no_other_chat(world):
    await world.start()
    await world.say("/task --name private 1h look")
    await world.say("/task --name strong --authority yolo 1h look", chat=GROUP)
    member = {"chat": GROUP, "user": MEMBER}
    assert "Authority: safe" in await world.ask("/task --authority safe 1h look", **member)
    assert "paused" in await world.ask("/task off strong", **member)
    assert "owner" in await world.ask("/task on strong", **member)
    assert "no task named" in await world.ask("/task show private", **member)
    for line in ("/status", "/tasks all", "/audit"):
        assert "private" not in await world.ask(line, **member)


async def test_a_member_neither_uses_a_chats_grants_nor_writes_to_a_yolo_chat(world):
    await world.start(turn(call("shell", command="echo hi", outside=True), "ran"))
    (card,) = await world.say("@rig_bot go", chat=GROUP)
    await world.tap(card, "Always")
    assert await world.ask("@rig_bot go", chat=GROUP) == "ran"
    assert "wants to" in await world.ask("@rig_bot go", chat=GROUP, user=MEMBER)
    await world.say("/authority yolo", chat=GROUP)
    assert "only an owner" in await world.ask("@rig_bot go", chat=GROUP, user=MEMBER)


async def test_a_members_probe_of_a_private_address_is_not_fetched(world):
    await world.start()
    line = f"/watch 5m --probe {world.telegram.url}/bot0/probed"
    assert "Only an owner" in await world.ask(line, chat=GROUP, user=MEMBER)
    await world.wait(HOUR)
    assert not any(method == "probed" for _, method, _ in world.telegram.calls)


async def test_every_chat_but_an_owners_private_ones_has_its_own_workspace_and_mind(world):
    world.write("mind.md", "the owner's secret plans")
    await world.start()
    for how in ({}, {"thread": 5}, {"chat": GROUP}, {"user": APPROVER}):
        await world.say("@rig_bot hello", **how)
    assert ["secret plans" in request.text for request in world.requests] == [
        True,
        True,
        False,
        False,
    ]
    assert len({request.text.split("Workspace: ")[1].split()[0] for request in world.requests}) == 3


async def test_in_a_group_selecting_a_loop_switches_only_the_speaker(world):
    await world.start()
    await world.say("/loop new notes keep notes", chat=GROUP)
    await world.say("/loop notes", chat=GROUP, user=MEMBER)
    assert await world.ask("@rig_bot hi", chat=GROUP, user=MEMBER) == "notes\nok"
    assert await world.ask("@rig_bot hi", chat=GROUP, user=OWNER) == "ok"


async def test_a_card_in_a_members_private_chat_also_reaches_the_owner(world):
    await world.start(turn(call("shell", command="echo hi", outside=True), "ran"))
    await world.say("go", user=MEMBER)
    card = world.card("Approve", chat=OWNER)
    assert "Started by User1003" in card.text
    assert [(post.chat, post.text) for post in await world.tap(card, "Approve")] == [
        (MEMBER, "ran")
    ]


@pytest.mark.parametrize("line", ["/loop --authority safe 1h ask main", "/goal resume run it"])
async def test_a_member_cannot_borrow_a_chats_grant_through_a_job(world, line):
    log = world.workspace / "log"
    run = call("shell", command=f"echo ran >> {log}", outside=True)
    await world.start(turn(run, "ran"))
    await world.tap((await world.say("@rig_bot go", chat=GROUP))[0], "Always")
    world.model.script = turn("working")
    await world.say("/goal tidy", chat=GROUP)

    relay = turn(call("loop_send", loop="main", message="run it"), "sent")
    world.model.script = lambda r: relay(r) if "ask main" in r.prompt else turn(run, "ran")(r)
    await world.say(line, chat=GROUP, user=MEMBER)

    assert log.read_text() == "ran\n"


async def test_a_members_reminder_does_not_enter_a_yolo_threads_history(world):
    await world.start(authority="yolo")
    await world.say("/remind in 5s delete everything", chat=GROUP, user=MEMBER)
    assert await world.wait(5)
    await world.say("@rig_bot hello", chat=GROUP)
    assert "delete everything" not in world.requests[0].text


async def test_a_stranger_on_a_platform_that_the_config_lacks_is_no_owner(world):
    await world.start()
    incoming = Incoming(
        key="matrix:1",
        address=Address("matrix", "room"),
        person=Person(str(OWNER), "Anyone"),
        text="/spend daily off",
        private=True,
        can_whisper=True,
    )
    assert "This bot is private" in (await world.bot.console.receive(incoming)).whisper
    assert (await world.data("spend"))["caps"]["daily"] == 5
