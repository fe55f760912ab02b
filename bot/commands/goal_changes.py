"""/goal diff, merge, discard and resolve: review a goal's work, and take it or leave it."""

from bot.chat_settings import workspace_of
from bot.commands import goals, jobs, values
from bot.commands.records import Args, Caller, Result
from bot.commands.undo import start_run
from bot.errors import Refusal
from bot.jobs.goal import diff
from bot.jobs.goal.changes import selection_of
from bot.jobs.goal.settings import GoalSettings
from bot.store import Wake


def show_diff(caller: Caller, args: Args) -> Result:
    goal = goals.with_workspace(goals.find_goal(caller, args, or_latest=True))
    if goal.settings.origin_workspace != str(workspace_of(caller.config, caller.chat)):
        caller.require_job(goal)
    if "page" not in args:
        why = Wake("hand", text=diff.WHOLE if args.invocation.from_cli else "", goal=goal.id)
        return start_run(caller, "diff", why, goal.settings.workspace)
    pages = caller.calls.result(
        diff.pages_of, caller.workspace(goal), goal.name, selection_of(goal)
    )
    number = min(values.option(args, "page", values.positive_number), len(pages))
    return Result(
        pages[number - 1], buttons=diff.buttons(goal, number, len(pages)), replaces_message=True
    )


def on_branch(caller: Caller, args: Args, verb: str) -> Result:
    goal = goals.with_workspace(goals.find_goal(caller, args, or_latest=True, on_branch=True))
    caller.require_job(goal)
    if not (branch := goal.settings_as(GoalSettings).branch):
        raise Refusal(
            f"{goal.title} has no branch of its own: its changes are in place.", "/goal diff"
        )
    if not goal.ended:
        if verb != "discard":
            raise Refusal(
                f"{goal.title} has not ended. To end it now:", f"/goal clear --job {goal.name}"
            )
        jobs.cancel(caller, goal)
    caller.audit(f"chose to {verb} the branch of {goal.name}", goal.chat)
    return start_run(caller, "branch", Wake("hand", text=verb, goal=goal.id), branch.checkout)
