"""Keeps a run that has read both outside text and private data from putting the latter in a URL."""

import re
from urllib.parse import unquote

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
    if Exposure.PRIVATE in exposure or _may_carry(
        url, await ctx.workspace.read_text("mind.md", 100_000)
    ):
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
        entries += ctx.chat_background()
    texts = [
        e.text if e.detail.exposure is Exposure.OUTSIDE else "" for e in entries if e.role == "tool"
    ]
    wanted = _plain(re.sub(r"(?i)^https?://", "", url).partition("#")[0].removesuffix("/"))
    # A longer URL does not count as having given its start, which may be another host.
    whole = re.compile(rf"(?<![\w.@-]){re.escape(wanted)}/?(?![\w%=&/-]|[.?:]\w)")
    texts = [*map(_plain, (*texts, *(e.detail.given for e in entries)))]
    return any(whole.search(text) for text in texts if wanted in text)


def _may_carry(url: str, memory: str) -> bool:
    """Whether the URL has a word of the agent's memory, or anything that could encode one."""
    words = re.findall(r"[^\W_]{4,}", unquote(url.partition("://")[2]))
    known = {*re.findall(r"[^\W_]+", memory.casefold())} - {"https", "html"}
    return bool(known) and any(
        word.casefold() in known or re.search(r"\d\D|\D\d|[a-z][A-Z]|.{16}", word) for word in words
    )


def _plain(text: str) -> str:
    """The same address may be percent-encoded, or escaped for JSON or HTML."""
    return unquote(text).replace("\\/", "/").replace("\\u0026", "&").replace("&amp;", "&")
