"""Writes home_0.1.0.tar.gz: all that keepat 0.1.0 leaves behind after 20 minutes of use.

It has to run on that release's code, and needs the sandbox and git:

    git worktree add --detach ../release 1459c73
    cp -r tests/upgrade ../release/tests/
    (cd ../release && python3 -m venv .venv && .venv/bin/pip install '.[dev]' &&
        .venv/bin/python -m tests.upgrade.make_home)
    cp ../release/tests/upgrade/home_0.1.0.tar.gz tests/upgrade/

It prints one warning about a delayed delivery, which it causes on purpose.
Run it again only to add to the home. If a later version fails a test, mend that version.
"""

import asyncio
import tempfile
from pathlib import Path

from adapters.cli.guide.setup import _basics
from adapters.cli.settings.edit import change

from bot.config import Config, Home
from tests.rig import until
from tests.upgrade import archive
from tests.upgrade.surroundings import (
    LOOPS,
    OUT_OF_TURNS,
    PROOF,
    QUESTION,
    REVIEW,
    SETTINGS,
    TWO_COMMANDS,
    TWO_HOSTS,
    USERS,
    Pages,
    User,
    connecting,
    granted_calls,
    printed_line,
    results,
    script,
)
from tests.world import GROUP, MINUTE, OWNER, World, turn

SHOP = """<!doctype html>
<html><head><title>Kettles &amp; pots</title><style>p { color: red }</style>
<script>let visits = 7</script></head>
<body><nav><a href="/">Home</a> | <a href="/cart">Cart</a></nav>
<h1>Café   kettle</h1><!-- a comment -->
<p>Boils <b>fast</b>,<br>pours&nbsp;well. <img src="kettle.png" alt="A kettle"></p>
<p hidden>Not shown</p><div style="display: none">Nor this</div>
<p class="price">€<span>25.00</span> each</p><p class="price">€45.00 for two</p>
<table><tr><th>Size</th><th>Stock</th></tr><tr><td>1 l</td><td>12 left</td></tr></table>
<ul><li>Steel</li><li>Glass</li></ul><pre>line one
  line two</pre><footer>© The shop</footer></body></html>
"""
BUILD = """{"state": "queued", "by": "Zoë", "took": 1.50, "conclusion": null, "tags": [],
"jobs": [{"name": "lint", "result": "pending", "ok": false}]}
"""
NEWS = """<?xml version="1.0" encoding="utf-8"?>
<rss version="2.0"><channel><title>Kettle news</title><link>https://example.com/</link>
<lastBuildDate>Mon, 04 Jan 2027 07:00:00 GMT</lastBuildDate>
<item><title>Lids are back</title><link>https://example.com/lids</link><guid>lids</guid>
<pubDate>Sun, 03 Jan 2027 09:00:00 GMT</pubDate>
<description>&lt;p&gt;In &lt;b&gt;three&lt;/b&gt; sizes.&lt;/p&gt;</description></item>
<item><title>We have opened</title><link>https://example.com/open</link></item>
</channel></rss>
"""
FILES = {
    "bin/systemctl": "#!/bin/sh\n",
    "bin/loginctl": "#!/bin/sh\necho Linger=yes\n",
    "pages/shop.html": SHOP,
    "pages/build.json": BUILD,
    "pages/news.xml": NEWS,
    "pages/note.txt": "a note from the server\n",
    "elsewhere/list.txt": "milk\n",
    "letters/ann.txt": "Dear Ann\n",
    "letters/state.txt": PROOF,
    "work/state.txt": PROOF,
    "work/recipes/soup.txt": "old soup\n",
    "work/recipes/stew.txt": "old stew\n",
    "work/heartbeat.md": "- Is the site up?\n",
    "work/mind.md": "The owner likes tea.\n",
    "work/deploy.sh": "#!/bin/sh\necho deployed $*\n",
    "work/report.sh": "#!/bin/sh\necho reported $*\n",
    "work/ci.txt": "running\n",
    "work/tests.txt": "running\n",
    "work/queue.txt": "waiting:  \n\n\t3 parcels\n",
    "work/rain.txt": "dry\nTake an umbrella.\n",
    "work/inbox/read.txt": "An old letter.\n",
}

# The probes look again at 08:30. The other jobs are next due from 08:35 on.
JOBS = """
/watch 15m --name queue --probe 'cat queue.txt'
/watch 15m --name shop --probe {pages}/shop.html
/watch 15m --name price --probe {pages}/shop.html --select .price
/watch 15m --name build --probe {pages}/build.json
/watch 15m --name lint --probe {pages}/build.json --select jobs[0]
/watch 15m --name news --probe {pages}/news.xml
/task 15m --name rain --probe 'cat rain.txt'
/watch 15m --name ci --probe 'cat ci.txt' tell me when CI changes
/watch 15m --name tests tell me when the tests change
/loop 40m --name garden --authority read-only --max-runs 2 look at the garden
/loop cron 45 8 * * * --name brief --authority read-only give me a brief
/loop auto --name launch --authority read-only follow the launch
/loop 10m --name ship --authority safe ship the build
/loop 2h --name fence --authority read-only paint the fence
/loop new triage sort the mail
/timer 40m --name nudge --loop triage anything new?
/task daily 08:40 --name inbox summarize my inbox
/task daily 09:42 --name paris --tz Europe/Paris --model small --tools read_file greet Paris
/task 18m --name diary --own write the diary
/task 41m --name trouble --quiet look for trouble
/task 43m --name ledger --notify none add up the ledger
/task 44m --name stars --active 22:00-06:00 count the stars
/task 35m --name short --until 50m look at the short list
/task 46m --name weekly --allow './report.sh monthly' publish the weekly report
/task 48m --name online --network --script '{connect}'
/task in 50m --name later revisit the migration
/task in 5m --name costly write the long report
/task 38m --name disk --script 'echo the disk is fine'
/task 39m --name root --authority yolo --script './deploy.sh nightly'
/remind at 08:10 --name tea make the tea
/remind at 08:20 --name door lock the door
/remind at 08:55 --name dentist call the dentist
/remind cron 0 8 * * mon-fri --name pills take the pills
/task 37m --name resting dust the shelves
/task pause resting
/task 37m --name dropped polish the silver
/task cancel dropped
/heartbeat interval 52m
/heartbeat enable
/loop new clerk handle what comes in
/trigger add chat --loop clerk --match '*invoice*'
/trigger add inbox --loop clerk --match github
/trigger add file_change --loop clerk --match 'inbox/*' --debounce 30s
/trigger add task_create --loop clerk
/trigger off task_create
/spend daily 20
/spend monthly off
/spend tokens 8m
"""


class Story:
    """What the owner does. `cards` gives names to the messages that the tests use."""

    def __init__(self, world, pages, mirror):
        self.world, self.pages = world, pages
        self.folder = world.workspace.parent
        self.script = script(pages, mirror)
        self.cards = {}

    async def say(self, line, **how):
        news = await self.world.say(line, **how)
        assert news, line
        assert not [message.text for message in news if "⚠️" in message.text], line
        return news

    async def say_in(self, topic, line):
        return await self.say(line, chat=GROUP, thread=topic)

    def keep(self, name, label, containing=""):
        shown = self.world.shown(containing)
        self.cards[name] = [m for m in shown if any(label in each for each in m.buttons)][-1].id

    async def talk(self):
        await self.say("My locker is number 4711.")
        self.world.model.script = lambda _: "They own a cat called Biscuit."
        await self.say("/compact")
        self.world.model.script = lambda _: "A fine name for a boat."
        await self.say("My boat is called Marigold.")

    async def give_grants(self):
        for kind, wanted in granted_calls(self.folder, self.pages).items():
            self.world.model.script = turn(wanted, results)
            [card] = await self.say(f"Do the {kind} thing.")
            await self.world.tap(card, "Any" if kind == "prefix" else "Always")
        self.world.model.script = self.script

    async def finish_goals(self):
        await self.say("/goal --name recipes convert the recipes")
        await self.say(
            f"/goal --name letters --workspace {self.folder}/letters convert the letters"
        )
        assert self.world.shown("Goal recipes done")
        assert self.world.shown("Goal letters done")
        await self.say("/goal undo --job letters")
        await self.world.tap(self.world.card("Confirm"), "Confirm")
        assert not (self.folder / "letters/bob.txt").exists()

    async def start_jobs(self):
        lines = JOBS.format(pages=self.pages.url, connect=connecting(self.pages))
        for line in lines.strip().splitlines():
            await self.say(line)
        for thing in ("oven", "kiln"):
            await self.say(f"Please keep an eye on the {thing}.")
        self.keep("follow-up", "Cancel", "kiln")
        self.keep("approval", "Approve", "shipped.log")
        self.keep("ask", "Green")
        self.cards["loop's post"] = self.world.shown("Not out yet.")[-1].id

    async def leave_runs_waiting(self):
        for topic, name, line in (
            (TWO_COMMANDS, "second command", "@rig_bot run both steps"),
            (TWO_HOSTS, "second host", "@rig_bot fetch the moved note"),
        ):
            [first] = await self.say_in(topic, line)
            [second] = await self.world.tap(first, "Approve")
            self.cards[name] = second.id
        for topic in (REVIEW, QUESTION, OUT_OF_TURNS):
            workspace = await self.workspace_of(topic)
            put(workspace / "state.txt", PROOF)
            put(workspace / "check.sh", "#!/bin/sh\nexit 1\n")
        await self.say_in(REVIEW, "/goal --name tables --check ./check.sh convert the tables")
        self.keep("review", "Accept")
        await self.say_in(QUESTION, "/authority read-only")
        await self.say_in(QUESTION, "/goal --name units convert the units")
        self.keep("goal's ask", "Yes", "Metric?")
        await self.say_in(OUT_OF_TURNS, "/goal --name maps --max-turns 1 convert the maps")
        await self.say_in(OUT_OF_TURNS, "/subgoal add keep the legend")
        self.keep("out of turns", "Resume", "maps")

    async def workspace_of(self, topic):
        await self.say_in(topic, "/status")
        chat = self.world.store.chats.at(f"telegram:{GROUP}:{topic}")
        return self.world.home.data / "workspaces" / f"telegram-{chat.id}"

    async def leave_offers(self):
        self.keep("reminder", "Snooze", "make the tea")
        await self.say("Please suggest a task.")
        self.keep("proposal", "Start")
        for name, label, line in (
            ("authority", "Safe", "/loop 3h --name attic tidy the attic"),
            ("removal", "Confirm", "/task rm ledger"),
            ("undo", "Confirm", "/goal undo --job recipes"),
            ("job", "Pause", "/task show inbox"),
            ("tasks", "Next", "/tasks"),
            ("history", "Older", "/history"),
            ("board", "Answer", "/status pin"),
        ):
            await self.say(line)
            self.keep(name, label)

    async def play(self):
        await self.talk()
        await self.give_grants()
        await self.finish_goals()
        await self.start_jobs()
        await self.leave_runs_waiting()
        await self.world.wait(19 * MINUTE)
        await self.leave_offers()
        # The reminder at 08:20 stays in the outbox.
        self.world.telegram.refusing["sendmessage"] = ("Bad Gateway", 502)
        await self.world.wait(MINUTE)
        assert not self.world.shown("Reminder\nlock the door")


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(0o755 if text.startswith("#!") else 0o644)


def set_up(user, world):
    """Makes the three changes that `keepat setup` makes, and then the owner's own."""
    folder = Path(user.environ.get("KEEPAT_HOME", user.folder / ".config/keepat"))
    home, basics = Home(folder, folder), Config(timezone="UTC", workspace=str(world.workspace))
    model = {"base_url": world.model.base_url, "name": "scripted"}
    change(home, {}, _basics(basics) | {"model": model})
    change(home, {}, {"telegram.token": world.telegram.token})
    change(home, {}, {"telegram.api_url": world.telegram.url})
    with home.config_file.open("a") as file:
        file.write("\nnotify: []\n")


def declare_loops(config):
    with config.open("a") as file:
        file.write("\nloops:\n")
        for name, loop in LOOPS.items():
            file.write(f"  {name}:\n" + "".join(f"    {k}: {v}\n" for k, v in loop.items()))


async def install_and_pair(user, telegram):
    installing = asyncio.create_task(user.keepat("service", "install"))
    async with user.service() as service:
        known = len(telegram.messages)
        telegram.say(await printed_line(service, r"/start \w+"))
        await until(lambda: telegram.messages[known:] and not telegram.unconfirmed)
        assert "owner" in telegram.messages[known].text
        status, printed = await installing
        assert status == 0, printed


async def jobs_of(world):
    """What `keepat job show NAME --json` prints for each job."""
    names = [name for (name,) in world.store.execute("SELECT name FROM jobs ORDER BY id")]
    assert len(set(names)) == len(names)
    return {name: await world.job(name) for name in names}


async def facts_of(world, story):
    fields = ("id", "chat", "thread", "text", "markup", "pinned", "deleted")
    groups = sorted((world.home.data / "workspaces").iterdir())
    return {
        "now": world.clock.now(),
        "workspaces": ["work", "letters", *(str(g.relative_to(story.folder)) for g in groups)],
        "messages": [{name: getattr(m, name) for name in fields} for m in world.telegram.messages],
        "cards": story.cards,
        "trigger that is off": world.store.triggers.listening("task_create", 1)[0].id,
        "jobs": await jobs_of(world),
        "spend": await world.data("spend"),
        "grants": await world.data("grants"),
        "history": await world.data("history", "--chat", f"telegram:{OWNER}"),
    }


async def make(folder):
    world, pages, mirror = World(folder), Pages(folder / "pages"), Pages(folder / "pages")
    for name, text in FILES.items():
        put(folder / name, text)
    async with world.telegram, world.model, pages, mirror:
        for user in (User(folder, name) for name in USERS):
            user.folder.mkdir()
            set_up(user, world)
            await install_and_pair(user, world.telegram)
        declare_loops(world.home.config_file)

        story = Story(world, pages, mirror)
        await world.start(story.script, **SETTINGS)
        await story.play()
        facts = await facts_of(world, story)
        await world.stop()
        files = archive.read_files(folder)

        # What the release itself does next is what a later version is compared with.
        world.telegram.refusing.clear()
        await world.start()
        await world.wait(40 * MINUTE)
        facts["jobs 40 minutes later"] = await jobs_of(world)
        await world.stop()

    servers = {"telegram": world.telegram, "model": world.model, "pages": pages, "mirror": mirror}
    archive.pack(files, facts, folder, archive.places(folder, **servers))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(make(Path(temporary).resolve()))
