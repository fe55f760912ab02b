"""The service that the release installed starts today's code, on the release's config.yaml."""

import json
import sys

import pytest

from tests.rig import until
from tests.upgrade.surroundings import MODEL_KEY, SECONDS, USERS, User, printed_line

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the unit is systemd's")

RUNNING = "keepat is running"


@pytest.mark.parametrize("name", USERS)
async def test_the_unit_starts_a_bot_that_answers_its_owner_with_the_saved_key(world, old, name):
    world.model.script = lambda _: "Still here."
    async with User(old.folder, name).service() as service:
        await printed_line(service, RUNNING)
        world.telegram.say("Are you there?")
        await until(lambda: [m for m in old.news() if m.text == "Still here."], SECONDS)
    assert old.asked("Are you there?")[0].headers["Authorization"] == f"Bearer {MODEL_KEY}"
    assert service.returncode == 0


@pytest.mark.parametrize("name", USERS)
async def test_the_doctor_takes_the_unit_for_its_own(old, name):
    user = User(old.folder, name)
    async with user.service() as service:
        await printed_line(service, RUNNING)
        status, printed = await user.keepat("service", "doctor")
    assert status == 0, printed
    assert f"process {service.pid}" in printed


async def test_the_loop_in_the_config_file_is_the_one_that_the_release_made(old):
    user = User(old.folder, "with-keepat-home")
    async with user.service() as service:
        await printed_line(service, RUNNING)
        status, printed = await user.keepat("job", "show", "librarian-timer", "--json")
    assert status == 0, printed
    timer = json.loads(printed)
    assert (timer["id"], timer["state"]) == (old.facts["jobs"]["librarian-timer"]["id"], "active")
