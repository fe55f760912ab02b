"""`keepat run`, and who holds a home."""

import asyncio
import re

import psutil

from tests.rig import FakeTelegram, Reply, call, until


async def test_from_variables_alone_it_pairs_answers_and_stops_on_sigterm(keepat):
    (keepat.home / "config.yaml").unlink()
    keepat.model.script = lambda _: "pong"
    async with FakeTelegram() as telegram:
        keepat.environ |= {
            "KEEPAT_MODEL_NAME": "scripted",
            "KEEPAT_MODEL_BASE_URL": keepat.model.base_url,
            "KEEPAT_TELEGRAM_TOKEN": telegram.token,
            "KEEPAT_TELEGRAM_API_URL": telegram.url,
            "PATH": "/nowhere",
        }
        bot = await keepat.run()
        said = (await bot.stdout.readuntil(b"No sandbox")).decode()
        assert "Telegram" in said
        telegram.say(re.search(r"/start \S+", said)[0])
        telegram.say("ping")
        await telegram.wait("pong")

        second = await keepat("run")
        assert second.status == 1
        assert "already running" in second.err
        assert f"process {bot.pid}" in second.err

        bot.terminate()
        assert await bot.wait() == 0
    assert await bot.stderr.read() == b""
    assert not (keepat.home / "keepat.sock").exists()


async def test_it_takes_over_from_a_bot_that_keepat_started(keepat):
    await keepat("remind", "in", "2h", "water the plants")
    await keepat.bot("background")
    await keepat.run()
    assert "water" in (await keepat("task", "list")).out


async def test_a_bot_that_keepat_started_stays_for_a_tap_on_a_phone(keepat):
    asking = call("shell", command="echo it ran", outside=True)
    keepat.model.script = lambda r: f"It said: {r.results[0]}" if r.results else asking
    async with FakeTelegram() as telegram:
        owned = {"token": telegram.token, "api_url": telegram.url, "owners": [1001]}
        keepat.configure(telegram=owned)
        await keepat("task", "add", "--authority", "safe", "in", "1s", "run it")
        card = await telegram.wait("echo it ran")
        await keepat("status")  # the last guest leaves
        gone = asyncio.create_task(keepat.gone())
        assert not (await asyncio.wait([gone], timeout=0.5))[0]
        telegram.press(
            card, next(data for label, data in card.buttons.items() if "Approve" in label)
        )
        await telegram.wait("It said: it ran")
        await gone


async def test_started_during_a_command_it_lets_that_finish(keepat):
    keepat.model.script = lambda _: Reply("slow answer", delay=1)
    asking = asyncio.create_task(keepat("chat", "hello"))
    await until(lambda: keepat.model.requests, 30)
    bot = await keepat.run()
    assert (await asking).out == "slow answer\n"
    assert len(keepat.model.requests) == 1
    assert psutil.pid_exists(bot.pid)
