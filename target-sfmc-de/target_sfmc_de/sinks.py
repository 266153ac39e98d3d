"""Loads a stream as it arrives."""

import logging
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from typing_extensions import override

from martech_core.errors import MartechError
from martech_core.load.sink import Extract, InputStream, Page, Sink
from target_sfmc_de.destination import Destination
from target_sfmc_de.encoder import Encoder
from target_sfmc_de.ledger import Ledger, Tally
from target_sfmc_de.mapping import FieldMap
from target_sfmc_de.rows import Reject, Row
from target_sfmc_de.values import Options, holds_text

logger = logging.getLogger(__name__)

_MOST_UNDECLARED = 1000


class RowSink(Sink):
    def __init__(self, stream: InputStream, destination: Destination) -> None:
        super().__init__(stream)
        self.destination = destination
        self.ledger = Ledger()
        settings, table = stream.settings, destination.table
        self.skips_unchanged: bool = settings.get("skip_unchanged", stream.whole)
        sendable = table.sendable_column or settings.get("sendable_column")
        self._options = Options(settings, table.unit.time.zone, sendable)
        self._warned: set[str] = set()
        self._fields: dict[str, Any] = {}
        #: Fields that the SCHEMA lacks: those with no column, and a count of all.
        self._misfits: set[str] = set()
        self._undeclared = 0
        #: The stream's key fields that the Data Extension's key lacks.
        self._other_keys: list[str] = []
        self._keys_may_collapse = False

    @override
    def set_schema(self) -> Collection[str]:
        fields = dict(self.stream.schema["properties"])
        field_map = FieldMap(self.stream, fields, self.destination.columns)
        if field_map.problems:
            # Rows that came under the earlier SCHEMA are good.
            self.destination.writer.drain()
            listed = (p if p[-1] in ".?" else f"{p}." for p in field_map.problems)
            raise MartechError(
                f"It does not fit the Data Extension {self.destination.table.key}:"
                + "".join(f"\n- {problem}" for problem in listed)
            )
        for warning in field_map.warnings():
            self.warn(warning)
        self._misfits, self._undeclared = set(), 0
        self._adopt(fields, field_map)
        return field_map.columns.keys()

    def _adopt(self, fields: dict[str, Any], field_map: FieldMap) -> None:
        destination = self.destination
        destination.planned += field_map.new
        if destination.planned and not self.stream.whole:
            destination.writer.drain()
            destination.apply_plan(self.stream.settings)
            # The service has the last word on lengths and such.
            field_map = FieldMap(self.stream, fields, destination.columns)
        destination.used |= set(field_map.columns.values())
        self._fields = fields
        self.encoder = Encoder(self.stream, fields, field_map, self._options)
        keys = {f: column for f, column in field_map.columns.items() if column.is_key}
        self._other_keys = [field for field in self.stream.keys if field not in keys]
        self._keys_may_collapse = bool(keys) and (
            any(map(holds_text, keys.values())) or bool(self._other_keys)
        )

    @override
    def write(self, page: Page) -> None:
        self._admit_undeclared(page)
        rows, rejects = self.encoder.encode(page)
        self.destination.reject(rejects)
        self.take(rows, rejects)

    def take(self, rows: list[Row], rejects: Sequence[Reject]) -> None:
        if self._keys_may_collapse:
            self.note_keys(rows)
        self.destination.load(rows, skip_unchanged=self.skips_unchanged)

    def note_keys(self, rows: Sequence[Row]) -> None:
        self.ledger.add(rows, self._other_keys)

    def _admit_undeclared(self, page: Page) -> None:
        """A field that the SCHEMA lacks loads like any other, or rejects its row."""
        strangers = self.encoder.strangers(page.records)
        if not strangers:
            return
        new = sorted(strangers - self._misfits)
        self._undeclared += len(new)
        if self._undeclared > _MOST_UNDECLARED:
            raise MartechError(
                f"Its records have over {_MOST_UNDECLARED:,} fields that its SCHEMA "
                "lacks. Select the ones to load in `stream_maps`."
            )
        if new and not self._try_fields(new):
            self._misfits.update(name for name in new if not self._try_fields([name]))
        for index, record in enumerate(page.records if self._misfits else ()):
            if found := self._misfits.intersection(record):
                page.faults[index] = (
                    f"{min(found)!r} is not in the SCHEMA, and has no column of its "
                    "own (`unknown_fields`)"
                )

    def _try_fields(self, names: Sequence[str]) -> bool:
        fields: dict[str, Any] = self._fields | {name: {} for name in names}
        field_map = FieldMap(self.stream, fields, self.destination.columns)
        if not field_map.problems:
            self._adopt(fields, field_map)
        return not field_map.problems

    @override
    def unconfirmed(self) -> int | None:
        return self.destination.writer.unconfirmed()

    @override
    def poll(self) -> None:
        self.destination.writer.poll()

    @override
    def flush(self) -> None:
        self.destination.writer.flush()

    @override
    def finish(self) -> None:
        self.destination.writer.drain()
        self.tally_keys()

    def tally_keys(self) -> Tally:
        tally = self.ledger.tally()
        if tally.collapsed:
            self.warn(
                f"{tally.collapsed:,} keys collapse into the row of another key, as "
                f"{self.destination.table.key} goes by its own key columns, and "
                "ignores letter case and trailing blanks in them."
            )
        return tally

    @override
    def publish(self, extract: Extract) -> None:
        raise NotImplementedError("only a whole stream is published")

    def warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            logger.warning("%s: %s", self.stream.name, text)

    @override
    def close(self) -> None:
        self.ledger.close()

    @override
    def summary(self) -> Iterable[str]:
        for (done, column), count in sorted(self._options.altered.items()):
            yield f"{self.stream.name}: {count:,} values were {done} to fit {column}."
