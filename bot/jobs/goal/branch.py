"""Merges or discards a goal's branch, or has the goal resolve a conflict."""

from contextlib import suppress
from functools import partial

from bot.agent.journal import Key
from bot.agent.steps import Action, Fail, Finish, Step
from bot.authority import Need
from bot.delivery.enqueue import show_card
from bot.engine import job_state, questions
from bot.engine.context import RunContext, RunKind
from bot.errors import Refusal
from bot.jobs.goal.settings import Branch, GoalSettings
from bot.markup import bold, code, escape, shorten
from bot.store import CANCEL, CardKind, Choice, Entry, Invocation, Job, Question, Store
from bot.tools.context import ToolContext
from bot.tools.gate import Writes
from bot.tools.tool import Outcome, ToolError
from bot.workspace.repository import GitError, Repository
from bot.workspace.workspace import Workspace, Workspaces


class BranchRun(RunKind):
    """It works in the person's checkout. Its wake's text is "merge", "discard" or "resolve"."""

    def step(self, ctx: RunContext) -> Step:
        goal, verb = ctx.store.jobs.get(ctx.run.wake.goal), ctx.run.wake.text
        branch, worktree = branch_of(goal), ctx.runtime.workspaces.at(goal.settings.workspace)
        if not (done := ctx.journal.get(Key.BRANCH)):
            if branch.closed:
                return Fail(f"The branch of {goal.name} was already {branch.closed}.")
            do = {"merge": _merge, "discard": _discard, "resolve": _begin_resolving}[verb]
            return Action(Key.BRANCH, partial(do, goal, worktree), then=partial(_close, goal.id))
        if not done.detail.ok:
            return Fail(f"{goal.title} was not {verb.rstrip('e')}ed. {done.detail.remark}")
        if branch.closed and not ctx.journal.get(Key.BRANCH.of("remove")):
            return Action(Key.BRANCH.of("remove"), partial(_remove, branch, worktree))
        return Finish("done", partial(_reopen if verb == "resolve" else _report, ctx, goal, done))


def branch_of(goal: Job) -> Branch:
    branch = goal.settings_as(GoalSettings).branch
    assert branch
    return branch


async def _committed(goal: Job, worktree: Workspace) -> str:
    """Commit all of the goal's work, and return the commit."""
    repository = worktree.repository
    if not await repository.commit_of():
        raise ToolError(f"Its worktree is gone. Any commits are on {branch_of(goal).name}.")
    for name in await repository.conflicts():
        if "\n>>>>>>> " in await worktree.read_text(name, 10_000_000):
            raise ToolError(f"{name} still has conflict markers, in {worktree.path}.")
    await repository.commit_all(shorten(goal.prompt, 72))
    return await repository.commit_of()


async def _target(goal: Job, checkout: Repository) -> str:
    into, now = branch_of(goal).into, await checkout.branch()
    if into and now != into:
        raise ToolError(
            f"It began on {into}, and {checkout.path} is now on {now or 'no branch'}. Switch "
            "back, then try again."
        )
    return await checkout.commit_of()


async def _merge(goal: Job, worktree: Workspace, tool_ctx: ToolContext) -> Outcome:
    """The merge is made in the worktree, so the checkout only ever moves forward to its result."""
    checkout, own = tool_ctx.workspace.repository, worktree.repository
    target, tip = await _target(goal, checkout), await _committed(goal, worktree)
    if conflicts := await own.merge(target):
        await own.git("merge", "--abort")
        return Outcome(data={"conflicts": conflicts})
    if (result := await own.commit_of()) not in (tip, target):
        await own.git("reset", "--quiet", "--hard", tip)
        message = f"Merge branch '{branch_of(goal).name}'"
        result = await own.as_user(
            "commit-tree", f"{result}^{{tree}}", "-p", target, "-p", tip, "-m", message
        )
    await tool_ctx.gate.begin(Need(None, "merge", "", changes=True), Writes(), granted=True)
    try:
        await checkout.git(
            "merge",
            "--quiet",
            "--ff-only",
            "--no-autostash",
            "--no-overwrite-ignore",
            "--no-verify-signatures",
            result,
        )
    except GitError as error:
        raise ToolError(f"Nothing was changed. {error}") from None
    into = branch_of(goal).into or "your checkout"
    return Outcome(data={"closed": f"merged into {into} as {result[:7]}"})


async def _discard(goal: Job, worktree: Workspace, _: ToolContext) -> Outcome:
    if tip := await worktree.repository.commit_of():
        await worktree.repository.commit_all(shorten(goal.prompt, 72))
        tip = await worktree.repository.commit_of()
    return Outcome(data={"closed": "discarded", "tip": tip[:10]})


async def _begin_resolving(goal: Job, worktree: Workspace, tool_ctx: ToolContext) -> Outcome:
    target = await _target(goal, tool_ctx.workspace.repository)
    await _committed(goal, worktree)
    return Outcome(data={"conflicts": await worktree.repository.merge(target)})


def _close(number: int, store: Store, outcome: Outcome) -> None:
    goal = store.jobs.get(number)
    branch_of(goal).closed = outcome.data.get("closed", "")
    job_state.save_job(store, goal)


async def _remove(branch: Branch, worktree: Workspace, tool_ctx: ToolContext) -> Outcome:
    await tool_ctx.workspace.repository.remove_worktree(worktree.path)
    await tool_ctx.workspace.repository.ask("branch", "--delete", "--force", branch.name)
    await worktree.checkpoints.delete()
    return Outcome()


def _report(ctx: RunContext, goal: Job, done: Entry) -> None:
    branch, title = branch_of(goal), bold(goal.title)
    if conflicts := done.detail.data.get("conflicts"):
        text = (
            f"⚠️ {title} conflicts with {code(branch.into or 'your checkout')} in "
            f"{', '.join(map(code, conflicts[:10]))}. Nothing was changed."
        )
        resolve = Choice("Have the goal resolve it", Invocation(f"/goal resolve --job {goal.ref}"))
        card = Question(kind="confirm", chat=ctx.chat.id, text=text, choices=(resolve, CANCEL))
        questions.put(ctx.store, card, run=ctx.run.id, urgent=True)
        return
    ctx.store.threads.tell(
        ctx.store.threads.of_chat(goal.chat).id, f"{goal.title} was {branch.closed}."
    )
    if tip := done.detail.data.get("tip"):
        ctx.post(
            f"🗑 {title} is discarded. {code(f'git branch {branch.name} {tip}')} would bring "
            "it back."
        )
    else:
        undo = "" if "tip" in done.detail.data else " /undo takes that back."
        ctx.post(f"🔀 {title} is {escape(branch.closed)}.{undo}")


def _reopen(ctx: RunContext, goal: Job, done: Entry) -> None:
    store, branch, conflicts = ctx.store, branch_of(goal), done.detail.data["conflicts"]
    text = (
        f"{branch.into or 'The main checkout'} has moved on, and is being merged into this branch. "
        f"Resolve the conflicts in {', '.join(conflicts[:50]) or 'no file'}, keeping the "
        "intent of both sides, "
        "and commit the merge. What came in with the merge is not the goal's own work."
    )
    goal.progress.amendments.append(text)
    goal.progress.feedback = ""
    goal.progress.last_turn = goal.progress.last_turn and goal.runs
    if store.jobs.name_is_taken(goal.chat, goal.name):
        goal.name = f"{goal.name[:25]}-{goal.ref[:6]}"
    goal.ended = goal.ending = None
    for grant in branch.grants:
        questions.grant(store, goal.chat, goal.id, grant, ctx.run.origin)
    job_state.resume(ctx.runtime, goal)
    show_card(store, goal.chat, CardKind.JOB, goal.id, thread=goal.thread, run=ctx.run.id)


async def drop_worktree(workspaces: Workspaces, goal: Job) -> None:
    """For a goal that is deleted unmerged. Its work stays on its branch."""
    if (branch := goal.settings_as(GoalSettings).branch) and not branch.closed:
        worktree = workspaces.at(goal.settings.workspace)
        with suppress(Refusal):
            await _committed(goal, worktree)
            await workspaces.at(branch.checkout).repository.remove_worktree(worktree.path)
