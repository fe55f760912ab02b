"""Reads the values of `--ignore`, each of which is a selector, a regular expression or words."""

import re
from collections.abc import Iterable

from bot.errors import Refusal
from bot.pages.selectors import MAX_CHARACTERS, is_css, is_xpath

_SLASHED = re.compile(r"/([^/].*)/i?", re.DOTALL)
_TAGS = set(
    """a article aside b blockquote body button code dd details div dl dt em figure footer form h1
    h2 h3 h4 h5 h6 head header i label li main nav ol option p pre relative-time section select
    small span strong sub sup table tbody td tfoot th thead time title tr ul
    lastBuildDate lastmod pubDate""".split()  # noqa: SIM905
)


def is_selector(ignore: str) -> bool:
    """Words such as "Last updated" are valid CSS too, so each element's name must be a real one."""
    if _SLASHED.fullmatch(ignore) or "\\d" in ignore:
        return False
    if is_xpath(ignore):
        return True
    names = re.findall(r"(?:^|[\s>+~,])([^\W\d][\w-]*)", re.sub(r"\[.*?\]|\(.*?\)", "", ignore))
    return _TAGS.issuperset(names) and is_css(ignore)


def is_field(ignore: str) -> bool:
    """Whether it could name a field of JSON, such as `updated_at` or `jobs[].took`."""
    return bool(re.fullmatch(r"[\w$.@-]+(?:\[\*?\][\w.-]*)*", ignore))


def pattern_of(ignore: str) -> re.Pattern[str]:
    """A regular expression hides what it matches. Plain words hide each line that has them."""
    if slashed := _SLASHED.fullmatch(ignore):
        return re.compile(slashed[1], re.IGNORECASE | re.MULTILINE)
    if re.search(r"[\\^|\[{]|[.)][*+?]", ignore):
        return re.compile(ignore, re.IGNORECASE | re.MULTILINE)
    words = r"\s+".join(map(re.escape, ignore.split()))
    return re.compile(rf"^.*(?<![a-z]){words}(?![a-z]).*\n?", re.IGNORECASE | re.MULTILINE)


def check_ignore(ignore: str) -> None:
    example = r"--ignore .sidebar, --ignore 'Last updated', or --ignore '\d+ views'"
    if not 0 < len(ignore.strip()) <= MAX_CHARACTERS:
        raise Refusal(f"--ignore takes from 1 to {MAX_CHARACTERS} characters.", example)
    try:
        is_selector(ignore) or pattern_of(ignore)
    except (re.error, OverflowError) as error:
        raise Refusal(f"{ignore} is neither a selector nor a pattern: {error}.", example) from None


def masked(text: str, ignores: Iterable[str]) -> str:
    """This may take for ever, so call it in a child process."""
    for ignore in ignores:
        try:
            pattern = pattern_of(ignore)
        except re.error:
            continue  # a selector, and the text is not markup
        text = pattern.sub("", text)
    return text
