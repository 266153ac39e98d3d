"""A tap's stdout, shared by the threads of its streams."""

import copy
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from martech_core.errors import ConfigError, MartechError
from martech_core.extract.pages import ENCODER
from martech_core.extract.staged import Chunk
from martech_core.marks import STATE_FORMAT, STATE_KEY

# A STATE holds every stream's marks, so with thousands of streams they are spaced out.
_LARGE_STATE_BYTES = 2**16


class Closed(MartechError):
    """The run is ending, and nothing more may be written."""


def bookmarks_of(state: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    ours = state.get(STATE_KEY)
    if isinstance(ours, dict) and ours.get("format", STATE_FORMAT) != STATE_FORMAT:
        raise ConfigError("The state was written by a newer release. Upgrade this tap.")
    bookmarks = state.get("bookmarks", {} if ours or not state else None)
    if not isinstance(bookmarks, dict) or not all(
        isinstance(bookmark, dict) for bookmark in bookmarks.values()
    ):
        raise ConfigError(
            'The state must look like {"bookmarks": {"<stream>": {...}}}. Pass what '
            "the target printed last time, or no state at all."
        )
    return copy.deepcopy(bookmarks)


class Output:
    """Writes RECORD messages. Subclasses put the rows somewhere else."""

    def __init__(self, bookmarks: Mapping[str, Any], version: int | None) -> None:
        """With a `version`, records carry it and a complete stream activates it."""
        self._bookmarks = dict(bookmarks)
        self._version = version
        #: Stream maps can merge streams. One is complete when all its feeders are.
        self.feeders: Counter[str] = Counter()
        self._rows: Counter[str] = Counter()
        self._complete: dict[str, Any] = {}
        self._lock = threading.RLock()
        self._closed = False
        self._last_state = b""
        self._last_state_at = 0.0

    def message(self, kind: str, **fields: Any) -> None:
        self._write(ENCODER.encode({"type": kind, **fields}) + b"\n")

    def records(self, chunk: Chunk) -> None:
        with self._lock:
            self._put(chunk)
            self._rows[chunk.stream] += chunk.rows

    def _put(self, chunk: Chunk) -> None:
        stream = ENCODER.encode(chunk.stream)
        head = b'{"type":"RECORD","stream":%b,"record":' % stream
        version = b',"version":%d' % self._version if self._version else b""
        now = ENCODER.encode(datetime.now(UTC))
        tail = b'%b,"time_extracted":%b}\n' % (version, now)
        # JSON holds no raw line break, so each one ends a record.
        self._write(
            head, memoryview(chunk.lines.replace(b"\n", tail + head))[: -len(head)]
        )

    def flush(self, streams: Iterable[str]) -> None:
        """Write any rows of these streams that are held back."""

    def save(self, bookmarks: Mapping[str, Mapping[str, Any]]) -> None:
        """Replace these streams' bookmarks, in one STATE. An empty one is dropped."""
        with self._lock:
            merged = self._bookmarks | copy.deepcopy(dict(bookmarks))
            self._bookmarks = {name: mark for name, mark in merged.items() if mark}
            self._checkpoint()

    def complete(self, streams: list[str], covers: Mapping[str, Any]) -> None:
        with self._lock:
            self.flush(streams)
            self.feeders.subtract(streams)
            for stream in (name for name in streams if self.feeders[name] <= 0):
                if self._version:
                    self.message(
                        "ACTIVATE_VERSION", stream=stream, version=self._version
                    )
                mark = {"rows": self._rows[stream], "covers": dict(covers)}
                self._complete[stream] = mark if covers else {"rows": mark["rows"]}
            self._checkpoint()

    def _checkpoint(self) -> None:
        large = len(self._last_state) > _LARGE_STATE_BYTES
        if not large or time.monotonic() - self._last_state_at > 1:
            self.state()

    def state(self) -> None:
        with self._lock:
            ours = {"format": STATE_FORMAT, "complete": self._complete}
            value = {"bookmarks": self._bookmarks, STATE_KEY: ours}
            line = ENCODER.encode({"type": "STATE", "value": value}) + b"\n"
            if line != self._last_state:
                self._write(line)
                self._last_state, self._last_state_at = line, time.monotonic()

    def close(self) -> None:
        """Let a write that is under way end its line, unless the reader is stuck."""
        self._closed = True
        if self._lock.acquire(timeout=2):
            self._lock.release()

    def _write(self, *parts: bytes | memoryview) -> None:
        with self._lock:
            if self._closed:
                raise Closed("The run was stopped.")
            try:
                for part in parts:
                    sys.stdout.buffer.write(part)
                sys.stdout.buffer.flush()
            except OSError:
                # After a gap, a later STATE would cover rows that were never written.
                self._closed = True
                raise

    @property
    def closed(self) -> bool:
        return self._closed
