"""Each test shows a fault in the stock SDK, then that our targets do not have it.

When an SDK upgrade breaks the first half of one, that override may be able to go.
"""

import json
import select

import pytest

from tests.core.toys import STOCK_TARGET, TARGET, run_stock, take_written
from tests.support.cli import as_lines, records, schema, send, state, wait_until

PEOPLE = schema("people", {"id": "integer", "name": "string", "do": "string"}, ["id"])


def terminated_while_writing(cli, program, config, last):
    process = cli.start(program, config)
    send(process, [PEOPLE, *records("people", {"id": 1, "do": "hang"}), *last])
    wait_until((cli.folder / "hanging").exists)
    (cli.folder / "hanging").unlink()
    process.terminate()
    return cli.wait(process)


def test_sigterm_confirms_no_row_that_was_not_written(cli):
    last = [state({"after": 1}), *records("people", {"id": 2})]
    stock = terminated_while_writing(cli, STOCK_TARGET, {"batch_size_rows": 2}, last)
    assert (stock.code, stock.states, take_written(cli)) == (0, [{"after": 1}], [])

    ours = terminated_while_writing(cli, TARGET, {}, last).expect(143)
    assert ours.states == []


@pytest.mark.parametrize(
    "where", ["in_a_finalizer", "in_code_that_drops_it", "in_code_that_wraps_it"]
)
def test_sigterm_ends_the_run_wherever_it_lands(cli, where):
    fields = schema("people", {"do": "string"})
    messages = [fields, *records("people", {"do": where})]
    run = cli.run(TARGET, {}, messages=messages, code=143)
    assert "Stopped by SIGTERM" in run.last_words


def test_a_delete_stays_a_delete(cli):
    gone = {"id": 1, "_sdc_deleted_at": "2026-01-01T00:00:00Z"}
    messages = [PEOPLE, *records("people", gone)]
    run_stock(cli, STOCK_TARGET, {}, messages=messages)
    assert take_written(cli) == [{"id": 1}]

    keep_keys_only = {"people": {"id": "id", "__else__": None}}
    cli.run(TARGET, {"stream_maps": keep_keys_only}, messages=messages)
    assert take_written(cli) == [gone]


def test_rows_keep_their_order_across_a_schema_change(cli):
    wider = schema("people", {"id": "integer", "tier": "string"}, ["id"])
    messages = [
        PEOPLE,
        *records("people", {"id": 1}),
        wider,
        *records("people", {"id": 2}, {"id": 3}),
    ]
    run_stock(cli, STOCK_TARGET, {"batch_size_rows": 2}, messages=messages)
    assert [row["id"] for row in take_written(cli)] == [2, 3, 1]

    cli.run(TARGET, {}, messages=messages)
    assert [row["id"] for row in take_written(cli)] == [1, 2, 3]


def test_a_batch_is_validated_and_keeps_its_place(cli):
    file = cli.folder / "batch.jsonl"
    file.write_bytes(as_lines([{"id": 2}, {"id": "three"}]))
    batch = {
        "type": "BATCH",
        "stream": "people",
        "encoding": {"format": "jsonl"},
        "manifest": [file.as_uri()],
    }
    messages = [PEOPLE, *records("people", {"id": 1}), batch]
    run_stock(cli, STOCK_TARGET, {}, messages=messages)
    assert [row["id"] for row in take_written(cli)] == [2, "three", 1]

    ours = cli.run(TARGET, {}, messages=messages, code=1)
    assert [row["id"] for row in take_written(cli)] == [1, 2]
    assert "id breaks `type`" in ours.last_words


def test_state_goes_out_while_the_input_is_still_open(cli):
    messages = [PEOPLE, *records("people", {"id": 1}), state({"job": "a"})]
    stock = cli.start(STOCK_TARGET, {"batch_size_rows": 1})
    send(stock, [*messages, *records("people", {"id": 2})])
    written = cli.folder / "written.jsonl"
    wait_until(lambda: written.exists() and written.read_text().count("\n") == 2)
    assert select.select([stock.stdout], [], [], 0)[0] == []

    ours = cli.start(TARGET, {})
    send(ours, messages)
    assert json.loads(ours.stdout.readline()) == {"job": "a"}


def test_one_invalid_record_does_not_stop_the_rest(cli):
    messages = [PEOPLE, *records("people", {"id": 1}, {"id": "Ann Lee"}, {"id": 3})]
    stock = run_stock(cli, STOCK_TARGET, {}, messages=messages)
    assert take_written(cli) == []
    assert "Ann Lee" in stock.stderr

    ours = cli.run(TARGET, {}, messages=messages, code=1)
    assert take_written(cli) == [{"id": 1}, {"id": 3}]
    assert "Ann Lee" not in ours.stderr


def test_a_broken_line_is_not_quoted(cli):
    messages = as_lines([PEOPLE]) + b'{"type": "RECORD", "record": {"name": "Ann Lee'
    assert "Ann Lee" in run_stock(cli, STOCK_TARGET, {}, messages=messages).stderr

    ours = cli.run(TARGET, {}, messages=messages, code=1)
    assert "Line 2 of the input is not JSON" in ours.last_words
    assert "Ann Lee" not in ours.stderr


def test_a_draft_4_schema_is_understood(cli):
    bounded = {"type": "number", "maximum": 10, "exclusiveMaximum": True}
    messages = [schema("s", {"n": bounded}), *records("s", {"n": 5}, {"n": 10})]
    run_stock(cli, STOCK_TARGET, {}, messages=messages)
    assert take_written(cli) == []

    cli.run(TARGET, {"max_rejects": 1}, messages=messages)
    assert take_written(cli) == [{"n": 5}]


def test_no_setting_is_offered_that_nothing_obeys(cli):
    def settings(program):
        about = cli.run(program, None, "--about", "--format", "json")
        return json.loads(about.stdout)["settings"]["properties"]

    assert "load_method" in settings(STOCK_TARGET)
    assert "load_method" not in settings(TARGET)
