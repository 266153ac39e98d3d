"""The toy target on the SDK as it comes, to show what each override is for."""

import time
from pathlib import Path

import simplejson
from singer_sdk import BatchSink, Target


class StockSink(BatchSink):
    def process_batch(self, context):
        for record in context.get("records", ()):
            if record.get("do") == "hang":
                Path("hanging").touch()
                time.sleep(600)
            with Path("written.jsonl").open("a") as file:
                file.write(simplejson.dumps(record, default=str) + "\n")


class StockTarget(Target):
    name = "target-stock"
    default_sink_class = StockSink


if __name__ == "__main__":
    StockTarget.cli()
