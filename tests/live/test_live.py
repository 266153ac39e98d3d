"""Read-only checks of a real tenant. docs/reliability.md says how to run them.

They report counts and names only, so a failure can be shared.
"""

import json
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonschema
import pytest

pytestmark = [pytest.mark.live, pytest.mark.timeout(4 * 3600)]
#: For each tap, an incremental stream that most tenants have rows in.
TAPS = {"tap-sfmc": "open_events", "tap-marketo": "activities"}


@pytest.fixture(autouse=True)
def keep_values_out_of_errors(cli):
    del cli.env["MARTECH_SHOW_ERRORS"]


def config_of(plugin):
    variable = f"LIVE_{plugin.upper().replace('-', '_')}"
    if variable not in os.environ:
        pytest.skip(f"{variable} is not set")
    return json.loads(Path(os.environ[variable]).read_bytes())


def hours_ago(hours):
    moment = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    return (moment - timedelta(hours=hours)).isoformat()


def keys_of(run, stream):
    names = run.messages("SCHEMA", stream)[0]["key_properties"]
    return [tuple(record[name] for name in names) for record in run.records(stream)]


@pytest.mark.parametrize("plugin", [*TAPS, "target-sfmc-de", "target-segment-etl"])
def test_check_passes(cli, plugin):
    cli.run(plugin, config_of(plugin), "--check")


@pytest.mark.parametrize("tap", TAPS)
def test_the_first_row_of_each_stream_fits_its_schema(cli, tap):
    run = cli.run(tap, config_of(tap), "--test")
    unfit = []
    for message in run.messages("SCHEMA"):
        stream = message["stream"]
        validator = jsonschema.Draft7Validator(message["schema"])
        for record, key in zip(run.records(stream), keys_of(run, stream), strict=True):
            unfit += [(stream, *error.path) for error in validator.iter_errors(record)]
            unfit += [(stream, "null key")] * (None in key)
    count = len(run.records())
    assert count
    assert unfit == []


@pytest.mark.parametrize("tap", TAPS)
def test_two_windows_hold_the_rows_of_the_one_that_spans_them(cli, tap):
    """Shows up a wrong time zone, a gap between windows, and an unstable key."""
    stream = TAPS[tap]
    # Old enough to have settled.
    start, middle, end = map(hours_ago, (72, 60, 48))

    def read(since, until):
        period = {"streams": [stream], "start_date": since, "end_date": until}
        return keys_of(cli.run(tap, config_of(tap) | period), stream)

    whole, parts = set(read(start, end)), {*read(start, middle), *read(middle, end)}
    if not whole and not parts:
        pytest.skip(f"{stream} has no rows between {start} and {end}")
    differing = len(whole ^ parts)
    assert differing == 0
