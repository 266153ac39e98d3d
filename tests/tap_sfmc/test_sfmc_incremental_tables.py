"""Data Extensions that are read by a date column."""

from datetime import timedelta

import pytest

from martech_sandbox.sfmc import Column
from tests.support.cli import select
from tests.tap_sfmc.support import ROWS, column, completed, mark, upserted, utc


def by_date(**options):
    entry = {"name": "Orders", "incremental_column": "PLACED", **options}
    return {"streams": ["de_orders"], "data_extensions": [entry]}


def test_the_first_run_reads_all_and_the_second_only_what_is_newer(tap, sfmc):
    orders = tap.dated("Orders", ["1900-01-01", tap.ago(days=3), tap.ago(days=-400)])
    first = tap.run(**by_date())
    sfmc.clock.advance(hours=2)
    orders.put([{"Id": 4, "Placed": tap.ago(hours=1)}])

    second = tap.run(**by_date(), state=first.state)

    assert column(first, "Id") == [1, 2, 3]
    assert column(second, "Id") == [4]
    assert completed(first) == completed(second) == {}


@pytest.mark.parametrize("position", ["honoured", "refused", "empty"])
@pytest.mark.parametrize("page_size", [2500, 2])
def test_rows_with_no_date_are_read_on_every_run(tap, sfmc, position, page_size):
    sfmc.switches.is_null = position
    orders = tap.dated("Orders", [tap.ago(days=d) for d in (50, 40, 30, 5)] + [None])
    settings = by_date(from_date=utc(tap.ago(days=10))) | {"page_size": page_size}
    first = tap.run(**settings)
    orders.put([{"Id": 6}])

    second = tap.run(**settings, state=first.state)

    assert column(first, "Id") == [4, 5]
    assert column(second, "Id") == [5, 6]
    assert ("isNull" in first.stderr) == (
        position == "refused" or (position, page_size) == ("empty", 2)
    )


def test_a_table_is_not_searched_once_is_null_is_seen_to_work(tap, sfmc):
    sfmc.generate.de("Orders", 600)
    entry = {"key": "Orders", "incremental_column": "ModifiedDate"}
    settings = {"streams": ["de_orders"], "data_extensions": [entry], "page_size": 50}
    first = tap.run(**settings)
    second = tap.run(**settings, state=first.state)
    assert sfmc.calls.count(ROWS) <= 5

    tap.run(**settings, state=second.state)

    assert sfmc.calls.count(ROWS) <= 3


def test_null_dates_can_be_left_out(tap):
    tap.dated("Orders", [tap.ago(days=5), None])

    run = tap.run(**by_date(from_date="2020-01-01", read_null_dates=False))

    assert column(run, "Id") == [1]


def test_windows_meet_exactly(tap, sfmc):
    sfmc.switches.between_inclusive = False
    start = tap.ago(days=12)
    tap.dated("Orders", [start + timedelta(hours=n) for n in range(240)])

    run = tap.run(**by_date(from_date=utc(start)), max_window_days=2)

    assert column(run, "Id") == list(range(1, 241))
    assert sfmc.calls.count(ROWS) >= 6


def test_a_date_that_rounds_past_a_bound_is_not_lost(tap):
    end = tap.ago(days=3)
    tap.dated("Orders", [end - timedelta(milliseconds=400), end])

    first = tap.run(**by_date(), end_date=utc(end))
    second = tap.run(**by_date(), state=first.state)

    assert (column(first, "Id"), column(second, "Id")) == ([1], [2])
    assert first.records()[0]["Placed"] == utc(end)


def test_fetch_days_reads_one_whole_period_a_run(tap, sfmc):
    start = tap.ago(days=5)
    tap.dated("Orders", [start + timedelta(days=n, hours=1) for n in range(-1, 5)])
    settings = by_date(from_date=utc(start), fetch_days=2) | {"lookback_hours": 0}
    seen, state = [], None
    for days in (0, 0, 0, 1.1):
        sfmc.clock.advance(days=days)
        run = tap.run(**settings, state=state)
        seen.append(column(run, "Id"))
        state = run.state

    assert seen == [[2, 3], [4, 5], [], [6]]
    assert mark(run, "de_orders")["read_until"] == utc(start + timedelta(days=6))


def test_a_column_with_no_zone_is_bounded_as_it_is_written(tap):
    tap.dated("Orders", ["2026-02-28T23:00:00", "2026-03-01", "2026-03-02"])
    settings = by_date(from_date="2026-03-01", zoneless_columns=["Placed"])

    run = tap.run(**settings, end_date="2026-03-02")

    assert column(run, "Placed") == ["2026-03-01T00:00:00Z"]


def test_a_bookmark_does_not_outlive_its_table(tap, sfmc):
    tap.dated("Orders", [tap.ago(days=9)])
    first = tap.run(**by_date())
    sfmc.remove_de("Orders")
    tap.dated("Orders", [tap.ago(days=9), tap.ago(days=8)])

    assert column(tap.run(**by_date(), state=first.state), "Id") == [1, 2]


def test_a_first_run_that_failed_midway_is_resumed_with_the_edits_since(tap, sfmc):
    orders = tap.dated("Orders", [tap.ago(days=9)] * 400)
    settings = by_date(read_null_dates=False) | {"page_size": 10, "max_concurrency": 1}
    sfmc.faults.add("error_status", ROWS, after=25)
    first = tap.run(**settings, code=1)
    sfmc.clock.advance(days=3)
    orders.put([{"Id": 1, "Placed": tap.ago(days=2)}])

    second = tap.run(**settings, state=first.state)
    third = tap.run(**settings, state=second.state)

    assert len(upserted("de_orders", first, second)) == 400 > len(second.records())
    assert column(second, "Id")[0] == 1
    assert third.records() == []


def test_a_catalog_can_choose_the_column_or_a_full_reload(tap):
    tap.dated("Orders", [tap.ago(days=9)])
    catalog = select(tap.discover("de_*"), {"de_orders": None})
    (entry,) = catalog["streams"]
    entry["replication_method"] = "INCREMENTAL"
    entry["metadata"][0]["metadata"]["replication-key"] = "Placed"
    first = tap.run(catalog=catalog)

    second = tap.run(catalog=catalog, state=first.state)
    reloaded = tap.run(catalog=catalog, state=first.state, full_table_streams="de_*")

    assert (len(first.records()), len(second.records())) == (1, 0)
    assert completed(reloaded) == {"de_orders": 1}


def test_a_column_that_is_missing_or_no_date_fails_its_table_alone(tap, sfmc):
    tap.dated("Orders", [None])
    tap.numbers("People", 1)
    sfmc.add_de("Fine", [Column("a")], [{"a": "x"}])
    entries = [
        {"name": "Orders", "incremental_column": "Placd"},
        {"name": "People", "incremental_column": "Note"},
        "Fine",
    ]

    run = tap.run("de_*", data_extensions=entries, code=1)

    assert "Did you mean `Placed`?" in run.last_words
    assert "Note in Data Extension 'People' is not a Date column" in run.last_words
    assert completed(run) == {"de_fine": 1}
