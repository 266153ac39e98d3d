"""The sandbox's time of day."""

from datetime import UTC, datetime, timedelta


class Clock:
    """Runs with the wall clock, and can be moved so that days pass at once."""

    def __init__(self) -> None:
        self._ahead = timedelta()

    def now(self) -> datetime:
        return datetime.now(UTC) + self._ahead

    def advance(self, *, days: float = 0, hours: float = 0, seconds: float = 0) -> None:
        self._ahead += timedelta(days=days, hours=hours, seconds=seconds)

    def set(self, moment: datetime) -> None:
        self._ahead = moment - datetime.now(UTC)
