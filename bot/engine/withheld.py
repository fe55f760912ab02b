"""Asks an approver to look at instructions that were kept from a more trusted run."""

import hashlib
from collections.abc import Sequence

import msgspec

from bot.authority import Authority, Rank, Trust
from bot.chat import File, Post
from bot.chat_settings import mcp_servers_of
from bot.delivery.enqueue import post
from bot.engine import questions
from bot.engine.context import RunContext
from bot.markup import block, bold, clip, code
from bot.store import Choice, Invocation, Question
from bot.tools import accounts
from bot.workspace.checkpoint.records import Change
from bot.workspace.workspace import Workspace

SHOWN_LENGTH, MAX_DIFF_LENGTH = 3000, 500_000


class ShownFiles(msgspec.Struct, frozen=True):
    workspace: str
    contents: tuple[tuple[str, str], ...]  # each path, with the id of the content that is shown


def required_trust(ctx: RunContext) -> Trust:
    """The least that a file's writers must have for it to instruct this run."""
    if ctx.authority is Authority.YOLO:
        return Trust.FULL
    if ctx.caused_origin.rank <= Rank.MEMBER:
        return Trust.MEMBER
    has_accounts = mcp_servers_of(ctx.config, ctx.chat) or accounts.tools_for(ctx.config, ctx.chat)
    has_more = ctx.optional_job or ctx.grants or ctx.chat.owned or has_accounts
    return Trust.SANDBOXED if has_more else Trust.MEMBER


def offer(ctx: RunContext, workspace: Workspace, changes: Sequence[Change]) -> None:
    """Post one card for each state of the files. The run goes on without them."""
    store = ctx.store
    contents = tuple((change.name, change.after.content) for change in changes if change.after)
    shown = msgspec.json.encode(ShownFiles(str(workspace.path), contents))
    key = f"withheld:{ctx.chat.id}:{hashlib.sha256(shown).hexdigest()}"
    if not changes or store.has_key(key):
        return
    diff = ctx.calls.result(workspace.diff, tuple(changes), MAX_DIFF_LENGTH)
    store.claim_key(key)
    if len(diff) > SHOWN_LENGTH:
        file = File("changes.diff", diff.encode())
        post(store, ctx.chat.id, Post("The whole of what the next card shows:", file=file))
    by_member = any(change.after and change.after.trust is Trust.MEMBER for change in changes)
    writer = "A member" if by_member else "A sandboxed run"
    names = ", ".join(code(change.name) for change in changes[:5])
    who = ctx.optional_job.title if ctx.optional_job else "The agent"
    text = (
        f"🔍 {writer} changed {names}. {bold(who)} has more "
        f"rights, so it works without that change until an approver accepts it.\n"
        f"{block(clip(diff, SHOWN_LENGTH), 'diff')}"
    )
    choices = (Choice("Accept", Invocation(f"/accept {shown.decode()}")),)
    questions.put(store, Question(kind="offer", chat=ctx.chat.id, text=text, choices=choices))
