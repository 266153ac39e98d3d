"""Notices a row that comes twice, among more rows than fit in memory."""

import sqlite3
import threading
import weakref
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any


class Sightings:
    def __init__(self) -> None:
        # With no name it is private, and not even SIGKILL leaves it behind.
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute("CREATE TABLE seen (row PRIMARY KEY, place) WITHOUT ROWID")
        self._lock = threading.Lock()

    def moved(self, rows: Sequence[Any], places: Sequence[int]) -> int | None:
        """Note where each row lies. Gives the index of one last seen elsewhere."""
        digests = (blake2b(repr(r).encode(), digest_size=12).digest() for r in rows)
        pairs = list(zip(digests, places, strict=True))
        with self._lock:
            added = self._db.executemany(
                "INSERT OR IGNORE INTO seen VALUES (?, ?)", pairs
            )
            if added.rowcount < len(pairs):
                other = "SELECT 1 FROM seen WHERE row = ? AND place != ?"
                for at, pair in enumerate(pairs):
                    if self._db.execute(other, pair).fetchone():
                        # Many may have moved together, and one is news enough.
                        self._db.execute("DELETE FROM seen")
                        return at
        return None
