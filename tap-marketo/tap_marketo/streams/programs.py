"""`programs`: all, by tag or by date, with their tags and costs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from typing_extensions import override

from tap_marketo.api.criteria import matching
from tap_marketo.api.marketo import ASSETS
from tap_marketo.api.values import Row
from tap_marketo.streams.asset_types import PROGRAMS
from tap_marketo.streams.assets import Assets
from tap_marketo.streams.base import seconds_in

if TYPE_CHECKING:
    from tap_marketo.tap import TapMarketo

# These cost a call for each program.
_DETAILS = {"tags", "costs", "startDate", "endDate"}
_NARROWING = ("tag_type", "tag_value", "filter_type", "filter_values")


class Programs(Assets):
    def __init__(self, tap: "TapMarketo") -> None:
        super().__init__(tap, "programs", PROGRAMS)

    @property
    @override
    def start(self) -> int | None:
        return self._moment("program_earliest_updated_at") or super().start

    @property
    @override
    def end(self) -> int | None:
        return self._moment("program_latest_updated_at") or super().end

    @property
    @override
    def reach(self) -> int | None:
        own = seconds_in(self.config.get("program_report_duration_days"))
        return own if own and self.incremental else super().reach

    @override
    def narrowing(self) -> list[Any]:
        return [self.config.get(f"program_{name}") for name in _NARROWING]

    @override
    def pages(self, params: Row) -> Iterator[list[Row]]:
        tag_type, tag_value, filter_type, values = self.narrowing()
        if tag_type:
            pages = self._by_tag({"tagType": tag_type, "tagValue": tag_value})
        else:
            # A comma would split a workspace's name.
            sent = values and not any("," in value for value in values)
            asked = {"filterType": filter_type, "filterValues": values} if sent else {}
            pages = iter(super().pages(params | asked))
        simple = [test for test in self.criteria if test.field not in _DETAILS]
        for page in pages:
            # `filterValues` is undocumented, so Marketo may ignore it.
            yield [row for row in matching(page, simple) if self._passes_filter(row)]

    def _by_tag(self, tag: Row) -> Iterator[list[Row]]:
        """Their order is random, so pages are read until they bring nothing new."""
        seen: set[int] = set()
        while True:
            before = len(seen)
            for page in self.api.asset_pages(f"{ASSETS}/program/byTag.json", tag):
                yield [row for row in page if row["id"] not in seen]
                seen.update(row["id"] for row in page)
            if len(seen) == before or len(seen) < self.api.limits.asset_page_size:
                return

    def _passes_filter(self, row: Row) -> bool:
        if not (by := self.config.get("program_filter_type")):
            return True
        folder = row.get("folder") or {}
        value = {
            "folderId": folder.get("value", folder.get("id")),
            "workspace": row.get("workspace"),
        }.get(by, row["id"])
        typed = self.config["program_filter_values"]
        # One value may also be a list with commas, as from the environment.
        asked = [*typed, *",".join(typed).split(",")]
        return str(value).casefold() in {one.strip().casefold() for one in asked}

    @override
    def completed(self, rows: list[Row]) -> list[Row]:
        def with_details(row: Row) -> list[Row]:
            # Nothing comes back for a program that has been deleted since.
            found = self.api.get(f"{ASSETS}/program/{row['id']}.json")
            return [row | details for details in found[:1]]

        if _DETAILS.intersection([*self.wanted, *(c.field for c in self.criteria)]):
            rows = self.each(with_details, rows)
        return matching(rows, self.criteria)
