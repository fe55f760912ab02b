"""The tables of chats and their threads."""

from collections.abc import Collection

from bot.authority import Authority, Exposure
from bot.store.database import Database
from bot.store.table import Row, Table

MAIN = "main"
NOTICES_KEPT = 10


class Chat(Row, kw_only=True):
    address: str
    private: bool = False
    owned: bool = False  # an owner's private chat
    authority: Authority | None = None  # None, and the empty settings below, follow the config
    model: str = ""
    worker: str = ""
    agent: str = ""
    workspace: str = ""
    folder: str = ""  # where its terminal was last opened
    follow_ups: int = 0  # runs that the agent scheduled since a person last wrote
    unreachable: str = ""  # why posts are not getting through
    parent: int | None = None  # the channel whose settings, workspace and jobs it shares
    parent_address: str = ""

    def is_owned_or_in(self, listed: Collection[str]) -> bool:
        """Whether it may use an account or server, whose config lists these other chats."""
        return self.owned or self.address in listed or self.parent_address in listed


class Thread(Row, kw_only=True):
    chat: int
    name: str
    job: int | None = None  # the loop or task whose history it is
    since: int = 0  # entries up to this id have left the context, and `summary` replaces them
    cleared: int = 0  # entries up to this id are never read again, and wait to be pruned
    summary: str = ""
    exposure: Exposure = Exposure.NONE  # of all that is in its context
    notices: tuple[str, ...] = ()  # what its agent is to be told with its next request
    threshold: int | None = None  # tokens at which it is summarized


def in_family(db: Database, chat: int) -> tuple[str, list[int]]:
    """An SQL condition for the rows of a channel and the chats under it, and its parameters."""
    root = "(SELECT coalesce(parent, id) FROM chats WHERE id = ?1)"
    chats = db.column(f"SELECT id FROM chats WHERE id = {root} OR parent = {root}", chat) or [chat]
    return f"chat IN ({', '.join('?' * len(chats))})", chats


class Chats(Table[Chat]):
    def family(self, chat: Chat) -> list[Chat]:
        return [*map(self.get, in_family(self.db, chat.id)[1])]

    def at(self, address: str) -> Chat | None:
        return self._first("address = ?", address)

    def addresses(self, platform: str) -> list[str]:
        return self.db.column("SELECT address FROM chats WHERE address GLOB ?", f"{platform}*")

    def first_owned(self, platform: str) -> Chat | None:
        return self._first("address GLOB ? AND owned ORDER BY id", f"{platform}:*")

    def bound_to(self, agent: str) -> list[Chat]:
        return self._all("agent = ? AND parent IS NULL", agent)

    def unreachable(self, limit: int) -> list[Chat]:
        return self._all("unreachable <> '' LIMIT ?", limit)


class Threads(Table[Thread]):
    def of_chat(self, chat: int, name: str = MAIN) -> Thread:
        """A thread that belongs to no job, created when it is first needed."""
        found = self._first("chat = ? AND name = ? AND job IS NULL", chat, name)
        return found or self.add(Thread(chat=chat, name=name))

    def expose(self, thread: Thread, exposure: Exposure) -> None:
        if exposure & ~thread.exposure:
            thread.exposure |= exposure
            self.save(thread)

    def tell(self, number: int, notice: str) -> None:
        if (thread := self.readable(number)) and notice not in thread.notices:
            thread.notices = (*thread.notices, notice)[-NOTICES_KEPT:]
            self.save(thread)
