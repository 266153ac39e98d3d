"""Drives the sinks, and works out how far STATE may go."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from martech_core.errors import FatalError, MartechError, explain
from martech_core.load.messages import BrokenText, without_false_deletions
from martech_core.load.proofs import Proofs
from martech_core.load.rejects import Rejects
from martech_core.load.sink import Extract, InputStream, Page, Sink
from martech_core.load.states import StateGate
from martech_core.load.validation import RecordValidator
from martech_core.progress import Meter

logger = logging.getLogger(__name__)

_BROKEN_TEXT = "the record holds half of a surrogate pair, which is not text"


@dataclass(eq=False)
class Load:
    """One stream on its way to its destination."""

    stream: InputStream
    #: The tap's streams that feed it, through stream maps.
    sources: list[str]
    meter: Meter
    #: No STATE may go beyond this position, whatever the sink says.
    hold: int | None
    sink: Sink | None = None
    #: `row_count_field`, as the SCHEMA spells it.
    counter: str | None = None
    validator: RecordValidator | None = None
    failure: str | None = None


class Loads:
    def __init__(
        self,
        open_sink: Callable[[InputStream], Sink],
        rejects: Rejects,
        gate: StateGate,
    ) -> None:
        self.by_name: dict[str, Load] = {}
        self._open_sink = open_sink
        self._rejects = rejects
        self._gate = gate

    def set_schema(self, load: Load, position: int) -> None:
        with self._guarded(load, position):
            if load.failure:
                return
            stream = load.stream
            load.sink = load.sink or self._open_sink(stream)
            fields = load.sink.set_schema()
            if stream.settings["validate_records"]:
                load.validator = RecordValidator(stream.name, stream.schema, fields)

    def write(self, load: Load, page: Page, *, broken_text: bool) -> None:
        load.meter.rows += len(page.records)
        if load.failure or not load.sink or not page.records:
            return
        with self._guarded(load, page.positions[0]):
            if load.validator:
                page.faults = load.validator.faults(page.records)
            if broken_text:
                broken = (
                    i for i, r in enumerate(page.records) if type(r) is BrokenText
                )
                page.faults |= dict.fromkeys(broken, _BROKEN_TEXT)
            page.records = without_false_deletions(page.records)
            load.sink.write(page)

    def advance(self, position: int) -> None:
        """Let the sinks catch up, and pass on the STATE that is safe by now."""
        for load, sink in self._streaming():
            with self._guarded(load, position):
                sink.poll()
                oldest = sink.unconfirmed()
                if (
                    oldest is not None
                    and self._gate.waited_on(oldest) > sink.linger_seconds
                ):
                    sink.flush()
        limits = [self._rejects.barrier(load.stream) for load in self.by_name.values()]
        self._release(*limits)

    def finish(self, position: int) -> None:
        """Deliver the rest of each stream that is not loaded whole."""
        for load, sink in self._streaming():
            with self._guarded(load, position):
                sink.finish()

    def publish(self, proofs: Proofs) -> None:
        for load in self.by_name.values():
            if load.stream.whole and load.sink and not load.failure:
                with self._guarded(load, 0):
                    stream = load.stream
                    covers = [proofs.require(s, stream.settings) for s in load.sources]
                    spared = self._rejects.too_many(stream, load.meter.rows)
                    load.sink.publish(Extract(covers[0], may_remove=not spared))
                    load.hold = None

    def conclude(self, *, hold_state: bool) -> list[str]:
        """Pass on the last STATE that is safe, and say what failed."""
        failures, limits = [], [-1] if hold_state else []
        for load in self.by_name.values():
            stream = load.stream
            if load.failure:
                failures.append(f"FAILED {stream.name}: {load.failure}")
            strict = stream.settings["fail_on_error"]
            if strict and self._rejects.too_many(stream, load.meter.rows):
                failures.append(f"FAILED {stream.name}: {self._too_many(load)}")
                limits.append(-1 if stream.whole else self._rejects.first(stream))
        self._release(*limits)
        return failures

    def _too_many(self, load: Load) -> str:
        stream, path = load.stream, self._rejects.path
        where = f" Mend them in {path} and pipe that file back in." if path else ""
        spared = " Nobody was removed." if stream.whole and not load.failure else ""
        (reason, _), *_ = self._rejects.reasons[stream].most_common(1)
        return (
            f"{self._rejects.count(stream):,} of {load.meter.rows:,} rows were "
            f"rejected, most often because {reason}. That is more than `max_rejects` "
            f"({stream.settings['max_rejects']}).{spared}{where} To let the pipeline "
            "move on, mend the source or raise `max_rejects`."
        )

    def _release(self, *limits: int | None) -> None:
        everything = [
            *limits,
            *(load.hold for load in self.by_name.values()),
            *(sink.unconfirmed() for _, sink in self._streaming()),
        ]
        self._rejects.sync()
        self._gate.release(
            min((x for x in everything if x is not None), default=float("inf"))
        )

    def _streaming(self) -> Iterator[tuple[Load, Sink]]:
        for load in self.by_name.values():
            if load.sink and not load.failure and not load.stream.whole:
                yield load, load.sink

    @contextmanager
    def _guarded(self, load: Load, position: int) -> Iterator[None]:
        """Let an error fail this stream alone, and hold STATE behind its rows."""
        try:
            yield
        except FatalError:
            raise
        except MartechError as error:
            load.failure = explain(error)
            logger.error("%s failed: %s", load.stream.name, load.failure)
            streaming = load.sink and not load.stream.whole
            oldest = load.sink.unconfirmed() if load.sink and streaming else None
            load.hold = min(x for x in (position, oldest, load.hold) if x is not None)
