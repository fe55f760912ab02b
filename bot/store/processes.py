"""The background processes that are meant to be running. Deleting a row ends its process."""

from bot.store.table import Row, Table


class Process(Row, kw_only=True):
    chat: int
    thread: int
    job: int | None
    run: int
    number: int  # what the agent calls it
    command: str


class Processes(Table[Process]):
    def in_chat(self, chat: int | None) -> list[Process]:
        return self._in(chat, "TRUE ORDER BY id")

    def end(self, *, thread: int = 0, job: int = 0, run: int = 0) -> int:
        """End those of a thread, a job or a run. Returns how many there were."""
        found = self._all("thread = ? OR job = ? OR run = ?", thread, job, run)
        for process in found:
            self.remove(process)
        return len(found)
