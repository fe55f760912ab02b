"""The lists of all kinds of job and of run, under the names that the store keeps."""

from collections.abc import Sequence

from bot.engine.context import RunKind
from bot.jobs import compaction, conversation
from bot.jobs.goal import branch, diff, draft, recheck
from bot.jobs.goal.run import GoalRun
from bot.jobs.goal.settings import GoalSettings
from bot.jobs.inner.loops import InnerLoopSettings
from bot.jobs.prompted import settings as prompted
from bot.jobs.prompted.run import PromptRun
from bot.jobs.recurring import reminder, script, timer
from bot.jobs.undo.run import PreviewRun, UndoRun
from bot.jobs.watch import difference, first_probe
from bot.tools.tool import Tool

_LOOPS = prompted.LoopSettings | InnerLoopSettings
_TASKS = prompted.TaskSettings | prompted.WatchSettings | prompted.FollowUpSettings
_NO_MODEL = reminder.ReminderSettings | script.ScriptSettings | timer.TimerSettings
_PROBES = difference.ProbeTaskSettings | difference.ProbeWatchSettings
ANY_SETTINGS = GoalSettings | prompted.HeartbeatSettings | _LOOPS | _TASKS | _NO_MODEL | _PROBES


def run_kinds(person_tools: Sequence[Tool]) -> dict[str, RunKind]:
    return {
        "chat": conversation.ConversationRun(person_tools),
        "goal": GoalRun(),
        "prompt": PromptRun(),
        "remind": reminder.ReminderRun(),
        "script": script.ScriptRun(),
        "timer": timer.TimerRun(),
        "difference": difference.DifferenceRun(),
        first_probe.KIND: first_probe.FirstProbeRun(),
        "draft": draft.DraftRun(),
        "diff": diff.DiffRun(),
        "branch": branch.BranchRun(),
        recheck.KIND: recheck.RecheckRun(),
        "undo-preview": PreviewRun(),
        "undo": UndoRun(),
        "compact": compaction.CompactionRun(),
    }
