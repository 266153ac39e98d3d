"""Turns Singer messages into pages for the sinks.

It stands in for the SDK's work on each record, which strips `_sdc_deleted_at` and
lets rows overtake each other at a schema change or a BATCH.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from typing import Any

from singer_sdk.exceptions import RecordsWithoutSchemaException
from singer_sdk.mapper import PluginMapper, StreamMap

from martech_core.errors import InputError
from martech_core.load.loads import Load, Loads
from martech_core.load.messages import (
    BrokenText,
    LineDecoder,
    Message,
    Record,
    as_json_values,
)
from martech_core.load.proofs import Proofs
from martech_core.load.rejects import REJECTS_FORMAT
from martech_core.load.sink import Page
from martech_core.load.states import StateGate
from martech_core.sdk.batches import open_batch
from martech_core.sdk.maps import apply_map, changes_records, maps_for

_KIND = attrgetter("type", "stream")
_RECORD = attrgetter("record")


class RecordBeforeSchema(InputError, RecordsWithoutSchemaException):
    pass


@dataclass
class _Source:
    """A stream as the tap names it."""

    announced: tuple[Any, ...]
    #: Where its records go. A map is None if it changes nothing.
    routes: list[tuple[StreamMap | None, Load]]


class Intake:
    def __init__(
        self,
        mapper: PluginMapper,
        loads: Loads,
        gate: StateGate,
        *,
        load_for: Callable[[str, bool], Load],
        sentinels: set[str],
    ) -> None:
        """`load_for(name, replay)` finds or makes a stream's load."""
        self.proofs = Proofs()
        #: How many records have arrived.
        self.position = 0
        self._mapper = mapper
        self._loads = loads
        self._gate = gate
        self._load_for = load_for
        self._sentinels = {name.casefold() for name in sentinels}
        self._sources: dict[str, _Source] = {}
        self._held_stream = ""
        self._held: list[Record] = []

    def take(self, messages: Iterable[Message]) -> None:
        try:
            for (typed, stream), run in groupby(messages, _KIND):
                kind = typed.upper()
                if kind != "STATE" and not stream:
                    raise InputError(f"A {kind[:20]} message names no `stream`.")
                if kind == "RECORD":
                    self._records(stream, list(map(_RECORD, run)))
                else:
                    for message in run:
                        self._other(kind, stream, message)
        except InputError:
            self._hand_over()
            raise
        self._hand_over()

    def _other(self, kind: str, stream: str, message: Message) -> None:
        if kind == "STATE":
            # An empty one says nothing, and could wipe the bookmarks that are stored.
            if message.value:
                self.proofs.state(message.value)
                self._gate.arrive(self.position, message.value)
        elif kind == "SCHEMA":
            self._hand_over()
            self._schema(stream, message)
        elif kind == "ACTIVATE_VERSION":
            self.proofs.activate(stream)
        elif kind == "BATCH":
            self._batch(stream, message)
        else:
            raise InputError(f"Singer has no message of the type {kind[:20]!r}.")

    def _schema(self, name: str, message: Message) -> None:
        schema, keys = message.schema, message.key_properties or []
        keys = [keys] if isinstance(keys, str) else keys
        if not schema or not isinstance(schema.get("properties"), dict):
            raise InputError(f"The SCHEMA of {name} has no `properties`.")
        if message.martech_rejects not in {None, REJECTS_FORMAT}:
            raise InputError(
                "This rejects file is from a newer release. Upgrade first."
            )
        self.proofs.schema(name)
        replay = message.martech_rejects is not None
        known = self._sources.get(name)
        if known and known.announced == (schema, keys, replay):
            return
        source = self._sources[name] = _Source((schema, keys, replay), [])
        if name.casefold() in self._sentinels:
            return
        # A rejects file holds records that have been through the maps already.
        if replay:
            # A record may have lost the fields that a later one superseded.
            schema = {**schema, "required": []}
            source.routes.append((None, self._route(name, name, schema, keys, replay)))
            return
        for one in maps_for(self._mapper, name, schema, keys):
            mapped_keys = list(one.transformed_key_properties or ())
            load = self._route(
                name, one.stream_alias, one.transformed_schema, mapped_keys, replay
            )
            source.routes.append((one if changes_records(one) else None, load))

    def _route(
        self,
        source: str,
        name: str,
        schema: dict[str, Any],
        keys: list[str],
        replay: bool,
    ) -> Load:
        load = self._load_for(name, replay)
        if source not in load.sources:
            load.sources.append(source)
        if counter := load.stream.settings.get("row_count_field"):
            alike = (
                f for f in schema["properties"] if f.casefold() == counter.casefold()
            )
            load.counter = counter = next(alike, counter)
            properties = {k: v for k, v in schema["properties"].items() if k != counter}
            required = [
                field for field in schema.get("required", ()) if field != counter
            ]
            schema = {**schema, "properties": properties, "required": required}
        load.stream.schema, load.stream.keys = schema, keys
        self._loads.set_schema(load, self.position)
        return load

    def _batch(self, stream: str, message: Message) -> None:
        if message.manifest is None or message.encoding is None:
            raise InputError("A BATCH message needs `manifest` and `encoding`.")
        for url in message.manifest:
            with open_batch(url, message.encoding) as blocks:
                for records in LineDecoder(Record, "a BATCH file").decode(blocks):
                    if records:
                        self._records(stream, records)
                        self._hand_over()

    def _records(self, stream: str, records: list[Any]) -> None:
        if stream not in self._sources:
            raise RecordBeforeSchema(f"A record of {stream} came before its SCHEMA.")
        if None in records:
            raise InputError(f"A RECORD message of {stream} has no `record`.")
        # Held across STATE messages, so that a STATE for each row costs no speed.
        if stream != self._held_stream:
            self._hand_over()
        self._held_stream = stream
        self._held += records
        self.position += len(records)
        self.proofs.records(stream, len(records))

    def _hand_over(self) -> None:
        records, self._held = self._held, []
        if not records:
            return
        positions = range(self.position - len(records), self.position)
        broken = BrokenText in set(map(type, records))
        for stream_map, load in self._sources[self._held_stream].routes:
            page = Page(records, positions)
            if stream_map:
                page = _mapped(stream_map, page)
            if counter := load.counter:
                self.proofs.totals(self._held_stream, [r.get(counter) for r in records])
                page.records = [_without(record, counter) for record in page.records]
            self._loads.write(load, page, broken_text=broken)


def _mapped(stream_map: StreamMap, page: Page) -> Page:
    images = apply_map(stream_map, page.records)
    kept = [
        (as_json_values(image), position)
        for image, position in zip(images, page.positions, strict=True)
        if image is not None
    ]
    return Page([image for image, _ in kept], [position for _, position in kept])


def _without(record: Record, field: str) -> Record:
    rest = type(record)(record)
    rest.pop(field, None)
    return rest
