"""The one policy for every HTTP request that the plugins make."""

import enum
import logging
import random
import threading
import time
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import urlsplit

import backoff
import requests
from requests.adapters import HTTPAdapter
from urllib3.exceptions import ConnectTimeoutError, ReadTimeoutError

from martech_core.errors import (
    Refused,
    ServiceError,
    TimedOut,
    TokenRefused,
    Uncertain,
)
from martech_core.net.answer import Answer
from martech_core.net.limit import ConcurrencyLimit
from martech_core.net.token import Token
from martech_core.net.urls import is_loopback, require_safe_url

logger = logging.getLogger(__name__)
T = TypeVar("T")

_CONNECT_SECONDS = 30
_LONGEST_RETRY_AFTER = 900
_MOST_RENEWALS = 3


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

    def pause(self, retry: int) -> float:
        """Seconds to wait before a retry. The first is number 1."""
        longest = min(
            self.max_seconds, self.initial_seconds * 2.0 ** min(retry - 1, 60)
        )
        return random.uniform(longest / 2, longest)


class Http:
    """A pool of connections to one service, for any number of threads."""

    def __init__(
        self,
        *,
        timeout: float = 330,
        limit: ConcurrencyLimit | None = None,
        retry: RetryPolicy | None = None,
        user_agent: str = "martech",
    ) -> None:
        self.limit = limit or ConcurrencyLimit(4)
        self.retry = retry or RetryPolicy()
        #: `calls` and `retries` so far.
        self.counts: Counter[str] = Counter()
        self._timeout = timeout
        self._lock = threading.Lock()
        self._clock_offset = time.time() - time.monotonic()
        self._headers = {"User-Agent": user_agent, "Accept-Encoding": "gzip"}
        self._session = requests.Session()
        for scheme in ("https://", "http://"):
            self._session.mount(scheme, HTTPAdapter(pool_maxsize=self.limit.most))

    def close(self) -> None:
        self._session.close()

    def now(self) -> int:
        """The service's time, as of its last answer, in seconds since 1970.

        A local clock that runs fast would bookmark time that has not yet happened.
        """
        return int(self._clock_offset + time.monotonic())

    def call(
        self,
        what: str,
        build: Callable[[str], requests.Request],
        read: Callable[[Answer], T],
        *,
        token: Token | None = None,
        repeat: Repeat = Repeat.ALWAYS,
    ) -> T:
        """Send `build(access token)` and return `read(answer)`, retrying as allowed.

        `read` finds the errors that arrive inside HTTP 200, and raises the matching
        kind from `errors`. It runs inside the concurrency limit, which so bounds the
        answers in memory too, and must make no call itself. `what` goes into logs.
        """
        renewals = 0

        def attempt() -> T:
            nonlocal renewals
            access = token.get() if token else ""
            try:
                return self._send(lambda: build(access), read)
            except TokenRefused as error:
                renewals += 1
                if token is None or renewals > _MOST_RENEWALS:
                    raise ServiceError(
                        f"{what}: {error}, also with a new token. Check the "
                        "permissions of the credentials."
                    ) from None
                token.discard(access)
                error.wait = 0 if renewals == 1 else None
                raise

        return self._retrying(what, attempt, (Refused, Uncertain), repeat)

    def start_over(self, what: str, work: Callable[[], T]) -> T:
        """Run `work`, a series of calls, from the top whenever an answer is lost."""
        return self._retrying(what, work, Uncertain, Repeat.ALWAYS)

    def _retrying(
        self,
        what: str,
        work: Callable[[], T],
        errors: type[Exception] | tuple[type[Exception], ...],
        repeat: Repeat,
    ) -> T:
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
            if retries > self.retry.retries:
                raise ServiceError(
                    f"{what}: {error}, still after {retries - 1} retries. Run again "
                    "later, or raise `max_retries`."
                )
            if asked is not None and asked > _LONGEST_RETRY_AFTER:
                raise ServiceError(f"{what}: {error}. Run again in {asked:.0f} s.")
            wait = self.retry.pause(max(1, retries))
            if asked is not None:
                wait = asked * random.uniform(1, 1.2)
            logger.warning("%s: %s. Trying again in %.1f s.", what, error, wait)
            self._count("retries")
            error = yield wait

    def _send(
        self, build: Callable[[], requests.Request], read: Callable[[Answer], T]
    ) -> T:
        with self.limit.slot():
            request = build()
            url = str(request.url)
            require_safe_url(url, "The service's address")
            try:
                with self._open(request, url) as response:
                    answer = Answer(response)
                    if (date := answer.date) is not None:
                        self._clock_offset = date - time.monotonic()
                    result = read(answer)
            except requests.RequestException as error:
                # Its own text holds the URL, and with it any secret in the query.
                raise self._translate(error, url) from None
            except Refused as error:
                if error.throttled:
                    self.limit.narrow()
                raise
            self.limit.succeeded()
            return result

    def _open(self, request: requests.Request, url: str) -> requests.Response:
        request.headers = {**self._headers, **request.headers}
        options = self._session.merge_environment_settings(url, {}, True, None, None)
        if is_loopback(url):
            # A proxy would carry plain HTTP, and the credentials, off this machine.
            options["proxies"] = {}
        self._count("calls")
        # Straight to the adapter: no redirects, cookies or .netrc.
        return self._session.get_adapter(url).send(
            request.prepare(),
            timeout=(min(_CONNECT_SECONDS, self._timeout), self._timeout),
            **options,
        )

    def _translate(self, error: requests.RequestException, url: str) -> ServiceError:
        host = urlsplit(url).hostname
        cause = error.args[0] if error.args else None
        reason = getattr(cause, "reason", cause)
        if "CERTIFICATE_VERIFY_FAILED" in str(reason):
            return ServiceError(
                f"The certificate of {host} is not trusted. Behind a proxy that "
                "inspects traffic, set REQUESTS_CA_BUNDLE."
            )
        # In urllib3, every failure to connect is of this kind.
        if isinstance(reason, ConnectTimeoutError):
            return Refused(f"could not connect to {host}")
        if isinstance(reason, ReadTimeoutError | TimeoutError):
            return TimedOut(
                f"no answer in {self._timeout:g} s (`request_timeout_seconds`)"
            )
        return Uncertain(f"the connection to {host} broke ({type(error).__name__})")

    def _count(self, name: str) -> None:
        with self._lock:
            self.counts[name] += 1
