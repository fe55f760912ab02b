"""Finds the exact time in a person's message, which a small model would lose or garble."""

import re
from difflib import SequenceMatcher

from msgspec.structs import replace

import scheduler
from bot.agent.prompts import prompt
from scheduler import Certainty, Reading, Style

MESSAGE_SIZE = 300  # a longer message holds times that are not the schedule

_REPEAT = re.compile(r"(?i)\b(every|each|daily|weekly|monthly|weekdays)\b")
_ABOUT_A_JOB = re.compile(r"(?i)\b(move|change|instead|stop|cancel|delete|pause|why|did|does)\b")


def stated_time(said: str, now: float, zone: str) -> Reading | None:
    """The message's one schedule, if it has a number in it. Its `text` is the person's words."""
    if len(said) > MESSAGE_SIZE or not re.search(r"\d", said):
        return None
    try:
        parsed = scheduler.read_line(said, now, zone, Style())
    except scheduler.ScheduleError:
        return None
    if not parsed or parsed.certainty is not Certainty.SURE:
        return None
    words = _left_out(said, parsed.readings[0].text)
    return replace(parsed.readings[0], text=words) if re.search(r"\d", words) else None


def hint(said: str, now: float, zone: str) -> str:
    """For a message that seems to ask for repeated work, which a small model would do at once."""
    is_new_repeat = _REPEAT.search(said) and not _ABOUT_A_JOB.search(said)
    found = stated_time(said, now, zone) if is_new_repeat else None
    return prompt("stated_time", when=found.text) if found else ""


def _left_out(whole: str, rest: str) -> str:
    """The words that were taken out of `whole` to leave `rest`."""
    words, kept = ([word.strip(",.:;!?") for word in text.split()] for text in (whole, rest))
    edits = SequenceMatcher(None, words, kept, autojunk=False).get_opcodes()
    return " ".join(word for tag, a, b, *_ in edits if tag != "equal" for word in words[a:b])
