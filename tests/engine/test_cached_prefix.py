"""A provider's cache keeps a long thread when the system prompt's sections change."""

from tests.rig import call
from tests.world import GROUP, HOUR, MEMBER, judged, turn


def kept_share(before, after):
    pairs = enumerate(zip(before.raw, after.raw, strict=False))
    return next((at for at, (old, new) in pairs if old != new), before.size) / before.size


async def talk_at_length(world, **how):
    for number in range(12):
        await world.say(f"@rig_bot {number}: " + "some words " * 300, **how)


async def test_a_change_to_mind_md_is_told_at_the_end(world):
    world.write("mind.md", "Ada likes tea.")
    await world.start()
    await talk_at_length(world)
    world.write("mind.md", "Ada likes coffee.")
    await world.say("and now?")
    await world.say("and then?")
    before, told, after = world.requests[-3:]
    assert min(kept_share(before, told), kept_share(told, after)) > 0.99
    assert "Ada likes coffee." in told.prompt
    assert after.text.count("Ada likes coffee.") == 1

    await world.jump(2 * HOUR)
    await world.say("much later")
    assert "likes tea" not in world.requests[-1].text


async def test_a_short_thread_gets_the_new_prompt(world):
    await world.start()
    await world.say("hi")
    world.write("mind.md", "Ada likes coffee.")
    await world.say("again")
    assert "Ada likes coffee." in world.requests[-1].messages[0]["content"]


async def test_a_person_who_speaks_during_a_goal_shares_its_prefix(world):
    world.write("big.txt", "some words\n" * 1200)
    work = turn(*[call("read_file", path="big.txt", offset=n) for n in (1, 2, 3)], "Read it.")
    await world.start(judged(lambda r: "Fine." if "how is it" in r.prompt else work(r)))
    await world.say("/goal --check false --max-turns 1 read big.txt")
    await world.say("how is it going?")
    goal, chat = world.requests[-2:]
    assert kept_share(goal, chat) > 0.99
    assert "schedule" in chat.tools
    assert "just deal with the latest message" in chat.prompt


async def test_a_more_trusted_run_does_not_inherit_the_prompt_of_another(world):
    await world.start()
    await talk_at_length(world, chat=GROUP)
    await world.say("@rig_bot hi", user=MEMBER, chat=GROUP)
    await world.say("/authority yolo", chat=GROUP)
    await world.say("@rig_bot hi", chat=GROUP)
    assert "Authority: yolo" in world.requests[-1].messages[0]["content"]
