"""Writes format_N.sql: a store of today's format, with a job of each kind and an open card.

    python -m tests.store.make_format

Run it once for each format that is released. The older files stay as they are.
"""

import asyncio
import contextlib
import sqlite3
import tempfile
from pathlib import Path

from bot.store.database import FORMAT
from tests.rig import call
from tests.world import World, judged, turn

FOLDER = "/srv/keepat"  # stands for the folder that holds the home and the workspace
JOBS = {
    "deploy": "/loop 10m --name deploy --authority safe ship it",
    "brief": "/loop cron 30 8 * * * --name brief --authority read-only give me a brief",
    "release": "/loop auto --name release --authority read-only --network follow the release",
    "triage": "/loop new triage sort the mail",
    "nudge": "/timer 20m --name nudge --loop triage anything new?",
    "inbox": "/task daily 08:40 --name inbox summarize my inbox",
    "later": "/task in 30m --name later revisit the migration",
    "dentist": "/remind at 08:15 --name dentist call the dentist",
    "disk": "/task 25m --name disk --script 'echo the disk is fine'",
    "ci": "/watch 15m --name ci --probe 'cat ci.txt' tell me when CI changes",
    "price": "/watch 15m --name price --probe 'cat price.txt'",
    "heartbeat": "/heartbeat enable",
    "recipes": "/goal --name recipes --check true convert the recipes",
}
FILES = {"ci.txt": "running", "price.txt": "10", "heartbeat.md": "- Is the site up?"}


def script(request):
    if "ship it" in request.prompt:
        return turn(call("shell", command="echo shipped >> log", outside=True), "Shipped.")(request)
    if "finish_goal" in request.tools:
        asking = call("ask", question="Metric?", choices=["Yes", "No"])
        return turn(asking, call("finish_goal", summary="They are converted."))(request)
    if "keep an eye" in request.prompt:
        return turn(call("follow_up", when="in 35m", prompt="oven"), "I will.")(request)
    return "Here is my report."


async def make(folder):
    world = World(folder)
    for name, text in FILES.items():
        world.write(name, text)
    async with world.telegram, world.model:
        await world.start(judged(script))
        for line in ("keep an eye on the oven", *JOBS.values(), "/trigger add inbox --loop triage"):
            assert "⚠️" not in await world.ask(line), line
        await world.stop()
    with contextlib.closing(sqlite3.connect(world.home.store)) as store:
        lines = [f"PRAGMA user_version = {FORMAT};", *store.iterdump(), ""]
    dump = "\n".join(lines).replace(str(folder), FOLDER)
    Path(__file__).with_name(f"format_{FORMAT}.sql").write_text(dump)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(make(Path(temporary).resolve()))
