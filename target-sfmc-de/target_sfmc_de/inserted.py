"""The keys that this run has inserted, on disk. Later records may change those."""

import sqlite3
import threading
from collections.abc import Sequence

from target_sfmc_de.rows import JOINER, Row


class Inserted:
    """For any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        # An empty name gives a private database that spills to a nameless file.
        self._db = sqlite3.connect("", check_same_thread=False)
        self._db.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE inserted (key, spelling);"
        )

    def add(self, rows: Sequence[Row]) -> None:
        keys = [(row.key, JOINER.join(row.key_cells)) for row in rows]
        with self._lock:
            self._db.executemany("INSERT INTO inserted VALUES (?, ?)", keys)

    def spellings(self, row: Row) -> set[tuple[str, ...]]:
        """Those in which the row's key was inserted."""
        with self._lock:
            # Most runs never ask, and so need no index.
            self._db.execute("CREATE INDEX IF NOT EXISTS by_key ON inserted (key)")
            query = "SELECT spelling FROM inserted WHERE key = ?"
            found = self._db.execute(query, [row.key]).fetchall()
        return {tuple(spelling.split(JOINER)) for (spelling,) in found}

    def close(self) -> None:
        with self._lock:
            self._db.close()
