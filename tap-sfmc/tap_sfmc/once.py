"""A look-up that several streams need, made by the first to ask."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from martech_core.errors import MartechError

T = TypeVar("T")


def once(look_up: Callable[[], T]) -> Callable[[], T]:
    """A failure is kept too, or every stream would sit through the same retries."""
    lock = threading.Lock()
    outcome: Future[T] = Future()

    def result() -> T:
        with lock:
            if not outcome.done():
                try:
                    outcome.set_result(look_up())
                except MartechError as error:
                    outcome.set_exception(error)
        return outcome.result()

    return result
