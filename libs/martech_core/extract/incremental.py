"""Joins the window engine to the two-mark bookmark."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from martech_core.extract.bookmark import Bookmark
from martech_core.extract.engine import WindowEngine
from martech_core.extract.window import Window
from martech_core.progress import Meter
from martech_core.times import to_rfc3339

T = TypeVar("T")


def catch_up(
    engine: WindowEngine[T],
    bookmark: Bookmark,
    spans: list[Window],
    *,
    emit: Callable[[T], None],
    save: Callable[[], None],
    meter: Meter,
    pinned: Iterable[Window] = (),
) -> None:
    """Read `spans`, which `bookmark.due` gave, and `save` after each window."""
    total, done = sum(span.length for span in spans), 0
    for window, read in engine.read(spans, pinned):
        emit(read.value)
        bookmark.advance(window, read.made_at)
        save()
        meter.note = f"up to {to_rfc3339(window.end)}"
        if done or read.rows:
            done += window.length
            meter.done = done / total
        else:
            # The years before the first row would pass for progress.
            total -= window.length
