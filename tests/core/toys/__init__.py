"""Small plugins: two on the shared core, and two on the stock SDK to compare with."""

import sys
from pathlib import Path

TAP, TARGET, STOCK_TAP, STOCK_TARGET = (
    [sys.executable, Path(__file__).with_name(f"{name}.py")]
    for name in ("tap", "target", "stock_tap", "stock_target")
)
