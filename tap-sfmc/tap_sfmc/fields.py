"""A stream's fields, and their JSON Schema."""

import enum
from typing import NamedTuple

from martech_core.settings import Schema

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
    #: Repeated names and values, which become one object.
    PAIRS = "pairs"


#: By the type of a Data Extension's column or a set's attribute. Others are text.
COLUMN_KINDS = {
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
    Kind.PAIRS: _OBJECT,
}


class Field(NamedTuple):
    #: In records.
    name: str
    kind: Kind
    #: What the service calls it.
    asked: str
    max_length: int | None = None

    def schema(self, *, key: bool) -> Schema:
        schema = dict(_SCHEMAS[self.kind])
        schema["type"] = [schema["type"]] if key else [schema["type"], "null"]
        if self.max_length:
            schema["maxLength"] = self.max_length
        return schema


def field_name(asked: str) -> str:
    """`Email.ID` gives `EmailID`: Meltano and most warehouses misread a dot."""
    owner, _, leaf = asked.rpartition(".")
    return leaf if leaf.startswith(owner) else asked.replace(".", "")


def declare(listing: str) -> list[Field]:
    """Fields from `ID:integer Name Email.ID:integer`. Text needs no kind."""
    words = (word.partition(":") for word in listing.split())
    return [Field(field_name(n), Kind(kind or "text"), n) for n, _, kind in words]


def column_field(name: str, kind: Kind, max_length: int | None = None) -> Field:
    """A customer's column. A table that was loaded from this tap may hold our own."""
    return Field(f"{name}_source" if name == ACCOUNT else name, kind, name, max_length)
