"""Tells a complete extract from one that was cut short.

A dead tap looks like an ordinary end of input, so completeness needs a proof.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal, InvalidOperation
from typing import Any

from martech_core.errors import MartechError
from martech_core.marks import STATE_KEY

# In a STATE before a stream's first record, these show that it began part-way.
_RESUME_POINTS = {
    "last_pk_fetched",
    "lsn",
    "replication_key_value",
    "starting_replication_value",
    "xmin",
}
_REMEDIES = (
    "If the tap failed, mend that and run again. Otherwise give a proof: set "
    "`sentinel_stream` to a stream that the tap sends last, or `row_count_field` to a "
    "field that holds the number of rows. For a file that is known to be whole, set "
    "`trust_end_of_input`."
)
_CLEAR_STATE = (
    "Read it in full, without state: leave out --state, or use `meltano run "
    "--full-refresh` or `meltano state clear`."
)


@dataclass
class _Seen:
    rows: int = 0
    #: When its last SCHEMA or record, and its last record, came.
    last: int = 0
    last_record: int = 0
    #: Whether a record or an ACTIVATE_VERSION has followed its last SCHEMA.
    begun: bool = False
    #: Whether it ended with an ACTIVATE_VERSION.
    activated: bool = False
    #: The bookmarks that showed a resume point before its first record.
    resumed: set[str] = field(default_factory=set)
    totals: set[str] = field(default_factory=set)


class Proofs:
    """Watches the input, by the tap's own stream names."""

    def __init__(self) -> None:
        self._seen: defaultdict[str, _Seen] = defaultdict(_Seen)
        self._clock = 0
        self._ours: Any = None
        self._bookmarks: set[str] = set()
        self._resumed: set[str] = set()

    def _tick(self) -> int:
        self._clock += 1
        return self._clock

    def schema(self, stream: str) -> None:
        seen = self._seen[stream]
        seen.last, seen.begun = self._tick(), False

    def records(self, stream: str, count: int) -> None:
        seen = self._seen[stream]
        if not seen.rows:
            seen.resumed = set(self._resumed)
        seen.rows += count
        seen.last = seen.last_record = self._tick()
        seen.begun, seen.activated = True, False

    def totals(self, stream: str, values: Sequence[Any]) -> None:
        """The values of `row_count_field` in some of the stream's records."""
        totals = self._seen[stream].totals
        # Two different ones are enough to refuse.
        if len(totals) < 2:
            totals.update({_plain_number(text) for text in set(map(str, values))})

    def activate(self, stream: str) -> None:
        seen = self._seen[stream]
        # One straight after a SCHEMA comes before rows. An SDK child stream sends
        # that pair again for each parent.
        seen.activated, seen.begun = seen.begun, True

    def state(self, value: Any) -> None:
        if not isinstance(value, dict):
            return
        if isinstance(value.get(STATE_KEY), dict):
            self._ours = value[STATE_KEY]
            return
        bookmarks = value.get("bookmarks")
        for name, bookmark in bookmarks.items() if isinstance(bookmarks, dict) else ():
            self._bookmarks.add(name)
            if name not in self._resumed and any(_resume_points(bookmark)):
                self._resumed.add(name)

    def require(self, stream: str, settings: Mapping[str, Any]) -> Mapping[str, Any]:
        """Raise unless the stream is proved complete. Returns what its mark covers."""
        seen = self._seen[stream]
        counted = self._counted(seen, settings)
        mark = self._mark(stream)
        if mark.get("rows") == seen.rows:
            return dict(mark.get("covers", {}))
        if settings["trust_end_of_input"]:
            return {}
        if mark:
            raise _refusal(
                f"the tap sent {mark.get('rows')} rows and {seen.rows} arrived. Filter "
                "rows with the tap's or the target's `stream_maps`, not in between."
            )
        if self._ours is not None:
            raise _refusal(
                "the tap did not vouch for a whole extract. Either it failed (see its "
                "log), or the read was incremental, resumed or bounded by dates: put "
                f"the stream in the tap's `full_table_streams`. {_CLEAR_STATE}"
            )
        if self._was_resumed(stream, seen):
            raise _refusal(f"the tap resumed from a bookmark. {_CLEAR_STATE}")
        if not (counted or self._sentinel(seen, settings) or seen.activated):
            raise _refusal(f"nothing shows that the tap finished it. {_REMEDIES}")
        return {}

    def _mark(self, stream: str) -> Mapping[str, Any]:
        marks = (self._ours or {}).get("complete")
        mark = marks.get(stream) if isinstance(marks, dict) else None
        return mark if isinstance(mark, dict) else {}

    def _counted(self, seen: _Seen, settings: Mapping[str, Any]) -> bool:
        name = settings.get("row_count_field")
        if not name or not seen.rows:
            return False
        if seen.totals != {str(seen.rows)}:
            said = " and ".join(sorted(seen.totals)[:2])
            raise _refusal(
                f"{seen.rows} rows arrived, but `{name}` (`row_count_field`) holds "
                f"{said}. Each row must hold the total."
            )
        return True

    def _sentinel(self, seen: _Seen, settings: Mapping[str, Any]) -> bool:
        streams = {name.casefold(): one for name, one in self._seen.items()}
        sentinel = streams.get(settings.get("sentinel_stream", "").casefold())
        if sentinel is None:
            return False
        # Some taps send every SCHEMA first, so with no rows only a record will do.
        if not seen.rows:
            return sentinel.last_record > seen.last
        return sentinel.last > seen.last_record

    def _was_resumed(self, stream: str, seen: _Seen) -> bool:
        resumed = seen.resumed if seen.rows else self._resumed
        # A bookmark may be named `<database>-<schema>-<stream>`, or be from before an
        # alias. With none that fits, any that no other stream claims may be this one's.
        own = {name for name in self._bookmarks if _names(name, stream)}
        if not own:
            own = {n for n in resumed if not any(_names(n, s) for s in self._seen)}
        return bool(own & resumed)


def _names(bookmark: str, stream: str) -> bool:
    return bookmark == stream or bookmark.endswith(f"-{stream}")


def _resume_points(bookmark: Any) -> Iterator[bool]:
    if isinstance(bookmark, dict):
        for key, value in bookmark.items():
            yield key in _RESUME_POINTS and value is not None
            if key == "partitions" and isinstance(value, list):
                for partition in value:
                    yield from _resume_points(partition)


def _plain_number(text: str) -> str:
    try:
        number = Decimal(text)
        if abs(number) < 10**15 and number == number.to_integral_value():
            return str(int(number))
    except InvalidOperation:
        pass
    return "something that is not a count"


def _refusal(why: str) -> MartechError:
    return MartechError(f"Nothing was changed, as the input may be partial: {why}")
