"""The tool that reads and ends background processes."""

from bot.authority import Exposure
from bot.tools.context import ToolContext
from bot.tools.tool import FunctionTool, Outcome, ToolError
from bot.workspace.background import BackgroundProcess
from bot.workspace.process import as_seen


async def process(ctx: ToolContext, number: int, stop: bool = False) -> Outcome:
    """Read what a background process has printed since you last looked. `stop` also ends it."""
    found = find_process(ctx, number)
    if stop:
        await found.stop()
    return news_of(found)


PROCESS = FunctionTool(process)


def find_process(ctx: ToolContext, number: int) -> BackgroundProcess:
    if found := ctx.processes.processes.get(number):
        return found
    running = "; ".join(f"{each.number}: {each.command}" for each in ctx.processes.running)
    raise ToolError(f"There is no background process {number}. Running: {running or 'none'}.")


def news_of(found: BackgroundProcess) -> Outcome:
    text = as_seen(found.read())
    remark = f"Process {found.number} {found.state}{'' if text else ' It has printed nothing new.'}"
    return Outcome(text, remark, exposure=Exposure.BOTH if found.is_online else Exposure.PRIVATE)
