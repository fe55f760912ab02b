"""Writes the question that asks whether a run may do something above its authority."""

from bot.authority import Need
from bot.chat import File, Post
from bot.delivery.enqueue import post
from bot.engine.context import RunContext
from bot.markup import block, bold, clip, code, escape, shorten
from bot.store import Choice, Decision, Question
from bot.tools.grants import is_about

DETAIL_SIZE = 9000  # a longer command or diff comes as a file


def question_for(ctx: RunContext, step: str, need: Need) -> Question:
    who = ctx.optional_job.title if ctx.optional_job else "The agent"
    text = f"🔐 {bold(who)} wants to {escape(need.action)}:\n"
    text += block(_fitted(ctx, need.detail, "request.txt"), need.language) + _changed_files(
        ctx, need
    )
    if need.unseen:
        text += "\n⚠️ It may run these changes by a sandboxed run or a member. You are asked once:\n"
        text += block(_fitted(ctx, need.unseen, "changes.diff"), "diff")
    text += "" if ctx.chat.owned else f"\nStarted by {escape(ctx.starter.name)}"
    labels = {
        Decision.APPROVE: "Approve",
        Decision.ALWAYS: need.always and "Always",
        Decision.PREFIX: need.wider and f"Any {shorten(need.wider.subject, 40)} …",
        Decision.DENY: "Deny",
    }
    chat = ctx.chat.id
    choices = tuple(Choice(label, decision=each) for each, label in labels.items() if label)
    return Question(kind="approval", chat=chat, step=step, text=text, choices=choices, need=need)


def _fitted(ctx: RunContext, text: str, file_name: str) -> str:
    if len(text := ctx.store.clean(text)) <= DETAIL_SIZE:
        return text
    whole = Post("The whole of what the next card asks:", file=File(file_name, text.encode()))
    post(ctx.store, ctx.chat.id, whole, urgent=ctx.person_waits)
    return clip(text, 1500, "; the whole is in the file above")


def _changed_files(ctx: RunContext, need: Need) -> str:
    """List the files that changed since a command was granted, which is why it is asked again."""
    now = need.always.files if need.always and need.always.kind == "command" else {}
    granted = (grant.files for grant in ctx.grants if is_about(grant, need.detail))
    names = {name for files in granted for name in files if files[name] != now.get(name)}
    listed = ", ".join(map(code, sorted(names)))
    return listed and f"\n⚠️ Changed since this was allowed: {listed}"


def approved(ctx: RunContext, step: str) -> list[Need]:
    """What people have approved for this step."""
    answers = ctx.store.questions.answered_for(ctx.run.id, step)
    return [each.need for each in answers if each.need and not each.is_denied]
