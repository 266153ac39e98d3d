"""What every stream goes through, and the sink for streams of changes."""

import logging
from abc import abstractmethod
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

from typing_extensions import override

from martech_core.errors import MartechError
from martech_core.load.guards import Claims
from martech_core.load.rejects import Rejects
from martech_core.load.sink import Extract, InputStream, Page, Sink
from target_segment_etl import fields
from target_segment_etl.courier import Courier
from target_segment_etl.deltas import Outbox
from target_segment_etl.fields import Settings, label
from target_segment_etl.members import Identities
from target_segment_etl.records import SHORTEST_IDENTITY, Reader, Rejected, Rows
from target_segment_etl.snapshot import Snapshot
from target_segment_etl.tally import Tallies

logger = logging.getLogger(__name__)

MOST_SEGMENTS = 10_000
_NAME_WARNINGS = 5
_REJECT_SLOTS = 2**18


@dataclass
class Run:
    """What the sinks share."""

    courier: Courier
    snapshot: Snapshot | None
    outbox: Outbox
    rejects: Rejects
    claims: Claims
    tallies: Tallies
    #: Each segment that a stream's rows or settings name, and that stream.
    owners: dict[str, InputStream] = field(default_factory=dict)


class FeedSink(Sink):
    reader: Reader
    ids: Identities

    def __init__(self, stream: InputStream, settings: Settings, run: Run) -> None:
        super().__init__(stream)
        self.settings = settings
        self.run = run
        self._segments: set[str] = set()
        self._warnings: set[str] = set()
        self._odd_names = 0
        # Hashes of rejected keys: a quick test for a row that may supersede one.
        self._rejected: set[int] = set()

    @abstractmethod
    def take(self, rows: Rows, page: Page) -> None: ...

    @override
    def set_schema(self) -> Collection[str]:
        known = self.stream.schema["properties"]
        found = fields.resolve(self.stream.name, self.settings, known)
        self.reader = Reader(found, self.settings)
        caseless = self.settings["case_insensitive_identities"]
        self.ids = Identities.of(found.identities, caseless)
        for doubt in fields.doubts(found.identities):
            self.warn(doubt)
        if not found.segment:
            self._meet(self.settings["segment_id"])
        return [*found.names(), found.action]

    @override
    def write(self, page: Page) -> None:
        rows = self.reader.read(page)
        for segment in rows.by_segment:
            self._meet(segment)
        for rejected in rows.rejected:
            self._reject(page, rejected)
        if self._rejected:
            self.run.rejects.supersede(self._superseding(rows, page))
        if self.reader.met_short:
            self.warn(
                f"Some identities have under {SHORTEST_IDENTITY} characters, which the "
                "feed may refuse."
            )
        self.take(rows, page)

    def warn(self, warning: str) -> None:
        if warning not in self._warnings:
            self._warnings.add(warning)
            logger.warning("%s: %s", self.stream.name, warning)

    def _meet(self, segment: str) -> None:
        if segment in self._segments:
            return
        if len(self._segments) >= MOST_SEGMENTS:
            raise MartechError(
                f"It names over {MOST_SEGMENTS:,} segments. Is `segment_id_field` the "
                "right field?"
            )
        self._segments.add(segment)
        self.run.claims.claim(self.stream, segment, f"segment {label(segment)}")
        self.run.owners[segment] = self.stream
        if self._odd_names < _NAME_WARNINGS and (odd := fields.name_warning(segment)):
            self._odd_names += 1
            self.warn(odd)

    def _reject(self, page: Page, row: Rejected) -> None:
        key = next(self._keys(row.segment, row.member)) if row.member else None
        if key:
            self._rejected.add(hash(key) % _REJECT_SLOTS)
        record, position = page.records[row.at], page.positions[row.at]
        self.run.rejects.add(self.stream, record, position, row.reason, key=key)
        if row.segment:
            self._meet(row.segment)
            self.run.tallies[row.segment].rejects += 1

    def _superseding(
        self, rows: Rows, page: Page
    ) -> Iterator[tuple[tuple[str, str, str], int, None]]:
        """No STATE passes these rows before they are delivered, so they count now."""
        columns = self.ids.key_columns(rows.members)
        for header, cells in zip(self.ids.headers, columns, strict=True):
            for segment, cell, at in zip(
                rows.segments, cells, page.positions, strict=True
            ):
                key = (segment, header, cell)
                if segment and hash(key) % _REJECT_SLOTS in self._rejected:
                    yield key, at, None

    def _keys(self, segment: str, member: str) -> Iterator[tuple[str, str, str]]:
        columns = self.ids.key_columns([member])
        for header, (cell,) in zip(self.ids.headers, columns, strict=True):
            if cell:
                yield segment, header, cell


class DeltaSink(FeedSink):
    def __init__(self, stream: InputStream, settings: Settings, run: Run) -> None:
        super().__init__(stream, settings, run)
        self.linger_seconds = settings["max_delay_seconds"]

    @override
    def take(self, rows: Rows, page: Page) -> None:
        for segment, some in rows.by_segment.items():
            self.run.outbox.add(self.ids, segment, some, page.positions[0])

    @override
    def unconfirmed(self) -> int | None:
        return self.run.outbox.oldest

    @override
    def flush(self) -> None:
        self.run.outbox.flush()

    @override
    def finish(self) -> None:
        self.flush()

    @override
    def publish(self, extract: Extract) -> None:
        raise AssertionError("only a whole stream is published")
