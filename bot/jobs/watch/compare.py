"""Says what has changed between two readings. For long ones this runs in a child process."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from msgspec import Struct
from msgspec.structs import replace
lazy from rapidfuzz.distance import Indel, Postfix, Prefix

from bot.jobs.watch.noise import restless_parts
from bot.readings import Content, Item
lazy from bot.pages.ignored import masked

DIFF_SIZE = 3500  # characters
LINE_SIZE = 160  # a longer line is cut down to its changed words
CONTEXT_WORDS = 6
MAX_ALIGNED = 20_000  # lines or words; aligning takes their square / 8 bytes
ITEMS_LISTED, ITEMS_REMEMBERED = 50, 1000
_CUT_IN_FORMAT_1 = re.compile(r"\n\[[\d,]+ more characters, digest \w+\]\Z")

_ITEM_TEXT = {"description", "summary", "content"}  # ignoring one of these leaves only the titles

Block = tuple[int, int, int, int]  # the start and end of a change, in the old and in the new


class ItemChange(Struct, frozen=True, omit_defaults=True):
    item: Item
    diff: str = ""  # empty for a new one


class Change(Struct, frozen=True, omit_defaults=True):
    diff: str = ""
    items: tuple[ItemChange, ...] = ()
    unlisted: int = 0  # further new or edited items
    parts: dict[str, str] = {}  # by its pattern, the text of each part that could be ignored


def compare(old: Content, new: Content, ignores: Sequence[str]) -> tuple[Change | None, Content]:
    """The change, if there is one, and the content with which to compare the next reading."""
    patterns = [each for each in ignores if each not in new.removed]
    if new.items is not None:
        return _compare_items(old, new, patterns)
    before, after = old.text, new.text
    if old.is_format_1 and (cut := _CUT_IN_FORMAT_1.search(before)):
        before, after = before[: cut.start()], after[: cut.start()]
    before, after = masked(before, patterns), masked(after, patterns)
    if before.split() == after.split():
        return None, new
    lines = [[line for line in text.splitlines() if line.strip()] for text in (before, after)]
    blocks = _changed_blocks(*lines)
    parts = restless_parts(lines[0], lines[1], blocks)
    return Change(_diff(lines[0], lines[1], blocks, DIFF_SIZE), parts=parts), new


def _compare_items(
    old: Content, new: Content, patterns: Sequence[str]
) -> tuple[Change | None, Content]:
    """An item that has left the list is remembered, since it may come back."""

    def words(item: Item) -> list[str]:
        return masked(f"{item.title}\n{item.text * has_text}", patterns).splitlines()

    has_text = _ITEM_TEXT.isdisjoint(patterns)
    patterns = [each for each in patterns if each not in _ITEM_TEXT]
    items = new.items or ()
    known = _items_of_format_1(old, new) if old.is_format_1 else old.items or ()
    by_key = {item.key: item for item in known}
    # Some feeds make up new ids each time, and some give all entries the same one.
    seen = {(name, *words(item)) for item in known for name in (item.key, item.link)}
    repeats = Counter(item.key for item in items)
    changes = []
    for item in items:
        after, earlier = words(item), by_key.get(item.key)
        if (
            (item.key, *after) in seen
            or (item.link, *after) in seen
            or not "".join(after) + item.link
        ):
            continue
        if patterns and item.title and not masked(item.title, patterns).strip():
            continue
        seen.add((item.key, *after))
        before = words(earlier) if earlier and repeats[item.key] == 1 else None
        diff = "" if before is None else _diff(before, after, _changed_blocks(before, after), 500)
        changes.append(ItemChange(replace(item, text=item.text[:300]), diff))
    gone = [item for item in known if item.key not in repeats]
    kept = replace(new, items=(*items, *gone[:ITEMS_REMEMBERED]))
    change = Change(items=tuple(changes[:ITEMS_LISTED]), unlisted=len(changes[ITEMS_LISTED:]))
    return change if changes else None, kept


def _items_of_format_1(old: Content, new: Content) -> tuple[Item, ...]:
    """Its text has a block for each entry: the title, link, date and summary."""
    items, is_cut = [], bool(_CUT_IN_FORMAT_1.search(old.text))
    blocks = [block.split("\n") for block in old.text.split("\n\n")[: -1 if is_cut else None]]
    for item in new.items or ():
        named = (lines for lines in blocks if lines[0] == item.title)
        lines = next(named, None) or next((each for each in blocks if item.link in each), None)
        if lines:
            is_same = " ".join(lines).endswith(" ".join(item.text.split()))
            items.append(replace(item, title=lines[0], text=item.text if is_same else lines[-1]))
        elif is_cut and items:  # it was probably in the part that was cut off
            items.append(item)
    return tuple(items)


def _changed_blocks(old: Sequence[str], new: Sequence[str]) -> list[Block]:
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) <= MAX_ALIGNED:
        steps = [step[1:] for step in Indel.opcodes(old, new).as_list() if step[0] != "equal"]
    else:
        steps = [*_rough_steps(old, new)]
    blocks: list[Block] = []
    for step in steps:
        old_start, old_end, new_start, new_end = (start + at for at in step)
        if blocks and (blocks[-1][1], blocks[-1][3]) == (old_start, new_start):
            old_start, _, new_start, _ = blocks.pop()
        blocks.append((old_start, old_end, new_start, new_end))
    return blocks


def _rough_steps(old: Sequence[str], new: Sequence[str]) -> Iterator[Block]:
    """In one pass. Where the two differ, it drops the line that is not needed further on."""
    left_old, left_new, at_old, at_new = Counter(old), Counter(new), 0, 0
    while at_old < len(old) and at_new < len(new):
        ours, theirs = old[at_old], new[at_new]
        is_removed = ours != theirs and left_old[ours] > left_new[ours]
        is_added = ours != theirs and left_new[theirs] > left_old[theirs]
        takes_old, takes_new = is_removed or not is_added, is_added or not is_removed
        if ours != theirs:
            yield at_old, at_old + takes_old, at_new, at_new + takes_new
        left_old[ours] -= takes_old
        left_new[theirs] -= takes_new
        at_old, at_new = at_old + takes_old, at_new + takes_new
    if (at_old, at_new) != (len(old), len(new)):
        yield at_old, len(old), at_new, len(new)


def _diff(old: Sequence[str], new: Sequence[str], blocks: list[Block], size: int) -> str:
    """Each change, with a line before and after it. A long one leaves room for the others."""
    lines: list[str] = []
    shown_to, used = 0, 0
    for number, (old_start, old_end, new_start, new_end) in enumerate(blocks):
        if used >= size:
            more = len(blocks) - number
            lines.append(f"… and {more:,} more change{'s' * (more > 1)}")
            break
        first = len(lines)
        if lines and new_start - 1 > shown_to:
            lines.append("…")
        if new_start > shown_to:
            lines.append(f" {_tail(new[new_start - 1].split())}")
        room = max((size - used) // (len(blocks) - number), min(size, 400))
        lines += _changed(old[old_start:old_end], new[new_start:new_end], room)
        is_followed = new_end < len(new)
        lines += [f" {_head(new[new_end].split())}"] if is_followed else []
        shown_to, used = new_end + is_followed, used + sum(map(len, lines[first:]))
    return "\n".join(lines)


def _changed(old: Sequence[str], new: Sequence[str], room: int) -> list[str]:
    removed, added = [*old], [*new]
    if old and new and max(map(len, (*old, *new))) > LINE_SIZE:
        are_paired = len(old) == len(new) <= 200
        pairs = zip(old, new, strict=True) if are_paired else [(" ".join(old), " ".join(new))]
        excerpts = [each for pair in pairs for each in _excerpts(*pair)]
        removed, added = [pair[0] for pair in excerpts], [pair[1] for pair in excerpts]
    share = room // 3 if added else room
    return [*_fitted("-", removed, share), *_fitted("+", added, room - share * bool(removed))]


def _fitted(sign: str, lines: Sequence[str], room: int) -> Iterator[str]:
    for number, line in enumerate(lines):
        if room <= 0:
            yield f"{sign}… and {len(lines) - number:,} more"
            return
        longest = max(room, 2 * LINE_SIZE)
        yield sign + (line if len(line) <= longest else f"{line[:longest]}…")
        room -= len(line) + 2


def _excerpts(before: str, after: str) -> Iterator[tuple[str, str]]:
    """Each run of changed words with a few around it, as it was and as it is."""
    # Chinese, Japanese and Thai have no spaces, and nor does data, so long words are taken apart.
    word = re.compile(r"[^\s\u0e00-\u0e7f\u3000-\u9fff,;]{1,40}[,;]?\s*|\S\s*")
    old, new = word.findall(before), word.findall(after)
    near: list[Block] = []
    for block in _changed_blocks(old, new):
        is_near = near and block[2] - near[-1][3] <= CONTEXT_WORDS
        old_start, _, new_start, _ = near.pop() if is_near else block
        near.append((old_start, block[1], new_start, block[3]))
    for old_start, old_end, new_start, new_end in near:
        yield _around(old, old_start, old_end), _around(new, new_start, new_end)


def _around(words: Sequence[str], start: int, end: int) -> str:
    start, end = max(start - CONTEXT_WORDS, 0), end + CONTEXT_WORDS
    return "… " * (start > 0) + "".join(words[start:end]).strip() + " …" * (end < len(words))


def _head(words: Sequence[str]) -> str:
    text = " ".join(words[:10])[:80]
    return text if text == " ".join(words) else f"{text} …"


def _tail(words: Sequence[str]) -> str:
    text = " ".join(words[-10:])[-80:]
    return text if text == " ".join(words) else f"… {text}"
