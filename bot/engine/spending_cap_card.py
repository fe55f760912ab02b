"""The card that says that work is held at a spending cap."""

import math

from bot.chat import Button, Post
from bot.config import Config
from bot.delivery.cards import Card
from bot.engine.budget import amount, reached
from bot.markup import bold, escape
from bot.store import Chat, Store


def held_card(store: Store, config: Config, chat: Chat, _: int) -> Card:
    runs = store.runs.waiting_for("cap", chat.id, 8)
    jobs = [store.jobs.find(run.job) for run in runs]
    caps = [cap for job in jobs if (cap := reached(store, config, job))]
    if not caps:
        return Card(Post("No work is held at a spending cap any more."), live=False)
    cap = caps[0]
    period, when = ("monthly", "next month") if cap.cap == "monthly" else ("daily", "at midnight")
    is_early = cap.spent + 1e-9 < cap.limit
    share = " Goals stop short of it, to leave room for the rest." if is_early else ""
    names = ", ".join(dict.fromkeys(job.name if job else "the conversation" for job in jobs))
    raised = math.ceil(max(cap.limit * 2, cap.spent * 1.5, 1))
    text = (
        f"⏸ {bold(f'Held at the {period} cap')}: {amount(cap.cap, cap.spent)} spent of "
        f"{amount(cap.cap, cap.limit)}.{share}\nWaiting: {escape(names)}. It goes on {when}."
    )
    button = Button(f"Raise to {amount(cap.cap, raised)}", f"/spend {cap.cap} {raised}")
    return Card(Post(text, (button,)))
