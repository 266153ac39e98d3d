"""Calls the SOAP API, and pages through Retrieve."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

from requests import Request

from martech_core.errors import (
    Refused,
    ServiceError,
    TimedOut,
    TokenRefused,
    Unavailable,
    Uncertain,
)
from martech_core.net.answer import Answer
from martech_core.net.http import Repeat
from martech_sfmc.answers import NS, Element, plain, read_message
from martech_sfmc.auth import Unit
from martech_sfmc.envelopes import Filter, envelope, message

T = TypeVar("T")

PAGE_ROWS = 2500

_UNKNOWN_PROPERTIES = re.compile(r"Request Property\(s\) (.+) do not match")
_TIMEOUT = re.compile(r"time[d ]*out", re.IGNORECASE)
_PASSING = re.compile(r"ContinueRequest|deadlock", re.IGNORECASE)


class StatusError(ServiceError):
    """An `Error:` status, which arrives on HTTP 200."""

    def __init__(self, what: str, status: str) -> None:
        super().__init__(f"{what}: Marketing Cloud answered {status!r}.")
        self.status = status
        named = _UNKNOWN_PROPERTIES.search(status)
        #: The requested properties that it calls unknown.
        self.properties = (
            [name.strip() for name in named[1].split(",")] if named else []
        )


def call(
    unit: Unit,
    action: str,
    body: bytes,
    read: Callable[[Element], T],
    *,
    what: str,
    repeat: Repeat = Repeat.ALWAYS,
) -> T:
    """Send a body element, and return what `read` makes of the answer's."""
    url = f"{unit.url('soap')}/Service.asmx"
    headers = {"Content-Type": "text/xml; charset=utf-8", "SOAPAction": action}

    def read_unless_fault(answered: Element) -> T:
        if answered.tag.endswith("}Fault"):
            raise _fault(answered, what)
        return read(answered)

    def interpret(answer: Answer) -> T:
        # Faults come on HTTP 500.
        if answer.status != 500:
            answer.require_ok()
        return read_message(answer.body, read_unless_fault)

    def build(token: str) -> Request:
        return Request("POST", url, headers, data=envelope(token, body))

    return unit.http.call(what, build, interpret, token=unit.token, repeat=repeat)


def _fault(fault: Element, what: str) -> ServiceError:
    text = fault.findtext("{*}faultstring", "a fault")
    code = fault.findtext(".//{*}apifault/{*}Code")
    if fault.findtext("{*}faultcode", "").endswith("Security"):
        return TokenRefused(text)
    if code == "17":
        return Refused(text, throttled=True)
    if code in {"9", "13"}:
        return Refused(text)
    if code in {"2", "10"}:
        return Uncertain(text)
    kind = Unavailable if code in {"11", "12"} else ServiceError
    return kind(f"{what}: Marketing Cloud answered {text!r}.")


class Cursor:
    """One Retrieve. A lost page cannot be fetched again: that raises `Uncertain`."""

    def __init__(
        self,
        unit: Unit,
        object_type: str,
        properties: Sequence[str],
        where: Filter | None = None,
        *,
        page_rows: int = PAGE_ROWS,
        all_units: bool = False,
        repeat: Repeat = Repeat.ALWAYS,
    ) -> None:
        """`repeat` is for the first page."""
        self._unit = unit
        self._what = f"Retrieve {object_type}"
        self._repeat = repeat
        self._request: dict[str, Any] = {
            "ObjectType": object_type,
            "Properties": list(properties),
            "Filter": where and where.part,
            "QueryAllAccounts": all_units or None,
            "Options": {"BatchSize": page_rows},
        }
        #: Whether there is a page after the last one given.
        self.more = True

    def pages(self, read: Callable[[Element], T]) -> Iterator[T]:
        """`read` is given each RetrieveResponseMsg, and returns plain data."""

        def read_page(answered: Element) -> tuple[T, bool, str | None]:
            status = answered.findtext(f"{NS}OverallStatus", "no status")
            if status not in {"OK", "MoreDataAvailable"}:
                raise self._error(status)
            return read(answered), status != "OK", answered.findtext(f"{NS}RequestID")

        request_id, repeat = None, self._repeat
        while self.more:
            request = self._request | {"ContinueRequest": request_id}
            body = message("RetrieveRequestMsg", RetrieveRequest=request)
            page, self.more, request_id = call(
                self._unit, "Retrieve", body, read_page, what=self._what, repeat=repeat
            )
            if self.more and not request_id:
                raise Uncertain("there is more data, but no RequestID to ask for it by")
            repeat = Repeat.IF_REFUSED
            yield page

    def _error(self, status: str) -> ServiceError:
        if _UNKNOWN_PROPERTIES.search(status):
            return StatusError(self._what, status)
        if _TIMEOUT.search(status):
            return TimedOut(status)
        return (
            Uncertain(status)
            if _PASSING.search(status)
            else StatusError(self._what, status)
        )


def retrieve_all(
    unit: Unit,
    object_type: str,
    properties: Sequence[str],
    where: Filter | None = None,
    *,
    all_units: bool = False,
) -> list[dict[str, Any]]:
    """A listing that fits in memory, by `plain`. It starts again after a lost page."""

    def read(answered: Element) -> list[dict[str, Any]]:
        return [plain(result) for result in answered.iterchildren(f"{NS}Results")]

    def listing() -> list[dict[str, Any]]:
        cursor = Cursor(unit, object_type, properties, where, all_units=all_units)
        return [row for page in cursor.pages(read) for row in page]

    return unit.http.start_over(f"Retrieve {object_type}", listing)
