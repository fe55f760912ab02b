"""How long a search of one chat's history takes, at ten thousand entries and at a million."""

import itertools
import random
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import print_table
from bot.store import Chat, Thread, search
from bot.store.chats import Chats, Threads
from bot.store.database import Database
from bot.store.runs import Entries

SIZES = (10_000, 1_000_000)
WORDS_IN_ENTRY = 14
TRIES = 5
OLDEST = "The tyre shop is on Quay Street"
ADD = """INSERT INTO entries (thread, run, role, key, name, shown, kept, tokens, at, text, detail)
    VALUES (?, 1, 'user', '', '', 1, 1, 20, 0, ?, '{}')"""


def vocabulary() -> list[str]:
    """The words of the manual, each as often as it occurs there."""
    pages = (Path(__file__).parent.parent / "docs").glob("*.md")
    return [word for page in sorted(pages) for word in page.read_text().split() if word.isalpha()]


def fill(db: Database, size: int) -> Thread:
    words, chance = vocabulary(), random.Random(1)
    texts = (" ".join(chance.choices(words, k=WORDS_IN_ENTRY)) for _ in range(size - 1))
    with db.transaction():
        thread = Threads(db).of_chat(Chats(db).add(Chat(address="telegram:1")).id)
        for text in itertools.chain([OLDEST], texts):
            db.execute(ADD, (thread.id, text))
    return thread


def milliseconds(work: Callable[[], object]) -> float:
    times = []
    for _ in range(TRIES):
        start = time.process_time()
        work()
        times.append(1000 * (time.process_time() - start))
    return statistics.median(times)


def measure(size: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        db = Database(Path(folder) / "store.db")
        thread, entries = fill(db, size), Entries(db)

        def read(sql: str, parameters: tuple) -> list[tuple]:
            """The bot does this on a connection of its own."""
            return db.execute(sql, parameters).fetchall()

        def find(text: str) -> Callable[[], object]:
            return lambda: search.page(entries, read, thread, 0, 10, find=text, tool="", role="")

        def recall(*words: str) -> Callable[[], object]:
            return lambda: search.in_chat(entries, read, thread.chat, words, 32)

        if [entry.text for entry in recall("quay")()] != [OLDEST]:
            raise ValueError("The oldest entry was not found.")
        cases = {
            "--find, the oldest entry": find("tyre shop"),
            "--find, a common word": find("the"),
            "--find, common words in an order that never occurs": find("the the the and and and"),
            "search_history, the oldest entry": recall("street", "tyre"),
            "search_history, common words": recall("chat", "that", "with"),
        }
        figures = {name: milliseconds(work) for name, work in cases.items()}
        db.close()
    return figures


def main() -> None:
    small, large = map(measure, SIZES)
    rows = [(name, ms, large[name], f"{large[name] / ms:.1f}x") for name, ms in small.items()]
    print_table(["", "ms at 10,000", "ms at 1,000,000", "Ratio"], rows)


if __name__ == "__main__":
    main()
