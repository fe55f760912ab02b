"""/loop: starts and lists loops, adds their timers, and selects the one to talk to."""

from msgspec.structs import replace

from bot.authority import Authority
from bot.chat import ThreadStatus
from bot.chat_settings import zone_of
from bot.commands import confirm, job_options, jobs, lookup, scheduling, tasks, values
from bot.commands.records import STEP, Args, Caller, Result
from bot.errors import Refusal
from bot.jobs import cards, describe, on_schedule
from bot.jobs.creation import create
from bot.jobs.inner.loops import add_timer
from bot.jobs.prompted.settings import AUTO_START, LoopSettings
from bot.jobs.recurring.card import timetable
from bot.jobs.recurring.timer import TimerSettings
from bot.markup import bold, code, dollars, escape, shorten
from bot.models.messages import Usage
from bot.store import MAIN, Chat, Job, Store
from scheduler import Schedule, Style, format_minute, runs_per_day

EXAMPLE = "/loop 10m check whether the deploy finished and tell me"
TYPICAL_RUN = Usage(input=6000, output=300)  # two calls, with a tool's output between them
THREADS_SHOWN = 30
_LEVELS = {"Read only": Authority.READ_ONLY, "Safe": Authority.SAFE, "Everything": Authority.YOLO}


def start(caller: Caller, args: Args) -> Result:
    has_options = args.schedule or args.options.keys() - {"chat", "json"}
    if not has_options and len(args.text.split()) <= 1:
        return _talk_to(caller, args.text) if args.text else listing(caller, args)
    if not args.text and caller.store.jobs.name_is_taken(caller.chat.id, args.schedule.lower()):
        return _talk_to(caller, args.schedule)  # a loop may be named "weekly"
    if asked := scheduling.settle(caller, args, Style(only_repeats=True)):
        return asked
    settings = LoopSettings(auto=args.schedule == "auto")
    job_options.configure(caller, args, settings)
    schedule = AUTO_START if settings.auto else values.schedule(caller, args, settings)
    if not schedule:
        return scheduling.missing(caller, args, EXAMPLE)
    if not args.text:
        raise Refusal("A loop needs a prompt.", EXAMPLE)
    settings.check_schedule(schedule)
    caller.require_model(args.value("worker"))
    if "authority" not in args:
        return _ask_authority(caller, args, schedule, settings)
    authority, name = job_options.authority(caller, args, Authority.READ_ONLY), args.value("name")
    job = create(*caller.job_context, args.text, authority, settings, name=name, schedule=schedule)
    result = tasks.finish_creation(caller, args, job, _timetable(caller, schedule, settings))
    if on_schedule.starts_at_once(schedule):
        on_schedule.start(caller.store, job, schedule)
    return result


def _timetable(caller: Caller, schedule: Schedule, settings: LoopSettings) -> str:
    zone = zone_of(caller.config, settings)
    if settings.auto:
        return f"Runs now, then picks each wait itself, from 1m to 1d ({zone})."
    at_once = on_schedule.starts_at_once(schedule)
    return timetable(caller.store, caller.config, schedule, settings, at_once=at_once)


def _ask_authority(caller: Caller, args: Args, repeat: Schedule, settings: LoopSettings) -> Result:
    caller.rehearse(args.with_options(authority=Authority.READ_ONLY))
    hint = "" if caller.is_interactive else "\nTo start it at once, add --authority safe."
    runs = runs_per_day(repeat)
    if (price := caller.runtime.models.price(caller.model(settings), TYPICAL_RUN)) is None:
        cost = f"about {runs * TYPICAL_RUN.tokens:,.0f} tokens a day (no price is known yet)"
    else:
        cost = f"about {dollars(price * runs)} a day"
    times = _timetable(caller, repeat, settings)
    if settings.until:
        zone = zone_of(caller.config, settings)
        times += f"\nStops at {format_minute(settings.until, zone, caller.store.now)}."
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
    choices = {label: args.with_options(authority=level) for label, level in _LEVELS.items()}
    return replace(confirm.choose(caller, text, choices), preview=forecast)


def threads(store: Store, chat: Chat, limit: int = THREADS_SHOWN) -> list[ThreadStatus]:
    """A terminal calls this after each change, so it avoids decoding the rows of idle loops."""

    def view(name: str, thread: int, job: Job | None, at: float | None) -> ThreadStatus:
        state = describe.activity_of(store.runs.open_in(thread), job)
        return ThreadStatus(name, "off" if state == "ended" else state, at)

    views = [view(MAIN, store.threads.of_chat(chat.id).id, None, None)]
    for number, name, at, is_idle in store.jobs.loop_summaries(chat.id, limit):
        if is_idle:
            views.append(ThreadStatus(name, "idle", at))
        elif job := store.jobs.readable(number):
            views.append(view(name, job.thread, job, at))
    return views


def listing(caller: Caller, args: Args) -> Result:
    store, chat = caller.store, caller.chat
    found, pages = lookup.page_of(args, store.jobs.live, chat.id, "loop")
    lines = {MAIN: f"{bold(MAIN)} · {threads(store, chat, 0)[0].state}"}
    listed, data = cards.listing(store, caller.config, found)
    lines |= {job.name: line for job, line in zip(found, listed, strict=True)}
    rows = [f"{'▸' if name == caller.thread.name else '•'} {line}" for name, line in lines.items()]
    hint = [] if found else [f"No loops yet. Start one:\n{code(EXAMPLE)}"]
    return Result("\n".join([*rows, *hint]), data, pages=pages)


def chat_with(caller: Caller, args: Args) -> Result:
    return _talk_to(caller, args.words.get("JOB", MAIN))


def _talk_to(caller: Caller, name: str) -> Result:
    if name.lower() == MAIN:
        lookup.select(caller, None)
        return Result(f"You are talking to {bold(MAIN)}.", {"thread": MAIN})
    job = lookup.loop_in_chat(caller, name, "/loop send {} MESSAGE")
    lookup.select(caller, job)
    return Result(f"You are talking to {bold(job.name)}. /main goes back.", {"thread": job.name})


def send(caller: Caller, args: Args) -> Result:
    return jobs.run(caller, lookup.live_job_of(caller, args), args.text)


def schedule(caller: Caller, args: Args) -> Result:
    store, loop = caller.store, lookup.live_job_of(caller, args)
    settings = TimerSettings(catch_up=True)
    caller.require_job(loop)
    if asked := scheduling.settle(caller, args, Style()):
        return asked
    job_options.configure(caller, args, settings)
    example = f"/loop schedule {loop.name} daily 09:00 MESSAGE"
    if not (timing := values.schedule(caller, args, settings)):
        if args.text:
            return scheduling.missing(caller, args, example)
        return scheduling.ask(caller, args, bold("New timer"), tasks.USUAL_TIMES["task"], example)
    if STEP in args and "prompt" not in args and not args.text:
        question = f"What should {bold(loop.name)} be told each time?"
        choices = {"Its own goal": args.with_options(prompt="")}
        return confirm.choose(caller, question, choices, args.with_options(prompt=None))
    timer = add_timer(store, caller.config, caller.origin, loop, timing, args.text, settings)
    times = timetable(store, caller.config, timing, settings)
    return tasks.finish_creation(caller, args, timer, times)
