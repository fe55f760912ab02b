"""Every kind of run, under the name that the store keeps."""

from bot.engine.context import RunKind
from bot.jobs.conversation import Conversation
from bot.jobs.goal import undo
from bot.jobs.goal.run import Goal
from bot.jobs.prompted.run import Prompted
from bot.jobs.recurring import script
from bot.tools.tool import Tool


def kinds(propose: Tool) -> dict[str, RunKind]:
    return {
        "chat": Conversation(propose),
        "goal": Goal(),
        "prompt": Prompted(),
        "remind": script.Reminder(),
        "script": script.Script(),
        "timer": script.TimerRun(),
        "difference": script.Difference(),
        "first-look": script.FirstProbeRun(),
        "draft": undo.Draft(),
        "diff": undo.OnSnapshot(undo.show_diff),
        "undo": undo.OnSnapshot(undo.undo),
        "compact": undo.Compaction(),
    }
