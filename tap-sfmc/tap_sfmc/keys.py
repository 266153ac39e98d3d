"""Keys for rows that come with none."""

from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from martech_core.errors import ServiceError
from tap_sfmc.fields import Field, Kind

_REMEMBERED = 50_000


class KeyMaker:
    """Hashes the text of a row. Use a new one for each pass over the rows.

    Rows that are alike in every way are still several events. They are numbered, so
    that the same rows give the same keys in any order.
    """

    def __init__(self, mid: int) -> None:
        self._mid = str(mid)
        self._seen: set[str] = set()
        self._twins: dict[str, int] = {}

    def keys(self, columns: Sequence[Sequence[str | None]]) -> list[str]:
        filled = [c if all(c) else [text or "" for text in c] for c in columns]
        rows = map("\x1f".join, zip([self._mid] * len(filled[0]), *filled, strict=True))
        keys = [blake2b(row.encode(), digest_size=16).hexdigest() for row in rows]
        page = set(keys)
        if len(page) < len(keys) or not page.isdisjoint(self._seen):
            keys = list(map(self._numbered, keys))
        if len(self._seen) > _REMEMBERED:
            # Twins lie close together, and one send can have millions of rows.
            self._seen = page
            self._twins = {key: n for key, n in self._twins.items() if key in page}
        else:
            self._seen |= page
        return keys

    def _numbered(self, key: str) -> str:
        if key not in self._seen:
            self._seen.add(key)
            return key
        self._twins[key] = self._twins.get(key, 1) + 1
        return f"{key}-{self._twins[key]}"


def never_null(field: Field, values: list[Any]) -> list[Any]:
    """A key column. Empty text is a lawful key, though it reads as null."""
    if None not in values:
        return values
    if field.kind not in {Kind.TEXT, Kind.UNKNOWN}:
        raise ServiceError(
            f"A row has no {field.asked}, which is part of its key. Choose other "
            "`keys`, in `data_extensions` or `custom_streams`."
        )
    return [value or "" for value in values]
