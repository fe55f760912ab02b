"""/loop: starting loops, giving them timers, and talking to them."""

import msgspec

from bot.authority import Authority
from bot.chat import ThreadView
from bot.chat_settings import model_of, zone_of
from bot.commands import job_options, jobs, values
from bot.commands.confirm import choose
from bot.commands.forms import ASKING, Args, Caller, Result
from bot.commands.lookup import live_job, live_job_of, page_of, select
from bot.commands.tasks import ask_when, started
from bot.errors import Refusal
from bot.jobs import cards, on_schedule
from bot.jobs.creation import create
from bot.jobs.describe import activity_of
from bot.jobs.inner.loops import add_timer
from bot.jobs.prompted.settings import AUTO_START, LoopSettings
from bot.jobs.recurring.card import timetable
from bot.jobs.recurring.timer import TimerSettings
from bot.markup import bold, code, dollars, escape, shorten
from bot.models.messages import Usage
from bot.store import MAIN, Chat, Job, Store
from scheduler import Every, Schedule, runs_per_day

EXAMPLE = "/loop 10m check whether the deploy finished and tell me"
TYPICAL_RUN = Usage(input=6000, output=300)  # two calls, with a tool's output between them
THREADS_SHOWN = 30
_AUTHORITIES = {
    "Read only": Authority.READ_ONLY,
    "Safe": Authority.SAFE,
    "Everything": Authority.YOLO,
}


def start(caller: Caller, args: Args) -> Result:
    if (
        not (args.schedule or args.options.keys() - {"chat", "json"})
        and len(args.text.split()) <= 1
    ):
        return _talk_to(caller, args.text) if args.text else listing(caller, args)
    settings = LoopSettings(auto=args.schedule == "auto")
    job_options.configure(caller, args, settings)
    zone = zone_of(caller.config, settings)
    schedule = AUTO_START if settings.auto else values.schedule(args, caller.store.now, zone)
    if not schedule or not args.text:
        missing = "a prompt" if schedule else "a schedule before its prompt"
        raise Refusal(f"A loop needs {missing}.", EXAMPLE)
    settings.check_schedule(schedule)
    job_options.require_model(caller)
    if "authority" not in args:
        return _ask_authority(caller, args, schedule, settings)
    authority, name = job_options.authority(caller, args, Authority.READ_ONLY), args.value("name")
    job = create(
        caller.store,
        caller.config,
        caller.chat,
        caller.origin,
        args.text,
        authority,
        settings,
        name=name,
        schedule=schedule,
    )
    result = started(caller, args, job, _timetable(caller, schedule, settings))
    if isinstance(schedule, Every):
        on_schedule.start(caller.store, job, schedule)
    return result


def _timetable(caller: Caller, schedule: Schedule, settings: LoopSettings) -> str:
    zone = zone_of(caller.config, settings)
    if settings.auto:
        return f"Runs now, then picks each wait itself, from 1m to 1d ({zone})."
    return timetable(
        caller.store, caller.config, schedule, settings, at_once=isinstance(schedule, Every)
    )


def _ask_authority(
    caller: Caller, args: Args, schedule: Schedule, settings: LoopSettings
) -> Result:
    with caller.store.rehearsal():
        caller.execute(caller, args.again(authority=Authority.READ_ONLY))
    hint = "" if caller.can_ask else "\nTo start it at once, add --authority safe."
    runs = runs_per_day(schedule, caller.store.now)
    price = caller.models.price(
        caller.models.choose(model_of(caller.config, caller.chat, settings)), TYPICAL_RUN
    )
    tokens = f"{runs * TYPICAL_RUN.tokens:,.0f} tokens"
    cost = (
        f"about {tokens} a day (no price is known yet)"
        if price is None
        else f"about {dollars(price * runs)} a day"
    )
    times = _timetable(caller, schedule, settings)
    forecast = escape(f"{times}\nEstimated cost: {cost}; less once it pins a probe.")
    text = (
        f"{bold('New loop')}: {escape(shorten(args.text, 300))}\n"
        f"{forecast}\n\n"
        "What may its runs do without asking?\n"
        "• Read only: read files and public pages\n"
        "• Safe: also write in the workspace\n"
        "• Everything: all that you can, with no sandbox"
        f"{hint}"
    )
    choices = {label: args.again(authority=level) for label, level in _AUTHORITIES.items()}
    return msgspec.structs.replace(choose(caller, text, choices), preview=forecast)


def threads(store: Store, chat: Chat, limit: int = THREADS_SHOWN) -> list[ThreadView]:
    """A terminal asks after each change, so the rows of idle loops are not decoded."""

    def view(name: str, thread: int, job: Job | None, at: float | None) -> ThreadView:
        state = activity_of(store.runs.open_in(thread), job)
        return ThreadView(name, "off" if state == "ended" else state, at)

    views = [view(MAIN, store.threads.of_chat(chat.id).id, None, None)]
    for number, name, at, is_idle in store.jobs.loop_summaries(chat.id, limit):
        if is_idle:
            views.append(ThreadView(name, "idle", at))
        elif job := store.jobs.readable(number):
            views.append(view(name, job.thread, job, at))
    return views


def listing(caller: Caller, args: Args) -> Result:
    store, chat = caller.store, caller.chat
    jobs, pages = page_of(args, lambda *page: store.jobs.live(chat.id, "loop", *page))
    lines = {MAIN: f"{bold(MAIN)} · {threads(store, chat, 0)[0].state}"}
    listed, data = cards.listing(store, caller.config, jobs)
    lines |= {job.name: line for job, line in zip(jobs, listed, strict=True)}
    shown = [f"{'▸' if name == caller.thread.name else '•'} {line}" for name, line in lines.items()]
    hint = [] if jobs else [f"No loops yet. Start one:\n{code(EXAMPLE)}"]
    return Result("\n".join([*shown, *hint]), data, pages=pages)


def chat_with(caller: Caller, args: Args) -> Result:
    return _talk_to(caller, args.words.get("JOB", MAIN))


def _talk_to(caller: Caller, name: str) -> Result:
    if name.lower() == MAIN:
        select(caller, None)
        return Result(f"You are talking to {bold(MAIN)}.", {"thread": MAIN})
    job = live_job(caller, name, "loop")
    if job.chat != caller.chat.id:
        raise Refusal(f"{job.name} belongs to another chat.", f"/loop send {job.name} MESSAGE")
    caller.require_job(job)
    select(caller, job)
    return Result(f"You are talking to {bold(job.name)}. /main goes back.", {"thread": job.name})


def send(caller: Caller, args: Args) -> Result:
    return jobs.run_job(caller, live_job_of(caller, args), args.text)


def schedule(caller: Caller, args: Args) -> Result:
    store, loop, settings = caller.store, live_job_of(caller, args), TimerSettings(catch_up=True)
    caller.require_job(loop)
    job_options.configure(caller, args, settings)
    zone, example = (
        zone_of(caller.config, settings),
        f"/loop schedule {loop.name} daily 09:00 MESSAGE",
    )
    if not (when := values.schedule(args, store.now, zone)):
        if args.text:
            raise Refusal("A timer needs a schedule before its message.", example)
        return ask_when(caller, args, example)
    if ASKING in args and "prompt" not in args and not args.text:
        question = f"What should {bold(loop.name)} be told each time?"
        return choose(
            caller, question, {"Its own goal": args.again(prompt="")}, args.again(prompt=None)
        )
    timer = add_timer(store, caller.config, caller.origin, loop, when, args.text, settings)
    return started(caller, args, timer, timetable(store, caller.config, when, settings))
