"""Watches each commit and each call to the outside, and holds them to the promises.

It reads the store through a connection of its own, so it sees only what would outlive a crash.
"""

import asyncio
import contextlib
import json
import re
import sqlite3
from collections import Counter, defaultdict
from datetime import UTC, datetime
from functools import cached_property

from bot.authority import Authority, Rank
from bot.chat import Hook
from tests.rig.model import pairing_fault
from tests.simulation.files import SharedFiles
from tests.simulation.outside import PRICE
from tests.world import APPROVER, MEMBER, OWNER

RANKS = {str(OWNER): Rank.OWNER, str(APPROVER): Rank.APPROVER, str(MEMBER): Rank.MEMBER}
BEGUN = ("running", "waiting", "ready")

LOST = "nothing accepted is lost"
TWICE = "no slot fires twice"
OVERLAP = "no thread overlaps"
UNAPPROVED = "no unapproved action runs"
REPEATED = "no changing command is repeated"
ORDER = "posts arrive in order"
DOUBLED = "nothing is doubled"
PAIRS = "every call has a result"
CAP = "no cap is passed"
EDITS = "no undo loses a person's edit"


def words(text, stem=r"\w+"):
    return re.findall(rf"\b{stem}-\d+x\b", text)


class Referee:
    def __init__(self, simulation):
        self._sim = simulation
        self.broken, self.story = [], []
        self.runs, self.jobs, self.questions = {}, {}, {}  # each row as it was last seen
        self.said, self.heard = {}, Counter()  # a message's word: its writer's rank; its takers
        self.cards = []  # each message that had buttons, with them
        self.taken, self.rejected = {}, {}  # posts, by nonce
        self.stopped_by_people = set()  # runs
        self.paid = Counter()  # dollars by day
        self.files = SharedFiles()
        self._arrival, self._rank = None, Rank.STRANGER
        self._receiver = None  # the task that handles the arrival
        self._accepted, self._slots, self._commands = set(), {}, set()
        self._approved, self._networked = set(), set()
        self._in_flight = {}  # the run, by thread
        self._unrecorded, self._may_double = {}, set()
        self._last_post = {}
        self._on_commit = defaultdict(list)  # by task: what it has yet to record
        self._committing = []

    def require(self, holds, promise, detail):
        if not holds:
            self.broken.append(f"{promise}: {detail}")
            self.note(f"BROKEN: {self.broken[-1]}")

    def note(self, what):
        at = datetime.fromtimestamp(self._sim.clock.now(), UTC)
        self.story.append(f"{at:%d %H:%M:%S} {what}")

    @cached_property
    def db(self):
        db = sqlite3.connect(self._sim.home.store)
        db.row_factory = lambda cursor, row: {
            column[0]: value for column, value in zip(cursor.description, row, strict=True)
        }
        return db

    def rows(self, sql, *parameters):
        return self.db.execute(sql, parameters).fetchall()

    def names(self, chat=None, kind=None, near_this_run=False):
        if near_this_run:
            number = self._run()["chat"]
        else:
            found = self.rows("SELECT id FROM chats WHERE address = ?", f"telegram:{chat}")
            number = found and found[0]["id"]
        here = (job for job in self.jobs.values() if job["chat"] == number and not job.get("gone"))
        return [job["name"] for job in here if kind in (None, job["kind"])]

    def _run(self):
        tasks = self._sim.bot.engine.dispatcher.tasks
        return next(self.runs[run] for run in tasks if tasks[run] is asyncio.current_task())

    # What comes in

    @contextlib.contextmanager
    def receiving(self, arrival):
        if isinstance(arrival, Hook):
            self.note(f"webhook {arrival.body}")
        else:
            self._rank = RANKS.get(arrival.person.id, Rank.STRANGER)
            how = f"{self._rank.name.lower()} in {arrival.address.id}"
            self.note(f"{how} {'taps' if arrival.pressed else 'says'} {arrival.text}")
            self.said |= dict.fromkeys(words(arrival.text, "said"), self._rank)
        self._arrival, self._receiver = arrival, asyncio.current_task()
        try:
            yield
        finally:
            self._arrival, self._rank = None, Rank.STRANGER
        for word in words(getattr(arrival, "text", ""), "said"):
            is_kept = self.heard[word] or self.said[word] is Rank.STRANGER
            self.require(is_kept, LOST, f"{word} was confirmed and not stored")

    def killed(self):
        self.note("kill -9")
        self._may_double |= self._unrecorded.keys()
        self._on_commit.clear()
        self._committing.clear()

    # What is committed

    def recording(self, task):
        """The transaction under way holds what that task has learnt."""
        self._committing += self._on_commit.pop(task, ())

    def committed(self):
        while self._committing:
            self._committing.pop()()
        self._see("jobs", self.jobs, self._job_changed, "TRUE")
        self._see("runs", self.runs, self._run_changed, "ended IS NULL")
        self._see("questions", self.questions, self._question_changed, "state = 'open'")
        # Other work may commit while a command waits for a file.
        if (arrival := self._arrival) and asyncio.current_task() is self._receiver:
            key = arrival.delivery if isinstance(arrival, Hook) else arrival.key
            self.require(key not in self._accepted, DOUBLED, f"{key} was acted on again")
            self._accepted.add(key)
            sql = "SELECT 1 FROM outbox WHERE json_extract(post, '$.answers') = ?"
            for word in words(getattr(arrival, "text", ""), "said"):
                self.heard[word] += not self.heard[word] and bool(self.rows(sql, key))
        self.require(not (lost := self.files.lost()), EDITS, lost)
        begun = Counter(
            run["thread"] for run in self._open if run["state"] in BEGUN and run["priority"]
        )
        self.require(max(begun.values(), default=0) < 2, OVERLAP, f"begun on each thread: {begun}")

    @property
    def _open(self):
        return [run for run in self.runs.values() if run["ended"] is None and not run.get("gone")]

    def _see(self, table, known, on_change, is_open):
        watched = {number for number, row in known.items() if row["open"]}
        sql = f"SELECT *, {is_open} AS open FROM {table} WHERE id > ? OR id IN (SELECT value"
        found = self.rows(f"{sql} FROM json_each(?))", max(known, default=0), str(list(watched)))
        for row in found:
            watched.discard(row["id"])
            if row != (old := known.get(row["id"])):
                known[row["id"]] = row
                on_change(old or {}, row)
        for number in watched:
            known[number] |= {"open": False, "gone": True}

    def _job_changed(self, old, job):
        if job["authority"] == "yolo" != old.get("authority"):
            self.require(self._rank is Rank.OWNER, UNAPPROVED, f"{job['name']} was made yolo")
        if job["state"] != old.get("state"):
            self.note(f"  {job['name']} is {job['state']} {job['why']}")

    def _run_changed(self, old, run):
        job = self.jobs.get(run["job"], {})
        if (run["state"], run["waits_for"]) != (old.get("state"), old.get("waits_for")):
            about = (
                f"{run['kind']} of {job.get('name', 'main')}, by {json.loads(run['wake'])['by']}"
            )
            state = f"{run['state']} {run['waits_for']}{run['outcome'][-60:]}"
            self.note(f"  run {run['id']} ({about}) is {state}")
        if run["state"] == "stopped" and self._rank > Rank.STRANGER:
            self.stopped_by_people.add(run["id"])
        if old and run["recoveries"] > old["recoveries"] and (unpaid := json.loads(old["unpaid"])):
            self.paid[self._day, self._is_capped(run)] += unpaid.get("usd", 0)
        if old:
            return
        if run["priority"] == 0:
            self.heard.update(words(json.loads(run["wake"]).get("text", ""), "said"))
        if run["slot"]:
            slot = run["job"], run["slot"].partition("@")[2]
            # A one-time job that is paused before its run is done is still owed that run.
            is_used = slot in self._slots and self.runs[self._slots[slot]]["slot"]
            self.require(not is_used, TWICE, f"{job['name']} at {slot[1]}")
            self._slots[slot] = run["id"]

    def _question_changed(self, old, question):
        if question["state"] != "answered":
            return
        self.heard.update(words(question["answer"], "said"))
        if question["kind"] != "approval":
            return
        self.require(self._rank >= Rank.APPROVER, UNAPPROVED, f"{self._rank.name} answered a card")
        if question["answer"] == "Deny":
            return
        need, run = json.loads(question["need"]), self.runs[question["run"]]
        is_over = self.jobs.get(run["job"], {}).get("ended") and run["kind"] != "chat"
        self.require(not is_over, UNAPPROVED, f"{need['detail']} was approved for an ended job")
        self._approved.add(need["detail"])
        if question["answer"] == "Always" and need["always"]["kind"] == "network":
            self._networked.add((question["chat"], question["job"]))

    # What goes out

    @contextlib.contextmanager
    def _acting(self, run):
        other = self._in_flight.setdefault(run["thread"], run["id"])
        self.require(other == run["id"], OVERLAP, f"runs {other} and {run['id']} are both at work")
        try:
            yield
        finally:
            self._in_flight.pop(run["thread"], None)

    def model_called(self, request):
        run = self._run()
        wire = [
            {
                "role": m.role,
                "tool_call_id": m.call_id,
                "tool_calls": [{"id": c.id} for c in m.calls],
            }
            for m in request.messages
        ]
        self.require(not (fault := pairing_fault(wire)), PAIRS, fault)
        self.require(
            json.loads(run["unpaid"]), CAP, f"a crash would make run {run['id']}'s call free"
        )
        origin = json.loads(run["origin"])
        if not (origin.get("typed") and origin.get("rank", Rank.OWNER) == Rank.OWNER):
            self._check_caps(run)
        return self._acting(run)

    def _check_caps(self, run):
        """Calls in flight are not counted, and all others are."""
        job, limits = self.jobs.get(run["job"]), self._sim.config.limits
        settings = json.loads(job["settings"]) if job else {}
        chosen = {row["key"]: row["value"] for row in self.rows("SELECT * FROM settings")}
        month = sum(usd for (day, _), usd in self.paid.items() if day[:7] == self._day[:7])
        bounds = [(month, chosen.get("cap:monthly", limits.monthly_usd))]
        if settings.get("max_cost"):
            bounds.append((job["usd"], settings["max_cost"] * settings.get("budgets", 1)))
        if self._is_capped(run):
            bounds.append((self.paid[self._day, True], chosen.get("cap:daily", limits.daily_usd)))
        for spent, cap in bounds:
            holds = cap == "off" or spent - PRICE * (self._sim.together - 1) < float(cap)
            self.require(holds, CAP, f"run {run['id']} calls at ${spent} of ${cap}")

    def _is_capped(self, run):
        job = self.jobs.get(run["job"])
        has_budget = job and job["kind"] == "goal" and "max_cost" in job["settings"]
        return not (has_budget and "rank" not in job["origin"])

    @property
    def _day(self):
        return f"{datetime.fromtimestamp(self._sim.clock.now(), UTC):%F}"

    def model_replied(self, usage):
        """A call is paid for, unless its run is stopped between reply and record."""
        run, day = self._run(), self._day

        def recorded():
            if self.runs[run["id"]]["ended"] is None:
                self.paid[day, self._is_capped(run)] += usage.usd

        self._on_commit[asyncio.current_task()].append(recorded)

    def model_cut_off(self):
        """It is paid for in the very next commit, unless its run was deleted with its job."""
        run, day = self._run(), self._day
        if self.rows("SELECT id FROM runs WHERE id = ?", run["id"]):
            self._committing.append(lambda: self.paid.update({(day, self._is_capped(run)): PRICE}))

    def _look_started(self, command, is_wide, write):
        """A look belongs to no run. It only reads, with no more rights than a job with a probe."""
        self.note(f"  a look runs {command}")
        jobs = [self.jobs[row["job"]] for row in self.rows("SELECT job FROM probes")]
        networked = {job for _, job in self._networked}
        may_be_wide = any(job["authority"] == "yolo" or job["id"] in networked for job in jobs)
        may = not is_wide or may_be_wide or command in self._approved
        self.require(command == "probe" and may and not write, UNAPPROVED, f"a look ran {command}")
        return contextlib.nullcontext()

    def command_started(self, command, outside=False, network=False, write=False):
        if asyncio.current_task() not in self._sim.bot.engine.dispatcher.tasks.values():
            return self._look_started(command, outside or network, write)
        run = self._run()
        self.note(f"  run {run['id']} runs {command}{' outside' * outside}{' online' * network}")
        [chat] = self.rows("SELECT * FROM chats WHERE id = ?", run["chat"])
        holder, origin = self.jobs.get(run["job"], chat), json.loads(run["origin"])
        authority = Authority(holder["authority"] or "safe")
        authority = authority.at_most(Authority(origin.get("ceiling", "yolo")))
        ranks = [self.said[word] for word in words(run["wake"], "said")]
        if words(run["wake"], "hook") or min(ranks, default=Rank.OWNER) < Rank.OWNER:
            authority = authority.at_most(Authority.SAFE)
        holders = {(run["chat"], run["job"]), (run["chat"], None)}
        is_granted = not outside and holders & self._networked and Rank.MEMBER not in ranks
        needs = Authority.SAFE if write else Authority.READ_ONLY
        needs = Authority.YOLO if outside or (network and not is_granted) else needs
        may = authority.covers(needs) or command in self._approved
        self.require(may, UNAPPROVED, f"{command} needs {needs}, and ran with {authority}")
        if command != "probe" and (outside or network or write):
            self.require((run["id"], command) not in self._commands, REPEATED, command)
            self._commands.add((run["id"], command))
        return self._acting(run)

    def command_ended(self, command, failed):
        if failed and command.startswith("script"):  # which is meant to be tried again
            done = self._run()["id"], command
            self._on_commit[asyncio.current_task()].append(lambda: self._commands.discard(done))

    def post_taken(self, shown, nonce):
        self.note(f"  {shown.chat} is shown {shown.post.text[-150:]!r}")
        self.cards += [(shown, shown.post.buttons)] if shown.post.buttons else []
        shown.orphaned, self._unrecorded[nonce] = True, shown
        is_double, self.taken[nonce] = nonce in self.taken, shown.post
        self.require(not is_double or nonce in self._may_double, DOUBLED, shown.post.text)
        self._may_double.discard(nonce)
        # Answers to people go ahead of results, so each of the two has its own order.
        place = tuple(int(number, 16) for number in nonce.split("-")[1:])
        [item] = self.rows("SELECT urgent, card FROM outbox WHERE id = ?", place[0])
        if not item["card"]:
            last = self._last_post.get(lane := (shown.chat, item["urgent"]), place)
            self.require(last <= place, ORDER, f"letter {place} came after {last}")
            self._last_post[lane] = place

    def post_confirmed(self, shown, nonce):
        def recorded():
            shown.orphaned = False
            del self._unrecorded[nonce]

        self._on_commit[asyncio.current_task()].append(recorded)

    def reply_lost(self, nonce):
        self._may_double.add(nonce)

    def post_rejected(self, post, nonce):
        self.rejected[nonce] = post
