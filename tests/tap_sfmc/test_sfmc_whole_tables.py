"""Data Extensions that are read whole: types, ranges, resuming and completeness."""

import re
from datetime import datetime
from decimal import Decimal
from pathlib import Path

import pytest

from martech_sandbox.sfmc import Column
from tests.support.cli import select
from tests.tap_sfmc.support import ACCOUNT, ROWS, column, completed, upserted

COUNTS = "GET /data/*"
ALL = list(range(1, 501))


@pytest.mark.parametrize(("layout", "scale"), [("us", True), ("iso", False)])
def test_every_type_arrives_exactly(tap, sfmc, layout, scale):
    sfmc.switches.row_date_layout, sfmc.switches.decimals_keep_scale = layout, scale
    columns = [
        Column("OrderID", "Text", 10, key=True),
        Column("Big total", "Decimal", 38, 10),
        Column("n-1", "Number"),
        Column("Paid", "Boolean"),
        Column("At", "Date"),
        Column("Born", "Date"),
        Column("Phone", "Phone"),
    ]
    total = Decimal("1234567890123456789012345678.0000000001")
    noon = datetime.fromisoformat("2023-07-06T12:56:22")
    born = "1990-05-17"
    rows = [
        ("007", total, -5, True, noon, born, "012"),
        ("", Decimal("0.0000001"), 0, False, "9999-12-31T23:59:59", None, ""),
        ("c", None, None, None, "1753-01-01T00:00:00", None, None),
    ]
    titles = [one.name for one in columns]
    sfmc.add_de("Orders", columns, (dict(zip(titles, r, strict=True)) for r in rows))

    run = tap.run(data_extensions=[{"name": "orders", "zoneless_columns": "born"}])

    assert list(run.records("de_orders")[0]) == [*titles, ACCOUNT]
    assert [list(row.values())[:-1] for row in run.records("de_orders")] == [
        ["007", total, -5, True, "2023-07-06T18:56:22Z", f"{born}T00:00:00Z", "012"],
        ["", Decimal("0.0000001"), 0, False, "9999-12-31T23:59:59Z", None, None],
        ["c", None, None, None, "1753-01-01T06:00:00Z", None, None],
    ]
    assert run.messages("SCHEMA", "de_orders")[0]["key_properties"] == [
        ACCOUNT,
        "OrderID",
    ]


@pytest.mark.parametrize("position", ["honoured", "ignored", "empty", "refused"])
@pytest.mark.parametrize("order", ["ascending", "descending"])
def test_ranges_are_used_only_where_the_filter_is_proved(tap, sfmc, position, order):
    sfmc.switches.row_key_filter, sfmc.switches.order = position, order
    sfmc.latency = 0.05 if position == "honoured" else 0
    tap.numbers("People", 500)

    run = tap.run("de_people", page_size=10)

    assert column(run, "Id") == ALL
    assert completed(run) == {"de_people": 500}
    assert sfmc.calls.most_in_flight == (4 if position == "honoured" else 1)
    assert run.state["bookmarks"] == {}
    assert "_CustomObjectKey" not in run.records()[0]


@pytest.mark.parametrize("slow_above", [None, 60])
def test_row_numbers_may_have_vast_gaps(tap, sfmc, slow_above):
    sfmc.switches.time_out_retrieves_above = slow_above
    people = tap.numbers("People", 0, keyed=False)
    for block, first in enumerate((10**6, 10**6 + 5000, 3 * 10**6, 5 * 10**6, 10**7)):
        people.next_row_key = first if slow_above else first**2
        people.put({"Id": n} for n in ALL[100 * block : 100 * block + 100])

    run = tap.run("de_people", page_size=20)

    assert column(run, "Id") == ALL
    assert len(upserted("de_people", run)) == 500


def interrupted(tap, sfmc):
    sfmc.faults.add("error_status", ROWS, after=30)
    run = tap.run("de_people", page_size=10, max_concurrency=1, code=1)
    assert 0 < len(run.records()) < 500
    return run


def test_a_keyless_table_is_never_resumed(tap, sfmc):
    tap.numbers("People", 500, keyed=False)
    first = interrupted(tap, sfmc)

    second = tap.run("de_people", page_size=10, state=first.state)

    assert first.state["bookmarks"] == {}
    assert completed(second) == {"de_people": 500}


@pytest.mark.parametrize("numbers", ["continued", "restarted", "kept"])
def test_a_table_overwritten_between_runs_is_read_from_the_top(tap, sfmc, numbers):
    sfmc.switches.overwrite_row_keys = numbers
    people = tap.numbers("People", 500)
    first = interrupted(tap, sfmc)
    people.overwrite({"Id": n, "Note": "new"} for n in reversed(ALL))

    second = tap.run("de_people", page_size=10, state=first.state)

    assert column(second, "Id") == ALL
    assert completed(second) == {"de_people": 500}


@pytest.mark.parametrize("numbers", ["continued", "restarted"])
def test_a_table_overwritten_during_the_read_loses_no_row(tap, sfmc, numbers):
    sfmc.switches.overwrite_row_keys = numbers
    people = tap.numbers("People", 500)
    fresh = [{"Id": n, "Note": "new"} for n in reversed(ALL)]
    sfmc.faults.add("meanwhile", ROWS, after=30, action=lambda: people.overwrite(fresh))

    run = tap.run("de_people", page_size=10)

    assert [row["Note"] for row in upserted("de_people", run).values()] == ["new"] * 500
    assert completed(run) == {}


def test_a_table_whose_count_changed_is_not_marked_complete(tap, sfmc):
    people = tap.numbers("People", 5)
    sfmc.faults.add("meanwhile", ROWS, action=lambda: people.put([{"Id": 6}]))

    run = tap.run("de_people")

    assert len(run.records()) == 6
    assert completed(run) == {}
    assert "changed while it was read" in run.stderr


def test_fewer_rows_than_are_counted_is_never_a_success(tap, sfmc):
    tap.numbers("People", 5)
    rowset = '{"count": 9, "items": [{}]}'
    sfmc.faults.add("http", COUNTS, times=None, status=200, body=rowset)

    failed = tap.run("de_people", code=1)
    trusted = tap.run("de_people", verify_row_counts=False)

    assert "counts 9 rows, but gave 5" in failed.last_words
    assert completed(failed) == {}
    assert completed(trusted) == {"de_people": 5}


@pytest.mark.parametrize("count", ["high", "low"])
def test_a_wrong_count_is_set_right_by_the_rowsets_own_rows(tap, sfmc, count):
    sfmc.switches.rowset_count = count
    tap.numbers("People", 60)
    tap.numbers("Empty", 0)

    run = tap.run("de_*", page_size=10)

    assert completed(run) == {"de_people": 60, "de_empty": 0}


def test_without_a_count_only_a_single_page_is_complete(tap, sfmc):
    tap.numbers("Small", 5)
    tap.numbers("Large", 25)
    tap.numbers("Empty", 0)
    sfmc.faults.add("http", COUNTS, times=None, status=404)

    run = tap.run("de_*", page_size=10)

    assert len(run.records()) == 30
    assert completed(run) == {"de_small": 5, "de_empty": 0}


def test_a_column_that_was_dropped_is_named_with_its_table(tap, sfmc):
    people = tap.numbers("People", 3)
    catalog = select(tap.discover("de_*"), {"de_people": None})
    sfmc.faults.add("meanwhile", ROWS, action=lambda: people.drop_column("Note"))

    during = tap.run(catalog=catalog, code=1)
    since = tap.run(catalog=catalog, code=1)

    for run in (during, since):
        assert "People" in run.last_words
        assert "Note" in run.last_words
        assert not run.records()


@pytest.mark.parametrize("page_size", [2500, 1])
def test_keys_that_rounding_would_merge_are_refused_until_others_are_chosen(
    tap, sfmc, page_size
):
    rows = [{"Who": "a", "At": f"2026-03-21T10:00:00.{ms}"} for ms in (100, 200)]
    columns = [Column("Who", "Text", 9, key=True), Column("At", "Date", key=True)]
    sfmc.add_de("Log", columns, rows)

    refused = tap.run("de_log", page_size=page_size, code=1)
    chosen = tap.run(
        "de_log", data_extensions=[{"key": "Log", "keys": "_customobjectkey"}]
    )

    assert "`keys`" in refused.last_words
    assert len(upserted("de_log", chosen)) == 2


def test_a_dated_key_that_is_dealt_a_new_number_is_no_clash(tap, sfmc):
    rows = [{"At": tap.ago(hours=n)} for n in range(60)]
    log = sfmc.add_de("Log", [Column("At", "Date", key=True)], rows)
    sfmc.faults.add("meanwhile", ROWS, after=6, action=lambda: log.overwrite(rows))

    assert len(upserted("de_log", tap.run("de_log", page_size=10))) == 60


def test_a_wide_table_is_read_in_smaller_pages(tap, sfmc):
    sfmc.generate.de("Wide", 250, columns=600)

    run = tap.run("de_wide")

    assert {len(row) for row in run.records()} == {601}
    assert completed(run) == {"de_wide": 250}
    assert sfmc.calls.count(ROWS) > 1


def test_long_text_is_read_in_smaller_pages_wherever_it_begins(tap, sfmc):
    texts = ["short"] * 100 + ["x" * 110_000] * 100
    columns = [Column("Id", "Number", key=True), Column("Html")]
    sfmc.add_de("Mail", columns, ({"Id": n, "Html": t} for n, t in enumerate(texts)))

    run = tap.run("de_mail", page_size=100)

    assert [row["Html"] for row in run.records()] == texts
    assert "over 10 MiB" in run.stderr


@pytest.mark.skipif(not Path("/proc").is_dir(), reason="reads Linux's /proc")
def test_memory_does_not_grow_with_the_rows(tap, sfmc, cli):
    def peak(key, rows):
        sfmc.generate.de(key, rows, columns=50)
        process = cli.start("tap-sfmc", tap.config(f"de_{key}", page_size=50))
        # The rows that are still to come fill the pipe, and so keep it alive.
        for _ in range(rows - 200):
            assert process.stdout.readline()
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.stdout.read()
        assert process.wait() == 0
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1])

    assert peak("large", 20_000) < 1.2 * peak("small", 2000)
