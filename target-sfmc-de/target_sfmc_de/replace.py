"""Stages a whole extract, and publishes it once it is proved complete."""

from collections.abc import Sequence
from operator import attrgetter

from typing_extensions import override

from martech_core.errors import MartechError
from martech_core.load.sink import Extract, InputStream, Page
from target_sfmc_de.destination import Destination
from target_sfmc_de.mirror import Mirror
from target_sfmc_de.reload import Reload
from target_sfmc_de.rows import Reject, Row
from target_sfmc_de.sinks import RowSink
from target_sfmc_de.staging import Staging


class ReplaceSink(RowSink):
    def __init__(self, stream: InputStream, destination: Destination) -> None:
        super().__init__(stream, destination)
        self._staging = Staging()
        self._received = 0

    @override
    def take(self, rows: list[Row], rejects: Sequence[Reject]) -> None:
        spared = [reject.row for reject in rejects if reject.row.key]
        if self.encoder.writes.key_width:
            self.note_keys(sorted(rows + spared, key=attrgetter("position")))
        self._staging.add(rows, {row.key: row.position for row in spared})

    @override
    def write(self, page: Page) -> None:
        self._received += len(page.records)
        super().write(page)

    @override
    def publish(self, extract: Extract) -> None:
        destination, stream = self.destination, self.stream
        rejects = destination.run.rejects
        if rejects.count(stream) and not self._staging.rows:
            raise MartechError(
                f"{destination.table.key} was not changed: every row was rejected."
            )
        if not self.encoder.writes.key_width:
            if not extract.may_remove:
                raise MartechError(
                    f"{destination.table.key} was not changed: with no primary key it "
                    "would have to be cleared, and more rows were rejected than "
                    "`max_rejects`."
                )
            Reload(stream, destination, self._staging).run(self.skips_unchanged)
            strict = stream.settings["fail_on_error"] and not destination.run.dry_run
            if strict and rejects.too_many(stream, self._received):
                raise MartechError(
                    f"{destination.table.key} was cleared and loaded, and lacks the "
                    "rows that Marketing Cloud refused."
                )
            return
        mirror = Mirror(self.encoder.deletes, destination, self.skips_unchanged)
        if not mirror.upsert(self._staging, self.tally_keys().live):
            return
        # The service may have rejected more, and later records superseded some.
        if rejects.too_many(stream, self._received):
            self.warn("nobody was removed: more rows were rejected than `max_rejects`.")
        else:
            mirror.delete_the_rest()

    @override
    def close(self) -> None:
        super().close()
        self._staging.close()
