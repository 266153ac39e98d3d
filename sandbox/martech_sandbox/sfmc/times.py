"""Time as SQL Server stores it, and as the service spells it."""

from datetime import UTC, datetime, timedelta, timezone
from functools import lru_cache

from martech_sandbox.sfmc.switches import Switches

FIRST_YEAR = 1753

_HALF_SECOND = timedelta(milliseconds=500)
_LAST_SECOND = datetime.fromisoformat("9999-12-31T23:59:59")


def server_zone(switches: Switches) -> timezone:
    return timezone(timedelta(hours=switches.utc_offset_hours))


def stepped(moment: datetime) -> datetime:
    """The nearest of the 300 steps that a second has."""
    if not moment.microsecond:
        return moment
    milliseconds = round(round(moment.microsecond * 3 / 10_000) * 10 / 3)
    return moment + timedelta(microseconds=milliseconds * 1000 - moment.microsecond)


def instant(value: datetime | str, switches: Switches) -> datetime:
    """A stored moment, in UTC. One with no zone is in server time."""
    moment = datetime.fromisoformat(value) if isinstance(value, str) else value
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=server_zone(switches))
    return stepped(moment.astimezone(UTC))


def wall_time(moment: datetime, switches: Switches) -> datetime:
    """What the server's clock shows at that moment."""
    if moment.tzinfo is None:
        return moment
    return moment.astimezone(server_zone(switches)).replace(tzinfo=None)


def iso_text(moment: datetime) -> str:
    """`2022-04-21T06:56:27.29`: no zone, and no trailing zeros."""
    return moment.isoformat(timespec="milliseconds")[:23].rstrip("0").rstrip(".")


def whole_second(moment: datetime) -> datetime:
    return (min(moment, _LAST_SECOND) + _HALF_SECOND).replace(microsecond=0)


@lru_cache(maxsize=2**16)
def us_text(moment: datetime) -> str:
    """`4/6/2023 12:56:22 AM`, rounded to the second."""
    at = whole_second(moment)
    clock = f"{at.hour % 12 or 12}:{at.minute:02}:{at.second:02}"
    return f"{at.month}/{at.day}/{at.year} {clock} {'AM' if at.hour < 12 else 'PM'}"
