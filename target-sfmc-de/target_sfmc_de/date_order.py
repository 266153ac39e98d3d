"""Whether a stored `4/6/2023` is in April or June. The tenant's locale may decide."""

import re
from collections.abc import Callable, Sequence

_SLASHED = re.compile(r"([0-9]{1,2})/([0-9]{1,2})/([0-9]{4})")

#: Starts a stored date that cannot be read. It equals nothing, so its row is written.
UNREADABLE = "? "

Texts = Sequence[str | None]


class DateOrder:
    """Of one table. A date that has two meanings equals nothing until one is proved."""

    def __init__(self, stored_on: Callable[[str, str], str | None]) -> None:
        """`stored_on(column, ISO day)` gives a value that is stored on that day."""
        self._stored_on = stored_on
        self._day_first: bool | None = None

    def month_first(self, column: str, texts: Texts) -> Texts:
        if self._day_first is None:
            dates = [d for d in map(_numbers, texts) if d and d[0] != d[1]]
            if not dates:
                return texts
            if (day_first := self._prove(column, dates)) is None:
                return [text and UNREADABLE + text for text in texts]
            self._day_first = day_first
        if self._day_first:
            return [text and _SLASHED.sub(r"\2/\1/\3", text) for text in texts]
        return texts

    def _prove(self, column: str, dates: list[tuple[int, ...]]) -> bool | None:
        for first, second, _ in dates:
            if max(first, second) > 12:
                return first > 12
        first, second, year = dates[0]
        for month, day in ((first, second), (second, first)):
            found = _numbers(self._stored_on(column, f"{year}-{month:02}-{day:02}"))
            if found in ((month, day, year), (day, month, year)):
                return found[0] == day
        return None


def _numbers(text: str | None) -> tuple[int, ...]:
    parts = _SLASHED.match(text or "")
    return tuple(map(int, parts.groups())) if parts else ()
