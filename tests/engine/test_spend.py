"""Every call that a provider may bill is charged, and no run spends without a bound."""

import pytest

from tests.rig import FakeTranscriber, Reply, call
from tests.rig.server import until
from tests.world import HOUR, costing, judged, turn

PRICE = {"price": {"input": 2, "output": 10}}


async def spent(world):
    return (await world.data("spend"))["today"]["usd"]


@pytest.mark.parametrize("how", ["ends", "drops"])
async def test_cut_streams_are_charged_and_held_at_the_cap(world, how):
    await world.start(
        lambda _: Reply("word" * 16_000, breaks=how), model=PRICE, limits={"daily_usd": 0.1}
    )
    await world.say("/task in 1m write a long report")
    await world.wait(HOUR)
    assert len(world.requests) == 2
    assert 0.1 < await spent(world) < 0.2
    assert world.shown("cap")


async def test_a_typed_turn_whose_streams_keep_being_cut_asks(world):
    await world.start(
        lambda _: Reply("word" * 16_000, breaks="ends"), model=PRICE, limits={"daily_usd": 0.1}
    )
    await world.say("write a long report")
    await world.wait(HOUR)
    assert len(world.requests) == 2
    assert "This message has cost" in world.card("Continue").text


async def test_a_stream_that_is_stopped_is_charged(world):
    await world.start(lambda _: Reply("word" * 16_000, breaks="stalls"), model=PRICE)
    world.telegram.say("write")
    progress = world.bot.engine.dispatcher.runner.progress
    await until(lambda: any(len(each.text) > 28_000 for each in progress._turns.values()))
    await world.say("/stop")
    assert await spent(world) > 0.07


async def test_a_refused_request_is_free(world):
    await world.start(lambda _: Reply(status=503), model=PRICE)
    await world.say("hello")
    assert await spent(world) == 0


async def test_a_transcription_is_charged(world):
    async with FakeTranscriber() as server:
        await world.start(transcription={"name": "ears", "base_url": server.base_url, **PRICE})
        await world.say("", voice=bytes(240_000))
    assert await spent(world) == pytest.approx(0.002, abs=0.0002)


@pytest.mark.parametrize(("path", "calls"), [("missing.txt", 4), ("a.txt", 6)])
async def test_a_run_that_repeats_one_call_is_stopped(world, path, calls):
    world.write("a.txt", "same")
    await world.start(turn(call("read_file", path=path)))
    assert "made the same" in await world.ask("go")
    assert len(world.requests) == calls


async def test_a_call_that_is_repeated_between_changes_is_no_loop(world):
    def fix_and_test(request):
        done = len(request.results)
        edit = call("write_file", path="a.txt", content=str(done))
        return "Fixed." if done == 20 else edit if done % 2 else call("read_file", path="missing")

    await world.start(fix_and_test)
    assert await world.ask("go") == "Fixed."


async def test_one_message_asks_before_it_costs_more_than_the_daily_cap(world):
    def endless(request):
        return costing(0.4, calls=call("read_file", path=str(len(request.results))).calls)

    await world.start(endless, priced=True, limits={"daily_usd": 1})
    [card] = await world.say("go")
    assert await spent(world) == pytest.approx(0.8)
    [card] = await world.tap(card, "Continue")
    assert await spent(world) == pytest.approx(2)
    assert "stopped after $2.00" in (await world.tap(card, "Stop"))[-1].text


async def test_a_hosted_model_with_no_known_price_is_charged_a_stated_guess(world):
    turns = iter(range(1000))

    def wander(request):
        return (
            "More to do."
            if request.results
            else Reply(calls=call("read_file", path=str(next(turns))).calls, tokens=(10_000, 100))
        )

    await world.start(judged(wander), model={"name": "gpt-99-unheard-of"})
    await world.say("/goal --max-cost 0.50 keep going")
    assert 0.5 <= await spent(world) < 0.65
    assert len(world.shown("its cost is a guess: $10 for a million tokens in and $40 out")) == 1
    assert "guess" in await world.ask("/spend")


async def test_a_model_on_the_users_own_machine_stays_free(world):
    await world.start()
    await world.say("hello")
    assert await spent(world) == 0
