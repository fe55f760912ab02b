"""/status: shows what is waiting, running and spent, once or on a pinned board."""

from typing import Any

from bot.chat import Button, Post
from bot.chat_settings import is_remote
from bot.commands.records import Args, Caller, Result
from bot.config import Config
from bot.delivery.cards import Card
from bot.delivery.enqueue import show_card
from bot.jobs import cards
from bot.markup import bold, code, dollars, escape, plain, shorten
from bot.store import CardKind, Chat, Job, Question, Store
from scheduler import day_of

SHOWN = 8  # of each sort of job, of questions and of unreachable chats


def _jobs(store: Store, scope: int | None) -> list[Job]:
    """Return the goals, then the running jobs, then the next due, then the other loops."""
    numbers = [job.id for job in store.jobs.live(scope, "goal", SHOWN)]
    numbers += [run.job for run in store.runs.running_in(scope, SHOWN) if run.job]
    upcoming = (store.jobs.get(trigger.job) for trigger in store.triggers.upcoming(scope, SHOWN))
    numbers += [job.loop or job.id for job in upcoming]  # a timer shows as its loop
    numbers += [job.id for job in store.jobs.live(scope, "loop", SHOWN)]
    return [store.jobs.get(number) for number in list(dict.fromkeys(numbers))[: SHOWN + 4]]


def _summary(question: Question) -> str:
    """Return the question's heading, with the text below it if the heading ends in a colon."""
    heading, _, rest = plain(question.text).partition("\n")
    return shorten(f"{heading} {rest}" if heading.endswith(":") else heading, 110)


def _status(
    store: Store, config: Config, scope: int | None, *, is_board: bool, is_running: bool
) -> tuple[Post, dict[str, Any]]:
    jobs = _jobs(store, scope)
    if is_board:
        jobs.sort(key=lambda job: job.id)
    waiting = [_summary(q) for q in store.questions.waiting(scope, SHOWN)]
    problems = [] if is_running else ["keepat is not running, so nothing happens by itself."]
    problems += ["Background work is paused until /resume."] if store.paused else []
    if store.runs.waiting_for("cap", scope, 1):
        waiting.append("Work is held at a spending cap: /spend")
    if scope is None:
        lost = (chat for chat in store.chats.unreachable(SHOWN) if is_remote(config, chat))
        problems += [f"Cannot post to {chat.address}: {chat.unreachable}" for chat in lost]
        errors = (
            store.get_setting(f"trouble:{name}")
            for name in (*config.platforms, "webhooks", "config")
        )
        problems += filter(None, errors)
    today = store.spend.total(day_of(store.now, config.timezone), scope)
    addresses = {job.chat: code(store.chats.get(job.chat).address) for job in jobs}
    marks = {chat: f"• {name}" if len(addresses) > 1 else "•" for chat, name in addresses.items()}
    lines, infos = cards.listing(store, config, jobs, with_next=not is_board)
    listed = [f"{marks[job.chat]} {line}" for job, line in zip(jobs, lines, strict=True)]
    if store.jobs.has_more_live(scope, len(jobs)):
        listed.append("The rest are under /tasks and /loops.")
    commands = [each.command for each in store.processes.in_chat(scope)]
    running = [f"• {code(shorten(command, 80))}" for command in commands[:SHOWN]]
    sections = (
        [f"⚠️ {escape(problem)}" for problem in problems],
        [bold("Waiting for you"), *map(escape, waiting or ["Nothing."])],
        [bold("Jobs"), *(listed or ["None. /help shows how to start one."])],
        running and [bold("Background processes"), *running],
        [escape(f"Today: {dollars(today.usd)} · {today.tokens:,} tokens")],
    )
    buttons = [Button("Answer", "/waiting")] if waiting else []
    buttons += [Button(job.name, f"/job show {job.ref}") for job in jobs]
    data = {
        "running": is_running,
        "paused": store.paused,
        "troubles": problems,
        "waiting": waiting,
        "jobs": infos,
        "processes": commands,
        "today": today,
    }
    return Post("\n\n".join("\n".join(lines) for lines in sections if lines), tuple(buttons)), data


def status(caller: Caller, args: Args) -> Result:
    store, config, is_running = caller.store, caller.config, caller.bot_is_running
    post, data = _status(store, config, caller.scope, is_board=False, is_running=is_running)
    return Result(post.text, data, post.buttons)


def pin(caller: Caller, args: Args) -> Result:
    show_card(caller.store, caller.chat.id, CardKind.BOARD, caller.scope or 0, pin=True)
    return Result()


def board_card(store: Store, config: Config, _: Chat, scope: int, *, is_running: bool) -> Card:
    return Card(_status(store, config, scope or None, is_board=True, is_running=is_running)[0])
