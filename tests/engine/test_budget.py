import pytest

from tests.rig import Reply, call, until
from tests.world import DAY, GROUP, HOUR, MEMBER, MINUTE, costing, judged, turn, verdict


def dear(_):
    return costing(0.4, "done")


async def test_a_dollar_cap_allows_three_calls_of_forty_cents_across_a_restart(world):
    await world.start(dear, priced=True, limits={"daily_usd": 1})
    await world.say("/task 1m look")
    await world.wait(2 * MINUTE)
    await world.restart()
    await world.wait(HOUR)
    await world.restart()
    await world.wait(HOUR)
    assert (len(world.requests), len(world.shown("daily cap"))) == (3, 1)

    card = world.card("Raise")
    await world.tap(card, "Raise")
    assert (len(world.requests), card.buttons) == (4, {})


async def test_held_work_goes_on_at_local_midnight_and_has_not_failed(world):
    await world.start(dear, priced=True, limits={"daily_usd": 0.4}, timezone="Asia/Tokyo")
    await world.say("/task --name t 1h look")
    await world.wait(7 * HOUR - 1)  # it began at 17:00 there
    assert len(world.requests) == 1
    await world.wait(1)
    assert (len(world.requests), (await world.job("t"))["last_error"]) == (2, "")


async def test_only_an_owners_typed_turn_passes_a_cap(world):
    await world.start(dear, priced=True)
    await world.say("/spend daily $0")
    assert await world.ask("hello") == "done"
    (card,) = await world.say("@rig_bot hello", chat=GROUP, user=MEMBER)
    await world.tap(card, "Raise", MEMBER)
    assert len(world.requests) == 1
    await world.say("/spend daily off")
    assert world.shown("done", chat=GROUP)


async def test_goals_are_held_at_four_fifths_so_the_brief_still_runs(world):
    def agent(request):
        if "Woken" in request.prompt:
            return costing(0.1, "the brief")
        return costing(0.1, calls=call("read_file", path=f"{len(world.requests)}").calls)

    await world.start(judged(agent, lambda _: verdict(False)), priced=True, limits={"daily_usd": 1})
    await world.say("/task daily 09:00 brief")
    await world.say("/goal convert")
    assert len(world.requests) == 8
    assert "the brief" in (await world.wait(HOUR))[0].text


@pytest.mark.parametrize(
    ("limits", "cap"), [({"monthly_usd": 0.5}, "monthly"), ({"daily_tokens": 500}, "tokens")]
)
async def test_the_monthly_and_token_caps_hold_work_too(world, limits, cap):
    await world.start(dear, priced=True, limits=limits)
    await world.say("/task 1h look")
    await world.wait(12 * HOUR)
    assert len(world.requests) == 2
    assert cap in str(world.card("Raise").buttons)


async def test_spend_shows_each_job_and_a_member_sees_only_their_chat(world):
    await world.start(dear, priced=True)
    await world.say("/task --name secret 1h look")
    await world.wait(DAY)
    await world.say("@rig_bot hello", chat=GROUP, user=MEMBER)
    assert "secret · $3.60" in await world.ask("/spend")
    theirs = await world.ask("/spend", chat=GROUP, user=MEMBER)
    assert "secret" not in theirs
    assert "Today: $0.40" in theirs


@pytest.mark.parametrize(
    ("limit", "value", "calls"), [("run_steps", 4, 4), ("run_tokens", 250, 3), ("run_usd", 0.2, 2)]
)
async def test_each_run_is_held_to_its_limits(world, limit, value, calls):
    def endless(request):
        return costing(0.1, calls=call("read_file", path=f"{len(request.results)}.txt").calls)

    await world.start(endless, priced=True, limits={limit: value})
    assert f"limits.{limit}" in await world.ask("go")
    assert len(world.requests) == calls


async def test_a_run_is_cut_off_at_its_time_limit(world):
    await world.start(turn(Reply("late", delay=600)), limits={"run_minutes": 0.001})
    assert "limits.run_minutes" in await world.ask("go")


async def test_a_call_that_is_stopped_is_counted_by_its_prompt(world):
    await world.start(turn(Reply("late", delay=600)), priced=True)
    world.telegram.say("go")
    await until(lambda: world.requests)
    await world.say("/stop")
    assert (await world.data("spend"))["today"]["usd"] > 0.5


@pytest.mark.git
async def test_messages_to_a_goal_that_is_held_at_a_cap_use_none_of_its_turns(world):
    await world.start(judged(lambda _: costing(0.01, "On it.")), priced=True)
    await world.say("/spend daily 0")
    await world.say("/goal --name g --max-turns 3 tidy up")
    for text in ("hello", "are you there?", "well?"):
        await world.say(text)
    goal = await world.job("g")
    assert (goal["state"], goal["runs"]) == ("active", 0)
    assert not world.shown("has had")

    await world.say("/spend daily off")
    first_turn = next(request for request in world.requests if "finish_goal" in request.tools)
    assert first_turn.text.count("turn 1") == 1
    assert (await world.job("g"))["runs"] == 3


async def test_a_job_with_two_budgets_names_the_one_that_ran_out(world):
    await world.start(dear, priced=True)
    await world.say("/task 1m --max-cost 4 --max-tokens 300 look")
    await world.wait(2 * MINUTE)
    assert "400 tokens of its budget of 300 tokens" in world.card("Resume").text
