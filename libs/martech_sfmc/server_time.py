"""Marketing Cloud's clock: a fixed offset, with no daylight saving."""

from datetime import UTC, datetime, timedelta, timezone

from martech_core.times import to_datetime


class ServerTime:
    def __init__(self, offset_hours: float) -> None:
        self.zone = timezone(timedelta(hours=offset_hours))

    def at(self, seconds: int) -> datetime:
        """For a filter. It is right whether or not the tenant converts offsets."""
        return to_datetime(seconds).astimezone(self.zone)

    def to_utc(self, moment: datetime) -> datetime | None:
        """None for year 1, which stands for "never"."""
        if moment.year == 1:
            return None
        try:
            return moment.replace(tzinfo=moment.tzinfo or self.zone).astimezone(UTC)
        except OverflowError:
            # 9999-12-31 is a common "for ever", and in UTC it has five digits.
            return datetime.max.replace(microsecond=0, tzinfo=UTC)


def parse_row_date(text: str) -> datetime:
    """A Data Extension's `4/6/2023 12:56:22 AM`, as it is stored, with no zone."""
    day, _, clock = text.partition(" ")
    if "/" not in day:
        return datetime.fromisoformat(text)
    month, date, year = day.split("/")
    time, half = clock.split(" ")
    hour, minute, second = time.split(":")
    hours = int(hour) % 12 + ("AM", "PM").index(half) * 12
    return datetime(int(year), int(month), int(date), hours, int(minute), int(second))  # noqa: DTZ001
