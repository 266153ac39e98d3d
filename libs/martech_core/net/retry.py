"""When to try again, and how long to wait first."""

import enum
import logging
import random
from collections.abc import Callable, Generator, Mapping
from dataclasses import dataclass
from typing import Any, Self, TypeVar

import backoff

from martech_core.errors import (
    Refused,
    ServiceError,
    TimedOut,
    TokenRefused,
    Uncertain,
)

logger = logging.getLogger(__name__)
T = TypeVar("T")

_LONGEST_RETRY_AFTER = 900


class Repeat(enum.Enum):
    """When a request may be sent again. Otherwise the caller gets `Uncertain`."""

    #: Doing it twice does no harm.
    ALWAYS = enum.auto()
    #: The same, but after a timeout the caller would rather ask for less.
    UNLESS_TIMED_OUT = enum.auto()
    #: Only when the service is known not to have acted.
    IF_REFUSED = enum.auto()

    def allows(self, error: Exception) -> bool:
        if self is Repeat.IF_REFUSED:
            return isinstance(error, Refused)
        return self is Repeat.ALWAYS or not isinstance(error, TimedOut)


@dataclass(frozen=True)
class RetryPolicy:
    retries: int = 7
    initial_seconds: float = 1
    max_seconds: float = 120

    @classmethod
    def from_settings(cls, config: Mapping[str, Any]) -> Self:
        names = ("max_retries", "retry_initial_seconds", "retry_max_seconds")
        return cls(*(config[name] for name in names))

    def pause(self, retry: int) -> float:
        """Seconds to wait before a retry. The first is number 1."""
        longest = min(
            self.max_seconds, self.initial_seconds * 2.0 ** min(retry - 1, 60)
        )
        return random.uniform(longest / 2, longest)


class Retrier:
    def __init__(self, policy: RetryPolicy, on_retry: Callable[[], None]) -> None:
        self._policy = policy
        self._on_retry = on_retry

    def run(
        self,
        what: str,
        work: Callable[[], T],
        errors: type[Exception] | tuple[type[Exception], ...] = Uncertain,
        repeat: Repeat = Repeat.ALWAYS,
    ) -> T:
        """Return `work()`, trying again on `errors`. `what` goes into logs."""
        retrying = backoff.on_exception(
            lambda: self._waits(what),
            errors,
            giveup=lambda error: not repeat.allows(error),
            jitter=None,
            logger=None,
        )
        return retrying(work)()

    def _waits(self, what: str) -> Generator[float, ServiceError, None]:
        """Turns each failure that `backoff` sends in into a wait, or the last word."""
        error = yield 0
        retries = 0
        while True:
            asked = error.wait if isinstance(error, Refused) else None
            retries += not isinstance(error, TokenRefused)
            if retries > self._policy.retries:
                raise ServiceError(
                    f"{what}: {error}, still after {retries - 1} retries. Run again "
                    "later, or raise `max_retries`."
                )
            if asked is not None and asked > _LONGEST_RETRY_AFTER:
                raise ServiceError(f"{what}: {error}. Run again in {asked:.0f} s.")
            wait = self._policy.pause(max(1, retries))
            if asked is not None:
                wait = asked * random.uniform(1, 1.2)
            logger.warning("%s: %s. Trying again in %.1f s.", what, error, wait)
            self._on_retry()
            error = yield wait
