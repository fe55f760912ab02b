"""Tables in which a change that a crash may lose can wait in memory, to be written with others."""

from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from bot.store.database import Database
from bot.store.table import Row, Table

Changes = dict[int, tuple[Any, Any]]  # by the column's position: its stored value, and its new one


class DeferringTable[R: Row](Table[R]):
    """Records show their deferred changes. SQL does not, so its conditions see the stored values.

    A change holds only while its column has the value that it replaces, so a later write wins.
    """

    def __init__(self, db: Database, **read_as: object) -> None:
        super().__init__(db, **read_as)
        self._deferred: dict[int, Changes] = {}

    def save_later(self, record: R) -> None:
        """A rollback does not undo this."""
        key, values = (self.name, record.id), self._values(record)
        for at, (old, new) in enumerate(zip(self.db.stored[key], values, strict=True)):
            if old != new:
                changes = self._deferred.setdefault(record.id, {})
                stored, shown = changes.get(at, (old, old))
                changes[at] = stored if shown == old else old, new
        self.db.stored[key] = values

    def write_deferred(self, only: Collection[int] | None = None) -> None:
        for number in [*self._deferred] if only is None else only:
            for at, (stored, new) in self._deferred.pop(number, {}).items():
                column = self._writers[at][0]
                sql = f"UPDATE {self.name} SET {column} = ? WHERE id = ? AND {column} IS ?"
                self.db.execute(sql, (new, number, stored))

    def drop_deferred(self, number: int) -> None:
        self._deferred.pop(number, None)

    def _reader_of(self, column: str) -> Callable[[int, Any], Any]:
        """A function from a row's id and the column's stored value to its current one."""
        return partial(self._current, [name for name, _ in self._writers].index(column))

    def _current(self, at: int, number: int, value: Any) -> Any:
        change = self._deferred[number].get(at) if number in self._deferred else None
        return change[1] if change and change[0] == value else value

    def _rows(self, where: str, *parameters: Any) -> list[Any]:
        rows = super()._rows(where, *parameters)
        for index, row in enumerate(rows):
            if changes := self._deferred.get(row[0]):
                rows[index] = shown = [*row]
                for at in changes:
                    shown[at + 1] = self._current(at, row[0], row[at + 1])
        return rows
