"""Maps a table's rows to records."""

import functools
import logging
from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, get_args

import msgspec
from msgspec import Struct

from bot.store.database import Database

log = logging.getLogger(__name__)


class Row(Struct, kw_only=True):
    id: int = 0  # set when it is added


def _is_json(annotation: Any) -> bool:
    """Scalars have columns of their own type; all else is stored as JSON."""
    if isinstance(annotation, type):
        return not issubclass(annotation, int | float | str | Enum | None)
    parts = get_args(annotation)
    if type(None) in parts:
        return any(map(_is_json, parts))
    return not all(isinstance(part, str) for part in parts)  # a Literal is a scalar


def _reader(annotation: Any) -> Callable[[Any], Any] | None:
    if _is_json(annotation):
        return msgspec.json.Decoder(annotation).decode
    if annotation in (int, float, str, int | None, float | None, str | None):
        return None
    # The rest are flags, enums and literals, which have few values.
    return functools.cache(functools.partial(msgspec.convert, type=annotation, strict=False))


class Table[R: Row]:
    """Each subclass is named after its SQL table, and holds the queries on it."""

    def __init__(self, db: Database, **read_as: object) -> None:
        """`read_as` names the type to decode for a field whose annotation is only a base class."""
        self.db, self.name = db, type(self).__name__.lower()
        self.record: type[R] = get_args(vars(type(self))["__orig_bases__"][0])[0]
        self._unreadable: set[int] = set()
        fields = [field for field in msgspec.structs.fields(self.record) if field.name != "id"]
        self._names = ["id", *(field.name for field in fields)]
        readers = ((f.name, _reader(read_as.get(f.name, f.type))) for f in fields)
        self._readers = [(name, read) for name, read in readers if read]
        self._writers = [(field.name, _is_json(field.type)) for field in fields]
        columns = ", ".join(field.name for field in fields)
        marks = ", ".join("?" * len(fields))
        self._select = f"SELECT id, {columns} FROM {self.name}"
        self._insert = f"INSERT INTO {self.name} ({columns}) VALUES ({marks})"

    def add(self, record: R) -> R:
        values = self._values(record)
        record.id = self.db.execute(self._insert, values).lastrowid or 0
        self.db.loaded[self.name, record.id] = record
        self.db.stored[self.name, record.id] = values
        return record

    def save(self, record: R) -> None:
        """Write only the changed columns, because each column that is set rewrites its indexes."""
        key, values = (self.name, record.id), self._values(record)
        stored = self.db.stored.get(key)
        changed = {
            f"{name} = ?": values[at]
            for at, (name, _) in enumerate(self._writers)
            if not stored or values[at] != stored[at]
        }
        if changed:
            update = f"UPDATE {self.name} SET {', '.join(changed)} WHERE id = ?"
            self.db.execute(update, [*changed.values(), record.id])
        self.db.stored[key] = values

    def remove(self, record: R) -> None:
        self.db.execute(f"DELETE FROM {self.name} WHERE id = ?", (record.id,))
        self.db.loaded.pop((self.name, record.id), None)

    def find(self, number: int | None) -> R | None:
        if number is None:
            return None
        loaded: R | None = self.db.loaded.get((self.name, number))
        return loaded or next(map(self._load, self._rows("id = ?", number)), None)

    def readable(self, number: int | None) -> R | None:
        """Like `find`, but a row that cannot be read counts as missing."""
        loaded: R | None = self.db.loaded.get((self.name, number or 0))
        return loaded or self._first("id = ?", number)

    def get(self, number: int) -> R:
        if found := self.find(number):
            return found
        raise LookupError(f"{self.name} has no row {number}")

    def _all(self, where: str, *parameters: Any) -> list[R]:
        """A row that cannot be read is left out, so that the others can still be used."""
        records = []
        for row in self._rows(where, *parameters):
            try:
                records.append(self._load(row))
            except (msgspec.MsgspecError, TypeError) as error:
                if row[0] not in self._unreadable:
                    self._unreadable.add(row[0])
                    log.error("Row %d of %s cannot be read: %s", row[0], self.name, error)
        return records

    def _rows(self, where: str, *parameters: Any) -> list[Any]:
        return self.db.execute(f"{self._select} WHERE {where}", parameters).fetchall()

    def _in(self, chat: int | None, where: str, *parameters: Any) -> list[R]:
        """The matching rows of one chat, or of all chats if it is None."""
        if chat is None:
            return self._all(where, *parameters)
        return self._all(f"chat = ? AND {where}", chat, *parameters)

    def _first(self, where: str, *parameters: Any) -> R | None:
        return next(iter(self._all(f"{where} LIMIT 1", *parameters)), None)

    def _ids(self, where: str, *parameters: Any) -> list[int]:
        """Only the ids, for callers that must handle a row that cannot be read."""
        return self.db.column(f"SELECT id FROM {self.name} WHERE {where}", *parameters)

    def _count(self, where: str, *parameters: Any) -> int:
        return int(self.db.value(f"SELECT count(*) FROM {self.name} WHERE {where}", *parameters))

    def _load(self, row: Sequence[Any]) -> R:
        record: R | None = self.db.loaded.get((self.name, row[0]))
        if record is None:
            values = dict(zip(self._names, row, strict=True))
            for name, read in self._readers:
                values[name] = read(values[name])
            record = self.db.loaded[self.name, row[0]] = self.record(**values)
            self.db.stored[self.name, row[0]] = row[1:]
        return record

    def _values(self, record: R) -> list[Any]:
        return [
            msgspec.json.encode(getattr(record, name)).decode()
            if in_json
            else getattr(record, name)
            for name, in_json in self._writers
        ]
