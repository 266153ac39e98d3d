"""Starts and ends a plugin's process."""

import contextlib
import ctypes
import gc
import os
import pkgutil
import signal
import sys
from typing import NoReturn

_M_ARENA_MAX = -8


def launch(plugin_class: str) -> NoReturn:
    """Run the command line of the class named `module:Class`."""
    # Until the plugin takes over, Ctrl-C should not print a traceback.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Imports make many objects that live for ever, and pages many with no cycles.
    # Collecting at the default pace would cost a good part of the run.
    gc.disable()
    plugin = pkgutil.resolve_name(plugin_class)
    gc.freeze()
    gc.set_threshold(200_000, 20, 20)
    gc.enable()
    _tune_malloc()

    code = 0
    try:
        plugin.cli()
    except SystemExit as end:
        code = end.code if isinstance(end.code, int) else 1
    with contextlib.suppress(OSError):
        sys.stderr.flush()
    if code == 0:
        sys.stdout.flush()
    # After a failure, threads may be minutes into a request. Do not wait for them.
    os._exit(code)


def _tune_malloc() -> None:
    """For buffers of megabytes that come and go. Only glibc takes notice."""
    # Once it has seen a block this large freed, it keeps its heap between pages,
    # rather than return it to the system and fault it in again for each one.
    bytes(2**24)
    # With a heap for each thread, what they keep would double the memory.
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "mallopt"):
        libc.mallopt(_M_ARENA_MAX, 1)
