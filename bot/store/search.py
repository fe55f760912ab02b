"""Finds entries in a history: the latest by reading them, and messages of any age by an index."""

import json
from collections.abc import Sequence

from bot.store.chats import MAIN, Thread
from bot.store.long_reads import LongRead
from bot.store.runs import Entries, Entry

SPAN = 2000  # entries read, or candidates from the index checked, for one page
TRIGRAMS_USED = 24  # of a long text; each candidate is checked for the whole text anyway
NEWEST = 2**40 - 1  # the index keeps an entry's id in this many low bits, below its chat's id

_CLEARED = "(SELECT cleared FROM threads WHERE threads.id = thread)"
_CANDIDATES = f"""SELECT rowid & {NEWEST} FROM entry_search WHERE entry_search MATCH ?1
    AND rowid > ?2 << 40 AND rowid < (?2 << 40 | ?3) ORDER BY rowid DESC LIMIT {SPAN}"""

Found = tuple[list[Entry], int]  # newest first, and where the next page begins; 0 if none does


def page(
    entries: Entries,
    read: LongRead,
    thread: Thread,
    before: int,
    limit: int,
    *,
    find: str,
    tool: str,
    role: str,
) -> Found:
    """A page of one thread. Past the latest `SPAN` entries, a text is looked for in messages."""
    before, oldest = min(before or NEWEST, NEWEST), 0
    # `+thread`: the candidates from the index must not be found by reading the whole thread.
    filters = "+thread = ? AND ? IN ('', name) AND ? IN ('', role)", thread.id, tool, role
    if find or tool or role:
        sql = "SELECT id FROM entries WHERE thread = ? AND shown = 1 AND id < ? AND id > ?"
        last = f"{sql} ORDER BY id DESC LIMIT 1 OFFSET {SPAN}"
        oldest = entries.db.value(last, thread.id, before, thread.cleared) or 0
    first = max(oldest, thread.cleared + 1)
    span = "thread = ? AND shown = 1 AND id < ? AND id >= ?", thread.id, before, first
    found = _matching(entries, read, [find] if find else [], limit + 1, filters, span)
    if len(found) <= limit and oldest and _query([find]) and not tool and role != "tool":
        older, oldest = _indexed(entries, read, thread.chat, [find], oldest, limit + 1, filters)
        found += older
    return found[:limit], found[limit - 1].id if len(found) > limit else oldest


def in_chat(
    entries: Entries, read: LongRead, chat: int, words: Sequence[str], limit: int
) -> list[Entry]:
    """The newest messages and reports, in any of a chat's threads, that hold all the words."""
    if _query(words):
        return _indexed(entries, read, chat, words, NEWEST, limit)[0]
    latest = f"""id IN (SELECT id FROM entries WHERE shown = 1 AND thread =
        (SELECT id FROM threads WHERE chat = ? AND job IS NULL AND name = '{MAIN}')
        ORDER BY id DESC LIMIT {SPAN * 10})
        AND text <> '' AND (kept OR role = 'assistant') AND id > {_CLEARED}"""
    return _matching(entries, read, words, limit, (latest, chat))


def _query(texts: Sequence[str]) -> str:
    """Asks the index for every trigram of the texts. It is empty if all are too short."""
    trigrams = dict.fromkeys(
        text[at : at + 3].replace('"', '""').replace("\0", " ")
        for text in texts
        for at in range(min(len(text) - 2, TRIGRAMS_USED))
    )
    return " ".join(f'"{trigram}"' for trigram in trigrams)


def _indexed(
    entries: Entries,
    read: LongRead,
    chat: int,
    texts: Sequence[str],
    before: int,
    limit: int,
    *conditions: tuple[object, ...],
) -> Found:
    ids = [number for (number,) in read(_CANDIDATES, (_query(texts), chat, before))]
    visible = f"""id IN (SELECT value FROM json_each(?)) AND id > {_CLEARED}
        AND (shown OR kept OR run IS NULL)"""
    found = _matching(entries, read, texts, limit, (visible, json.dumps(ids)), *conditions)
    return found, ids[-1] if len(ids) == SPAN else 0


def _matching(
    entries: Entries,
    read: LongRead,
    texts: Sequence[str],
    limit: int,
    *conditions: tuple[object, ...],
) -> list[Entry]:
    """Each condition is its SQL, then its parameters."""
    # `contains` calls Python and is slow, so it is used only where `lower` would not work.
    holds = [
        ("instr(lower(text), ?)" if text.isascii() else "contains(text, ?)", text.casefold())
        for text in texts
    ]
    where = " AND ".join(str(sql) for sql, *_ in (*conditions, *holds))
    parameters = [value for _, *values in (*conditions, *holds) for value in values]
    rows = read(
        f"SELECT id FROM entries WHERE {where} ORDER BY id DESC LIMIT ?", (*parameters, limit)
    )
    return [entry for (number,) in rows if (entry := entries.readable(number))]
