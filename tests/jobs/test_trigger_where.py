"""A trigger's --where: an event that does not match wakes nobody."""

import json

import pytest

from bot.chat import Hook

WHERE = "--where “workflow_run.conclusion == ‘failure’”"


@pytest.fixture
async def triage(world):
    await world.start()
    await world.say("/loop new triage Explain each failed run.")


async def test_31_deliveries_with_one_failure_make_one_model_call(world, triage):
    assert "where workflow_run" in await world.ask(f"/trigger add inbox --loop triage {WHERE}")
    runs = [{"workflow_run": {"conclusion": "failure" if n == 17 else None}} for n in range(27)]
    written = world.store.version
    for number, body in enumerate(["not JSON", "", "[1]", '{"zen": 1}', *map(json.dumps, runs)]):
        assert await world.bot.console.accept(Hook("github", str(number), "workflow_run", body))
        assert (world.store.version == written) is ("failure" not in body and number < 21)
    await world.rest()
    assert ['"failure"' in request.prompt for request in world.requests] == [True]


async def test_it_applies_to_keepats_own_events_and_can_be_taken_off(world, triage):
    await world.say("/trigger add task_create --loop triage --where \"kind == 'reminder'\"")
    await world.say("/task 1d look")
    assert not world.requests
    await world.say("/remind in 1d tea")
    assert len(world.requests) == 1
    assert "where" not in await world.ask("/trigger edit task_create --where none")


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("'state == \"failed\"'", "field named failed"),
        ("'count > 5'", "backticks"),
        ("'nonesuch(a)'", "not a JMESPath"),
    ],
)
async def test_one_that_could_never_match_is_refused(world, triage, where, cause):
    assert cause in await world.ask(f"/trigger add inbox --loop triage --where {where}")
