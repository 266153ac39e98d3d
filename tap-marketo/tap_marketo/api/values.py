"""Marketo's data types, and the values that they give."""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, Literal

import msgspec

Row = dict[str, Any]
#: Rows by column.
Table = dict[str, Sequence[Any]]
Kind = Literal[
    "string", "integer", "number", "boolean", "date", "datetime", "object", "array"
]

JSON = msgspec.json.Decoder(float_hook=Decimal)
TO_JSON = msgspec.json.Encoder(decimal_format="number")

_KINDS: dict[str, Kind] = {
    "integer": "integer",
    "score": "integer",
    "percent": "number",
    "float": "number",
    "currency": "number",
    "boolean": "boolean",
    "date": "date",
    "datetime": "datetime",
}
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,3})?")
_MIDNIGHT = re.compile(r"[T ]00:00:00(Z|\+00:?00)?$")
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_COLUMN_TYPES: dict[Kind, Any] = {
    "string": list[str | None],
    "integer": list[int | None],
    "number": list[Decimal | None],
    "boolean": list[bool | None],
    "date": list[date | None],
    "datetime": list[datetime | None],
    "object": list[dict | None],  # type: ignore[type-arg]
    "array": list[list | None],  # type: ignore[type-arg]
}


class Misfit(ValueError):
    """A value is not of its field's type. The message never holds the value."""


def kind_of(data_type: str | None) -> Kind:
    return _KINDS.get(str(data_type).lower(), "string")


def convert(kind: Kind, values: Sequence[Any]) -> Sequence[Any]:
    """A column from a file or from JSON, as values of one kind.

    Dates stay text, and times become RFC 3339 text in UTC.
    """
    # Nearly every column is in the usual form, which is checked at the speed of C.
    with suppress(msgspec.ValidationError, TypeError):
        parsed = kind in {"integer", "number", "boolean"}
        typed: list[Any] = msgspec.convert(
            values, _COLUMN_TYPES[kind], strict=not parsed
        )
        if _is_usual(kind, values, typed):
            return typed if parsed else values
    return [fit(kind, value) for value in values]


def _is_usual(kind: Kind, values: Sequence[Any], typed: list[Any]) -> bool:
    if kind == "datetime":
        # Each must be like 2026-03-01T09:30:00Z.
        joined, count = "".join(filter(None, values)), len(values) - values.count(None)
        return joined[10::20] == "T" * count and joined[19::20] == "Z" * count
    return kind != "number" or all(map(Decimal.is_finite, filter(None, typed)))


def fit(kind: Kind, value: Any) -> Any:
    if value is None or (value == "" and kind != "string"):
        return None
    try:
        return _CONVERTERS[kind](value)
    except (ArithmeticError, LookupError, RecursionError, TypeError, ValueError):
        raise Misfit(kind) from None


def to_table(rows: Sequence[Row], names: Sequence[str]) -> Table:
    """Marketo may leave a null out, but a null must clear the destination's value."""
    return {name: [row.get(name) for row in rows] for name in names}


def to_rows(table: Table) -> list[Row]:
    rows = zip(*table.values(), strict=True)
    return [dict(zip(table, row, strict=True)) for row in rows]


def keep_rows(table: Table, keep: Sequence[int]) -> Table:
    return {name: [column[at] for at in keep] for name, column in table.items()}


def seconds_of(text: str) -> int:
    """A time in any of Marketo's forms, as seconds since 1970."""
    return int(_moment(text).timestamp())


def plain(name: str) -> str:
    """`Lead Id`, `leadId` and `lead_id` are one name."""
    return "".join(filter(str.isalnum, name.casefold()))


def without_nul(value: Any) -> Any:
    """Warehouses refuse the NUL characters that Marketo lets in."""
    if isinstance(value, dict):
        return {without_nul(key): without_nul(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(without_nul, value))
    return value.replace("\0", "") if isinstance(value, str) else value


def _text(value: Any) -> str:
    return value if isinstance(value, str) else TO_JSON.encode(value).decode()


def _number(value: Any) -> Decimal:
    if not _NUMBER.fullmatch(text := _text(value).strip()):
        raise ValueError
    return Decimal(text)


def _integer(value: Any) -> int:
    number = _number(value)
    if number != int(number):
        raise ValueError
    return int(number)


def _moment(text: str) -> datetime:
    # Assets have two zones: 2017-09-25T21:51:20Z+0000.
    moment = datetime.fromisoformat(str.replace(text, "Z+", "+"))
    if moment.tzinfo is None:
        raise ValueError
    return moment.astimezone(UTC)


def _nested(kind: type) -> Callable[[Any], Any]:
    def check(value: Any) -> Any:
        value = JSON.decode(value) if isinstance(value, str) else value
        if not isinstance(value, kind):
            raise TypeError
        return value

    return check


_CONVERTERS: dict[Kind, Callable[[Any], Any]] = {
    "string": _text,
    "integer": _integer,
    "number": _number,
    "boolean": lambda value: _TRUTH[_text(value).strip().lower()],
    "date": lambda value: date.fromisoformat(_MIDNIGHT.sub("", value)).isoformat(),
    "datetime": lambda value: _moment(value).isoformat().replace("+00:00", "Z"),
    "object": _nested(dict),
    "array": _nested(list),
}
