"""Moments as users write them, and as whole seconds since 1970."""

from datetime import UTC, datetime, timedelta

HOUR = 3600
DAY = 24 * HOUR
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def to_seconds(text: str) -> int:
    """Read an ISO 8601 date or time. One without a zone is in UTC."""
    moment = datetime.fromisoformat(text.upper())
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=UTC)
    return (moment - _EPOCH) // timedelta(seconds=1)


def to_datetime(seconds: int) -> datetime:
    return _EPOCH + timedelta(seconds=seconds)


def to_rfc3339(seconds: int) -> str:
    return to_datetime(seconds).isoformat().replace("+00:00", "Z")
