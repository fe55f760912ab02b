"""The terminal as a platform, over its socket, with the real engine behind it."""

import asyncio
import re
import stat
from pathlib import Path

import pytest

from adapters.app.wiring import open_bot
from adapters.terminal.platform import Terminal
from adapters.terminal.server import serve
from bot.chat import Address, File, Post, Unreachable
from bot.config import Config, Home
from tests.rig import until
from tests.rig.terminal import FakeTerminal

HERE = Address("terminal")


@pytest.fixture
def data(tmp_path):
    """Its path is too long for a socket's address."""
    folder = tmp_path / ("long" * 30)
    folder.mkdir()
    return folder


@pytest.fixture
async def terminal(data, tmp_path):
    terminal = Terminal(data)
    config = Config(
        home=Home(data, data), timezone="UTC", workspace=str(tmp_path / "work"), notify=()
    )
    async with (
        open_bot(config, [terminal]) as bot,
        serve(data, terminal, bot.console),
    ):
        yield terminal


async def test_the_socket_is_inside_the_home_and_private(terminal, data):
    assert stat.S_IMODE((data / "keepat.sock").stat().st_mode) == 0o600


async def test_a_post_goes_to_each_terminal_on_its_chat_and_no_other(terminal, data):
    async with FakeTerminal(data, "terminal:other") as other:
        with pytest.raises(Unreachable):
            await terminal.send(HERE, Post("hello"), "n1")
        async with FakeTerminal(data) as one, FakeTerminal(data) as two:
            assert await terminal.send(HERE, Post("hello"), "n1") == "n1"
            assert (await one.wait("hello")).id == (await two.wait("hello")).id
        assert other.shown() == []


async def test_what_a_terminal_never_took_arrives_in_order_when_one_opens(terminal, data):
    async with FakeTerminal(data) as deaf:
        deaf.acknowledges = False
        deaf.say("/help goal")
        deaf.say("/help loop")
        await until(lambda: deaf.shown() and sum(f["type"] == "taken" for f in deaf.frames) == 2)
    async with FakeTerminal(data) as later:
        await until(lambda: len(later.shown()) == 2)
    assert ["/goal" in later.messages[0].text, "/loop" in later.messages[1].text] == [True, True]


async def test_a_line_sent_again_after_a_lost_connection_counts_once(terminal, data):
    async with FakeTerminal(data) as person:
        for key, text in (("k", "/help goal"), ("k", "/help goal"), ("l", "/help loop")):
            person.send("say", key=key, text=text)
        await until(lambda: len(person.messages) > 1 and "/loop" in person.messages[-1].text)
    assert len(person.messages) == 2


async def test_a_file_is_saved_inside_the_home_and_named(terminal, data):
    async with FakeTerminal(data) as person:
        await terminal.send(HERE, Post("Report", file=File("../../report.txt", b"figures")), "n1")
    saved = Path(re.search(r"Saved as (.*)", person.messages[0].text)[1])
    assert (saved.name, saved.read_bytes()) == ("report.txt", b"figures")
    assert saved.is_relative_to(data)


async def test_a_garbled_frame_ends_only_its_own_connection(terminal, data, caplog):
    async with FakeTerminal(data) as broken, FakeTerminal(data) as sound:
        broken.send("no such frame")
        await until(lambda: "socket failed" in caplog.text)
        await asyncio.wait_for(terminal.send(HERE, Post("still here"), "n1"), 10)
        assert sound.shown("still here")
