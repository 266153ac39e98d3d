"""Delivers the changes to whole segments, so that a crash at any point can be mended.

First the snapshot records the intent, then the files go, and only then does the
snapshot move. A run that finds an intent left over replaces that segment.
"""

import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from martech_core.load.spill import Shelf
from target_segment_etl.compare import distinct
from target_segment_etl.courier import Courier, Survey
from target_segment_etl.files import FileName, feed_files
from target_segment_etl.members import LEAVES, Identities
from target_segment_etl.plan import Change
from target_segment_etl.snapshot import Entry, Snapshot, Stored


@dataclass
class Publisher:
    courier: Courier
    shelf: Shelf
    survey: Survey

    def send(
        self, changes: Sequence[Change], snapshot: Snapshot | None = None
    ) -> dict[str, list[FileName]]:
        """Returns the files of each segment."""
        files: defaultdict[str, list[FileName]] = defaultdict(list)
        # Deltas go first, so that names sort as their stamps do.
        deltas = [change for change in changes if not change.replace]
        for ids, rows in _delta_batches(deltas):
            if snapshot:
                snapshot.confirm()
            sent = self.courier.send_delta(self.shelf, ids, rows)
            for segment in rows:
                files[segment] += sent
        for change in changes:
            if change.replace:
                if snapshot:
                    snapshot.confirm()
                segment, members = change.segment, change.members
                files[segment] = [
                    self.courier.send_replace(change.ids, segment, members)
                ]
        return files

    def send_recorded(
        self,
        changes: Sequence[Change],
        snapshot: Snapshot,
        stream: str,
        field: str | None,
    ) -> None:
        for entry in snapshot.segments.values():
            for file in feed_files(entry.files[-1:]):
                self.courier.stamps.follow(file.stamp)
        if not all(change.replace for change in changes):
            # The feed may take the delta first, and then skip an older replace.
            for entry in snapshot.segments.values():
                if entry.stream == stream and self.survey.holds_replace(entry.files):
                    entry.unsure = True
        for change in changes:
            entry = snapshot.segments.setdefault(change.segment, Entry(stream, field))
            entry.intents.append(snapshot.store(change.ids.headers, change.members))
        snapshot.save()

        files = self.send(changes, snapshot)

        failed = set(map(str, self.survey.failed or ()))
        for change in changes:
            entry = snapshot.segments[change.segment]
            earlier = [] if change.replace else entry.files
            snapshot.segments[change.segment] = Entry(
                stream,
                field,
                members=entry.intents[-1],
                former=self._former(change, snapshot),
                unsure=change.unsure,
                replaced_at=time.time() if change.replace else entry.replaced_at,
                files=[
                    *(name for name in earlier if name not in failed),
                    *map(str, files[change.segment]),
                ],
            )
        snapshot.save()

    def _former(self, change: Change, snapshot: Snapshot) -> Stored | None:
        everyone = distinct(self.shelf, change.ids, *change.former)
        return snapshot.store(change.ids.headers, everyone) if everyone else None


def _delta_batches(
    changes: Sequence[Change],
) -> Iterator[tuple[Identities, dict[str, Iterable[list[str]]]]]:
    """The rows that may share a file, in the order in which the files must go."""
    for ids in dict.fromkeys(change.ids for change in changes):
        early: dict[str, Iterable[list[str]]] = {}
        late: dict[str, Iterable[list[str]]] = {}
        for change in (change for change in changes if change.ids == ids):
            removes = ([member + LEAVES for member in page] for page in change.removes)
            if change.removes_first:
                early[change.segment], late[change.segment] = removes, change.adds
            else:
                late[change.segment] = chain(removes, change.adds)
        yield from ((ids, early), (ids, late))
