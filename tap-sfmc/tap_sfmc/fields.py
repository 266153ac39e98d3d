"""A stream's fields, and their JSON Schema."""

import enum
from collections.abc import Sequence
from typing import NamedTuple

from martech_core.settings import Schema
from martech_sfmc.answers import fold
from martech_sfmc.data_extensions import Column

#: The business unit that a row was read from. It is part of every key.
ACCOUNT = "_sdc_account_id"


class Kind(enum.StrEnum):
    TEXT = "text"
    INTEGER = "integer"
    DECIMAL = "decimal"
    BOOLEAN = "boolean"
    #: In server time, unless it has an offset.
    TIME = "time"
    #: A date such as a birthday, which is never shifted.
    ZONELESS = "zoneless"
    #: Text, or else the JSON of whatever came.
    UNKNOWN = "unknown"
    OBJECT = "object"
    LIST = "list"
    TEXTS = "texts"
    #: Repeated names and values, which become one object.
    PAIRS = "pairs"


DATES = (Kind.TIME, Kind.ZONELESS)

#: By the type of a Data Extension's column or a set's attribute. Others are text.
_COLUMN_KINDS = {
    "Number": Kind.INTEGER,
    "LongNumber": Kind.INTEGER,
    "Byte": Kind.INTEGER,
    "Decimal": Kind.DECIMAL,
    "Boolean": Kind.BOOLEAN,
    "Date": Kind.TIME,
}

_OBJECT: Schema = {"type": "object", "properties": {}, "additionalProperties": True}
_MOMENT: Schema = {"type": "string", "format": "date-time"}
_SCHEMAS: dict[Kind, Schema] = {
    Kind.TEXT: {"type": "string"},
    Kind.INTEGER: {"type": "integer"},
    Kind.DECIMAL: {"type": "number"},
    Kind.BOOLEAN: {"type": "boolean"},
    Kind.TIME: _MOMENT,
    Kind.ZONELESS: _MOMENT,
    Kind.UNKNOWN: {"type": "string"},
    Kind.OBJECT: _OBJECT,
    Kind.LIST: {"type": "array", "items": _OBJECT},
    Kind.TEXTS: {"type": "array", "items": {"type": "string"}},
    Kind.PAIRS: _OBJECT,
}


class Field(NamedTuple):
    #: In records.
    name: str
    kind: Kind
    #: What the service calls it.
    asked: str
    max_length: int | None = None
    #: Of a list, the fields of its objects. With none, they are left as they come.
    inner: tuple["Field", ...] = ()

    def schema(self, *, key: bool) -> Schema:
        schema = dict(_SCHEMAS[self.kind])
        schema["type"] = [schema["type"]] if key else [schema["type"], "null"]
        if self.max_length:
            schema["maxLength"] = self.max_length
        if self.inner:
            properties = {field.name: field.schema(key=False) for field in self.inner}
            schema["items"] = {"type": "object", "properties": properties}
        return schema


def field_name(asked: str) -> str:
    """`Email.ID` gives `EmailID`: Meltano and most warehouses misread a dot."""
    owner, _, leaf = asked.rpartition(".")
    return leaf if leaf.startswith(owner) else asked.replace(".", "")


def declare(listing: str) -> list[Field]:
    """Fields from `ID:integer Name Email.ID:integer`. Text needs no kind."""
    words = (word.partition(":") for word in listing.split())
    return [Field(field_name(n), Kind(kind or "text"), n) for n, _, kind in words]


def merged(tables: Sequence[Sequence[Column]]) -> tuple[dict[str, Field], list[str]]:
    """One stream for several units' tables: its fields by folded name, and its keys.

    Where types differ, text holds both. Where keys differ, there are none.
    """
    fields: dict[str, Field] = {}
    for column in (column for table in tables for column in table):
        new = _column_field(column)
        if (old := fields.setdefault(fold(column.name), new)) is not new:
            lengths = (old.max_length or 0, new.max_length or 0)
            fields[fold(column.name)] = old._replace(
                kind=old.kind if old.kind is new.kind else Kind.TEXT,
                max_length=max(lengths) if all(lengths) else None,
            )
    keys = [[fold(one.name) for one in table if one.is_key] for table in tables]
    agreed = all(set(own) == set(keys[0]) for own in keys)
    return fields, [fields[name].name for name in keys[0] if agreed]


def _column_field(column: Column) -> Field:
    # A table that was loaded from this tap may hold our own field.
    name = f"{ACCOUNT}_source" if column.name == ACCOUNT else column.name
    length = column.max_length if column.type == "Text" else None
    return Field(name, _COLUMN_KINDS.get(column.type, Kind.TEXT), column.name, length)
