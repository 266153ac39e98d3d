"""Arranges a batch so that no request holds a key twice, and the last record wins."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from martech_sfmc.row_writes import ABSENT, Action
from target_sfmc_de.rows import Row


def rounds(rows: Sequence[Row], distinct_keys: int) -> Iterator[Sequence[Row]]:
    """Each round must be over before the next begins. Most batches are one round."""
    if distinct_keys == len(rows) or not rows[0].key:
        yield rows
        return
    steps: defaultdict[str, list[Row]] = defaultdict(list)
    for row in rows:
        earlier = steps[row.key]
        merged = row
        while earlier and _absorbs(merged, earlier[-1]):
            merged = _merged(earlier.pop(), merged)
        earlier.append(merged)
    for one_of_each in zip_longest(*steps.values()):
        yield [row for row in one_of_each if row is not None]


def _absorbs(row: Row, earlier: Row) -> bool:
    # Whether `ABC` and `abc` are one row is left to the service.
    if row.key_cells != earlier.key_cells:
        return False
    return row.shape.action is Action.DELETE or row.shape is earlier.shape


def _merged(earlier: Row, row: Row) -> Row:
    cells = row.cells
    if ABSENT in cells:
        pairs = zip(earlier.cells, cells, strict=True)
        cells = tuple(old if new == ABSENT else new for old, new in pairs)
    parts = [*(earlier.parts or [earlier]), *(row.parts or [row])]
    return Row(row.shape, row.key, cells, row.position, row.record, parts)
