"""A run's journal, and the keys of the steps that keepat itself records in it."""

import re
from collections.abc import Iterator
from enum import StrEnum

from bot.agent.prose import sentences
from bot.models.messages import ToolCall
from bot.sanitize import for_chat, is_heartbeat_ok
from bot.store import Entry

OWN_PREFIX = "@"  # begins every `Key`, and never the id of a model's call


_BOOKKEEPING = {"note", "next_run"}
_WRITES = {"write_file", "edit_file"}
_NARRATION = re.compile(
    r"(?:(?:ok(?:ay)?|now|first|next|then)\W+)*(?:let me|let's|I'll|I will|I'm going|I need to"
    r"|(?:sav|not|record|updat|writ)ing\b)|.*\b(?:nothing (?:new|to report|has changed|changed)"
    r"|no (?:changes?|news?)\b|unchanged|all (?:is )?(?:good|fine|quiet|clear|well)\b)",
    re.IGNORECASE,
)


class Key(StrEnum):
    """The journal keys of keepat's own steps. The result of a model's call has the call's id."""

    MCP = "@mcp"  # the MCP servers' tools were listed
    OVERFLOW = "@overflow"  # the model said that a request was too long
    SUMMARY = "@summary"  # of(the id of the last entry that the summary replaces)
    VOICE = "@voice"  # of(the upload's index): a transcript
    TURN = "@turn"  # the first message of a goal's turn
    SNAPSHOT = "@snapshot"
    CHECK = "@check"
    STEER = "@steer"  # of(the run that brought it): a person's message in the middle of a turn
    BRANCH = "@branch"  # of(the part): merging or discarding a goal's branch
    REVIEW = "@review"  # an approver's answer about a changed check
    SURVEY = "@survey"  # a goal's changes, as the judge and the receipt show them
    JUDGE = "@judge"  # of(a digest of the subgoals, the attempt)
    JUDGE_READ = "@judge-read"  # of(the id of the judge's reply, the call's index)
    TASK = "@task"  # of(a digest of the prompt): the first message of a scheduled run
    PROBE = "@probe"  # of(the probe's id)
    SCRIPT = "@script"  # of(the attempt)
    NO_CALL = "@no-call"  # of(how often before): the model claimed an action, and must make a call
    NOT_READ = "@not-read"  # the model answered about a file that it had not read
    REPEATED = "@repeated"  # the model was told to stop repeating a call
    AS_TEXT = "@as-text"  # the model was told that its call was only text
    ALL_CLEAR = "@all-clear"  # the model was asked whether its report is only an all-clear
    MIXED = "@mixed"  # the model was asked to choose between silence and a report
    PIN = "@pin"  # the model was asked whether to pin a probe
    UNDO = "@undo"
    WORKER = "@worker"  # of(the journal's length): a worker was started
    REQUEST = "@request"  # of(the journal's length): a worker asks for a permission
    PERMIT = "@permit"  # of(the id of the request's entry): the answer to that
    OVER_CAP = "@over-cap"  # of(how often it was asked before): whether a costly turn may go on

    def of(self, *parts: object) -> str:
        """The key of one of several steps of this sort."""
        return ":".join(map(str, (self, *parts)))

    def matches(self, key: str, *parts: object) -> bool:
        return key.startswith(f"{self.of(*parts)}:")


class Journal:
    """A run's entries, oldest first."""

    def __init__(self, entries: list[Entry]) -> None:
        self.entries = entries
        self._by_key = {entry.key: entry for entry in entries if entry.key}

    def append(self, entry: Entry) -> None:
        self.entries.append(entry)
        if entry.key:
            self._by_key[entry.key] = entry

    def get(self, key: str) -> Entry | None:
        return self._by_key.get(key)

    @property
    def messages(self) -> list[Entry]:
        """The entries that the model sees or wrote."""
        return [entry for entry in self.entries if entry.role != "aside"]

    @property
    def replies(self) -> list[Entry]:
        return [entry for entry in self.entries if entry.role == "assistant"]

    @property
    def answer(self) -> str:
        if not (replies := self.replies):
            return ""
        cut = "\n\n[cut off at the model's limit]" if replies[-1].detail.truncated else ""
        last = replies[-1].text.strip()
        beside = _words_beside_last_calls(replies)
        return (
            "\n\n".join(filter(None, (beside, "" if beside and is_heartbeat_ok(last) else last)))
            + cut
        )

    @property
    def since_steering(self) -> list[Entry] | None:
        """The replies since a person last wrote into this turn; None if nobody has."""
        steers = [entry.id for entry in self.entries if Key.STEER.matches(entry.key)]
        return [reply for reply in self.replies if reply.id > steers[-1]] if steers else None

    @property
    def unanswered(self) -> list[ToolCall]:
        calls = (call for reply in self.replies[-1:] for call in reply.detail.calls)
        return [call for call in calls if not self.get(call.id)]

    def calls(self, *tools: str) -> Iterator[tuple[ToolCall, Entry]]:
        """The model's finished calls, of these tools or of all, each with its result."""
        for reply in self.replies:
            for call in reply.detail.calls:
                if (not tools or call.name in tools) and (result := self.get(call.id)):
                    yield call, result

    def succeeded(self, tool: str) -> list[Entry]:
        return [result for _, result in self.calls(tool) if result.detail.ok]


def _words_beside_last_calls(replies: list[Entry]) -> str:
    """A model often gives its report as it saves a note, and has nothing to add afterwards."""
    *earlier, last = replies
    is_silent = is_heartbeat_ok(last.text)
    allowed = _BOOKKEEPING | _WRITES if is_silent else _BOOKKEEPING
    for reply in () if last.detail.calls else reversed(earlier):
        if not (reply.detail.calls and {call.name for call in reply.detail.calls} <= allowed):
            break
        words = for_chat(reply.text)
        parts = sentences(words.replace("’", "'"), ".!?:")
        if any(re.search(r"\w", each) and not _NARRATION.match(each) for each in parts):
            return words if is_silent or len(last.text) * 2 < len(words) else ""
    return ""
