"""The error of an edit whose old text is not in the file. It shows the lines that come closest."""

from bot.tools.tool import ToolError

MIN_SIMILARITY = 60  # of 100
MAX_SHOWN_CHARACTERS = 1500
MAX_LINE_CHARACTERS = 200  # of each line that is compared


class NoMatch(ToolError):
    def __init__(self, text: str, old: str) -> None:
        super().__init__(f"`old` is not in the file. {_advice(text, old)}")


def _advice(text: str, old: str) -> str:
    from rapidfuzz import fuzz, process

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
        return "Read the file, and copy the text exactly."
    start = max(nearest[2] - anchor, 0)
    shown = "\n".join(lines[start : start + len(wanted)])[:MAX_SHOWN_CHARACTERS]
    return f"The nearest text is at line {start + 1}. Copy it exactly:\n{shown}"


def _comparable(line: str) -> str:
    return line.strip()[:MAX_LINE_CHARACTERS].lower()
