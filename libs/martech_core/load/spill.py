"""Keyed rows on disk, to compare and de-duplicate more of them than fit in memory."""

import marshal
import tempfile
from collections.abc import Hashable, Iterable, Iterator
from typing import Any

BUCKETS = 256


class Spill:
    """Equal keys fall into the same bucket of every spill, within one process.

    Keys and values are None, numbers, text, bytes, or tuples, lists and dicts of those.
    """

    def __init__(self, buffer_rows: int = 100_000) -> None:
        self._buffer_rows = buffer_rows
        self._buffered = 0
        # Keys and values alternate.
        self._buffers: list[list[Any]] = [[] for _ in range(BUCKETS)]
        self._extents: list[list[tuple[int, int]]] = [[] for _ in range(BUCKETS)]
        # Private, and nameless, so that not even SIGKILL leaves it behind.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def add(self, rows: Iterable[tuple[Hashable, Any]]) -> None:
        """Add a page of `(key, value)`."""
        buffers = self._buffers
        count = 0
        for count, row in enumerate(rows, 1):  # noqa: B007 - read after the loop
            buffers[hash(row[0]) % BUCKETS] += row
        self._buffered += count
        if self._buffered >= self._buffer_rows:
            self._write()

    def bucket(self, number: int) -> Iterator[tuple[Any, Any]]:
        """The rows of one bucket, in the order added: in a `dict`, the last wins."""
        flat: list[Any] = []
        for offset, size in self._extents[number]:
            self._file.seek(offset)
            flat += marshal.loads(self._file.read(size))
        flat += self._buffers[number]
        return zip(flat[::2], flat[1::2], strict=True)

    def close(self) -> None:
        self._file.close()

    def _write(self) -> None:
        offset = self._file.seek(0, 2)
        for buffer, extents in zip(self._buffers, self._extents, strict=True):
            if buffer:
                size = self._file.write(marshal.dumps(buffer))
                extents.append((offset, size))
                offset += size
                buffer.clear()
        self._buffered = 0
