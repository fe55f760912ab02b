"""Prints, in a shell, what a command has started: its cards, its run, or its goal."""

from collections.abc import AsyncIterator

from bot.chat import Output
from bot.commands.records import Result
from bot.config import Config
from bot.engine.engine import Engine
from bot.engine.question_cards import cli_choices
from bot.jobs.goal.card import card_text
from bot.markup import plain
from bot.store import CardKind, Ending, Job, OutboxItem, PostKind

EXIT_UNFINISHED = 1
OUTAGE_TRIES = 5  # after this many, a script stops waiting for an unreachable model


class Follower:
    """Create it before the command runs, so that it knows which outbox items are new."""

    def __init__(self, engine: Engine, config: Config, *, tty: bool) -> None:
        self._engine, self._store, self._config, self._tty = engine, engine.store, config, tty
        self._seen = self._store.outbox.latest()
        self._goal_card = ""  # as it was last printed

    async def follow(
        self, result: Result, text: str, *, wait: bool = False, until_question: bool = False
    ) -> AsyncIterator[Output]:
        """`wait` follows the goal instead of the run. `until_question` ends at any question."""
        store, goal = self._store, result.job if wait else None
        run = result.run if result.run not in store.outbox.followed else None
        shown = run  # or the run that has taken its message over
        store.outbox.followed.update(filter(None, [run]))
        try:
            with store.transaction():
                outputs = ([Output(text)] if text else []) + self._new_posts(None, None)
            while True:
                with store.transaction():
                    job = store.jobs.find(goal)
                    if (followed := store.runs.find(shown)) and followed.joined:
                        shown = followed.joined
                    outputs += self._new_posts(shown, job) if run or job else []
                    outputs += self._goal_progress(job) if job else []
                    status = _goal_status(job) if job else self._run_status(shown, until_question)
                if outputs or status is not None:
                    await store.synced()
                for output in outputs:
                    yield output
                if status is not None:
                    yield Output(status=status)
                    return
                if not outputs:
                    await self._engine.changed()
                outputs = []
        finally:
            store.outbox.followed.discard(run or 0)

    def _new_posts(self, run: int | None, goal: Job | None) -> list[Output]:
        """The posts since the last call: all of them, or those of a run or a goal."""
        outputs = []
        for item in self._store.outbox.after(self._seen):
            self._seen = item.id
            is_ours = item.run == run if run else not goal or goal.thread == item.thread
            if is_ours and (output := self._output(item)):
                outputs.append(output)
        return outputs

    def _output(self, item: OutboxItem) -> Output | None:
        store, card = self._store, self._engine.sender.renderer.render(item)
        if not (card and card.post.text):
            return None
        post, run = card.post, store.runs.find(item.run)
        is_question = item.card is CardKind.QUESTION
        is_answer = run and run.kind == "chat" and run.state == "done" and not item.card
        self._goal_card = post.text if item.card is CardKind.JOB else self._goal_card
        text = post.text if is_answer and not item.needs_person else plain(post.text)
        if is_question and not self._tty:
            where = store.chats.get(item.chat).address
            how = cli_choices(store.questions.get(item.subject))
            return Output(f"{text}\n\nThis is waiting for an answer in {where}.{how}")
        return Output(text, item.kind is PostKind.WARNING, post.buttons if is_question else ())

    def _goal_progress(self, goal: Job) -> list[Output]:
        text = card_text(self._store, self._config, goal)
        heading = text.partition("\n")[0]
        if goal.ending is Ending.DONE or self._goal_card.startswith(heading):
            return []
        self._goal_card = text
        latest = goal.why if goal.state != "active" else goal.progress.latest
        return [Output(f"{plain(heading)}\n{latest}".strip())]

    def _run_status(self, number: int | None, until_question: bool) -> int | None:
        if not (run := self._store.runs.find(number)):
            return 0
        if run.ended is not None:
            return 0 if run.state == "done" else EXIT_UNFINISHED
        if run.waits_for == "person":
            has_buttons = any(q.choices for q in self._store.questions.open_of_run(run.id))
            return None if self._tty and has_buttons and not until_question else EXIT_UNFINISHED
        is_outage = run.outages >= OUTAGE_TRIES and not self._tty
        return (
            EXIT_UNFINISHED if is_outage or run.waits_for in ("cap", "budget", "change") else None
        )


def _goal_status(goal: Job) -> int | None:
    return None if goal.state == "active" else 0 if goal.ending is Ending.DONE else EXIT_UNFINISHED
