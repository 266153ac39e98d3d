"""Data Extensions: their definitions, and their rows as text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from martech_core.errors import ServiceError
from martech_sfmc.answers import NS, Element
from martech_sfmc.auth import Unit
from martech_sfmc.envelopes import where
from martech_sfmc.soap import Cursor, retrieve_all

#: A hidden row number. It may change when the Data Extension is overwritten.
ROW_KEY = "_CustomObjectKey"
#: Reading rows by SOAP takes the write scope too.
SCOPES = ("data_extensions_read", "data_extensions_write")
COLUMN_PROPERTIES = (
    "DataExtension.CustomerKey",
    "Name",
    "FieldType",
    "MaxLength",
    "Scale",
    "Ordinal",
    "IsPrimaryKey",
    "IsRequired",
    "DefaultValue",
)

#: For each column asked for, each row's text. Null and empty text are both None.
TextColumns = dict[str, list[str | None]]


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    #: Text, Number, Decimal, Date, Boolean, EmailAddress, Phone, Locale, or another.
    type: str
    #: Of a Decimal, its precision. None is no limit.
    max_length: int | None = None
    scale: int = 0
    is_key: bool = False
    is_required: bool = False
    default: str | None = None


def columns_from(fields: Iterable[Mapping[str, Any]]) -> list[Column]:
    """From one Data Extension's DataExtensionField results, which come in any order."""
    return [
        Column(
            name=field["Name"].strip(),
            type=field.get("FieldType") or "Text",
            max_length=max(0, int(field.get("MaxLength") or 0)) or None,
            scale=int(field.get("Scale") or 0),
            is_key=field.get("IsPrimaryKey") == "true",
            is_required=field.get("IsRequired") == "true",
            default=field.get("DefaultValue"),
        )
        for field in sorted(fields, key=lambda field: int(field.get("Ordinal") or 0))
    ]


def fetch_columns(unit: Unit, key: str) -> list[Column]:
    """None at all means that the unit has no Data Extension with this key."""
    # One at a time: an IN on these keys can fail with a truncation error.
    own = where("DataExtension.CustomerKey", "equals", key)
    return columns_from(
        retrieve_all(unit, "DataExtensionField", COLUMN_PROPERTIES, own)
    )


def row_cursor(unit: Unit, key: str, names: Sequence[str], **options: Any) -> Cursor:
    """`options` are those of `Cursor`."""
    return Cursor(unit, f"DataExtensionObject[{key}]", names, **options)


def row_pages(cursor: Cursor, names: Sequence[str]) -> Iterator[TextColumns]:
    return cursor.pages(lambda answered: _text_columns(answered, names))


def _text_columns(answered: Element, names: Sequence[str]) -> TextColumns:
    texts = [node.text for node in answered.iter(f"{NS}Name", f"{NS}Value")]
    rows = sum(1 for _ in answered.iterchildren(f"{NS}Results"))
    width = 2 * len(names)
    # Where every row lists the same columns in the same order, slices do the work.
    order = texts[0:width:2]
    if len(texts) == rows * width and texts[0::2] == order * rows:
        found = {_fold(name): texts[2 * i + 1 :: width] for i, name in enumerate(order)}
        if found.keys() == set(map(_fold, names)):
            return {name: found[_fold(name)] for name in names}
    cells = [
        {
            _fold(cell.findtext(f"{NS}Name")): cell.findtext(f"{NS}Value") or None
            for cell in result.iter(f"{NS}Property", f"{NS}Key")
        }
        for result in answered.iterchildren(f"{NS}Results")
    ]
    if not all(cells):
        raise ServiceError("Marketing Cloud sent a row with no columns.")
    return {name: [row.get(_fold(name)) for row in cells] for name in names}


def _fold(name: str | None) -> str:
    return (name or "").strip().lower()
