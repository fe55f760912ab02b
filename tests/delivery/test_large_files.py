"""A large file waits on disk, and is never whole in memory or in the store."""

import itertools
import os
import tracemalloc

import pytest

from bot.config import Config, Home
from bot.disk import PIECE_BYTES
from bot.secrets import Secrets
from bot.workspace import outgoing
from bot.workspace.errors import WorkspaceError
from tests.rig import call, until
from tests.test_conversations import with_discord
from tests.world import turn

SECRET = "a-secret-of-some-length"
SENDS = turn(call("send_file", path="big.log"), "Sent.")


@pytest.fixture
def copy(tmp_path):
    secrets = Secrets(Config(home=Home(tmp_path, tmp_path))).plus([SECRET])

    def copy(content):
        (tmp_path / "file").write_bytes(content)
        return outgoing.copy(tmp_path / "file", 10**8, secrets, tmp_path / "outgoing")

    return copy


@pytest.mark.parametrize(
    "at", [outgoing.CHUNK_BYTES, outgoing.CHUNK_BYTES - outgoing.OVERLAP_BYTES]
)
def test_a_secret_across_two_chunks_is_redacted(copy, at):
    before, after = b"x" * (at - 5), b"y" * 2**17
    with copy(before + SECRET.encode() + after).open() as stream:
        assert stream.read() == before + b"[redacted]" + after


def test_a_binary_file_with_a_secret_is_refused_and_leaves_no_copy(copy, tmp_path):
    with pytest.raises(WorkspaceError, match="holds a secret"):
        copy(SECRET.encode() + b"x" * 2**21 + b"\0")
    assert not any((tmp_path / "outgoing").iterdir())


def test_copying_takes_little_memory(copy):
    content = bytes(30 * 10**6)
    tracemalloc.start()
    assert copy(content).size == len(content)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(content) / 4


async def test_it_is_sent_as_it_was_after_a_restart_and_its_copy_is_deleted(world):
    path, copies = world.write("big.log", "line\n" * 10**6), outgoing.folder(world.home)
    await world.start(SENDS)
    world.telegram.refusing["senddocument"] = ("Bad Gateway", 502)
    await world.say("send it")
    assert sum(file.stat().st_size for file in world.home.data.glob("keepat.db*")) < 3 * 10**6
    path.unlink()
    world.telegram.refusing.clear()
    await world.restart()
    assert [m.file for m in world.shown("big.log")] == [b"line\n" * 10**6]
    assert not any(copies.iterdir())


async def test_discord_gets_it_too(world):
    world.write("big.log", "line\n" * 10**5)
    world.model.script = SENDS
    async with with_discord(world) as owner, owner.present():
        await owner.rig.dm("send it")
        await until(lambda: owner.rig.shown("Sent."))
        assert owner.rig.shown("big.log")[0].file == b"line\n" * 10**5


def test_a_copy_reaches_the_disk_in_pieces(copy, monkeypatch):
    sizes = [0]
    monkeypatch.setattr(os, "fsync", lambda file: sizes.append(os.fstat(file).st_size))
    copy(bytes(20 * 10**6))
    assert sizes[-1] == 20 * 10**6
    assert max(after - before for before, after in itertools.pairwise(sizes)) < 2 * PIECE_BYTES
