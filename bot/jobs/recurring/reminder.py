"""Reminders, which post their text and need no model."""

from bot.agent.steps import Finish, Step
from bot.engine import questions
from bot.engine.context import RunContext
from bot.jobs.options import SCHEDULE
from bot.jobs.recurring.run import RecurringRun, add_to_chat_history
from bot.jobs.recurring.settings import RecurringSettings
from bot.markup import bold, escape
from bot.store import Choice, Invocation, Priority, Question
from scheduler import Once

SNOOZE = "10m"


class ReminderSettings(RecurringSettings, kw_only=True, tag="reminder"):
    catch_up: bool = True

    label = "reminder"
    run_kind = "remind"
    options = ("name", *SCHEDULE, "tz", "max-runs", "until", "active", "jitter", "catch-up")
    priority = Priority.INSTANT
    has_authority = False


class ReminderRun(RecurringRun):
    def step(self, ctx: RunContext) -> Step:
        return Finish("reminded", lambda: _remind(ctx))


def _remind(ctx: RunContext) -> None:
    job = ctx.job
    again = Invocation(f"/remind in {SNOOZE}", {"prompt": [job.prompt]})
    snooze = Choice(f"Snooze {SNOOZE}", again)
    stop = Choice("Stop repeating", Invocation(f"/job cancel {job.ref}"))
    choices = (snooze,) if isinstance(ctx.store.triggers.schedule(job), Once) else (snooze, stop)
    text = f"⏰ {bold('Reminder')}\n{escape(job.prompt)}"
    # The card has no `job`, because Snooze must still work after the job ends.
    card = Question(kind="offer", chat=job.chat, text=text, choices=choices)
    card.asked_of = job.origin.who  # so that it pings them in a group
    questions.put(ctx.store, card, loud=True, needs_person=True)
    ctx.store.threads.expose(ctx.thread, job.origin.exposure)  # the agent may have written it
    add_to_chat_history(ctx, f"Reminder: {job.prompt}")
