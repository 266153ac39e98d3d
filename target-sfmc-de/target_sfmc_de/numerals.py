"""Reads numbers as people type them, and spells them as the service wants."""

import re
from decimal import Decimal
from typing import Any

from target_sfmc_de.rows import BadValue

_LONGEST = 200


def _grammar(point: str, comma: str) -> re.Pattern[str]:
    grouped = rf"[1-9][0-9]{{0,2}}(?:[{comma} '\xa0\u202f][0-9]{{3}})+"
    digits = rf"(?:{grouped}|[0-9]+)(?:[{point}][0-9]*)?|[{point}][0-9]+"
    return re.compile(rf"[+-]?(?:{digits})(?:[eE][+-]?[0-9]{{1,4}})?")


_GRAMMARS = {".": _grammar(".", ","), ",": _grammar(",", ".")}


def read_number(value: Any, separator: str | None) -> Decimal:
    """A finite number, from a JSON value. Without `separator`, a lone point is one."""
    if type(value) is str and len(value) <= _LONGEST:
        return _from_text(value, separator)
    if type(value) in (int, Decimal) and (number := Decimal(value)).is_finite():
        return number
    raise BadValue("is not a number")


def _from_text(text: str, separator: str | None) -> Decimal:
    if not separator and "," not in text and text.count(".") <= 1:
        separator = "."
    readings = {
        Decimal(re.sub(rf"[^-+0-9eE{point}]", "", text).replace(point, "."))
        for point in separator or ".,"
        if _GRAMMARS[point].fullmatch(text)
    }
    if len(readings) > 1:
        raise BadValue(
            "is a number whose comma could mark thousands or decimals (set "
            "`decimal_separator`)"
        )
    if not readings:
        raise BadValue("is not a number")
    return readings.pop()


def trimmed(text: str) -> str:
    """One spelling for each number in plain notation: `12.50` gives `12.5`."""
    if "." in text:
        text = text.rstrip("0").rstrip(".")
    return "0" if text == "-0" else text
