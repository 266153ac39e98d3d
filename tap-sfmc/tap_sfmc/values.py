"""Turns the service's text into typed values, a column at a time."""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from martech_core.errors import MartechError
from martech_core.extract.pages import ENCODER, Columns, Record, as_records
from martech_sfmc.server_time import ServerTime, parse_row_date
from tap_sfmc.fields import DATES, Field, Kind

_TRUTH: dict[str | None, bool | None] = {
    None: None,
    **dict.fromkeys(("True", "true", "1", "y", "yes"), True),
    **dict.fromkeys(("False", "false", "0", "n", "no"), False),
}
_NOT_PLAIN_NUMBER = re.compile(r"[^0-9.-]")
_NUMBER = re.compile(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,3})?")
_ORIGIN = datetime(2000, 1, 1)  # noqa: DTZ001
# Not a 24-hour clock: a locale that has one may well put the day first.
_OTHER_LAYOUTS = ("%m/%d/%Y %I:%M %p", "%m/%d/%Y")
_MISREAD = (ValueError, TypeError, KeyError, ArithmeticError)


class Values:
    """Each kind has a quick way for the usual spelling, and a careful one for any."""

    def __init__(self, time: ServerTime, date_format: str | None = None) -> None:
        self._time = time
        self._date_format = date_format
        self._careful: dict[Kind, Callable[[Any], Any]] = {
            Kind.TEXT: _text,
            Kind.UNKNOWN: _text,
            Kind.INTEGER: _integer,
            Kind.DECIMAL: _decimal,
            Kind.BOOLEAN: lambda value: _TRUTH[str(value).strip().lower()],
            Kind.TIME: lambda value: time.to_utc(self._moment(value)),
            Kind.ZONELESS: self._as_written,
            Kind.OBJECT: dict,
            Kind.LIST: lambda value: [*map(dict, filter(None, value))],
            Kind.TEXTS: lambda value: [*map(_text, value)],
            Kind.PAIRS: lambda pairs: {p["Name"]: p.get("Value") for p in pairs if p},
        }

    def from_text(self, field: Field, texts: list[Any]) -> list[Any]:
        """A column in which empty text is None already."""
        with suppress(*_MISREAD):
            if (values := self._quick(field.kind, texts)) is not None:
                return values
        return self.from_any(field, texts)

    def from_any(self, field: Field, values: list[Any]) -> list[Any]:
        convert = self._careful[field.kind]
        keeps_blanks = field.kind in {Kind.TEXT, Kind.UNKNOWN}
        try:
            converted = [
                None
                if value is None
                or (not keeps_blanks and type(value) is str and not value.strip())
                else convert(value)
                for value in values
            ]
        except (*_MISREAD, AttributeError):
            dated = field.kind in DATES
            raise MartechError(
                f"{field.asked} holds a value that cannot be read as {field.kind}. "
                + ("Set `row_date_format`" if dated else "Mend it in Marketing Cloud")
                + ", or deselect the field."
            ) from None
        if field.inner:
            return [
                one and as_records(self.table(field.inner, one)) for one in converted
            ]
        return converted

    def table(self, fields: Iterable[Field], rows: Sequence[Record]) -> Columns:
        """From objects, as REST gives them."""
        return Columns(
            {
                f.name: self.from_any(f, [row.get(f.asked) for row in rows])
                for f in fields
            }
        )

    def _quick(self, kind: Kind, texts: list[Any]) -> list[Any] | None:
        if kind is Kind.TEXT:
            return texts
        if kind is Kind.BOOLEAN:
            return list(map(_TRUTH.__getitem__, texts))
        # Python would read `NaN` and `1_0` as numbers.
        joined = "".join(filter(None, texts))
        if kind is Kind.INTEGER and "_" not in joined:
            return [text and int(text) for text in texts]
        if kind is Kind.DECIMAL and not _NOT_PLAIN_NUMBER.search(joined):
            return [text and Decimal(text) for text in texts]
        # Year 1 stands for "never".
        if kind in DATES and "0001" not in joined:
            zone = UTC if kind is Kind.ZONELESS else self._time.zone
            origin = _ORIGIN.replace(tzinfo=zone).astimezone(UTC)
            parse: Callable[[str], datetime] = datetime.fromisoformat
            if "/" in joined and not self._date_format:
                parse = parse_row_date
            # Adding is several times quicker than changing the zone.
            return [text and origin + (parse(text) - _ORIGIN) for text in texts]
        return None

    def _moment(self, value: str) -> datetime:
        text = value.strip()
        if text[4:5] == "-" and text[:4].isdecimal():
            with suppress(ValueError):
                return datetime.fromisoformat(text)
        if self._date_format:
            return datetime.strptime(text, self._date_format)  # noqa: DTZ007
        with suppress(ValueError):
            return parse_row_date(text)
        for layout in _OTHER_LAYOUTS:
            with suppress(ValueError):
                return datetime.strptime(text, layout)  # noqa: DTZ007
        raise ValueError("not a date")

    def _as_written(self, value: str) -> datetime | None:
        moment = self._moment(value)
        return None if moment.year == 1 else moment.replace(tzinfo=UTC)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ENCODER.encode(value).decode()


def _decimal(value: Any) -> Decimal:
    if not _NUMBER.fullmatch(text := str(value).strip()):
        raise ValueError("not a number")
    return Decimal(text)


def _integer(value: Any) -> int:
    if (number := _decimal(value)) != int(number):
        raise ValueError("not a whole number")
    return int(number)
