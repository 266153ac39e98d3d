"""A whole stream's rows, on disk and in order, until it is proved complete."""

import marshal
import tempfile
from collections.abc import Iterator, Sequence

import msgspec

from target_sfmc_de.rows import Row, Shape

_JSON = msgspec.json.Encoder(decimal_format="number")


class Staging:
    def __init__(self) -> None:
        self.rows = 0
        self._shapes: dict[Shape, int] = {}
        self._sizes: list[int] = []
        # Private, and nameless, so that not even SIGKILL leaves it behind.
        self._file = tempfile.TemporaryFile()  # noqa: SIM115

    def add(self, rows: Sequence[Row], spared: dict[str, int]) -> None:
        """`spared` has the key and position of each rejected row of the page."""
        shapes = self._shapes
        page = (
            spared,
            [shapes.setdefault(row.shape, len(shapes)) for row in rows],
            [row.key for row in rows],
            [row.cells for row in rows],
            [row.position for row in rows],
            [_JSON.encode(row.record) for row in rows],
        )
        self._sizes.append(self._file.write(marshal.dumps(page, 2)))
        self.rows += len(rows)

    def pages(self) -> Iterator[tuple[list[Row], dict[str, int]]]:
        shapes = list(self._shapes)
        self._file.seek(0)
        for size in self._sizes:
            spared, numbers, *rest = marshal.loads(self._file.read(size))
            yield list(map(Row, map(shapes.__getitem__, numbers), *rest)), spared

    def close(self) -> None:
        self._file.close()
