"""The lists of all kinds of job and of run, under the names that the store keeps."""

from bot.engine.context import RunKind
from bot.jobs.compaction import CompactionRun
from bot.jobs.conversation import ConversationRun
from bot.jobs.goal import undo
from bot.jobs.goal.draft import DraftRun
from bot.jobs.goal.run import GoalRun
from bot.jobs.goal.settings import GoalSettings
from bot.jobs.inner.loops import InnerLoopSettings
from bot.jobs.prompted import settings as prompted
from bot.jobs.prompted.run import PromptRun
from bot.jobs.recurring.reminder import ReminderRun, ReminderSettings
from bot.jobs.recurring.script import ScriptRun, ScriptSettings
from bot.jobs.recurring.timer import TimerRun, TimerSettings
from bot.jobs.watch.difference import DifferenceRun, ProbeTaskSettings, ProbeWatchSettings
from bot.jobs.watch.first_probe import FirstProbeRun
from bot.tools.tool import Tool

_LOOPS = prompted.LoopSettings | InnerLoopSettings
_TASKS = prompted.TaskSettings | prompted.WatchSettings | prompted.FollowUpSettings
_NO_MODEL = ReminderSettings | ScriptSettings | TimerSettings
_PROBES = ProbeTaskSettings | ProbeWatchSettings
ANY_SETTINGS = GoalSettings | prompted.HeartbeatSettings | _LOOPS | _TASKS | _NO_MODEL | _PROBES


def run_kinds(propose: Tool) -> dict[str, RunKind]:
    return {
        "chat": ConversationRun(propose),
        "goal": GoalRun(),
        "prompt": PromptRun(),
        "remind": ReminderRun(),
        "script": ScriptRun(),
        "timer": TimerRun(),
        "difference": DifferenceRun(),
        "first-look": FirstProbeRun(),
        "draft": DraftRun(),
        "diff": undo.SnapshotRun(undo.show_diff),
        "undo": undo.SnapshotRun(undo.undo),
        "compact": CompactionRun(),
    }
