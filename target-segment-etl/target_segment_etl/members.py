"""Members, and when two of them are the same.

A member is its identity cells as they stand in a file, such as `ann@example.com,C7`.
One string for each keeps millions of them cheap to compare, store and write.
"""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Self

USER_ID = "userId"
ATTRIBUTE = "attribute:"
#: After a member, this makes a row that removes it. No member ends so: a line break
#: in a cell is inside quotes.
LEAVES = "\n"

_SPECIAL = ',"\r\n'
_CELL = re.compile(r'("(?:[^"]|"")*"|[^,"]*),')


def quoted(cell: str) -> str:
    """The cell as RFC 4180 writes it."""
    if any(char in cell for char in _SPECIAL):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def all_quoted(cells: list[str]) -> list[str]:
    text = "".join(cells)
    return list(map(quoted, cells)) if any(c in text for c in _SPECIAL) else cells


def members_of(rows: Iterable[str]) -> list[str]:
    return list(map(str.removesuffix, rows, repeat(LEAVES)))


def lowered(texts: Iterable[str]) -> list[str]:
    return list(map(str.lower, texts))


@dataclass(frozen=True)
class Identities:
    """The identity columns of a file."""

    headers: tuple[str, ...]
    #: For each, whether it compares ignoring case.
    caseless: tuple[bool, ...]

    @classmethod
    def of(cls, headers: Collection[str], caseless: Collection[str]) -> Self:
        names = {name.lower().removeprefix(ATTRIBUTE) for name in caseless}
        flags = (header.lower().removeprefix(ATTRIBUTE) in names for header in headers)
        return cls(tuple(headers), tuple(flags))

    @property
    def width(self) -> int:
        return len(self.headers)

    def cells(self, members: list[str]) -> list[str]:
        """Every cell, still quoted, member by member."""
        if self.width == 1 or not members:
            return members
        text = ",".join(members)
        return _CELL.findall(text + ",") if '"' in text else text.split(",")

    def columns(self, members: list[str]) -> list[list[str]]:
        if self.width == 1:
            return [members]
        cells = self.cells(members)
        return [cells[start :: self.width] for start in range(self.width)]

    def fold(self, column: int, cells: list[str]) -> list[str]:
        """A column's cells as the feed compares them."""
        if self.caseless[column] and (text := "".join(cells)) != text.lower():
            return lowered(cells)
        return cells

    def key_columns(self, members: list[str]) -> list[list[str]]:
        return [self.fold(*column) for column in enumerate(self.columns(members))]

    def keys(self, members: list[str]) -> list[str]:
        """Equal for members whose identities are all equal."""
        if not any(self.caseless):
            return members
        if self.width == 1:
            return self.fold(0, members)
        columns = self.columns(members)
        folded = [self.fold(*column) for column in enumerate(columns)]
        return members if folded == columns else joined(folded)


def joined(columns: Sequence[list[str]]) -> list[str]:
    """The members that these columns of quoted cells make."""
    if len(columns) == 1:
        return columns[0]
    return list(map(",".join, zip(*columns, strict=True)))
