"""/heartbeat: a chat's one beat, and its checklist."""

from msgspec.structs import replace

from bot.access import require_job
from bot.authority import Authority
from bot.chat import Button
from bot.chat_settings import workspace_of
from bot.commands import job_options, jobs
from bot.commands.forms import Args, Caller, Result
from bot.engine.job_state import pause
from bot.errors import Refusal
from bot.jobs import cards
from bot.jobs.creation import create, reschedule
from bot.jobs.prompted.checklist import CHECKLIST_SIZE, read_checklist
from bot.markup import block, bold, code, escape
from bot.store.jobs import Job, Rules
from bot.tools.tool import ToolError
from bot.workspace.paths import write_inside
from scheduler import Every, ScheduleError, parse_every

HEARTBEAT = Every(30 * 60)
CHECKLIST = "heartbeat.md"


def _heartbeat(caller: Caller) -> Job:
    """The chat's one heartbeat, made switched off when it is first needed."""
    desk, chat = caller.desk, caller.chat
    if found := desk.store.jobs.live(chat.id, "heartbeat"):
        return found[0]
    workspace = workspace_of(desk, chat)
    is_shared = any(
        workspace_of(desk, desk.store.chats.get(other.chat), other.rules) == workspace
        for other in desk.store.jobs.live(None, "heartbeat")
    )
    file = f"heartbeat-{chat.id}.md" if is_shared else CHECKLIST
    rules = Rules(quiet=True, tail=True, retries=True, checklist=file)
    job = create(
        desk, chat, caller.origin, "heartbeat", "", Authority.READ_ONLY, rules, schedule=HEARTBEAT
    )
    pause(desk, job, "switch it on with /heartbeat enable")
    return job


def card(caller: Caller, args: Args) -> Result:
    if not caller.desk.store.jobs.live(caller.chat.id, "heartbeat"):
        text = f"{bold('Heartbeat')} is off. It goes through a checklist every 30m, once enabled."
        return Result(text, buttons=(Button("Enable", "/heartbeat enable"),))
    return jobs.show_job(caller, args, _heartbeat(caller))


def enable(caller: Caller, args: Args) -> Result:
    job_options.require_model(caller)
    job = _heartbeat(caller)
    jobs.resume_job(caller, job)
    return replace(_state(caller, job), replaces=True)


def disable(caller: Caller, args: Args) -> Result:
    job = _heartbeat(caller)
    jobs.pause_job(caller, job)
    return _state(caller, job)


def interval(caller: Caller, args: Args) -> Result:
    desk, job = caller.desk, _heartbeat(caller)
    require_job(desk, caller.origin, job)
    try:
        every = parse_every(
            args.text,
            desk.config.timezone,
            desk.now,
            shell=args.invocation.shell,
            bare_minutes=True,
        )
    except ScheduleError as error:
        raise Refusal(error.cause, "/heartbeat interval 15m") from None
    reschedule(desk, job, every)
    caller.audit(f"set the heartbeat to {cards.in_words(desk, job)}")
    return _state(caller, job)


def _state(caller: Caller, job: Job) -> Result:
    desk, schedule = caller.desk, cards.schedule_of(caller.desk, job)
    if job.state == "active" and schedule:
        times = cards.timetable(desk, schedule, job.rules)
        text = f"{bold('Heartbeat')} is on. {escape(times)}"
    else:
        text = f"{bold('Heartbeat')} is off. /heartbeat enable runs it {cards.in_words(desk, job)}."
    empty = "" if _checklist(caller, job) else "\nIts checklist is empty: /heartbeat checklist TEXT"
    return Result(text + empty, cards.info(desk, job))


def _checklist(caller: Caller, job: Job) -> str:
    try:
        return read_checklist(
            workspace_of(caller.desk, caller.chat, job.rules), job.rules.checklist
        )
    except ValueError as error:
        return f"({error})"


def run(caller: Caller, args: Args) -> Result:
    return jobs.run_job(caller, _heartbeat(caller))


def checklist(caller: Caller, args: Args) -> Result:
    job = _heartbeat(caller)
    workspace = workspace_of(caller.desk, caller.chat, job.rules)
    if len(args.text) >= CHECKLIST_SIZE:
        raise Refusal(f"A checklist holds {CHECKLIST_SIZE:,} characters.")
    if args.text:
        require_job(caller.desk, caller.origin, job)
        try:
            write_inside(workspace, job.rules.checklist, f"{args.text}\n".encode())
        except ToolError as error:
            raise Refusal(str(error)) from None
        caller.audit(f"set the heartbeat's checklist: {args.text}")
    text, path = _checklist(caller, job), workspace / job.rules.checklist
    off = "" if job.state == "active" else "\nThe heartbeat is off until /heartbeat enable."
    shown = f":\n{block(text)}" if text else " is empty, so a beat costs nothing."
    return Result(
        f"The checklist in {code(str(path))}{shown}{off}", {"path": str(path), "checklist": text}
    )
