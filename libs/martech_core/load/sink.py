"""What a target implements for each stream, and what it is given."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from martech_core.load.messages import Record


@dataclass(eq=False)
class InputStream:
    """A stream as the target sees it, after the target's stream maps."""

    name: str
    #: The top-level settings, overridden by this stream's.
    settings: Mapping[str, Any]
    #: These two follow the latest SCHEMA.
    schema: Mapping[str, Any]
    keys: Sequence[str]
    #: Comes from a rejects file. Its rows are added to the destination as they are;
    #: it is never a whole audience, so nobody is removed for being absent from it.
    replay: bool
    #: To be staged, and published in one go once proved complete.
    whole: bool
    #: Such as `TARGET_SFMC_DE_`, for messages.
    env_prefix: str


@dataclass(slots=True)
class Page:
    """Consecutive records. Values are JSON's own, with fractions as `Decimal`.

    A `Decimal` may be NaN, infinite or as vast as 1e999999. Records may be shared with
    another sink, so must not be changed.
    """

    records: list[Record]
    #: Each record's place among all the records of the run, counted from 0.
    positions: Sequence[int]
    #: By index, the records that the sink must reject, and why.
    faults: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Extract:
    """Word that a stream is complete."""

    #: For a field such as `listId`, the values whose rows the tap read in full.
    covers: Mapping[str, Sequence[Any]]
    #: False if too many rows were rejected: then nobody may be removed.
    may_remove: bool


class Sink(ABC):
    """Loads one stream. Every method is called on the main thread.

    A `FatalError` ends the run. Any other `MartechError` fails this stream alone:
    it is only closed, and no STATE after its first unconfirmed row is passed on.
    """

    #: How long a STATE may wait on buffered rows before `flush` is called.
    linger_seconds: float = 1

    def __init__(self, stream: InputStream) -> None:
        self.stream = stream

    @abstractmethod
    def set_schema(self) -> Collection[str] | None:
        """`stream.schema` is new. Return the fields that will be used, or None for all.

        Rows written before must still reach the destination before those written after.
        """

    @abstractmethod
    def write(self, page: Page) -> None:
        """Take rows. Block while the destination is behind, to keep memory flat."""

    @abstractmethod
    def unconfirmed(self) -> int | None:
        """The lowest position that is neither at the destination nor rejected."""

    @abstractmethod
    def flush(self) -> None:
        """Start to deliver the rows that are buffered. Not called on a whole stream."""

    @abstractmethod
    def finish(self) -> None:
        """The input has ended: deliver everything. Not called on a whole stream."""

    @abstractmethod
    def publish(self, extract: Extract) -> None:
        """A whole stream is proved complete: apply the guards, then deliver it."""

    def poll(self) -> None:  # noqa: B027 - optional
        """Collect the results of background work. Called several times a second."""

    def close(self) -> None:  # noqa: B027 - optional
        """Let go of files and locks, at once. Called last, however the run ends."""

    def summary(self) -> Iterable[str]:
        return ()
