"""Guided set-up, the doctor and `mcp add`."""

import stat
import sys

import pytest

from adapters.app.config.load import load
from adapters.cli.checks import try_token
from adapters.discord.config import DiscordConfig
from bot.config import Home
from bot.errors import Refusal
from tests.rig import FakeDiscord, FakeTelegram, Reply, call

KEY = "sk-typed-at-the-prompt"
SERVER = """
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    known = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "clock", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "now", "inputSchema": {"type": "object"}}]},
    }
    answer = {"error": {"code": -32601, "message": "no such method"}}
    if asked["method"] in known:
        answer = {"result": known[asked["method"]]}
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], **answer}), flush=True)
"""


def ready_or(answer):
    return lambda request: call("ready") if request.tools == ["ready"] else answer


async def test_the_first_keepat_leads_from_nothing_to_a_paired_bot_and_a_chat(keepat):
    config = keepat.home / "config.yaml"
    config.unlink()
    keepat.model.script = ready_or("Hello there.")
    async with FakeTelegram() as telegram:
        screen = keepat.open(KEEPAT_TELEGRAM_API_URL=telegram.url, GEMINI_API_KEY="unused-key")
        await screen.see(r"1\) gemini \(found GEMINI_API_KEY\)")
        await screen.choose("Another OpenAI")
        for question, answer in (("address", keepat.model.base_url), ("not shown", KEY)):
            await screen.see(question)
            screen.type(answer)
        await screen.choose("scripted")
        await screen.see("It works")
        for zone, then in (("Asia/Tokio", "time zone"), ("asia/tokyo", "Did you mean")):
            await screen.see(then)
            screen.type(zone)
        for token, verdict in (("1:wrong", "does not know"), (f"“{telegram.token}” ", "@rig_bot")):
            await screen.choose("Telegram")
            await screen.see("not shown")
            screen.type(token)
            await screen.see(verdict)
        telegram.say((await screen.see(r"(/start \S+)\n"))[1])
        await screen.see("You are its owner")
        await screen.see("mail or a calendar")
        screen.type("")
        await screen.see("Ctrl-D leaves")
        telegram.say("hello")
        await telegram.wait("Hello there", 30)

    assert KEY not in screen.text
    assert stat.S_IMODE(config.stat().st_mode) == 0o600
    assert config.read_text().count("\n# ") >= 5
    saved = load(Home(keepat.home, keepat.home), {})
    assert saved.timezone == "Asia/Tokyo"
    assert (saved.model.api_key, saved.platforms["telegram"].token) == (KEY, telegram.token)


async def test_with_no_terminal_it_says_what_to_set(keepat):
    (keepat.home / "config.yaml").unlink()
    result = await keepat()
    assert result.status == 1
    assert "KEEPAT_MODEL_NAME" in result.err
    assert list(keepat.home.iterdir()) == []


async def test_a_discord_token_is_tried_too():
    async with FakeDiscord() as discord:
        assert await try_token(
            "discord", DiscordConfig(token=discord.token, api_url=discord.api_base)
        )
        with pytest.raises(Refusal, match="does not know this token"):
            await try_token("discord", DiscordConfig(token="wrong", api_url=discord.api_base))


@pytest.mark.sandbox
async def test_the_doctor_passes_a_sound_home(keepat):
    keepat.model.script = ready_or("")
    async with FakeTelegram() as telegram:
        keepat.configure(telegram={"token": telegram.token, "api_url": telegram.url})
        result = await keepat("doctor")
    assert result.status == 0
    assert all(f"✓ {part}" in result.out for part in ("Model", "Telegram", "Sandbox", "Store"))


async def test_the_doctor_names_each_trouble_and_no_secret(keepat):
    keepat.model.script = lambda _: Reply("bad key", status=401)
    (keepat.home / "keepat.db").write_text("not a store " * 100)
    keepat.environ["PATH"] = "/nowhere"
    async with FakeTelegram() as telegram:
        telegram.fail(60)
        keepat.configure(telegram={"token": telegram.token, "api_url": telegram.url})
        result = await keepat("doctor")
    assert result.status == 1
    assert all(f"✗ {part}" in result.out for part in ("Model", "Telegram", "Sandbox", "Store"))
    assert telegram.token not in result.out + result.err


async def test_mcp_add_lists_the_tools_asks_once_and_saves_the_server(keepat):
    (keepat.work / "server.py").write_text(SERVER)
    screen = keepat.open(
        "mcp", "add", "clock", "-e", "A=${HOME}", "--", sys.executable, "./server.py"
    )
    await screen.see("clock has 1 tool")
    await screen.choose("Some, by name")
    screen.type("now")
    assert await screen.status() == 0
    server = load(Home(keepat.home, keepat.home), {"HOME": "/h"}).mcp_servers["clock"]
    assert (server.args, server.env) == ((str(keepat.work / "server.py"),), {"A": "/h"})
    assert server.trust == ("now",)
