import contextlib
import itertools
import sqlite3
from pathlib import Path

import pytest

from bot.config import Config, Home
from bot.jobs.kinds import ANY_SETTINGS
from bot.secrets import Secrets
from bot.store.store import Store
from scheduler import SystemClock
from tests.rig.telegram import Message
from tests.store.make_format import FILES, FOLDER
from tests.world import OWNER


@pytest.fixture
def format_number():
    return 1


@pytest.fixture
def old_world(world, format_number):
    """Not yet started, on a store that make_format.py once wrote, with its messages in the chat."""
    dump = Path(__file__).with_name(f"format_{format_number}.sql").read_text()
    world.home.data.mkdir()
    with contextlib.closing(sqlite3.connect(world.home.store)) as store:
        store.executescript(dump.replace(FOLDER, str(world.workspace.parent)))
        store.execute("PRAGMA journal_mode = WAL")
        sent = [int(number) for (number,) in store.execute("SELECT id FROM messages")]
    world.telegram.messages += [Message(number, OWNER, None, "earlier") for number in sent]
    world.telegram._ids = itertools.count(1000)  # Telegram never uses an id again
    for name, text in FILES.items():
        world.write(name, text)
    return world


def store_at(path):
    return Store(path, SystemClock(), Secrets(Config(home=Home(path, path))), ANY_SETTINGS)
