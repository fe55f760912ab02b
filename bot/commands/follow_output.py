"""Prints, in a shell, what a command has set going: its cards, its run, or its goal."""

from collections.abc import AsyncIterator

from bot.chat import Output
from bot.commands.forms import Result
from bot.delivery.enqueue import render
from bot.engine.engine import Engine
from bot.engine.questions import ways_in_a_shell
from bot.jobs import cards
from bot.jobs.goal.run import DONE
from bot.markup import plain
from bot.store.outbox import OutboxItem

UNFINISHED = 1  # the exit status
OUTAGE_TRIES = 5  # after which a script is not kept waiting for the model


class Follower:
    """Made before the command runs, so that it knows which letters are new."""

    def __init__(self, engine: Engine, *, tty: bool) -> None:
        self._engine, self._desk, self._tty = engine, engine.desk, tty
        self._seen = self._desk.store.outbox.latest()
        self._progress = ""

    async def follow(
        self, result: Result, text: str, *, waits: bool = False, stops: bool = False
    ) -> AsyncIterator[Output]:
        """`stops` ends it at the first question, as if nobody could answer."""
        desk, goal = self._desk, result.job if waits else None
        run = result.run if result.run not in desk.followed else None
        desk.followed.update(filter(None, [run]))
        try:
            with desk.store.transaction():
                outputs = ([Output(text)] if text else []) + self._new(None, None)
            while True:
                with desk.store.transaction():
                    outputs += self._new(run, goal) if run or goal else []
                    if goal:
                        outputs += self._news_of(goal)
                    status = self._goal_status(goal) if goal else self._run_status(run, stops)
                for output in outputs:
                    yield output
                if status is not None:
                    yield Output(status=status)
                    return
                if not outputs:
                    await self._engine.changed()
                outputs = []
        finally:
            desk.followed.discard(run or 0)

    def _new(self, run: int | None, goal: int | None) -> list[Output]:
        """The letters since the last call: all of them, or those of a run or a goal."""
        store, outputs = self._desk.store, []
        thread = store.jobs.get(goal).thread if goal else None
        for item in store.outbox.after(self._seen):
            self._seen = item.id
            is_ours = item.run == run if run else thread in (None, item.thread)
            if is_ours and (output := self._shown(item)):
                outputs.append(output)
        return outputs

    def _shown(self, item: OutboxItem) -> Output | None:
        card = render(self._desk, item)
        if not (card and card.post.text):
            return None
        post, is_question = card.post, item.card.startswith("question:")
        run = self._desk.store.runs.find(item.run)
        is_answer = run and run.kind == "chat" and run.state == "done" and not item.card
        self._progress = post.text if item.card.startswith("job:") else self._progress
        text = post.text if is_answer and not item.needs_person else plain(post.text)
        if is_question and not self._tty:
            where = self._desk.store.chats.get(item.chat).address
            question = self._desk.store.questions.get(int(item.card.partition(":")[2]))
            return Output(
                f"{text}\n\nThis is waiting for an answer in {where}.{ways_in_a_shell(question)}"
            )
        is_trouble = item.needs_person and post.text.startswith("⚠️")
        return Output(text, is_trouble, post.buttons if is_question else ())

    def _news_of(self, goal: int) -> list[Output]:
        job = self._desk.store.jobs.get(goal)
        card = cards.view(self._desk, self._desk.store.chats.get(job.chat), str(goal))
        heading = card.post.text.partition("\n")[0] if card else ""
        if not card or job.why == DONE or self._progress.startswith(heading):
            return []
        self._progress = card.post.text
        news = job.why if job.state != "active" else job.progress.latest
        return [Output(f"{plain(heading)}\n{news}".strip())]

    def _goal_status(self, goal: int) -> int | None:
        job = self._desk.store.jobs.get(goal)
        return None if job.state == "active" else 0 if job.why == DONE else UNFINISHED

    def _run_status(self, number: int | None, stops: bool) -> int | None:
        if not (run := self._desk.store.runs.find(number)):
            return 0
        if run.ended is not None:
            return 0 if run.state == "done" else UNFINISHED
        if run.waits_for == "person":
            has_buttons = any(q.choices for q in self._desk.store.questions.open_of_run(run.id))
            return None if self._tty and has_buttons and not stops else UNFINISHED
        is_stuck = run.waits_for in ("cap", "budget") or (
            run.outages >= OUTAGE_TRIES and not self._tty
        )
        return UNFINISHED if is_stuck else None
