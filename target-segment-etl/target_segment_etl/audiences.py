"""The sink for `replace` and `sync`, whose records are whole segments."""

from collections.abc import Collection, Iterator
from contextlib import nullcontext

from typing_extensions import override

from martech_core.errors import FatalError, MartechError
from martech_core.load.guards import guard_size
from martech_core.load.sink import Extract, InputStream, Page
from martech_core.load.spill import Shelf
from target_segment_etl.compare import buffer_rows
from target_segment_etl.fields import Settings, label, named_segments
from target_segment_etl.plan import Audience, Change, Planner
from target_segment_etl.publish import Publisher
from target_segment_etl.records import Rows
from target_segment_etl.sinks import FeedSink, Run


class AudienceSink(FeedSink):
    def __init__(self, stream: InputStream, settings: Settings, run: Run) -> None:
        super().__init__(stream, settings, run)
        self._shelf = Shelf()
        self._audiences: dict[str, Audience] = {}

    @override
    def set_schema(self) -> Collection[str]:
        before = self.ids if self._audiences else None
        used = super().set_schema()
        if before and before != self.ids:
            raise MartechError(
                f"The identity fields of {self.stream.name} changed part-way. Name the "
                "ones to use in `identities`."
            )
        return used

    @override
    def take(self, rows: Rows, page: Page) -> None:
        for segment, some in rows.by_segment.items():
            audience = self._audience(segment)
            audience.rows.extend(some)
            audience.removes |= rows.removes
        for rejected in rows.rejected:
            if rejected.member:
                audience = self._audience(rejected.segment)
                audience.held.extend([rejected.member])
                audience.unclear |= not rejected.adds

    @override
    def publish(self, extract: Extract) -> None:
        courier, snapshot = self.run.courier, self.run.snapshot
        failures: list[str] = []
        with (
            snapshot.opened() if snapshot else nullcontext(),
            courier.visit() as survey,
        ):
            planner = Planner(
                self.stream, self.ids, self._shelf, snapshot, survey, extract.may_remove
            )
            changes = list(self._changes(planner, extract, failures))
            publisher = Publisher(courier, self._shelf, survey)
            if snapshot and changes and not self.settings["dry_run"]:
                field = self.reader.fields.segment
                publisher.send_recorded(changes, snapshot, self.stream.name, field)
            else:
                publisher.send(changes)
        for change in changes:
            self._count(change)
        if not extract.may_remove:
            self.warn("Nobody is removed: more rows were rejected than `max_rejects`.")
        if failures := failures + [one.failure for one in changes if one.failure]:
            raise MartechError("\n".join(failures))

    @override
    def unconfirmed(self) -> int | None:
        return 0

    @override
    def flush(self) -> None:
        """Nothing goes before the stream is proved complete."""

    finish = flush

    @override
    def close(self) -> None:
        self._shelf.close()

    def _audience(self, segment: str) -> Audience:
        if segment not in self._audiences:
            self._audiences[segment] = Audience(self._shelf.pile(), self._shelf.pile())
            self._shelf.buffer_rows = buffer_rows(len(self._audiences))
        return self._audiences[segment]

    def _changes(
        self, planner: Planner, extract: Extract, failures: list[str]
    ) -> Iterator[Change]:
        """A segment that a guard refuses does not stop the others."""
        absent = self._absent(planner) if extract.may_remove else []
        if extract.may_remove and not self._audiences and not absent:
            guard_size(self.stream, "Its segments", new=0, previous=None)
        for segment in [*self._audiences, *absent]:
            tally = self.run.tallies[segment]
            self.run.courier.meter.note = f"comparing segment {label(segment)}"
            try:
                change = self._change(planner, segment, self._read(segment, extract))
            except FatalError:
                raise
            except MartechError as error:
                failures.append(str(error))
                tally.note = "Refused."
            else:
                if change:
                    yield change

    def _change(self, planner: Planner, segment: str, read: set[bool]) -> Change | None:
        if audience := self._audiences.get(segment):
            if len(read) > 1:
                raise MartechError(
                    f"Segment {label(segment)} was not changed: the tap did not read "
                    "every value that `segment_id_lookup` gives it."
                )
            return planner.plan(segment, audience)
        entry = planner.entry(segment)
        emptied = entry and not entry.latest.count
        if False in read:
            why = "the tap did not read it"
        elif self.settings["allow_empty"] or emptied or not self._audiences:
            return planner.empty(segment)
        else:
            why = "`allow_empty` is not set"
        if not emptied:
            self.warn(
                f"Segment {label(segment)} is not in the input. It is left as it is, "
                f"because {why}."
            )
        self.run.tallies[segment].note = "Not in the input."
        return None

    def _absent(self, planner: Planner) -> list[str]:
        """This stream's segments that have no rows."""
        field, named = self.reader.fields.segment, named_segments(self.settings)
        entries = planner.snapshot.segments if planner.snapshot else {}
        own = [
            segment
            for segment in named or entries
            if not field
            or (entry := entries.get(segment)) is None
            or (entry.stream, entry.field) == (self.stream.name, field)
        ]
        return [
            segment
            for segment in own
            if segment not in self._audiences
            and self.run.owners.get(segment, self.stream) is self.stream
        ]

    def _read(self, segment: str, extract: Extract) -> set[bool]:
        """Whether the tap read each value that feeds the segment, if it says."""
        covered = extract.covers.get(self.reader.fields.segment or "")
        if covered is None:
            return set()
        lookup = self.settings.get("segment_id_lookup") or {segment: segment}
        texts = set(map(str, covered))
        return {value.strip() in texts for value, to in lookup.items() if to == segment}

    def _count(self, change: Change) -> None:
        tally = self.run.tallies[change.segment]
        tally.adds, tally.removes = len(change.adds), len(change.removes)
        tally.note = f"{len(change.members):,} members"
        tally.note += f", as a replace: {change.replace}." if change.replace else "."
