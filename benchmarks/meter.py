"""`meter.py REPORT COMMAND...` runs a command and reports what it used.

A process of its own, because a child's peak memory starts from its parent's.
"""

import json
import os
import sys
import time

if __name__ == "__main__":
    report, *command = sys.argv[1:]
    started = time.monotonic()
    child = os.posix_spawn(command[0], command, os.environ)
    _, status, used = os.wait4(child, 0)
    figures = {
        "wall": time.monotonic() - started,
        "cpu": used.ru_utime + used.ru_stime,
        "megabytes": used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10),
    }
    with open(report, "w") as file:  # noqa: PTH123 - pathlib would add to the memory
        json.dump(figures, file)
    sys.exit(os.waitstatus_to_exitcode(status))
