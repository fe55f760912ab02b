"""Lists every option that a command can take, with its help text."""

from msgspec import Struct


class Option(Struct, frozen=True):
    value: str  # an example of its value; empty for a flag
    summary: str
    is_code: bool = False  # a phone's curly quotes and long dashes are undone in its value


OPTIONS = {
    "name": Option("deploy-watch", "its name, instead of one made from the prompt"),
    "authority": Option("safe", "what it may do unasked: read-only, safe or yolo"),
    "network": Option("", "let its sandboxed commands use the network"),
    "allow": Option("'gh run view'", "let commands that begin so run outside the sandbox", True),
    "workspace": Option("~/code/site", "the folder it works in"),
    "model": Option("NAME", "the model it uses"),
    "worker": Option("claude", "the coding agent that does its work"),
    "agent": Option("assistant", "an agent from the config"),
    "tools": Option("shell,fetch", "the only tools it gets: a list, all or none"),
    "check": Option("'make test'", "a command that must pass", True),
    "branch": Option(
        "", "work on a git branch and worktree of its own, beside you and other goals"
    ),
    "all": Option("", "also the files that changed while only a background process ran"),
    "max-turns": Option("40", "stop for you after this many turns; 0 for never"),
    "max-cost": Option("2.50", "its budget in dollars"),
    "max-tokens": Option("500k", "its budget in tokens"),
    "max-runs": Option("10", "end after this many runs"),
    "until": Option("2030-03-01T09:00", "end at this time, or after this long"),
    "every": Option("10m", "run at this interval"),
    "cron": Option("'0 8 * * mon-fri'", "run on this cron schedule"),
    "at": Option("17:30", "run once, at this time"),
    "tz": Option("Europe/Paris", "the zone of its times"),
    "probe": Option("https://example.com/status", "a URL or command whose change wakes it", True),
    "select": Option(".price", "the part of a probe to compare: CSS, XPath, or JMESPath", True),
    "ignore": Option(".sidebar", "a part of a probe to leave out: a selector or a pattern", True),
    "header": Option("'Cookie: id=1'", "a header for a probe's URL; its value stays secret", True),
    "below": Option("40", "post once when the price or number falls under this"),
    "above": Option("60", "post once when the price or number rises over this"),
    "stock": Option("in", "post once when it comes back in stock, or goes out"),
    "price": Option("", "compare only the price and the stock"),
    "own": Option("", "give it a history of its own, instead of the chat's latest messages"),
    "quiet": Option("", "post only when there is something to report"),
    "notify": Option("none", "announce, or none to keep results in its history only"),
    "jitter": Option("30s", "a random delay, up to this long"),
    "catch-up": Option("once", "for runs missed in downtime or sleep: skip, or once"),
    "active": Option("08:00-22:00", "skip runs outside these hours"),
    "script": Option("'df -h /'", "run this command and post its output, with no model", True),
    "loop": Option("NAME", "the loop that is meant"),
    "job": Option("NAME", "the goal that is meant, if not this thread's"),
    "match": Option("'*.md'", "only events that match this pattern", True),
    "where": Option("\"status == 'failed'\"", "only events whose JSON matches this JMESPath", True),
    "debounce": Option("30s", "wake once the events have stopped for this long"),
    "batch": Option("30s", "gather events for this long, then wake"),
    "find": Option("invoice", "only entries that hold this text"),
    "tool": Option("shell", "only this tool's results"),
    "role": Option("user", "only user, assistant or tool entries"),
    "before": Option("120", "only entries before this one"),
    "page": Option("2", "which page"),
    "always": Option("", "as the Always button does"),
    "yes": Option("", "do not ask first"),
    "prompt": Option("'TEXT'", "the prompt, as an option"),
    "wait": Option("", "in a shell: follow the goal, and exit 0 only when it is done"),
    "chat": Option("telegram:1001", "in a shell: the chat that is meant; also -c"),
    "json": Option("", "in a shell: output for scripts"),
    "help": Option("", "explain the command"),
}
