"""Designs a column for a field, from its JSON Schema."""

from collections.abc import Mapping
from dataclasses import replace
from decimal import Decimal
from typing import Any

from martech_sfmc.data_extensions import Column

_LONGEST_TEXT = 4000
_LONGEST_NAME = 128
#: What a subscriber key and an email address may hold.
_KEY_LENGTH = 254
#: A primary key is said to hold 900 bytes, at two for a character.
_KEY_CHARACTERS = 440
_USUAL_SIZES = {"Decimal": (38, 18), "EmailAddress": (254, 0), "Phone": (50, 0)}
_USUAL_SIZES |= {"Locale": (5, 0)}


def branches(schema: Any) -> list[Mapping[str, Any]]:
    """The alternatives of a field's schema, apart from null."""
    if not isinstance(schema, dict):
        return [{}]
    if isinstance(choices := schema.get("anyOf") or schema.get("oneOf"), list):
        return [branch for choice in choices for branch in branches(choice)]
    kinds = schema.get("type")
    kinds = kinds if isinstance(kinds, list) else [kinds]
    return [{**schema, "type": kind} for kind in kinds if kind != "null"]


def kind_of(branch: Mapping[str, Any]) -> str:
    """A JSON type, `date` or `any`."""
    if branch.get("type") == "string" and branch.get("format") in ("date", "date-time"):
        return "date"
    return str(branch.get("type") or "any")


def is_plain_date(schema: Any) -> bool:
    return {branch.get("format") == "date" for branch in branches(schema)} == {True}


def design(
    name: str, schema: Any, settings: Mapping[str, Any], *, key_width: int
) -> Column:
    """`key_width` is how many columns the key has if this is one of them, or 0."""
    override = overrides_for(name, settings)
    column = _inferred(name, branches(schema))
    sendable = settings.get("sendable_column", "").lower() == name.lower()
    if sendable and settings["sendable_subscriber_field"] == "Subscriber ID":
        column = Column(name, "Number")
    elif sendable and column.type != "EmailAddress":
        column = Column(name, "Text", _KEY_LENGTH)
    if (kind := override.get("type", column.type)) != column.type:
        column = Column(name, kind, *_USUAL_SIZES.get(kind, (None, 0)))
    if key_width and column.type in ("Text", "EmailAddress"):
        share = _KEY_CHARACTERS // key_width
        length = min(column.max_length or _KEY_LENGTH, share)
        kind = column.type if length == column.max_length else "Text"
        column = Column(name, kind, length)
    length = override.get("length", column.max_length)
    return replace(
        column,
        max_length=length,
        scale=override.get("scale", min(column.scale, (length or 0) // 2)),
        is_key=bool(key_width),
        is_required=bool(key_width) or override.get("required", False),
        default=override.get("default"),
    )


def overrides_for(name: str, settings: Mapping[str, Any]) -> Mapping[str, Any]:
    overrides = settings.get("column_overrides", {}).items()
    return next((o for n, o in overrides if n.strip().lower() == name.lower()), {})


def is_valid_name(name: str) -> bool:
    return 0 < len(name) <= _LONGEST_NAME and name[0] != "_" and name.isprintable()


def _inferred(name: str, choices: list[Mapping[str, Any]]) -> Column:
    """A column's type can never be changed, so each is wide enough for any value."""
    kinds = set(map(kind_of, choices))
    only = choices[0] if len(choices) == 1 else {}
    if kinds == {"integer"}:
        low, high = _bound(only, "minimum"), _bound(only, "maximum")
        if low is not None and high is not None and -(2**31) <= low <= high < 2**31:
            return Column(name, "Number")
        return Column(name, "Decimal", 19)
    if kinds in ({"number"}, {"number", "integer"}):
        if step := _bound(only, "multipleOf"):
            decimals = -int(step.normalize().as_tuple().exponent)
            return Column(name, "Decimal", 38, min(max(0, decimals), 18))
        return Column(name, "Decimal", *_USUAL_SIZES["Decimal"])
    if kinds in ({"boolean"}, {"date"}):
        return Column(name, kinds.pop().title())
    if only.get("format") == "email":
        return Column(name, "EmailAddress", *_USUAL_SIZES["EmailAddress"])
    length = _bound(only, "maxLength") or 0
    return Column(name, "Text", int(length) if 1 <= length <= _LONGEST_TEXT else None)


def _bound(schema: Mapping[str, Any], keyword: str) -> Decimal | None:
    value = schema.get(keyword)
    if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
        number = Decimal(str(value))
        return number if number.is_finite() and abs(number.adjusted()) < 99 else None
    return None
