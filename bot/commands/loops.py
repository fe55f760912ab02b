"""/loop: starting loops, giving them timers, and talking to them."""

import msgspec

from bot.access import require_job
from bot.authority import Authority
from bot.chat import ThreadView
from bot.chat_settings import model_of, zone_of
from bot.commands import job_options, jobs, values
from bot.commands.confirm import choose
from bot.commands.forms import ASKING, Args, Caller, Result
from bot.commands.lookup import live_job, live_job_of, page_of, select
from bot.commands.tasks import ask_when, started
from bot.engine.desk import Desk
from bot.errors import Refusal
from bot.jobs import cards, on_schedule
from bot.jobs.creation import create
from bot.jobs.inner.loops import add_timer
from bot.markup import bold, code, dollars, escape, shorten
from bot.models.messages import Usage
from bot.store.chats import MAIN, Chat
from bot.store.jobs import Job, Rules
from scheduler import Every, Once, Schedule, runs_per_day

EXAMPLE = "/loop 10m check whether the deploy finished and tell me"
TYPICAL_RUN = Usage(input=6000, output=300)  # two calls, with a tool's output between them
THREADS_SHOWN = 30
_AUTHORITIES = {
    "Read only": Authority.READ_ONLY,
    "Safe": Authority.SAFE,
    "Everything": Authority.YOLO,
}


def start(caller: Caller, args: Args) -> Result:
    desk = caller.desk
    if (
        not (args.schedule or args.options.keys() - {"chat", "json"})
        and len(args.text.split()) <= 1
    ):
        return _talk_to(caller, args.text) if args.text else listing(caller, args)
    rules = Rules(quiet=True, can_end=True, rests=True, catch_up=True, auto=args.schedule == "auto")
    job_options.apply_rules(caller, args, rules)
    zone = zone_of(caller.desk, rules)
    schedule = cards.AUTO_START if rules.auto else values.schedule(args, desk.now, zone)
    if not schedule or not args.text:
        missing = "a prompt" if schedule else "a schedule before its prompt"
        raise Refusal(f"A loop needs {missing}.", EXAMPLE)
    if isinstance(schedule, Once):
        raise Refusal(
            "A loop repeats. For one run, use a task.", "/task in 2h revisit the migration"
        )
    job_options.require_model(caller)
    if "authority" not in args:
        return _ask_authority(caller, args, schedule, rules)
    authority, name = job_options.authority(caller, args, Authority.READ_ONLY), args.value("name")
    job = create(
        desk,
        caller.chat,
        caller.origin,
        "loop",
        args.text,
        authority,
        rules,
        name=name,
        schedule=schedule,
    )
    result = started(caller, args, job, _timetable(caller, schedule, rules))
    if isinstance(schedule, Every):
        on_schedule.start(desk, job, schedule)
    return result


def _timetable(caller: Caller, schedule: Schedule, rules: Rules) -> str:
    zone = zone_of(caller.desk, rules)
    if rules.auto:
        return f"Runs now, then picks each wait itself, from 1m to 1d ({zone})."
    return cards.timetable(caller.desk, schedule, rules, at_once=isinstance(schedule, Every))


def _ask_authority(caller: Caller, args: Args, schedule: Schedule, rules: Rules) -> Result:
    desk = caller.desk
    with caller.desk.store.rehearsal():
        caller.execute(caller, args.again(authority=Authority.READ_ONLY))
    hint = "" if caller.can_ask else "\nTo start it at once, add --authority safe."
    runs = runs_per_day(schedule, desk.now)
    price = desk.models.price(desk.models.choose(model_of(desk, caller.chat, rules)), TYPICAL_RUN)
    tokens = f"{runs * TYPICAL_RUN.tokens:,.0f} tokens"
    cost = (
        f"about {tokens} a day (no price is known yet)"
        if price is None
        else f"about {dollars(price * runs)} a day"
    )
    times = _timetable(caller, schedule, rules)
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


def threads(desk: Desk, chat: Chat, limit: int = THREADS_SHOWN) -> list[ThreadView]:
    """A terminal asks after each change, so the loops at rest are not read whole."""
    store = desk.store

    def view(name: str, thread: int, job: Job | None, at: float | None) -> ThreadView:
        state = cards.activity_of(store.runs.open_in(thread), job)
        return ThreadView(name, "off" if state == "ended" else state, at)

    views = [view(MAIN, store.threads.of_chat(chat.id).id, None, None)]
    for number, name, at, is_idle in store.jobs.loop_summaries(chat.id, limit):
        if is_idle:
            views.append(ThreadView(name, "idle", at))
        elif job := store.jobs.readable(number):
            views.append(view(name, job.thread, job, at))
    return views


def listing(caller: Caller, args: Args) -> Result:
    desk, chat = caller.desk, caller.chat
    jobs, pages = page_of(args, lambda *page: desk.store.jobs.live(chat.id, "loop", *page))
    lines = {MAIN: f"{bold(MAIN)} · {threads(desk, chat, 0)[0].state}"}
    listed, data = cards.listing(desk, jobs)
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
    require_job(caller.desk, caller.origin, job)
    select(caller, job)
    return Result(f"You are talking to {bold(job.name)}. /main goes back.", {"thread": job.name})


def send(caller: Caller, args: Args) -> Result:
    return jobs.run_job(caller, live_job_of(caller, args), args.text)


def schedule(caller: Caller, args: Args) -> Result:
    desk, loop, rules = caller.desk, live_job_of(caller, args), Rules(catch_up=True)
    require_job(desk, caller.origin, loop)
    job_options.apply_rules(caller, args, rules)
    zone, example = zone_of(caller.desk, rules), f"/loop schedule {loop.name} daily 09:00 MESSAGE"
    if not (when := values.schedule(args, desk.now, zone)):
        if args.text:
            raise Refusal("A timer needs a schedule before its message.", example)
        return ask_when(caller, args, example)
    if ASKING in args and "prompt" not in args and not args.text:
        question = f"What should {bold(loop.name)} be told each time?"
        return choose(
            caller, question, {"Its own goal": args.again(prompt="")}, args.again(prompt=None)
        )
    timer = add_timer(desk, caller.origin, loop, when, args.text, rules)
    return started(caller, args, timer, cards.timetable(desk, when, rules))
