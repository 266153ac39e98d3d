"""Backfills SFMC's events with Dagster, one business unit and month at a time.

Each partition is a pipe with a state of its own, so it can run on any worker, and a
retry carries on where it stopped. See docs/scheduling.md.
"""

import json
import os
import subprocess
from pathlib import Path

import dagster as dg

#: Requests in flight for each worker. dagster.yaml allows two workers at once.
REQUESTS_EACH = 2
# The tap reads the last line of the state file. Put your own target here.
PIPE = """
tap-sfmc --config ENV --config shard.json --state state.jsonl |
    target-jsonl --config <(echo '{"do_timestamp_file": false}') >> state.jsonl
"""

MONTHS = dg.MonthlyPartitionsDefinition(start_date=os.environ["BACKFILL_FROM"])
UNITS = dg.StaticPartitionsDefinition(os.environ["BACKFILL_UNITS"].split(","))


@dg.asset(
    partitions_def=dg.MultiPartitionsDefinition({"month": MONTHS, "unit": UNITS}),
    pool="sfmc_tenant",
    retry_policy=dg.RetryPolicy(max_retries=3, delay=60),
)
def sfmc_events(context: dg.AssetExecutionContext) -> None:
    shard = context.partition_key.keys_by_dimension
    month = MONTHS.time_window_for_partition_key(shard["month"])
    settings = {
        "streams": ["sent_events", "open_events", "click_events", "bounce_events"],
        "account_ids": [shard["unit"]],
        "start_date": month.start.isoformat(),
        "end_date": month.end.isoformat(),
        "max_concurrency": REQUESTS_EACH,
    }
    folder = Path("output/backfill", f"{shard['unit']}-{shard['month']}")
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "shard.json").write_text(json.dumps(settings))
    (folder / "state.jsonl").touch()
    subprocess.run(["bash", "-o", "pipefail", "-c", PIPE], cwd=folder, check=True)


defs = dg.Definitions(assets=[sfmc_events])
