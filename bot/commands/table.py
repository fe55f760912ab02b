"""The one table of commands, from which parsing, help, menus and the manual all come."""

import re
from collections.abc import Callable
from functools import partial

from msgspec.structs import replace

from bot.authority import Rank
from bot.chat import Button, MenuItem
from bot.commands import (
    answers,
    audit,
    chat_message,
    confirm,
    edit,
    goal_changes,
    goal_edit,
    goals,
    grants,
    heartbeat,
    help_text,
    history,
    inner_loops,
    jobs,
    loops,
    new_conversation,
    pause,
    reminders,
    rezone,
    settings,
    spend,
    status,
    tasks,
    timezone,
    triggers,
    undo,
    watch,
    workers,
)
from bot.commands.grammar import parse, refusal_for
from bot.commands.lookup import live_job_of
from bot.commands.records import Args, Caller, Command, Form, Result
from bot.errors import Refusal, did_you_mean
from bot.jobs.goal.settings import GoalSettings
from bot.jobs.options import LIMITS, LOOP, MODEL, RIGHTS, SCHEDULE, TASK, without
from bot.jobs.prompted.settings import WatchSettings
from bot.jobs.recurring.reminder import ReminderSettings
from bot.markup import plain, shorten
from bot.permissions import require_rank
from bot.store import Invocation, Job
from scheduler import ScheduleError


def _help(caller: Caller, args: Args) -> Result:
    name = args.words.get("COMMAND", "").lower().removeprefix("/")
    if not name:
        return Result(help_text.overview(TABLE), menu())
    if name not in COMMANDS:
        hint = did_you_mean(name[:40], COMMANDS, "/")
        raise Refusal(f"There is no command /{shorten(name, 40)}.{hint}", "/help loop")
    return _explain(COMMANDS[name], args.invocation, whole="MODE" in args.words)


def _explain(command: Command, invocation: Invocation, *, whole: bool = False) -> Result:
    """A shell has room for every form and option. A phone gets them behind a button."""
    everything, brief = help_text.explain(command), help_text.explain_briefly(command)
    if whole or invocation.from_cli or not brief:
        return Result(everything)
    return Result(brief, buttons=(Button("All forms and options", f"/help {command.name} all"),))


def _on_job(
    act: Callable[[Caller, Job], Result], find: Callable[[Caller, Args], Job] = live_job_of
) -> Callable[[Caller, Args], Result]:
    """Make a command that finds a job and acts on it."""
    return lambda caller, args: act(caller, find(caller, args))


# fmt: off
_on_goal = partial(_on_job, find=goals.find_goal)
OWNER, APPROVER = Rank.OWNER, Rank.APPROVER
_PAGE, _JOB, _FILTERS = ("page",), ("job",), ("find", "tool", "role", "before")
_GOAL, _TASK = GoalSettings.options, (*TASK, "script", "loop")
_TIMER = (*SCHEDULE, "tz", "max-runs", "until", "jitter", "catch-up", "active")
_TRIGGER = ("loop", "match", "where", "debounce", "batch")

_MANAGE = (
    Form("show|status", "JOB", jobs.show, "its card, with runs, calls saved and cost", "show NAME"),
    Form("run|trigger", "JOB", _on_job(jobs.run), "run it now", "run NAME", proposable=True),
    Form("pause|off|disable|stop", "JOB", _on_job(jobs.pause), "hold it", "pause NAME", proposable=True),
    Form("resume|on|enable", "JOB", _on_job(jobs.resume), "let it go on", "resume NAME", proposable=True),
    Form("toggle", "JOB", _on_job(jobs.toggle), "pause or resume it", "toggle NAME"),
    Form("cancel", "JOB", _on_job(jobs.cancel), "end it for good", "cancel NAME", proposable=True),
    Form("rm|remove|delete", "JOB", jobs.remove, "delete it; /audit keeps its history", "rm NAME", ("yes",)),
    Form("history", "JOB", history.history, "its history and latest runs", "history NAME", _FILTERS),
    Form("approve", "JOB", answers.approve, "approve what it waits for", "approve NAME", ("always",), APPROVER),
    Form("reject|deny", "JOB [WHY…]", answers.deny, "deny what it waits for", "reject NAME not now", (), APPROVER),
    Form("answer", "JOB TEXT…", answers.reply, "answer its question", "answer NAME use the second one"),
)
_TASKS = (
    Form("list", "[all]", tasks.listing, "this chat's; all adds ended ones and, for an owner, other chats'", "", _PAGE),
    Form("edit", "JOB [SCHEDULE] [PROMPT…]", edit.edit, "change it", "edit NAME every 2h", (*_TASK, "yes"), proposable=True),
    *_MANAGE,
)

TABLE = (
    Command(("goal",), "Keep at an objective until it is proven done", (
        Form("", "[OBJECTIVE…]", goals.start, "start a goal, or show the current one", "Fix the failing tests until `make test` passes", (*_GOAL, "yes", "wait"), proposable=True),
        Form("start", "OBJECTIVE…", goals.start, "the same, in a shell", "start --check 'make test' Fix the tests", (*_GOAL, "yes", "wait"), shell_only=True),
        Form("draft", "OBJECTIVE…", goals.draft, "look around and show a plan first", "draft Move the site to the new theme", _GOAL),
        Form("status|show", "", goals.status, "its card", "", _JOB),
        Form("pause|stop|off", "", _on_goal(jobs.pause), "hold it after this turn", "", _JOB),
        Form("resume", "[NOTE…]", goals.resume, "go on, with a note for the next turn", "resume try the other parser", ("job", "authority", "wait")),
        Form("clear|cancel|end|done", "", _on_goal(jobs.cancel), "give it up", "", ("job", "yes")),
        Form("list", "", goals.listing, "this chat's goals", "", _PAGE),
        Form("edit", "[OBJECTIVE…]", goal_edit.edit, "change its objective, check, budget or rights", "edit --max-cost 5", ("job", *goal_edit.OPTIONS), proposable=True),
        Form("diff", "", goal_changes.show_diff, "its changes, file by file and as a patch", "", ("job", "page")),
        Form("undo", "", undo.undo_goal, "take back its own changes; again to take that back", "", ("job", "all", "yes")),
        Form("merge", "", partial(goal_changes.on_branch, verb="merge"), "bring its branch into your checkout", "", _JOB),
        Form("resolve", "", partial(goal_changes.on_branch, verb="resolve"), "have it resolve a conflict with your checkout", "", _JOB),
        Form("discard", "", partial(goal_changes.on_branch, verb="discard"), "delete its branch and worktree", "", _JOB),
    )),
    Command(("subgoal",), "Add conditions that must hold too", (
        Form("", "", _on_goal(goals.subgoals), "list them"),
        Form("list", "", _on_goal(goals.subgoals), "list them", "", _JOB),
        Form("remove|rm", "N", goals.remove_subgoal, "remove one", "remove 2", _JOB),
        Form("clear", "", _on_goal(goals.clear_subgoals), "remove all", "", _JOB),
        Form("add", "TEXT…", goals.add_subgoal, "add one", "add the README explains the new format", _JOB, proposable=True),
    )),
    Command(("loop",), "Rerun a prompt, in a thread of its own, until it is done", (
        Form("", "[SCHEDULE|auto] [PROMPT…]", loops.start, "start a loop; with only a name, talk to that loop", "10m check whether the deploy finished and tell me", LOOP, proposable=True),
        Form("start|add", "[SCHEDULE|auto] PROMPT…", loops.start, "the same", "start cron 0 8 * * mon-fri give me a brief", LOOP, proposable=True),
        Form("list", "", loops.listing, "main and this chat's loops", "", _PAGE),
        Form("new", "[NAME] [GOAL…]", inner_loops.new, "make an inner loop, or pick a template", "new triage Sort new inbox mail", ("name", *SCHEDULE, "tz", *LIMITS, *RIGHTS, *MODEL, "yes"), proposable=True),
        Form("edit", "JOB [SCHEDULE|auto] [GOAL…]", edit.edit, "change it, after showing the difference", "edit NAME every 2h", (*LOOP, "yes"), proposable=True),
        Form("send", "JOB MESSAGE…", loops.send, "wake it once", "send NAME look at the staging server too"),
        Form("clear", "JOB", history.clear, "clear its history", "clear NAME", ("yes",)),
        Form("chat", "JOB", loops.chat_with, "talk to it until /main", "chat NAME"),
        Form("schedule", "JOB [SCHEDULE] [MESSAGE…]", loops.schedule, "add a timer", "schedule NAME daily 09:00 what is new?", _TIMER, proposable=True),
        *_MANAGE,
    )),
    Command(("loops",), "List this chat's loops", (Form("", "", loops.listing, "the same as /loop list", "", _PAGE),)),
    Command(("main",), "Talk to the main thread again", (Form("", "", loops.chat_with, "leave a loop's thread"),)),
    Command(("task", "timer", "cron"), "Run a prompt or a script on a schedule", (
        Form("", "", tasks.listing, "list them", "", _PAGE),
        Form("", "[SCHEDULE] [PROMPT…]", tasks.add, "add one; with --loop, a timer that wakes that loop", "every weekday at 9am summarize my inbox", _TASK, proposable=True),
        Form("add", "[SCHEDULE] [PROMPT…]", tasks.add, "the same; alone, it asks for each part", "add in 2h revisit the migration", _TASK, proposable=True),
        Form("rezone", "", rezone.rezone, "move this chat's times of day to the present time zone"),
        *_TASKS,
    )),
    Command(("tasks", "timers"), "List tasks, timers, watches and reminders", (Form("", "[all]", tasks.listing, "the same as /task list", "", _PAGE),)),
    Command(("watch",), "Post only when something changes", (
        Form("", "[SCHEDULE] [WHAT…]", watch.add, "a link, a prompt, or both; a link alone, or with “under 40” or “back in stock”, needs no model", "5m tell me when CI changes", without(WatchSettings.options, "quiet", "notify"), proposable=True),
        *_TASKS,
    )),
    Command(("remind",), "Set a reminder", (
        Form("", "[me] [SCHEDULE] [TEXT…]", tasks.add, "it needs no model", "me tomorrow at 9 to call the dentist", ReminderSettings.options, proposable=True),
        Form("clear|delete|cancel|remove|rm", "all", reminders.cancel_all, "cancel all of this chat's", "clear all", ("yes",)),
        *_TASKS,
    )),
    Command(("reminders",), "List the reminders", (Form("", "", reminders.listing, "the soonest first", "", _PAGE),)),
    Command(("snooze",), "Bring the last reminder back", (Form("", "[WHEN…]", reminders.snooze, "in 10m, or when you say", "1h"),), listed=False),
    Command(("heartbeat",), "Go through a checklist now and then", (
        Form("", "", heartbeat.card, "its card"),
        Form("enable|on", "", heartbeat.enable, "switch it on", proposable=True),
        Form("disable|off", "", heartbeat.disable, "switch it off", proposable=True),
        Form("run", "", heartbeat.run, "run it now"),
        Form("checklist", "[add] [TEXT…]", heartbeat.checklist, "show, replace or add to heartbeat.md", "checklist - Is the site up?"),
        Form("interval", "EVERY…", heartbeat.interval, "how often; 30m at first", "interval 15m"),
        Form("", "SCHEDULE", heartbeat.enable_every, "switch it on, with this schedule", "every 2 hours from 9 to 5"),
    )),
    Command(("trigger",), "Wake a loop on an event", (
        Form("", "", triggers.listing, "list them"),
        Form("list", "", triggers.listing, "list them"),
        Form("add", "TYPE", triggers.add, "add one", "add file_change --loop NAME --match '*.md'", _TRIGGER, proposable=True),
        Form("on", "TRIGGER", partial(triggers.switch, on=True), "switch on, by number or type", "on 1", ("loop",)),
        Form("off", "TRIGGER", partial(triggers.switch, on=False), "switch off", "off 1", ("loop",)),
        Form("edit", "TRIGGER", triggers.edit, "change one", "edit 1 --batch 30s", _TRIGGER),
        Form("rm|remove", "TRIGGER", triggers.remove, "remove", "rm 1", ("loop", "yes")),
        Form("", "TYPE [JSON…]", triggers.fire_event, "fire an event into the selected loop", 'inbox {"status": "failed"}', ("loop",)),
    )),
    Command(("triggers",), "List the triggers", (Form("", "", triggers.listing, "with the loops that they wake"),)),
    Command(("status",), "What waits for you, what runs, and what it costs", (
        Form("", "", status.status, "one card"),
        Form("pin", "", status.pin, "keep it pinned and current"),
    )),
    Command(("waiting",), "Post every open question again", (Form("", "", answers.waiting, "with --quiet, only if there is one", "", ("quiet",)),)),
    Command(("approve",), "Approve what is waiting", (Form("", "[JOB]", answers.approve, "as the button does", "", ("always",), APPROVER),)),
    Command(("deny",), "Deny what is waiting", (Form("", "[WHY…]", answers.deny, "the agent is told why", "not on a Friday", (), APPROVER),)),
    Command(("stop", "interrupt"), "End the current run now", (Form("", "[JOB]", pause.stop, "with its processes; it pauses the thread's goal", "", ("loop",)),)),
    Command(("undo",), "Take back the last run that changed files", (Form("", "[N]", undo.undo, "it lists the files first; again to take that back", "", ("all", "yes")),)),
    Command(("pause",), "Hold all background work", (Form("", "", pause.set_paused, "in every chat", rank=OWNER),)),
    Command(("resume",), "Release all background work", (Form("", "", pause.resume, "in every chat", rank=OWNER),)),
    Command(("spend",), "Show spending, or set a cap", (
        Form("", "", spend.spend, "today, the month and each job"),
        Form("", "daily|monthly|tokens AMOUNT", spend.set_cap, "an owner sets a cap, or off", "daily 10"),
        Form("", "DAYS…", spend.period, "the last 7, 30 or any number of days, by day, job and person", "7"),
    )),
    Command(("history",), "Page through a thread", (Form("", "[JOB]", history.history, "the selected one, or a job's", "--find invoice", _FILTERS),)),
    Command(("new",), "Start a fresh conversation", (Form("", "[MESSAGE…]", new_conversation.new, "jobs and mind.md stay, and /history still finds what was said"),)),
    Command(("clear",), "Clear the thread's history", (Form("", "", history.clear, "it asks first", "", ("yes",)),)),
    Command(("compact",), "Summarize the thread now", (Form("", "", history.compact, "not in the middle of a turn"),)),
    Command(("compaction",), "When the thread is summarized by itself", (Form("", "[TOKENS]", history.compaction, "show or set the threshold, or default", "40k"),)),
    Command(("context",), "What fills the thread's context", (Form("", "", history.context, "in tokens"),)),
    Command(("settings",), "This chat's settings", (Form("", "", settings.overview, "with a button for each"),)),
    Command(("timezone",), "The time zone of schedules and days", (Form("", "[ZONE…]", timezone.timezone, "show it; an owner sets it for all chats, or default", "Europe/Paris"),)),
    Command(("authority",), "What the agent may do here unasked", (Form("", "[LEVEL…]", settings.authority, "read-only, safe or yolo", "read-only"),)),
    Command(("model",), "This chat's model", (Form("", "[NAME]", settings.model, "show or set it", "default"),)),
    Command(("worker",), "The coding agent that works in this chat", (Form("", "[NAME]", workers.worker, "show or set it, or none", "none"),)),
    Command(("agent",), "This chat's agent", (Form("", "[NAME]", settings.agent, "list the agents, or bind the chat to one", "assistant"),)),
    Command(("workspace",), "This chat's folder", (Form("", "[PATH…]", settings.workspace, "show or set it, or default", "~/code/site"),)),
    Command(("grants",), "What was allowed for good", (
        Form("", "", grants.listing, "list them", "", _PAGE),
        Form("list", "", grants.listing, "list them", "", _PAGE),
        Form("revoke|rm", "GRANT", grants.revoke, "by number, or all", "revoke 1", (), APPROVER),
    )),
    Command(("audit",), "Who started, approved and changed what", (
        Form("", "", audit.listing, "newest first", "", _PAGE),
        Form("show", "N", audit.archived, "the history of a deleted job", "show 12", _FILTERS),
    )),
    Command(("help",), "Explain the commands", (Form("", "[COMMAND] [all]", _help, "the list, or one; with all, its every form and option", "loop"),)),
    Command(("start",), "Begin, or pair with the code that keepat printed", (Form("", "[CODE]", lambda *_: Result(help_text.WELCOME), "say hello"),)),
    Command(("cancel",), "Drop a command that is asking for its parts, or a job", (Form("", "[WORDS…]", reminders.cancel, "with words, the reminder or job that has them", "call mum"),), listed=False),
    Command(("job",), "Manage a job of any kind", _MANAGE, listed=False),
    Command(("daemon",), "See or hold the background work", (
        Form("status", "", status.status, "the same as /status"),
        Form("pause", "", pause.set_paused, "the same as /pause", rank=OWNER),
        Form("resume", "", pause.resume, "the same as /resume", rank=OWNER),
    ), listed=False),
    Command(("chat",), "One message and its answer, from a shell", (Form("", "MESSAGE…", chat_message.chat, "to main, or to a loop", "what is left to do?", ("loop",)),), listed=False),
    Command(("choose",), "What a card's button sends", (Form("", "N CHOICE…", answers.press, "the question's number, and the choice's", "12 1"),), listed=False),
    Command(("accept",), "What the button under a withheld change sends", (Form("", "FILES…", answers.accept_files, "the files as they were shown", "{}", (), APPROVER),), listed=False),
    Command(("page",), "What a paging button sends", (Form("", "N CHOICE…", answers.turn_page, "the list's number, and the button's", "12 1"),), listed=False),
)
# fmt: on
COMMANDS = {name: command for command in TABLE for name in command.names}


def read(caller: Caller, invocation: Invocation) -> tuple[Command, Form | None, Args]:
    return parse(invocation, COMMANDS, caller.store.now, caller.config.timezone)


def execute(caller: Caller, invocation: Invocation) -> Result:
    command, form, args = read(caller, invocation)
    if not form:
        return _explain(command, invocation)
    require_rank(caller.origin, form.rank, f"use {command.usage(form)}")
    if command.name not in ("cancel", "choose", "help", "waiting") and not invocation.from_cli:
        confirm.cancel_pending_input(caller)  # a new command abandons an unfinished one
    try:
        result = form.run(caller, args)
    except ScheduleError as error:
        raise refusal_for(error, command, form) from None
    late = [name for name in form.options if re.search(rf"\s(--|—){name}\b", args.text)]
    if late and form.proposable:
        note = f"Options go before the text, so --{late[0]} was taken as part of it."
        return replace(result, text=f"{result.text}\n{note}".strip())
    return result


def menu() -> list[MenuItem]:
    return [
        MenuItem(name, command.summary, help_text.hint(command))
        for command in TABLE
        if command.listed
        for name in command.names
    ]


def words() -> dict[str, list[str]]:
    """Return each command's subcommands and options, for a shell's completion."""
    return {
        name: help_text.words(command)
        for name, command in COMMANDS.items()
        if name not in ("accept", "choose", "page")
    }


def overview_help() -> str:
    return help_text.for_shell(plain(help_text.overview(TABLE)), COMMANDS)
