"""The `wait` tool. Between its looks the run holds no slot, and no model is called."""

from typing import Annotated

from msgspec import Meta, Struct, convert, to_builtins
from msgspec.structs import replace

from bot.addresses import is_url, with_scheme
from bot.authority import Exposure
from bot.diff import changed_lines, with_rest_digested
from bot.engine.context import RunContext
from bot.jobs.watch import sources
from bot.markup import clip
from bot.readings import Content, Reading
from bot.store import Probe, ProbeRules
from bot.tools.context import ToolContext
from bot.tools.processes import find_process, news_of
from bot.tools.tool import FunctionTool, NotYet, Outcome, ToolError, read_arguments
from scheduler import format_duration
lazy from bot.pages.selectors import check_select
lazy from bot.tools.probe import ProbeError

DEFAULT_SECONDS, MAX_SECONDS = 3600, 7 * 86400
FIRST_PAUSE, LONGEST_PAUSE = 2, 300
FAILURES = 3  # looks in a row, after which the failure counts as the change
SHOWN_SIZE = 4000
KEPT_SIZE = 200_000  # characters; the memo is written at each look, so the rest is a digest


class _Memo(Struct):
    began: float
    text: str | None = None  # what the first look gave
    failures: int = 0
    has_worked: bool = False
    size: int = 0  # of a process's output at the last look


def pause_after(elapsed: float) -> float:
    """The time between looks grows with the time that has been waited."""
    return min(max(elapsed / 6, FIRST_PAUSE), LONGEST_PAUSE)


def wait_tool(ctx: RunContext) -> FunctionTool:
    async def wait(
        tool_ctx: ToolContext,
        command: str = "",
        url: str = "",
        process: Annotated[int, Meta(description="A background process's number")] = 0,
        seconds: Annotated[float, Meta(description="The longest wait: 3600")] = 0,
        until: Annotated[str, Meta(description="Wait for this text, not for any change")] = "",
        select: Annotated[str, Meta(description="CSS selector or JMESPath to compare")] = "",
        network: bool = False,
        outside: bool = False,
    ) -> Outcome:
        """Wait, at no cost, until a read-only command's output or a URL changes, or a background
        process prints or ends; you then get the difference. With only `seconds`, it just waits.
        Use this for CI, a deploy or a long build, in place of sleeping or polling."""
        target, given = (command or url).strip(), sum(map(bool, (command, url, process)))
        if given > 1 or not (given or seconds) or not 0 <= seconds <= MAX_SECONDS:
            raise ToolError(
                f"Give one of command, url and process, or seconds (up to {MAX_SECONDS})."
            )
        target = with_scheme(target) if url else target
        if select:
            check_select(select)
        memo = convert(ctx.run.memo or {"began": ctx.store.now}, _Memo)
        memo.began = min(memo.began, ctx.store.now)  # the clock may have been set back
        deadline = memo.began + (seconds or DEFAULT_SECONDS)
        is_last, outcome = ctx.store.now >= deadline, None
        if process:
            outcome = _look_at_process(tool_ctx, process, memo, until, is_last)
        elif target:
            if memo.text is None and is_url(target):
                await tool_ctx.check_url(target)
            rules = ProbeRules(network=network, outside=outside)
            probe = Probe(job=0, target=target, selector=select, rules=rules)
            reading = await _read(ctx, tool_ctx, memo, probe)
            if memo.text is None and reading and not until and _is_news(ctx, target, reading):
                remark = "It has changed since you looked. This is what it gives now."
                return Outcome(clip(reading.text, SHOWN_SIZE), remark, exposure=reading.exposure)
            outcome = _compare(memo, reading, until, is_last)
        now = ctx.store.now
        if outcome or is_last:
            outcome, waited = outcome or Outcome(), format_duration(max(now - memo.began, 1))
            return replace(outcome, remark=f"Waited {waited}. {outcome.remark}".strip())
        what = target or (process and f"process {process}") or format_duration(max(seconds, 1))
        raise NotYet(
            min(now + pause_after(now - memo.began), deadline) if given else deadline,
            what,
            to_builtins(memo),
        )

    return FunctionTool(wait)


def _is_news(ctx: RunContext, target: str, reading: Reading) -> bool:
    """Whether it has changed since the agent's last call, if that read the same thing."""
    for call, result in [*ctx.journal.calls()][-1:]:
        if seen := result.detail.data.get("digest"):
            is_same_target = target in (
                str(each).strip() for each in read_arguments(call.arguments).values()
            )
            return is_same_target and reading.digest not in ("", seen)
    return False


async def _read(
    ctx: RunContext, tool_ctx: ToolContext, memo: _Memo, probe: Probe
) -> Reading | None:
    """None for a failure that may pass. A server that is not up yet can be waited for."""
    try:
        reading = await sources.read(ctx.runtime, ctx.chat, tool_ctx, probe)
    except ProbeError as error:
        if not memo.has_worked and not (is_url(probe.target) or tool_ctx.processes.running):
            raise ToolError(
                f"{error} If it needs them, set network=true or outside=true."
            ) from None
        memo.failures += 1
        is_news = memo.text is None or memo.failures >= FAILURES
        return Reading(Content(str(error)), True, Exposure.BOTH) if is_news else None
    memo.failures, memo.has_worked = 0, True
    text = tool_ctx.workspace.known_secrets.redact(reading.text)
    return replace(reading, content=Content(with_rest_digested(text, KEPT_SIZE)))


def _compare(memo: _Memo, reading: Reading | None, until: str, is_last: bool) -> Outcome | None:
    if not reading:
        return (
            Outcome(remark="The limit has passed, and the last look failed.") if is_last else None
        )
    memo.text = reading.text if memo.text is None else memo.text
    has_changed, shown = reading.text != memo.text, clip(reading.text, SHOWN_SIZE)
    is_over = until.casefold() in reading.text.casefold() if until else has_changed
    if not (is_over or is_last):
        return None
    if has_changed:
        shown = f"{clip(changed_lines(memo.text, reading.text), SHOWN_SIZE)}\n\nNow:\n{shown}"
    remark = "" if is_over else "The limit has passed." if has_changed else "Nothing has changed."
    return Outcome(shown, remark, exposure=reading.exposure)


def _look_at_process(
    tool_ctx: ToolContext, number: int, memo: _Memo, until: str, is_last: bool
) -> Outcome | None:
    """New output ends the wait only once it has paused, so a busy build wakes the agent once."""
    found = find_process(tool_ctx, number)
    size, unread = found.output.size, found.output.since(found.read_to)
    is_over = (
        until.casefold() in found.output.text().casefold()
        if until
        else unread and size == memo.size
    )
    memo.size = size
    return news_of(found) if is_over or is_last or found.task.done() else None
