"""The outcome of an edit whose old text is not in the file, with the lines that come closest."""

lazy from rapidfuzz import fuzz, process

from bot.authority import Exposure
from bot.tools.tool import Outcome

MIN_SIMILARITY = 60  # of 100
MAX_SHOWN_CHARACTERS = 1500
MAX_LINE_CHARACTERS = 200  # of each line that is compared


def no_match(text: str, old: str) -> Outcome:
    lines, wanted = text.split("\n"), old.strip("\n").split("\n")
    # The longest line tells places apart best, and comparing one line is quick in a large file.
    anchor = max(range(len(wanted)), key=lambda n: len(wanted[n].strip()))
    nearest = process.extractOne(
        _comparable(wanted[anchor]),
        [*map(_comparable, lines)],
        scorer=fuzz.ratio if len(lines) > 5000 else fuzz.WRatio,
        score_cutoff=MIN_SIMILARITY,
    )
    if not nearest:
        remark = "`old` is not in the file. Read the file, and copy the text exactly."
        return Outcome(remark=remark, ok=False)
    start = max(nearest[2] - anchor, 0)
    shown = "\n".join(lines[start : start + len(wanted)])[:MAX_SHOWN_CHARACTERS]
    remark = (
        f"`old` is not in the file. That is the nearest text, at line {start + 1}: copy it exactly."
    )
    return Outcome(shown, remark, ok=False, exposure=Exposure.PRIVATE)


def _comparable(line: str) -> str:
    return line.strip()[:MAX_LINE_CHARACTERS].lower()
