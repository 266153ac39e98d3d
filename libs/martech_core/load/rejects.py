"""Rows that could not be loaded, kept so that they can be mended and piped back in."""

import os
import sqlite3
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import simplejson

from martech_core.errors import FatalError
from martech_core.load.messages import BrokenText, Record
from martech_core.load.sink import InputStream
from martech_core.marks import DELETED_AT

REJECTS_FORMAT = 1
_MARKS = 2**20


class Rejects:
    """For the main thread only.

    Rows are appended as they come, so that they are on disk before a STATE passes
    them. At the end the file is put in input order, less what later rows superseded.
    """

    def __init__(self, path: Path | None) -> None:
        """Without a `path`, as in a dry run, rows are only counted."""
        self.path = path
        self.reasons: defaultdict[InputStream, Counter[str]] = defaultdict(Counter)
        self._first: dict[InputStream, int] = {}
        self._schemas: dict[InputStream, tuple[object, int]] = {}
        self._schema_lines: list[str] = []
        self._streams: list[InputStream] = []
        self._file: IO[str] | None = None
        self._unsynced = False
        # By a key's hash: spares nearly every good row a look in the database.
        self._marks = bytearray(_MARKS)
        # An empty name gives a private database that spills to a nameless file.
        self._db = sqlite3.connect("")
        self._db.executescript(
            "CREATE TABLE rejects (position, schema, key, key_fields, reason, line);"
            "CREATE INDEX by_key ON rejects (key);"
        )

    def __bool__(self) -> bool:
        """Whether there is anything that a later row could supersede."""
        return bool(self._first)

    def add(
        self,
        stream: InputStream,
        record: Record,
        position: int,
        reason: str,
        *,
        detail: str | None = None,
        key: Hashable | None = None,
        key_fields: Collection[str] = (),
    ) -> None:
        """`reason` goes into logs, so holds no value; `detail` goes only to the file.

        `key` names the destination and the row, where that can be read: text and
        whole numbers, or a tuple of them. `key_fields` are the fields it came from.
        """
        self.reasons[stream][reason] += 1
        self._first[stream] = min(position, self._first.get(stream, position))
        why = f"{reason}: {detail}" if detail else reason
        line = _line("RECORD", stream, reason=why, record=record)
        schema = self._schema_number(stream)
        named = None if key is None else ascii(key)
        row = (position, schema, named, simplejson.dumps([*key_fields]), reason, line)
        self._db.execute("INSERT INTO rejects VALUES (?, ?, ?, ?, ?, ?)", row)
        self._append(line)
        if key is not None:
            self._marks[hash(key) % _MARKS] = 1

    def may_hold(self, key: Hashable) -> bool:
        """False if no rejected row has this key."""
        return bool(self._marks[hash(key) % _MARKS])

    def supersede(
        self, rows: Iterable[tuple[Hashable, int, Collection[str] | None]]
    ) -> None:
        """These `(key, position, fields)` are at the destination.

        Replaying an older reject must not undo them, so it loses those fields, or
        goes altogether if none is left or `fields` is None.
        """
        for key, position, fields in rows:
            if not self.may_hold(key):
                continue
            older = self._db.execute(
                "SELECT rowid, schema, key_fields, reason, line FROM rejects "
                "WHERE key = ? AND position < ?",
                (ascii(key), position),
            )
            for number, schema, key_fields, reason, line in older.fetchall():
                if rest := _without(line, fields, simplejson.loads(key_fields)):
                    update = "UPDATE rejects SET line = ? WHERE rowid = ?"
                    self._db.execute(update, (rest, number))
                else:
                    self._db.execute("DELETE FROM rejects WHERE rowid = ?", (number,))
                    self.reasons[self._streams[schema]][reason] -= 1

    def count(self, stream: InputStream) -> int:
        return self.reasons[stream].total()

    def too_many(self, stream: InputStream, rows: int) -> bool:
        """Whether, of `rows` received, more were rejected than `max_rejects`."""
        limit = stream.settings["max_rejects"]
        if isinstance(limit, str):
            limit = Decimal(limit.rstrip("% ")) * rows / 100
        return bool(self.count(stream) > limit)

    def barrier(self, stream: InputStream) -> int | None:
        """The position that no STATE may pass while the input is still coming."""
        if not stream.settings["fail_on_error"] or not self.count(stream):
            return None
        # A percentage is of all the rows, so counts as none until the end.
        return self._first[stream] if self.too_many(stream, rows=0) else None

    def first(self, stream: InputStream) -> int:
        return self._first[stream]

    def sync(self) -> None:
        if self._file and self._unsynced:
            self._file.flush()
            os.fsync(self._file.fileno())
            self._unsynced = False

    def close(self) -> None:
        try:
            if self._file and self.path:
                with self._file:
                    self.sync()
                    mine = os.fstat(self._file.fileno())
                # Another run with the same path may have moved this file aside.
                if self.path.exists() and os.path.samestat(mine, self.path.stat()):
                    self._rewrite(self.path)
        finally:
            self._file = None
            self._db.close()

    def _schema_number(self, stream: InputStream) -> int:
        known, number = self._schemas.get(stream, (None, 0))
        if known is not stream.schema:
            number = len(self._streams)
            line = _line(
                "SCHEMA", stream, schema=stream.schema, key_properties=stream.keys
            )
            self._schemas[stream] = (stream.schema, number)
            self._streams.append(stream)
            self._schema_lines.append(line)
            self._append(line)
        return number

    def _append(self, line: str) -> None:
        if not self.path:
            return
        try:
            self._file = self._file or _create(self.path)
            self._file.write(line)
        except OSError as error:
            raise FatalError(
                f"Cannot keep rejected rows in {self.path}: {error.strerror}. Set "
                "`rejects_path` to a file that can be written."
            ) from None
        self._unsynced = True

    def _lines(self) -> Iterator[str]:
        current: dict[InputStream, int] = {}
        query = "SELECT schema, line FROM rejects ORDER BY position"
        for schema, line in self._db.execute(query):
            if current.get(self._streams[schema]) != schema:
                current[self._streams[schema]] = schema
                yield self._schema_lines[schema]
            yield line

    def _rewrite(self, path: Path) -> None:
        if not any(map(self.count, self._first)):
            path.unlink()
            return
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            fresh = Path(folder, path.name)
            with _create(fresh) as file:
                file.writelines(self._lines())
                file.flush()
                os.fsync(file.fileno())
            fresh.replace(path)


def _line(kind: str, stream: InputStream, **fields: Any) -> str:
    head = {"type": kind, "stream": stream.name, "martech_rejects": REJECTS_FORMAT}
    return _dump(head | fields, escape=isinstance(fields.get("record"), BrokenText))


def _dump(message: dict[str, Any], *, escape: bool) -> str:
    return simplejson.dumps(message, ensure_ascii=escape, allow_nan=True) + "\n"


def _without(line: str, fields: Collection[str] | None, keys: list[str]) -> str | None:
    message = simplejson.loads(line, use_decimal=True, allow_nan=True)
    record = message["record"]
    if fields is None or record.get(DELETED_AT):
        return None
    left = {k: v for k, v in record.items() if k in keys or k not in fields}
    if all(name in keys or name.startswith("_sdc_") for name in left):
        return None
    return _dump(message | {"record": left}, escape=line.isascii())


def _create(path: Path) -> IO[str]:
    """A private new file. One that is there holds rows too, so it is moved aside."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.is_file():
        moment = path.stat().st_mtime
        while (aside := _stamped(path, moment)).exists():
            moment += 1
        path.rename(aside)
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    return os.fdopen(descriptor, "w", encoding="utf-8", newline="")


def _stamped(path: Path, moment: float) -> Path:
    stamp = time.strftime("%Y%m%dT%H%M%SZ", time.gmtime(moment))
    return path.with_stem(f"{path.stem}.{stamp}")
