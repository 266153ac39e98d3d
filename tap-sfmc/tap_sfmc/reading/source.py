"""A SOAP object or a Data Extension in one unit, as pages of typed rows."""

import logging
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress

from martech_core.extract.pages import Columns
from martech_core.extract.staged import Staged
from martech_core.extract.window import Window
from martech_core.net.retry import Repeat
from martech_core.times import to_datetime
from martech_sfmc.answers import fold
from martech_sfmc.date_order import DateOrder, Order, prove_by_filter
from martech_sfmc.envelopes import Filter, all_of, where
from martech_sfmc.pages import TextColumns
from martech_sfmc.soap import PAGE_ROWS, Cursor, PageTooLarge, StatusError
from tap_sfmc.fields import DATES, Field, Kind
from tap_sfmc.keys import never_null
from tap_sfmc.stream import EARLIEST, Share

logger = logging.getLogger(__name__)

_LARGEST_PAGE = 10 * 2**20
_PROVING_ROWS = 50


@dataclass
class Page(Columns):
    #: Whether the cursor has another.
    more: bool


#: Makes the rows to emit from a page that was read.
Refine = Callable[[Page], Iterable[Columns]]


def unchanged(page: Page) -> Iterable[Columns]:
    return (page,)


def rows_where(page: Columns, wanted: Sequence[bool]) -> Columns:
    return Columns({n: list(compress(c, wanted)) for n, c in page.values.items()})


class Source:
    def __init__(
        self,
        share: Share,
        object_type: str,
        fields: Sequence[Field],
        *,
        optional: Collection[str] = (),
        page_rows: int = PAGE_ROWS,
        all_units: bool = False,
    ) -> None:
        """The fields named in `optional` read as null if the service refuses them."""
        self.share = share
        self.stream = share.stream
        self.http = share.unit.http
        self.fields = {field.name: field for field in fields}
        self.page_rows: int = min(page_rows, self.stream.config["page_size"])
        self._object_type = object_type
        self._optional = optional
        self._all_units = all_units
        self._refused: set[str] = set()
        self._date_order = DateOrder(self._prove_order)

    def pages(
        self, only: Filter | None = None, rows: int = PAGE_ROWS
    ) -> Iterator[Page]:
        """One cursor. A lost page raises `Uncertain`: start again."""
        finish, begun = self.finisher(), False
        while True:
            size = min(rows, self.page_rows)
            asked = [f for f in self.fields.values() if f.name not in self._refused]
            cursor = self._cursor(asked, only, size)
            try:
                for texts in cursor.columns([field.asked for field in asked]):
                    begun = True
                    yield Page(finish(self._by_field(texts)), cursor.more)
            except PageTooLarge:
                # Not in this cursor: what a change of size does to one is not known.
                self.page_rows = min(self.page_rows, max(1, size // 4))
                if begun:
                    raise
            except StatusError as error:
                named = set(map(fold, error.properties))
                refused = {f.name for f in asked if fold(f.asked) in named}
                if begun or not refused or not refused.issubset(self._optional):
                    raise
                self._do_without(refused)
            else:
                return

    def first(self, only: Filter | None = None, rows: int | None = None) -> Page:
        return next(self.pages(only, rows or PAGE_ROWS))

    def staged(self, only: Filter | None, refine: Refine = unchanged) -> Staged:
        """All of one cursor. It waits on disk, so that a new start repeats no row."""

        def refined() -> Iterator[Columns]:
            rows = 0
            for page in self.pages(only):
                rows += len(page)
                self.stream.meter.note = f"{rows:,} rows fetched"
                yield from refine(page)

        return self.http.start_over(
            f"Retrieve {self._object_type}", lambda: self.share.stage(refined())
        )

    def during(self, name: str, window: Window) -> Filter | None:
        """Half open, since whether `between` includes its ends is not documented."""
        field, server = self.fields[name], self.share.unit.time

        def bound(operator: str, seconds: int) -> Filter:
            if field.kind is Kind.ZONELESS:
                moment = to_datetime(seconds).replace(tzinfo=server.zone)
                return where(field.asked, operator, moment)
            return where(field.asked, operator, server.at(seconds))

        start, end = window.start, window.end
        after = bound("greaterThanOrEqual", start) if start > EARLIEST else None
        return all_of([after, bound("lessThan", end)])

    def finisher(self) -> Callable[[TextColumns], TextColumns]:
        """What turns the text of one cursor's pages into values."""
        return self.typed

    def typed(self, columns: TextColumns) -> TextColumns:
        values, keys = self.stream.tap.values, self.stream.key_names
        if "row_date_format" not in self.stream.config:
            dates = (field for field in self.fields.values() if field.kind in DATES)
            self._date_order.put_month_first({f.asked: columns[f.name] for f in dates})
        for name, field in self.fields.items():
            columns[name] = values.from_text(field, columns[name])
            if name in keys:
                columns[name] = never_null(field, columns[name])
        return columns

    def _prove_order(self, asked: str, text: str) -> Order | None:
        def some_texts(only: Filter) -> list[str]:
            field = next(f for f in self.fields.values() if f.asked == asked)
            return next(self._cursor([field], only, _PROVING_ROWS).columns())[asked]

        return prove_by_filter(asked, text, self.share.unit.time.zone, some_texts)

    def _cursor(
        self, fields: Sequence[Field], only: Filter | None, rows: int
    ) -> Cursor:
        return Cursor(
            self.share.unit,
            self._object_type,
            # Profile attributes come with a subscriber's ID, and only so.
            [field.asked for field in fields if field.kind is not Kind.PAIRS],
            only,
            page_rows=rows,
            all_units=self._all_units,
            repeat=Repeat.UNLESS_TIMED_OUT,
            most_bytes=_LARGEST_PAGE if rows > 1 else None,
        )

    def _by_field(self, texts: TextColumns) -> TextColumns:
        rows = len(next(iter(texts.values())))
        fields = self.fields.values()
        named = {
            field.name: texts.get(field.asked) or [None] * rows for field in fields
        }
        # The cursor still refers to it.
        texts.clear()
        return named

    def _do_without(self, names: set[str]) -> None:
        if new := names - self._refused:
            self._refused |= new
            logger.warning(
                "%s: this tenant does not give %s. Going on without.",
                self.stream.name,
                ", ".join(sorted(new)),
            )
