"""Backfills SFMC's events with Dagster, one business unit and month at a time.

Each partition is a `meltano run` with a state of its own, so it can run on any worker,
and a retry carries on where it stopped. See docs/scheduling.md.
"""

import json
import os
import subprocess

import dagster as dg

#: Requests in flight for each worker. dagster.yaml allows two workers at once.
REQUESTS_EACH = 2

MONTHS = dg.MonthlyPartitionsDefinition(start_date=os.environ["BACKFILL_FROM"])
UNITS = dg.StaticPartitionsDefinition(os.environ["BACKFILL_UNITS"].split(","))


@dg.asset(
    partitions_def=dg.MultiPartitionsDefinition({"month": MONTHS, "unit": UNITS}),
    pool="sfmc_tenant",
    retry_policy=dg.RetryPolicy(max_retries=3, delay=1, backoff=dg.Backoff.EXPONENTIAL),
)
def sfmc_events(context: dg.AssetExecutionContext) -> None:
    shard = context.partition_key.keys_by_dimension
    month = MONTHS.time_window_for_partition_key(shard["month"])
    name = f"{shard['unit']}-{shard['month']}"
    folder = f"output/backfill/{name}"
    os.makedirs(folder, exist_ok=True)  # noqa: PTH103
    settings = {
        "TAP_SFMC_ACCOUNT_IDS": json.dumps([int(shard["unit"])]),
        "TAP_SFMC_START_DATE": month.start.isoformat(),
        "TAP_SFMC_END_DATE": month.end.isoformat(),
        "TAP_SFMC_MAX_CONCURRENCY": str(REQUESTS_EACH),
        "TARGET_JSONL_DESTINATION_PATH": folder,
    }
    pipeline = ["tap-sfmc--events", "target-jsonl"]
    subprocess.run(
        ["meltano", "run", "--state-id-suffix", name, *pipeline],
        env=os.environ | settings,
        check=True,
    )


defs = dg.Definitions(assets=[sfmc_events])
