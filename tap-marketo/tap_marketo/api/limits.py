"""Our share of the limits that all of an instance's integrations live under."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from martech_core.net.http import Http
from martech_core.times import DAY, to_rfc3339
from tap_marketo.api.errors import QuotaSpent

# Marketo counts 20 seconds from a call's arrival, which is later than its sending.
_RATE_WINDOW = 20.5
_CALLS_BETWEEN_LOOKS = 250


@dataclass(frozen=True)
class Limits:
    """Each field is the tap's setting of that name."""

    max_calls_per_20_seconds: int = 50
    rate_limit_wait_seconds: float = 20
    max_daily_calls: int = 40_000
    max_daily_export_mb: float = 400
    max_queued_exports: int = 4
    poll_interval_seconds: float = 60
    job_timeout_seconds: float = 10_800
    max_export_days: int = 31
    page_size: int = 300
    asset_page_size: int = 200

    @property
    def longest_window(self) -> int:
        return self.max_export_days * DAY


def quota_day(now: int) -> range:
    """The seconds between the two resets around `now`, at midnight US Central."""
    local = datetime.fromtimestamp(now, ZoneInfo("America/Chicago"))
    midnight = local.replace(hour=0, minute=0, second=0)
    return range(int(midnight.timestamp()), int((midnight + timedelta(1)).timestamp()))


def reset_notice(now: int) -> str:
    reset = to_rfc3339(quota_day(now).stop)
    return f"It resets at midnight US Central ({reset}). The next run carries on."


class RateLimit:
    def __init__(self, calls: int) -> None:
        self._sent: deque[float] = deque(maxlen=calls)
        self._lock = threading.Lock()
        self._paused_until = 0.0

    def pause(self, seconds: float) -> None:
        """Hold back every thread, not only the one that was refused."""
        self._paused_until = time.monotonic() + seconds

    def wait(self) -> None:
        with self._lock:
            full = len(self._sent) == self._sent.maxlen
            due = max(self._paused_until, self._sent[0] + _RATE_WINDOW if full else 0)
            time.sleep(max(0, due - time.monotonic()))
            self._sent.append(time.monotonic())


class CallBudget:
    """Holds the instance's calls of the day, ours and others', under a ceiling."""

    def __init__(self, most: int, usage: Callable[[], int], http: Http) -> None:
        self._most = most
        self._usage = usage
        self._http = http
        self._lock = threading.Lock()
        self._day = range(0)
        self._others = self._next_look = 0

    @property
    def used(self) -> int | None:
        """Today's calls as far as we know. None before the first."""
        return self._others + self._http.counts["calls"] if self._day else None

    def require(self) -> None:
        """Raise unless there is a call left."""
        with self._lock:
            now = self._http.now
            if (self.used or 0) >= self._next_look or now() not in self._day:
                total = self._usage()
                self._others = total - self._http.counts["calls"]
                self._day = quota_day(now())
                self._next_look = total + _CALLS_BETWEEN_LOOKS
        if (self.used or 0) >= self._most:
            raise QuotaSpent(
                f"The instance has used {self.used:,} API calls today, and "
                f"`max_daily_calls` is {self._most:,}. {reset_notice(now())}"
            )
