import sys
from pathlib import Path

import psutil
import pytest

AGENT = Path(__file__).parent.parent / "rig" / "acp_agent.py"


@pytest.fixture
def with_worker(world, tmp_path):
    """Starts the bot with no model, and with the rig's agent as its only worker."""
    (sessions := tmp_path / "sessions").mkdir()

    async def start(script, env=None, loads=True, **settings):
        variables = {"MODEL_URL": world.model.base_url, **(env or {})}
        variables |= {"SESSIONS": str(sessions)} if loads else {}
        worker = {
            "command": sys.executable,
            "args": [str(AGENT), str(tmp_path.name)],
            "env": variables,
        }
        workers = {"rig": worker | {"paths": [str(sessions)]}}
        await world.start(script, **{"model": None, "workers": workers} | settings)

    return start


@pytest.fixture
def agents(tmp_path):
    """Gives the processes of this test's agent."""

    def running():
        found = psutil.Process().children(recursive=True)
        lines = {
            each: each.as_dict(["cmdline"])["cmdline"] or [] for each in found if each.is_running()
        }
        return [each for each, line in lines.items() if line[1:] == [str(AGENT), tmp_path.name]]

    return running


@pytest.fixture
def outside(tmp_path):
    (folder := tmp_path / "outside").mkdir()
    return folder
