"""Notices a row that comes twice, among more rows than fit in memory."""

import sqlite3
import threading
import weakref
from collections.abc import Hashable, Sequence


class Sightings:
    def __init__(self) -> None:
        # With no name it is private, and not even SIGKILL leaves it behind.
        self._db = sqlite3.connect("", check_same_thread=False)
        weakref.finalize(self, self._db.close)
        self._db.execute("CREATE TABLE seen (row INTEGER PRIMARY KEY, place)")
        self._lock = threading.Lock()

    def moved(self, rows: Sequence[Hashable], places: Sequence[int]) -> int | None:
        """Note where each row lies. Gives the index of one last seen elsewhere."""
        pairs = list(zip(map(hash, rows), places, strict=True))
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
