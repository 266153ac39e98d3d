"""A stream that hands over pages and owns its bookmark.

The SDK spends most of a run on work for each record, and bookmarks rows' values,
which skips the rows that arrive late.
"""

import copy
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from singer_sdk import Stream
from singer_sdk.mapper import StreamMap
from typing_extensions import override

from martech_core.extract.pages import Page, as_records, encode_lines, project
from martech_core.extract.selection import matches, root_metadata
from martech_core.extract.staged import Chunk, Staged
from martech_core.names import distinct_names
from martech_core.progress import Meter
from martech_core.sdk.catalog import FieldChoice, new_entry
from martech_core.sdk.maps import apply_map, changes_records, maps_for
from martech_core.settings import Schema
from martech_core.times import HOUR, to_seconds

if TYPE_CHECKING:
    from martech_core.sdk.tap import MartechTap


class Enough(Exception):
    """A sample has all its rows."""


class TapStream(Stream):
    default_lookback_hours: ClassVar[float] = 24

    def __init__(
        self,
        tap: "MartechTap",
        name: str,
        properties: Mapping[str, Schema],
        *,
        keys: Sequence[str],
        replication_key: str | None = None,
        selected_by_default: bool = True,
        source: Mapping[str, Any] | None = None,
    ) -> None:
        """Fields have the vendor's names, oldest first; `column_case` is applied here.

        `source` is kept in the catalog, and comes back from `Selection.sources`.
        """
        names = list(properties)
        if tap.config["column_case"] == "snake":
            names = distinct_names((field, field) for field in properties)
        self._names = dict(zip(properties, names, strict=True))
        schema = dict(zip(names, properties.values(), strict=True))
        super().__init__(tap, {"type": "object", "properties": schema}, name)
        self.tap = tap
        self.primary_keys = [self._names[key] for key in keys]
        self.replication_key = replication_key and self._names[replication_key]
        self.selected_by_default = selected_by_default
        self.source = source
        self.meter = Meter(name)
        #: The most rows wanted, in a sample. None in a real run.
        self.limit: int | None = None

    @abstractmethod
    def extract(self) -> None:
        """Read the stream, on a thread of its own: `emit` pages and `save` progress."""

    def sample(self) -> None:
        """Emit the first `limit` rows. Override where `extract` would cost too much."""
        self.extract()

    def fields_vanished(self, names: list[str]) -> None:
        """The catalog selects these fields, and the source no longer has them."""
        self.logger.warning(
            "%s no longer has the selected fields %s.", self.name, ", ".join(names)
        )

    # What to read

    @property
    def fields(self) -> list[str]:
        """The selected fields, by the vendor's names. `emit` drops any other."""
        return list(self._selected)

    @cached_property
    def incremental(self) -> bool:
        """False if the stream has no replication key, or is set to reload in full."""
        root = root_metadata(self._entry)
        methods = (
            root.get("replication-method"),
            self._entry.get("replication_method"),
        )
        full = "FULL_TABLE" in {str(method).upper() for method in methods}
        full = full or matches(self.name, self.config.get("full_table_streams", ()))
        return bool(self.replication_key) and not full

    @property
    def start(self) -> int | None:
        """`start_date`, in seconds since 1970."""
        return self._moment("start_date")

    @property
    def end(self) -> int | None:
        return self._moment("end_date")

    @property
    def lookback(self) -> int:
        hours = self.config.get("lookback_hours", self.default_lookback_hours)
        return round(float(hours) * HOUR)

    def _moment(self, name: str) -> int | None:
        return to_seconds(self.config[name]) if name in self.config else None

    @property
    def saved(self) -> dict[str, Any]:
        """What the last run saved. A sample starts afresh."""
        return (
            {} if self.limit else copy.deepcopy(self.tap.bookmarks.get(self.name, {}))
        )

    # Writing

    def emit(self, rows: Page | Staged) -> None:
        """Write rows now. Call it from one thread only."""
        if isinstance(rows, Staged) and self.limit:
            rows = rows.sample
        if isinstance(rows, Staged):
            count, chunks = rows.rows, rows.drain()
        else:
            if self.limit:
                rows = rows[: self.limit - self.meter.rows]
            count, chunks = len(rows), self._encode(rows)
        for chunk in chunks:
            self.tap.output.records(chunk)
        self.meter.rows += count
        if self.limit and self.meter.rows >= self.limit:
            raise Enough

    def stage(self, pages: Iterable[Page]) -> Staged:
        """Encode rows to disk, on any thread, to `emit` when their turn comes."""
        staged = Staged()
        for page in pages:
            if not self.limit:
                staged.add(len(page), self._encode(page))
                continue
            staged.sample += as_records(page[: self.limit - staged.rows])
            staged.rows = len(staged.sample)
            if staged.rows >= self.limit:
                break
        return staged

    def save(self, bookmark: Mapping[str, Any]) -> None:
        """Replace the bookmark, and write a STATE after all the rows emitted so far."""
        self.tap.save({self: bookmark})

    def mark_complete(self, **covers: Sequence[Any]) -> None:
        """Vouch that this run has emitted every row there is, so a target may replace.

        `covers` lists, for a field such as `listId`, the values whose rows were all
        read: it tells a part that is empty from one that was left out.
        """
        if not self.limit:
            renamed = {self._names[field]: list(covers[field]) for field in covers}
            self.tap.output.complete(self.aliases, renamed)

    def _encode(self, page: Page) -> Iterator[Chunk]:
        if not page:
            return
        page = self._choice.prune_inside(project(page, self._selected))
        for stream_map in self.stream_maps:
            image = page
            if changes_records(stream_map):
                page = as_records(page)
                image = [row for row in apply_map(stream_map, page) if row is not None]
            if image:
                yield Chunk(stream_map.stream_alias, len(image), encode_lines(image))

    # The catalog

    def catalog_entry(self) -> dict[str, Any]:
        return new_entry(
            self.name,
            self.schema,
            keys=self.primary_keys,
            replication_key=self.replication_key,
            incremental=self.incremental,
            selected=bool(self.config.get("streams")) or self.selected_by_default,
            source=self.source,
        )

    @cached_property
    def _entry(self) -> Mapping[str, Any]:
        return (self.tap.selection.entries or {}).get(self.name, {})

    @cached_property
    def _choice(self) -> FieldChoice:
        choice = FieldChoice(self._entry, self.schema, self.primary_keys)
        if choice.left_out:
            self.logger.warning(
                "%s has fields that the catalog lacks, and they are left out: %s. Run "
                "discovery again to select them.",
                self.name,
                ", ".join(choice.left_out),
            )
        if choice.vanished:
            self.fields_vanished(choice.vanished)
        return choice

    @cached_property
    def _selected(self) -> dict[str, str]:
        chosen = self._choice.schema["properties"]
        return {field: name for field, name in self._names.items() if name in chosen}

    @override
    @cached_property
    def stream_maps(self) -> list[StreamMap]:
        # The SDK maps the catalog's schema, which may be stale, for every stream.
        choice = self._choice
        return maps_for(self.tap.mapper, self.name, choice.schema, choice.keys)

    @property
    def aliases(self) -> list[str]:
        return [stream_map.stream_alias for stream_map in self.stream_maps]

    def write_schemas(self) -> None:
        for stream_map in self.stream_maps:
            schema = stream_map.transformed_schema
            marked = self.incremental and self.replication_key in schema["properties"]
            self.tap.output.message(
                "SCHEMA",
                stream=stream_map.stream_alias,
                schema=schema,
                key_properties=stream_map.transformed_key_properties or [],
                **({"bookmark_properties": [self.replication_key]} if marked else {}),
            )

    # The SDK's entry points, which its standard tests use

    @override  # type: ignore[misc]
    def sync(self, context: Any = None) -> None:
        self.tap.run([self], limit=self.ABORT_AT_RECORD_COUNT)

    @override
    def get_records(self, context: Any) -> Iterable[dict[str, Any]]:
        raise NotImplementedError("Streams emit pages from `extract`.")
