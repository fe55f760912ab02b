"""/loop new: makes an inner loop, from a goal or from a template."""

from bot.authority import Authority
from bot.chat_settings import may_use, mcp_servers_of, zone_of
from bot.commands import job_options, values
from bot.commands.confirm import choose, require_someone_to_ask
from bot.commands.forms import ASKING, Args, Caller, Result
from bot.commands.tasks import started
from bot.errors import Refusal, did_you_mean
from bot.jobs import cards
from bot.jobs.inner.loops import TEMPLATES, add_timer, create_inner
from bot.markup import bold, escape, shorten
from bot.store.jobs import Job, Rules
from bot.store.questions import Invocation
from scheduler import whole_schedule


def new(caller: Caller, args: Args) -> Result:
    desk, name = caller.desk, args.words.get("NAME", "")
    if not name:
        require_someone_to_ask(caller, "/loop new triage Sort new inbox mail")
        lines = [f"• {bold(key)} {template.summary}" for key, template in TEMPLATES.items()]
        choices = {
            key: Invocation(f"/loop new {key}", args.invocation.options, args.invocation.shell)
            for key in TEMPLATES
        }
        return choose(caller, "\n".join(["Which loop?", *lines]), choices)
    is_from_template = ASKING in args or not args.text
    template = TEMPLATES.get(name.lower()) if is_from_template else None
    if not (args.text or template):
        hint = did_you_mean(name, TEMPLATES)
        raise Refusal(
            f"Give {shorten(name, 40)} a goal, or name a template.{hint}",
            "/loop new triage Sort new inbox mail",
        )
    if args.value(ASKING) == "goal":
        return choose(
            caller, "What should its goal be?", {}, args.again(prompt=None, asking="review")
        )
    if template and "yes" not in args:
        return _offer_template(caller, args, name.lower(), args.text or template.goal)
    job_options.require_model(caller)
    rules = Rules()
    job_options.apply_rules(caller, args, rules)
    goal = args.text or (template.goal if template else "")
    authority = job_options.authority(caller, args, Authority.SAFE)
    job = create_inner(
        desk, caller.chat, caller.origin, args.value("name") or name, goal, authority, rules
    )
    zone = zone_of(caller.desk, rules)
    when = values.schedule(args, desk.now, zone)
    if not when and template and template.schedule:
        when = whole_schedule(template.schedule, desk.now, zone)
    timer = "It has no timer, so it runs when it is sent a message."
    if when:
        made = add_timer(desk, caller.origin, job, when, "", Rules(catch_up=True, zone=rules.zone))
        timer = f"Timer {made.name}: {cards.timetable(desk, when, made.rules)}"
    return started(
        caller, args, job, f"Tools: {', '.join(_tools_of(caller, job)) or 'none'}\n{timer}"
    )


def _offer_template(caller: Caller, args: Args, name: str, goal: str) -> Result:
    require_someone_to_ask(caller, f"/loop new {name} --yes")
    with caller.desk.store.rehearsal():
        preview = caller.execute(caller, args.again(yes="")).preview
    text = f"{bold(f'New loop {name}')}\n{escape(shorten(goal, 600))}\n{preview}"
    return choose(caller, text, {"Edit": args.again(asking="goal"), "Create": args.again(yes="")})


def _tools_of(caller: Caller, job: Job) -> list[str]:
    """Those that it really gets, after the agent's own list."""
    desk = caller.desk
    usual = [*(tool.spec.name for tool in desk.tools), *mcp_servers_of(desk, caller.chat)]
    usual += [
        name for name in job.rules.tools or () if name.split("__")[0] in usual[len(desk.tools) :]
    ]
    allowed = [name for name in dict.fromkeys(usual) if may_use(desk, caller.chat, job.rules, name)]
    return [*allowed, "note", "watch", "loop_send"]
