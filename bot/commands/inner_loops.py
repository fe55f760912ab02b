"""/loop new: makes an inner loop, from a goal or from a template."""

from bot.authority import Authority
from bot.chat_settings import may_use, mcp_servers_of, zone_of
from bot.commands import confirm, job_options, tasks, values
from bot.commands.records import STEP, Args, Caller, Result
from bot.errors import Refusal, did_you_mean
from bot.jobs.inner.loops import TEMPLATES, InnerLoopSettings, add_timer, create_inner
from bot.jobs.recurring.card import timetable
from bot.jobs.recurring.timer import TimerSettings
from bot.markup import bold, escape, shorten
from bot.store import Invocation, Job
from scheduler import whole_schedule

EXAMPLE = "/loop new triage Sort new inbox mail"


def new(caller: Caller, args: Args) -> Result:
    store, name = caller.store, args.words.get("NAME", "")
    if not name:
        caller.require_interactive(EXAMPLE)
        lines = [f"• {bold(key)} {template.summary}" for key, template in TEMPLATES.items()]
        options, from_cli = args.invocation.options, args.invocation.from_cli
        choices = {key: Invocation(f"/loop new {key}", options, from_cli) for key in TEMPLATES}
        return confirm.choose(caller, "\n".join(["Which loop?", *lines]), choices)
    is_from_template = STEP in args or not args.text
    template = TEMPLATES.get(name.lower()) if is_from_template else None
    if not (args.text or template):
        hint = did_you_mean(name, TEMPLATES)
        raise Refusal(f"Give {shorten(name, 40)} a goal, or name a template.{hint}", EXAMPLE)
    if args.value(STEP) == "goal":
        typed = args.with_options(prompt=None, asking="review")
        return confirm.choose(caller, "What should its goal be?", {}, typed)
    goal = args.text or (template.goal if template else "")
    if template and "yes" not in args:
        return _offer_template(caller, args, name.lower(), goal)
    caller.require_model(args.value("worker"))
    settings = InnerLoopSettings()
    job_options.configure(caller, args, settings)
    authority = job_options.authority(caller, args, Authority.SAFE)
    job = create_inner(*caller.job_context, args.value("name") or name, goal, authority, settings)
    when = values.schedule(caller, args, settings)
    if not when and template and template.schedule:
        when = whole_schedule(template.schedule, store.now, zone_of(caller.config, settings))
    timer = "It has no timer, so it runs when it is sent a message."
    if when:
        timing = TimerSettings(catch_up=True, zone=settings.zone)
        made = add_timer(store, caller.config, caller.origin, job, when, "", timing)
        timer = f"Timer {made.name}: {timetable(store, caller.config, when, timing)}"
    tools = ", ".join(_tools_of(caller, job)) or "none"
    return tasks.finish_creation(caller, args, job, f"Tools: {tools}\n{timer}")


def _offer_template(caller: Caller, args: Args, name: str, goal: str) -> Result:
    caller.require_interactive(f"/loop new {name} --yes")
    choices = {"Edit": args.with_options(asking="goal"), "Create": args.with_options(yes="")}
    preview = caller.rehearse(choices["Create"]).preview
    text = f"{bold(f'New loop {name}')}\n{escape(shorten(goal, 600))}\n{preview}"
    return confirm.choose(caller, text, choices)


def _tools_of(caller: Caller, job: Job) -> list[str]:
    """The tools that the loop gets, after its own list and its agent's are applied."""
    servers = mcp_servers_of(caller.config, caller.chat)
    named = [name for name in job.settings.tools or () if name.split("__")[0] in servers]
    offered = caller.runtime.tools_in(caller.chat)
    names = dict.fromkeys([*(tool.spec.name for tool in offered), *servers, *named])
    allowed = [name for name in names if may_use(caller.config, caller.chat, job.settings, name)]
    return [*allowed, "note", "watch", "loop_send"]
