"""Reads SOAP answers with lxml. zeep is far slower, and misreads real ones."""

import re
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

from lxml import etree

from martech_core.errors import Uncertain
from martech_sfmc.envelopes import PARTNER

T = TypeVar("T")
Element = etree._Element

#: Prefix a local name with this.
NS = f"{{{PARTNER}}}"

_ILLEGAL = re.compile(
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f]|&#x0*(1?[0-9A-Fa-f]);|&#0*([12]?[0-9]|3[01]);"
)
# XML has no place for control characters, so they cross the parser as these, which
# Unicode sets aside for such use. NUL is dropped, as PostgreSQL refuses it.
_STAND_IN = 0xFDD0
_RESTORE = {_STAND_IN + code: code or None for code in range(32)}
# A tree takes ten times the memory of its text, so threads take turns.
_one_tree = threading.Lock()


def read_message(body: bytes, read: Callable[[Element], T]) -> T:
    """Apply `read` to the element in the SOAP body. It must return plain data."""
    body = _keep_carriage_returns(body)
    with _one_tree:
        if (message := _parse(body)) is not None:
            return read(message)
        if (message := _parse(_ILLEGAL.sub(_stand_in, body))) is not None:
            return cast(T, _restored(read(message)))
    raise Uncertain("the answer is cut short, or is not SOAP")


def plain(element: Element) -> dict[str, Any]:
    """An object's text by dotted name, such as `Client.ID`. Nil and empty are None."""
    values: dict[str, Any] = {}
    for child in element.iterchildren(f"{NS}*"):
        name = child.tag[len(NS) :]
        if name == "PartnerProperties":
            values[child.findtext(f"{NS}Name", "")] = (
                child.findtext(f"{NS}Value") or None
            )
        elif len(child):
            values |= {f"{name}.{inner}": text for inner, text in plain(child).items()}
        else:
            values[name] = child.text
    return values


def _parse(body: bytes) -> Element | None:
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, huge_tree=True, collect_ids=False
    )
    try:
        root = etree.fromstring(body, parser)
    except etree.XMLSyntaxError:
        return None
    # SOAP forbids a DTD, and a value that used its entities would be read short.
    if root.getroottree().docinfo.doctype:  # type: ignore[union-attr]
        return None
    return root.find("{*}Body/*")


def _keep_carriage_returns(body: bytes) -> bytes:
    """A parser would turn each into a line feed."""
    if b"\r" not in body:
        return body
    start, end = body.find(b"<Results"), body.rfind(b"</Results>")
    if not 0 <= start < end:
        return body
    return body[:start] + body[start:end].replace(b"\r", b"&#13;") + body[end:]


def _stand_in(match: re.Match[bytes]) -> bytes:
    hexadecimal, decimal = match.groups()
    code = (
        int(hexadecimal, 16)
        if hexadecimal
        else int(decimal)
        if decimal
        else match[0][0]
    )
    return chr(_STAND_IN + code).encode()


def _restored(value: Any) -> Any:
    if isinstance(value, str):
        return value.translate(_RESTORE)
    if isinstance(value, dict):
        return {key: _restored(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_restored(item) for item in value]
        return items if isinstance(value, list) else tuple(items)
    return value
