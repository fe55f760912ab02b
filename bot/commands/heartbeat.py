"""/heartbeat: switches a chat's heartbeat on and off, and sets its checklist and interval."""

from msgspec.structs import replace

from bot.authority import Authority, Trust
from bot.chat import Button
from bot.chat_settings import workspace_of
from bot.commands import jobs, scheduling, values
from bot.commands.records import Args, Caller, Result
from bot.engine.job_state import pause
from bot.errors import Refusal
from bot.jobs.creation import create, reschedule
from bot.jobs.prompted.checklist import CHECKLIST_SIZE, checked
from bot.jobs.prompted.settings import HeartbeatSettings
from bot.jobs.recurring.card import in_words, timetable
from bot.markup import block, bold, code, escape
from bot.store import Job
from scheduler import Every, Once, ScheduleError, Style, is_schedule, parse_every

DEFAULT_INTERVAL = Every(30 * 60)
CHECKLIST = "heartbeat.md"


def _heartbeat(caller: Caller) -> Job:
    """Return the chat's heartbeat. If there is none, create it, paused."""
    store, chat = caller.store, caller.chat
    if found := store.jobs.live(chat.id, "heartbeat"):
        return found[0]
    others = store.jobs.live(None, "heartbeat")
    is_shared = workspace_of(caller.config, chat) in (caller.workspace(job).path for job in others)
    settings = HeartbeatSettings(checklist=f"heartbeat-{chat.id}.md" if is_shared else CHECKLIST)
    job = create(*caller.job_context, "", Authority.READ_ONLY, settings, schedule=DEFAULT_INTERVAL)
    pause(caller.runtime, job, "switch it on with /heartbeat enable")
    return job


def card(caller: Caller, args: Args) -> Result:
    if not caller.store.jobs.live(caller.chat.id, "heartbeat"):
        text = f"{bold('Heartbeat')} is off. It goes through a checklist every 30m, once enabled."
        return Result(text, buttons=(Button("Enable", "/heartbeat enable"),))
    return jobs.show_job(caller, args, _heartbeat(caller))


def enable(caller: Caller, args: Args) -> Result:
    caller.require_model()
    job = _heartbeat(caller)
    jobs.resume(caller, job)
    return replace(_report(caller, job), replaces_message=True)


def disable(caller: Caller, args: Args) -> Result:
    job = _heartbeat(caller)
    jobs.pause(caller, job)
    return _report(caller, job)


def interval(caller: Caller, args: Args) -> Result:
    store, job = caller.store, _heartbeat(caller)
    caller.require_job(job)
    zone, shell = caller.config.timezone, args.invocation.from_cli
    try:
        every = parse_every(args.text, zone, store.now, shell=shell, bare_minutes=True)
    except ScheduleError as error:
        if not (args.schedule or is_schedule(args.text, store.now, zone)):
            raise Refusal(error.cause, "/heartbeat interval 15m") from None
        args.schedule, args.text = args.schedule or args.text, ""
        if asked := scheduling.settle(
            caller, args, Style(only_repeats=True, usual=DEFAULT_INTERVAL)
        ):
            return asked
        every = (
            values.schedule(caller, args, job.settings_as(HeartbeatSettings)) or DEFAULT_INTERVAL
        )
    if isinstance(every, Once):
        raise Refusal("A heartbeat repeats.", "/heartbeat every 2 hours")
    reschedule(store, job, every)
    caller.audit(f"set the heartbeat to {in_words(store, job)}")
    return _report(caller, job)


def enable_every(caller: Caller, args: Args) -> Result:
    caller.require_model()
    changed = interval(caller, args)
    return enable(caller, args) if changed.text else changed


def _report(caller: Caller, job: Job) -> Result:
    store, schedule = caller.store, caller.store.triggers.schedule(job)
    if job.state == "active" and schedule:
        times = timetable(store, caller.config, schedule, job.settings_as(HeartbeatSettings))
        text = f"{bold('Heartbeat')} is on. {escape(times)}"
    else:
        text = f"{bold('Heartbeat')} is off. /heartbeat enable runs it {in_words(store, job)}."
    empty = "" if _checklist(caller, job) else "\nIts checklist is empty: /heartbeat checklist TEXT"
    return Result(text + empty, caller.job_info(job))


def _checklist(caller: Caller, job: Job) -> str:
    try:
        name = job.settings_as(HeartbeatSettings).checklist
        return checked(
            caller.calls.result(caller.workspace(job).read_text, name, CHECKLIST_SIZE + 1), name
        )
    except ValueError as error:
        return f"({error})"


def run(caller: Caller, args: Args) -> Result:
    return jobs.run(caller, _heartbeat(caller))


def checklist(caller: Caller, args: Args) -> Result:
    job = _heartbeat(caller)
    workspace, name = caller.workspace(job), job.settings_as(HeartbeatSettings).checklist
    content = args.text
    if "MODE" in args.words:
        content = _with_item(caller, job, args.text)
    if len(content) >= CHECKLIST_SIZE:
        raise Refusal(f"A checklist holds {CHECKLIST_SIZE:,} characters.")
    if content:
        caller.require_job(job)
        caller.calls.result(
            workspace.write, name, f"{content}\n".encode(), caller.origin.rank.trust
        )
        caller.audit(f"set the heartbeat's checklist: {content}")
    text, path = content or _checklist(caller, job), str(workspace.path / name)
    off = "" if job.state == "active" else "\nThe heartbeat is off until /heartbeat enable."
    shown = f":\n{block(text)}" if text else " is empty, so a beat costs nothing."
    return Result(f"The checklist in {code(path)}{shown}{off}", {"path": path, "checklist": text})


def _with_item(caller: Caller, job: Job, item: str) -> str:
    """The checklist with one more line."""
    if not item:
        raise Refusal("Say what to add.", "/heartbeat checklist add Is the rent paid?")
    workspace, name = caller.workspace(job), job.settings_as(HeartbeatSettings).checklist
    # What this person has not seen must not come to count as written by them.
    old = caller.calls.result(workspace.instructions, name, CHECKLIST_SIZE + 1, Trust.FULL)
    if old.withheld and caller.origin.rank.trust is Trust.FULL:
        cause = f"{name} has changes that no approver has seen. Look at it, and send it whole."
        raise Refusal(cause, "/heartbeat checklist")
    text = caller.calls.result(workspace.read_text, name, CHECKLIST_SIZE + 1)
    try:
        checked(text, name)
    except ValueError as error:
        raise Refusal(str(error)) from None
    return f"{text.rstrip()}\n{item if item[0] in '-*•' else f'- {item}'}".lstrip()
