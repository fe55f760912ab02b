"""A goal's first step: it makes its worktree, if it has a branch, and marks where it began."""

from bot.agent.journal import Key
from bot.agent.steps import Action
from bot.engine.context import RunContext
from bot.jobs.goal.check import check_files
from bot.jobs.goal.settings import GoalSettings
from bot.store import Store
from bot.tools.context import ToolContext
from bot.tools.tool import Outcome


def first_step(ctx: RunContext) -> Action:
    number, settings = ctx.job.id, ctx.job.settings_as(GoalSettings)

    async def begin(tool_ctx: ToolContext) -> Outcome:
        workspace, data = tool_ctx.workspace, {}
        if branch := settings.branch:
            await ctx.runtime.workspaces.at(branch.checkout).repository.add_worktree(
                workspace.path, branch.name
            )
            await workspace.checkpoints.aclose()  # so that it finds the repository
            data["files"] = await check_files(workspace, settings.check)
        mark = (await workspace.checkpoints.save()).mark
        return Outcome(data={"mark": mark, "base": await workspace.repository.commit_of(), **data})

    def keep(store: Store, outcome: Outcome) -> None:
        progress = (goal := store.jobs.get(number)).progress
        progress.mark, progress.base = outcome.data["mark"], outcome.data["base"]
        progress.check_files = outcome.data.get("files", progress.check_files)
        store.jobs.save(goal)

    return Action(Key.SNAPSHOT, begin, then=keep)
