"""The table of what came of people's messages."""

from enum import StrEnum

from bot.store.table import Row, Table


class TakenAs(StrEnum):
    TALK = "talk"
    COMMAND = "command"
    REFUSED = "refused"


class ReceivedMessage(Row, kw_only=True):
    chat: int
    message: str  # the platform's id
    at: float
    digest: str  # of its content, which tells an edit from a reaction or a link's preview
    taken_as: TakenAs
    job: int | None = None  # the job that it created
    run: int | None = None  # the run that answers it


class Received(Table[ReceivedMessage]):
    def of(self, chat: int, message: str) -> ReceivedMessage | None:
        return self._first("chat = ? AND message = ?", chat, message)

    def put(self, message: ReceivedMessage) -> None:
        sql = "DELETE FROM received WHERE chat = ? AND message = ?"
        self.db.execute(sql, (message.chat, message.message))
        self.add(message)

    def newest_job(self) -> int:
        """The last id that was given to a job, which shows whether a command created one."""
        return int(self.db.value("SELECT seq FROM sqlite_sequence WHERE name = 'jobs'") or 0)

    def answered_by(self, run: int, chat: int) -> str:
        """The id of the latest message that a run was given, at its start or on its way."""
        sql = """SELECT message FROM received WHERE +chat = ?2 AND run IN
            (SELECT ?1 UNION SELECT id FROM runs WHERE joined = ?1) ORDER BY +id DESC LIMIT 1"""
        return str(self.db.value(sql, run, chat) or "")
