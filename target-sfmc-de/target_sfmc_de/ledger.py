"""The keys of a stream, on disk: how many there are, and which collapse into one."""

from collections.abc import Sequence
from typing import NamedTuple

from martech_core.load.spill import BUCKETS, Spill
from martech_sfmc.row_writes import Action
from target_sfmc_de.rows import Row

_BUFFER_ROWS = 20_000


class Tally(NamedTuple):
    #: Keys whose last record is not a deletion.
    live: int
    #: Keys of the input that share their row with another.
    collapsed: int


class Ledger:
    def __init__(self) -> None:
        self._spill: Spill | None = None

    def add(self, rows: Sequence[Row], other_key_fields: Sequence[str]) -> None:
        """`other_key_fields` are in the stream's key, but not the Data Extension's."""
        if not rows:
            return
        width = rows[0].shape.key_width
        identities: list[object] = [
            None if row.shape.action is Action.DELETE else row.cells[:width]
            for row in rows
        ]
        if other_key_fields:
            identities = [
                own and (own, *[str(row.decoded().get(f)) for f in other_key_fields])
                for own, row in zip(identities, rows, strict=True)
            ]
        self._spill = self._spill or Spill(_BUFFER_ROWS)
        self._spill.add(zip([row.key for row in rows], identities, strict=True))

    def tally(self) -> Tally:
        live = collapsed = 0
        for number in range(BUCKETS):
            pairs = list(self._spill.bucket(number)) if self._spill else []
            last = dict(pairs)
            live += len(last) - list(last.values()).count(None)
            if len(last) < len(pairs):
                named = {pair for pair in pairs if pair[1] is not None}
                collapsed += len(named) - len(dict(named))
        return Tally(live, collapsed)

    def close(self) -> None:
        if self._spill:
            self._spill.close()
