"""Small plugins: two on the shared core, and two on the stock SDK to compare with."""

import json
import sys
from decimal import Decimal
from pathlib import Path

TAP, TARGET, STOCK_TAP, STOCK_TARGET = (
    [sys.executable, Path(__file__).with_name(f"{name}.py")]
    for name in ("tap", "target", "stock_tap", "stock_target")
)


def take_written(cli):
    """What a toy target has written since the last look."""
    path = cli.folder / "written.jsonl"
    lines = path.read_text().splitlines() if path.exists() else []
    path.unlink(missing_ok=True)
    return [json.loads(line, parse_float=Decimal) for line in lines]


def run_stock(cli, program, config=None, *args, messages=None, **options):
    return cli.wait(cli.start(program, config, *args, **options), messages)
