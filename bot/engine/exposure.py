"""Keeps a run that has read both outside text and private data from putting the latter in a URL."""

import re

from bot.agent import context
from bot.authority import Authority, Exposure, Grant, Need
from bot.engine.context import RunContext, Runtime
from bot.tools.gate import Gate
from bot.tools.grants import host_grant


async def check_url(runtime: Runtime, run: int, gate: Gate, url: str) -> None:
    """Raise `NeedsApproval` for a URL that the agent composed after it had read both."""
    with runtime.store.transaction():
        ctx = RunContext(runtime, runtime.store.runs.get(run))
        exposure = ctx.thread.exposure
        if Exposure.OUTSIDE not in exposure or _was_given(ctx, url):
            return
    if Exposure.PRIVATE in exposure or await ctx.workspace.read_text("mind.md", 1):
        action = "fetch an address of its own making, after reading both outside text and your data"
        site = Grant("site", host_grant(url).subject)
        gate.require(Need(Authority.YOLO, action, url, always=site))


def given_by(exposure: Exposure, text: str) -> str:
    """The text, unless a run wrote it that could have put private data into its URLs."""
    return "" if Exposure.PRIVATE in exposure else text


def urls_in(text: str) -> str:
    """Only the words that could be URLs, which is less to store."""
    return " ".join(word for word in text.split() if "." in word or "/" in word)


def _was_given(ctx: RunContext, url: str) -> bool:
    store, thread = ctx.store, ctx.thread
    entries = [*ctx.journal.entries, *store.entries.after(thread.id, thread.since)]
    if ctx.settings.sees_chat:
        main = store.threads.of_chat(ctx.chat.id)
        entries += store.entries.messages_before(main.id, entries[0].id, context.TAIL_ENTRIES)
    texts = [
        e.text if e.detail.exposure is Exposure.OUTSIDE else "" for e in entries if e.role == "tool"
    ]
    wanted = re.sub(r"(?i)^https?://", "", url).partition("#")[0].removesuffix("/")
    # A longer URL does not count as having given its start, which may be another host.
    whole = re.compile(rf"(?<![\w.@-]){re.escape(wanted)}/?(?![\w%=&/-]|[.?:]\w)")
    return any(
        whole.search(text)
        for text in (*texts, *(e.detail.given for e in entries))
        if wanted in text
    )
