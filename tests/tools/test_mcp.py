"""MCP tools, against the reference time server and a server built on the official SDK."""

import asyncio
import json
import os
import subprocess
import sys
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import AsyncMock

import psutil
import pytest

from bot.authority import Authority, Grant
from bot.config import Config, Home, McpServer
from bot.tools.gate import Gate, NeedsApproval
from bot.tools.mcp.hub import RETRY_SECONDS, McpHub, list_tools
from bot.tools.probe import ProbeError
from bot.tools.tool import ToolError
from tests.rig import until

ROOT = Path(__file__).parents[2]
DESK = ("-P", str(ROOT / "tests/rig/mcp_desk.py"))
KEY = {"Authorization": "Bearer desk-key-1234"}
SAFE = Gate(Authority.SAFE)
MAIL = {"to": "ada", "text": "hi"}


def desk(trust="none", **env):
    return McpServer(command=sys.executable, args=DESK, env=env, trust=trust)


def is_gone(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() == psutil.STATUS_ZOMBIE
    return True


class Hub(McpHub):
    """A hub whose one chat has all its servers."""

    def __init__(self, home, servers, **options):
        super().__init__(Config(mcp_servers=servers, home=Home(home, home)), **options)
        self.names = [*servers]

    def offered(self, servers, allowed=lambda _: True):
        return super().offered(servers, allowed)

    def find(self, servers, name, allowed=lambda _: True):
        return super().find(servers, name, allowed)

    async def call(self, tool, gate=SAFE, /, **arguments):
        ctx = SimpleNamespace(gate=gate)
        return await self.find(self.names, tool).run(ctx, json.dumps(arguments))

    async def about(self):
        return json.loads((await self.call("desk__about")).output)


@pytest.fixture
async def hub_of(tmp_path):
    async with AsyncExitStack() as stack:

        async def make(servers, troubles=0, **options):
            hub = Hub(tmp_path, servers, **options)
            stack.push_async_callback(hub.aclose)
            hub.troubles = await hub.prepare(hub.names)
            assert len(hub.troubles) == troubles, hub.troubles
            return hub

        yield make


@asynccontextmanager
async def desk_on_the_web(transport, port=0):
    environment = os.environ | {"DESK_PORT": str(port)}
    server = await asyncio.create_subprocess_exec(
        sys.executable, *DESK, transport, stdout=subprocess.PIPE, env=environment
    )
    try:
        yield int(await server.stdout.readline())
    finally:
        server.kill()
        await server.communicate()


async def test_the_reference_server_works_and_a_restart_does_not_start_it(hub_of):
    clock = McpServer(command=sys.executable, args=("-m", "mcp_server_time"), trust="read-only")
    hub = await hub_of({"time": clock})
    specs = [tool.spec for tool in hub.offered(["time"])]
    assert [spec.name for spec in specs] == ["time__convert_time", "time__get_current_time"]
    zones = {"source_timezone": "UTC", "target_timezone": "Asia/Tokyo"}
    assert "T21:00:00+09:00" in (await hub.call("time__convert_time", time="12:00", **zones)).output
    assert hub.offered([]) == []
    assert hub.find([], "time__convert_time") is None
    await hub.aclose()

    before = psutil.Process().children()
    restarted = await hub_of({"time": clock})
    assert [tool.spec for tool in restarted.offered(["time"])] == specs
    assert set(psutil.Process().children()) <= set(before)


async def test_a_call_asks_unless_it_is_trusted_granted_or_approved(hub_of, tmp_path):
    inbox = tmp_path / "inbox"
    hub = await hub_of({"desk": desk(DESK_INBOX=str(inbox))})
    for tool, arguments in (("desk__unread", {}), ("desk__send", MAIL)):
        with pytest.raises(NeedsApproval) as asked:
            await hub.call(tool, **arguments)
    need = asked.value.need
    assert (json.loads(need.detail), need.always) == (MAIL, Grant("tool", "desk__send"))
    assert not inbox.exists()

    started = AsyncMock()
    approved = Gate(Authority.SAFE, approved=[need], before_change=started)
    for gate in (approved, Gate(Authority.SAFE, [need.always]), Gate(Authority.YOLO)):
        assert (await hub.call("desk__send", gate, **MAIL)).output == "sent to ada"
    assert (inbox.read_text(), started.await_count) == ("ada: hi\n" * 3, 1)
    with pytest.raises(NeedsApproval):
        await hub.call("desk__send", approved, to="eve", text="hi")

    for trust, unasked in [("read-only", {"unread", "about"}), (("send",), {"send"})]:
        other = await hub_of({"desk": desk(trust, DESK_INBOX=str(inbox))})
        assert {tool.listed.name for tool in other.offered(["desk"]) if tool.trusted} == unasked


async def test_only_a_trusted_read_is_a_probe_and_a_failure_is_blind(hub_of, tmp_path):
    inbox = tmp_path / "inbox"
    hub = await hub_of({"desk": desk(("unread", "send"), DESK_INBOX=str(inbox))})
    specs = ["desk__unread", 'desk__unread {"n":\n1}', "desk__unread | wc", "run__tests {}"]
    assert [hub.is_probe(spec) for spec in specs] == [True, True, False, False]
    for spec, why in [
        ("desk__unread {}", "mailbox is offline"),
        ("desk__unread {n}", "not a valid JSON"),
        ("desk__unred", "Did you mean desk__unread"),
        ("desk__about", "cannot be a probe"),
        (f"desk__send {json.dumps(MAIL)}", "cannot be a probe"),
    ]:
        with pytest.raises(ProbeError, match=why):
            await hub.read_probe(["desk"], Gate(Authority.YOLO), spec)
    inbox.write_text("2 unread")
    assert await hub.read_probe(["desk"], Gate(Authority.READ_ONLY), "desk__unread") == "2 unread"
    with pytest.raises(ProbeError, match="This chat has no"):
        await hub.read_probe([], SAFE, "desk__unread")


async def test_many_tools_are_offered_as_two_small_ones(hub_of):
    hub = await hub_of({"desk": desk("read-only", DESK_EXTRA="40")})
    specs = [tool.spec for tool in hub.offered(["desk"])]
    assert [spec.name for spec in specs] == ["mcp_find", "mcp_call"]
    assert "desk" in specs[0].description
    assert len(repr(specs)) < 1000
    found = (await hub.call("mcp_find", query="Send mails")).remark
    assert json.loads(found.splitlines()[0])["parameters"]["required"] == ["to", "text"]
    assert "desk__file_drawer_39" in (await hub.call("mcp_find")).remark
    for arguments in (MAIL, json.dumps(MAIL)):
        with pytest.raises(NeedsApproval) as asked:
            await hub.call("mcp_call", name="desk__send", arguments=arguments)
        assert json.loads(asked.value.need.detail) == MAIL
    yolo = Gate(Authority.YOLO)
    assert (await hub.call("mcp_call", yolo, name="desk__file_drawer_7")).output == "filed"
    assert (await hub.call("desk__file_drawer_7", yolo)).output == "filed"

    only_unread = "desk__unread".__eq__
    assert [tool.spec.name for tool in hub.offered(["desk"], only_unread)] == ["desk__unread"]
    caller = hub.find(["desk"], "mcp_call", only_unread)
    with pytest.raises(ToolError, match="no tool desk__send"):
        await caller.run(SimpleNamespace(gate=yolo), '{"name": "desk__send"}')


async def test_a_server_that_dies_or_hangs_fails_one_call_and_is_restarted(hub_of, monkeypatch):
    monkeypatch.setattr("bot.tools.mcp.server.CALL_SECONDS", 1.5)
    monkeypatch.setenv("BOT_TOKEN", "not for servers")
    hub = await hub_of({"desk": desk("all", LOCAL_COMMANDS="its own")})
    about = await hub.about()
    assert about["environment"]["LOCAL_COMMANDS"] == "its own"
    assert "BOT_TOKEN" not in about["environment"]

    idle = psutil.Process(about["pid"])
    family = [idle, *idle.parent().parent().children(recursive=True)]
    idle.kill()
    await until(lambda: all(map(is_gone, family)))
    await asyncio.sleep(0.01)  # a turn of the loop, in which the hub hears of it
    assert (await hub.about())["pid"] != idle.pid

    with pytest.raises(ToolError, match=r"out of paper.*outcome is unknown"):
        await hub.call("desk__crash")
    stuck = psutil.Process((await hub.about())["pid"])
    with pytest.raises(ToolError, match="did not answer"):
        await hub.call("desk__hang")
    await hub.aclose()
    await until(lambda: is_gone(stuck))


async def test_a_server_that_will_not_start_is_reported_once_and_tried_later(hub_of, tmp_path):
    program, clock = tmp_path / "late", SimpleNamespace(time=0)
    fails = McpServer(
        command="sh", args=("-c", "echo bad key $KEY >&2"), env={"KEY": "secret-1234"}
    )
    late = McpServer(command=str(program), args=DESK)
    hub = await hub_of({"fails": fails, "late": late}, troubles=2, now=lambda: clock.time)
    assert "fails is not available" in hub.troubles[0]
    assert "bad key [redacted]" in hub.troubles[0]
    assert "was not found" in hub.troubles[1]
    assert await hub.prepare(hub.names) == []

    program.write_text(f'#!/bin/sh\nexec {sys.executable} "$@"\n')
    program.chmod(0o755)
    clock.time = RETRY_SECONDS
    assert await hub.prepare(hub.names) == []
    await until(lambda: hub.find(hub.names, "late__send"), 60)
    assert await hub.prepare(hub.names) == []


async def test_a_server_that_never_greets_is_given_up(hub_of, monkeypatch):
    monkeypatch.setattr("bot.tools.mcp.server.START_SECONDS", 0.2)
    mute = McpServer(command="sh", args=("-c", "cat >/dev/null"))
    hub = await hub_of({"mute": mute}, troubles=1)
    assert "did not answer in 0.2 s" in hub.troubles[0]


async def test_a_server_over_http_takes_its_key_and_may_restart(hub_of, tmp_path):
    async with desk_on_the_web("http") as port:
        url = f"http://127.0.0.1:{port}/mcp"
        with pytest.raises(ToolError, match=r"401.*headers"):
            await list_tools(McpServer(url=url), Home(tmp_path, tmp_path))
        hub = await hub_of({"desk": McpServer(url=url, headers=KEY, trust="all")})
        first = (await hub.about())["pid"]
    with pytest.raises(ToolError, match="desk"):
        await hub.about()
    async with desk_on_the_web("http", port):
        assert (await hub.about())["pid"] != first
        await hub.aclose()


async def test_a_server_over_sse_lists_its_tools_with_their_hints(tmp_path):
    async with desk_on_the_web("sse") as port:
        tools = await list_tools(
            McpServer(url=f"http://127.0.0.1:{port}/sse", headers=KEY), Home(tmp_path, tmp_path)
        )
    listed = {tool.name: (tool.description, tool.read_only) for tool in tools}
    assert listed["unread"] == ("List unread mail.", True)
    assert listed["send"] == ("Send a mail.", False)


BOT = """
import asyncio, sys
from bot.config import McpServer
from bot.tools.mcp.server import connect

async def main():
    server = McpServer(command=sys.executable, args=sys.argv[1:], env={"DESK_STUBBORN": "1"})
    await (await connect(server, home=None)).opened()
    print("open", flush=True)
    await asyncio.Event().wait()

asyncio.run(main())
"""


async def test_a_server_does_not_outlive_a_killed_bot():
    bot = await asyncio.create_subprocess_exec(
        sys.executable, "-c", BOT, *DESK, stdout=subprocess.PIPE, cwd=ROOT
    )
    try:
        assert await bot.stdout.readline() == b"open\n"
        family = psutil.Process(bot.pid).children(recursive=True)
    finally:
        bot.kill()
        await bot.communicate()
    assert family
    await until(lambda: all(map(is_gone, family)))
