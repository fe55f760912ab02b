"""/goal edit: changes a goal's objective, check, budget or rights while it works."""

from msgspec.structs import replace

from bot.authority import Rank
from bot.commands import confirm, goals, grammar, job_options
from bot.commands.edit import describe_facts, difference, take_over
from bot.commands.records import Args, Caller, Result
from bot.engine import job_state, questions
from bot.errors import Refusal
from bot.jobs.describe import limits
from bot.jobs.goal.check import check_files
from bot.jobs.goal.implied_check import implied_check
from bot.jobs.goal.settings import GoalSettings
from bot.markup import block, bold, clip, escape, shorten
from bot.store import Choice, Invocation, Job, Question

OPTIONS = (
    "check",
    "max-turns",
    "max-cost",
    "max-tokens",
    "authority",
    "network",
    "allow",
    "model",
    "worker",
)


def edit(caller: Caller, args: Args) -> Result:
    store = caller.store
    if args.text and "job" not in args and not store.jobs.live(caller.chat.id, "goal", 1):
        return _offer_new_goal(caller, args)
    goal = goals.find_goal(caller, args)
    caller.require_job(goal)
    if not (args.text or args.options.keys() & {*OPTIONS}):
        caller.require_interactive("/goal edit --max-cost 5 THE NEW OBJECTIVE")
        question = (
            f"What should the objective of {bold(goal.name)} be? It is now:\n{block(goal.prompt)}"
        )
        return confirm.choose(caller, question, {}, args.with_options(prompt=None))
    before, old_objective, was_stuck = _describe(caller, goal), goal.prompt, _is_at_limit(goal)
    _apply(caller, args, goal)
    lines = difference(before, _describe(caller, goal))
    if not lines:
        raise Refusal("That would change nothing.")
    now = "; ".join(line[2:] for line in lines if line[0] == "+")
    caller.audit(f"edited {goal.name}: {now}", goal.chat)
    store.threads.tell(goal.thread, f"{caller.origin.name} changed the goal. Now {clip(now, 2000)}")
    if goal.state == "paused" and was_stuck and not _is_at_limit(goal):
        job_state.resume(caller.runtime, goal)
    text = f"{bold(goal.title)} is changed.\n{block(clip(chr(10).join(lines), 3000), 'diff')}"
    text += "\nIt is paused until /goal resume." * (goal.state == "paused")
    if old_objective in goal.prompt or args.invocation.from_cli:
        return Result(text, caller.job_info(goal))
    both = Invocation(
        "/goal edit", {"job": [goal.ref], "prompt": [f"{old_objective}\n{goal.prompt}"]}
    )
    choices = (Choice("Keep the old objective too", both),)
    questions.put(
        store, Question(kind="offer", chat=caller.chat.id, job=goal.id, text=text, choices=choices)
    )
    return Result(data=caller.job_info(goal))


def _offer_new_goal(caller: Caller, args: Args) -> Result:
    objective = f"Edit {args.text}"
    if not caller.is_interactive:
        raise Refusal("There is no goal here to edit.", f"/goal -- {shorten(objective, 60)}")
    start = replace(args.invocation, line="/goal", options=args.options | {"prompt": [objective]})
    text = (
        "There is no goal here to edit. Start this as a new "
        f"one?\n{escape(shorten(objective, 300))}"
    )
    return confirm.choose(caller, text, {"Start": start})


def _is_at_limit(goal: Job) -> bool:
    return job_state.is_over_budget(goal) or 0 < goal.progress.last_turn <= goal.runs


def _apply(caller: Caller, args: Args, goal: Job) -> None:
    settings, workspace, progress = (
        goal.settings_as(GoalSettings),
        caller.workspace(goal),
        goal.progress,
    )
    take_over(caller, args, goal)
    old_check = settings.check
    job_options.configure(caller, args, settings)
    if "check" not in args and (
        implied := caller.calls.result(implied_check, args.text, workspace)
    ):
        settings.check = grammar.as_typed(implied)
    if settings.check != old_check:
        progress.check_files = caller.calls.result(check_files, workspace, settings.check)
    if "max-turns" in args:
        progress.last_turn = settings.max_turns
    if "max-cost" in args:
        settings.own_budget = caller.origin.rank is Rank.OWNER
    if args.text:
        goal.prompt, progress.feedback, progress.stalled = args.text, "", 0
    goal.authority = job_options.authority(caller, args, goal.authority)
    job_options.apply_grants(caller, args, goal)
    job_state.save_job(caller.store, goal)


def _describe(caller: Caller, goal: Job) -> list[str]:
    facts = {
        "objective": goal.prompt,
        "check": goal.settings_as(GoalSettings).check,
        "stops at": " or ".join(limits(caller.store, caller.config, goal)),
        "authority": goal.authority,
        "model": goal.settings.model,
        "worker": goal.settings.worker,
    }
    return describe_facts(caller, goal, facts)
