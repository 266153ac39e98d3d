"""A whole stream's rows, on disk and in order, until it is proved complete."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from martech_core.load.spill import Pile, Shelf
from martech_sfmc.row_writes import Action
from target_sfmc_de.rows import JOINER, Row, Shape

_JSON = msgspec.json.Encoder(decimal_format="number")


class Staging:
    def __init__(self) -> None:
        self.rows = 0
        self._shapes: dict[Shape, int] = {}
        # Each item is a whole page.
        self._shelf = Shelf(buffer_rows=1)
        self._pile: Pile[tuple[Any, ...]] = self._shelf.pile()

    def add(self, rows: Sequence[Row], spared: dict[str, int]) -> None:
        """`spared` has the key and position of each rejected row of the page."""
        shapes = self._shapes
        page = (
            spared,
            [shapes.setdefault(row.shape, len(shapes)) for row in rows],
            [row.key for row in rows],
            # Far quicker to store than a tuple of cells.
            [JOINER.join(row.cells) for row in rows],
            [row.position for row in rows],
            # A deletion is never rejected later, and its record was not checked.
            [
                _JSON.encode({} if row.shape.action is Action.DELETE else row.record)
                for row in rows
            ],
        )
        self._pile.extend([page])
        self.rows += len(rows)

    def pages(self) -> Iterator[tuple[list[Row], dict[str, int]]]:
        known = list(self._shapes)
        for ((spared, numbers, keys, lines, positions, records),) in self._pile:
            shapes = map(known.__getitem__, numbers)
            cells = [tuple(line.split(JOINER)) for line in lines]
            yield list(map(Row, shapes, keys, cells, positions, records)), spared

    def close(self) -> None:
        self._shelf.close()
