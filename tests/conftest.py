import asyncio
import functools
import logging
import os
import shutil
import tempfile
from pathlib import Path

import pytest

from bot.config import Config, Home
from bot.secrets import Secrets
from bot.tools.web import chromium
from bot.workspace.workspace import Workspaces
from tests.world import World


@functools.cache
def sandbox_problem():
    with tempfile.TemporaryDirectory() as folder:
        config = Config(home=Home(Path(folder), Path(folder)))
        return asyncio.run(Workspaces(config, Secrets(config)).sandbox.problem())


def pytest_collection_modifyitems(items):
    """In CI nothing is skipped: a test that needs the sandbox or git fails without it."""
    for item in [] if os.environ.get("CI") else items:
        if item.get_closest_marker("sandbox") and sandbox_problem():
            item.add_marker(pytest.mark.skip(f"{item.name} needs the sandbox"))
        if item.get_closest_marker("chromium") and not chromium.find():
            item.add_marker(pytest.mark.skip(f"{item.name} needs Chromium"))
        if item.get_closest_marker("git") and not shutil.which("git"):
            item.add_marker(pytest.mark.skip(f"{item.name} needs git"))
        if item.get_closest_marker("dovecot") and not Path("/usr/lib/dovecot/imap").exists():
            item.add_marker(pytest.mark.skip(f"{item.name} needs Dovecot"))


@pytest.fixture
async def world(tmp_path, caplog):
    """Not yet started. A test fails if keepat hits an error of its own, unless it clears caplog."""
    made = World(tmp_path)
    async with made.telegram, made.model:
        yield made
        await made.stop()
    crashes = [r for r in caplog.get_records("call") if r.levelno >= logging.ERROR and r.exc_info]
    assert not crashes
    assert not made.model.rejected or made.model.window < 200_000
