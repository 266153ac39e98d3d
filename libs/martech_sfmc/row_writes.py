"""Writes Data Extension rows by SOAP, without zeep, and reads each row's result."""

import enum
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from xml.sax.saxutils import escape

from martech_core.errors import ServiceError, TimedOut, Unavailable, Uncertain
from martech_core.net.retry import Repeat
from martech_sfmc.answers import NS, Element
from martech_sfmc.auth import Unit
from martech_sfmc.envelopes import PARTNER
from martech_sfmc.soap import call

#: A cell is text, or one of these two. XML cannot carry them, so no value holds them.
NULL, ABSENT = "\1", "\2"
ILLEGAL_CHARACTER = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
#: The service takes 4 MB, envelope included.
MAX_BODY_BYTES = 3_900_000

_ESCAPES = ((b"&", b"&amp;"), (b"<", b"&lt;"), (b">", b"&gt;"), (b"\r", b"&#13;"))
_UPDATE_ADD = (
    "<SaveOptions><SaveOption><PropertyName>*</PropertyName>"
    "<SaveAction>UpdateAdd</SaveAction></SaveOption></SaveOptions>"
)
_END = re.compile(rb"<OverallStatus>OK</OverallStatus>.*Envelope>\s*\Z", re.DOTALL)
_TIMEOUT = re.compile(r"time[d ]*out", re.IGNORECASE)
# SQL Server quotes the values that it refuses.
_QUOTED = re.compile(r"['\"(].*", re.DOTALL)


class Action(enum.Enum):
    INSERT = "insert"
    UPDATE = "update"
    UPSERT = "upsert"
    DELETE = "delete"

    @property
    def verb(self) -> str:
        return {"insert": "Create", "delete": "Delete"}.get(self.value, "Update")


class Cause(enum.Enum):
    DEADLOCK = enum.auto()
    #: The service's own trouble, which may pass.
    UNEXPECTED = enum.auto()
    DUPLICATE = enum.auto()
    NO_SUCH_ROW = enum.auto()
    MISSING_VALUE = enum.auto()
    INVALID = enum.auto()


@dataclass(frozen=True, slots=True)
class RowError:
    cause: Cause
    code: str
    #: The columns at fault, where the service names them.
    columns: tuple[str, ...] = ()
    #: The service's own words, which may quote the row.
    message: str = ""


def request_body(
    action: Action, key: str, names: Sequence[str], rows: Sequence[Sequence[str]]
) -> bytes:
    """Each row has a cell for each name. For a delete, those are the key's."""
    deletes = action is Action.DELETE
    tag, group = ("Key", "Keys") if deletes else ("Property", "Properties")
    start = (
        f'<Objects xsi:type="DataExtensionObject">'
        f"<CustomerKey>{escape(key)}</CustomerKey><{group}>"
    )
    columns = [
        _elements(tag, name, cells)
        for name, cells in zip(names, zip(*rows, strict=True), strict=True)
    ]
    end = repeat(f"</{group}></Objects>".encode())
    objects = chain.from_iterable(zip(repeat(start.encode()), *columns, end))
    options = _UPDATE_ADD if action is Action.UPSERT else ""
    head = f'<{action.verb}Request xmlns="{PARTNER}"><Options>{options}</Options>'
    return b"".join([head.encode(), *objects, f"</{action.verb}Request>".encode()])


def _elements(tag: str, name: str, cells: Sequence[str]) -> list[bytes]:
    """A whole column is escaped and wrapped at once, so no Python runs per cell."""
    named = f"<Name>{escape(name)}</Name>"
    start, end = f"<{tag}>{named}<Value>".encode(), f"</Value></{tag}>".encode()
    text = "\0".join(cells).encode()
    for character, entity in _ESCAPES:
        text = text.replace(character, entity)
    elements = (start + text.replace(b"\0", end + b"\0" + start) + end).split(b"\0")
    null = f'<{tag} xsi:type="NullAPIProperty">{named}</{tag}>'.encode()
    for mark, element in ((NULL, null), (ABSENT, b"")):
        at = -1
        for _ in range(text.count(mark.encode())):
            at = cells.index(mark, at + 1)
            elements[at] = element
    return elements


def write_rows(
    unit: Unit, action: Action, key: str, body: bytes, count: int
) -> dict[int, RowError]:
    """Send `count` rows, and return the errors by each row's place.

    Raises `Uncertain` if any of the rows may or may not have been written.
    """
    what = f"Writing to {key}"

    def all_written(answer: bytes) -> dict[int, RowError] | None:
        # The answer echoes every row, and to parse it would double the cost of a run.
        whole = _END.search(answer[-1000:])
        good = whole and answer.count(b"<StatusCode>OK</StatusCode>") == count
        return {} if good else None

    def read(answered: Element) -> dict[int, RowError]:
        errors = _row_errors(answered, count, what)
        if any(error.cause is Cause.DEADLOCK for error in errors.values()):
            unit.http.limit.narrow()
        return errors

    return call(
        unit,
        action.verb,
        body,
        read,
        what=what,
        repeat=Repeat.IF_REFUSED,
        glance=all_written,
    )


def _row_errors(answered: Element, count: int, what: str) -> dict[int, RowError]:
    results = answered.findall(f"{NS}Results")
    status = _QUOTED.sub("...", answered.findtext(f"{NS}OverallStatus", "no status"))
    if not results and "permission" in status.lower():
        raise Unavailable(
            f"{what}: Marketing Cloud answered {status!r}. The package needs to be "
            "allowed to manage this Data Extension's data."
        )
    errors = {
        int(result.findtext(f"{NS}OrdinalID") or place): _row_error(result)
        for place, result in enumerate(results)
        if result.findtext(f"{NS}StatusCode") != "OK"
    }
    codes = {error.code for error in errors.values()}
    # With 71000, rows can read OK although they were not written.
    if "71000" in codes or _TIMEOUT.search(status):
        raise TimedOut("the batch timed out in Marketing Cloud")
    if "70003" in codes:
        raise ServiceError(f"{what}: the Data Extension is gone, or out of reach.")
    accounted = (status == "OK" or errors) and errors.keys() <= set(range(count))
    if len(results) != count or not accounted:
        raise Uncertain(f"{len(results)} results for {count} rows ({status})")
    return errors


def _row_error(result: Element) -> RowError:
    code = result.findtext(f"{NS}ErrorCode", "")
    faults = [
        *result.iterfind(f"{NS}KeyErrors/*"),
        *result.iterfind(f"{NS}ValueErrors/*"),
    ]
    messages = [part.findtext(f"{NS}ErrorMessage") for part in faults or [result]]
    message = " ".join(filter(None, messages))
    message = message or result.findtext(f"{NS}StatusMessage", "")
    codes = {fault.findtext(f"{NS}ErrorCode") for fault in faults} or {code}
    columns = tuple(fault.findtext(f"{NS}Name", "") for fault in faults)
    return RowError(_cause(codes, message.lower()), code, columns, message)


def _cause(codes: set[str | None], message: str) -> Cause:
    if codes == {"70001"}:
        return Cause.MISSING_VALUE
    if codes != {"2"}:
        return Cause.INVALID
    # Code 2 covers lasting and passing failures alike. A duplicate's message quotes
    # its key, which could hold any of the other words.
    for words, cause in (
        ("primary key", Cause.DUPLICATE),
        ("deadlock", Cause.DEADLOCK),
        ("affected 0 of", Cause.NO_SUCH_ROW),
    ):
        if words in message:
            return cause
    return Cause.UNEXPECTED
