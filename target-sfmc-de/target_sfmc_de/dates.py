"""Reads dates as taps send them and as people type them."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone

from martech_core.errors import ConfigError
from target_sfmc_de.rows import BadValue

FIRST_YEAR = 1753

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ISO = re.compile(r"[0-9]{4}-?[0-9]{2}-?[0-9]{2}([T ][0-9]{2}.*)?")
_CLOCK = re.compile(
    r"""(?:[T\s,]|\bAT\b){1,6}
    (?P<hour>[0-9]{1,2}):(?P<minute>[0-9]{2})(?::(?P<second>[0-9]{2})
    (?:[.,](?P<fraction>[0-9]{1,12}))?)?\ ?(?P<half>[AP]M)?
    \ ?(?P<utc>Z|UTC|GMT)?\ ?(?P<offset>[+-][0-9]{2}(?::?[0-9]{2})?)?$""",
    re.VERBOSE,
)
_PARTS = re.compile(r"([0-9]+)(?:ST|ND|RD|TH)?|([^\s,./0-9-]+)")
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(
        (
            *("JANUARY", "FEBRUARY", "MARCH", "APRIL", "MAY", "JUNE", "JULY"),
            *("AUGUST", "SEPTEMBER", "OCTOBER", "NOVEMBER", "DECEMBER"),
        ),
        1,
    )
    for length in (3, 4, None)
}
_WEEKDAY = re.compile(r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*")
_TOKENS = {"YYYY": "%Y", "YY": "%y", "MMM": "%b", "MM": "%m", "M": "%m"}
_TOKENS |= {"DD": "%d", "D": "%d"}
_LONGEST = 100
_UNREADABLE = "is not a date that can be read (`date_format`)"


def strptime_pattern(layout: str) -> str:
    """The pattern for `date_format`. The time of day needs none."""
    pattern = layout
    if "%" not in layout:
        day = re.split(r"[T\s]+H", layout.upper())[0]
        pattern = re.sub("|".join(_TOKENS), lambda token: _TOKENS[token[0]], day)
    sample = datetime.fromisoformat("2026-03-04T05:06:07Z")
    with suppress(ValueError, re.error):
        has_year = re.search("%[Yy]", pattern)
        if (
            has_year
            and _by_pattern(f"{sample:{pattern}}", pattern).date() == sample.date()
        ):
            return pattern
    raise ConfigError(
        f"`date_format` is {layout!r}, which does not give a year, a month and a day. "
        "Write it as DD/MM/YYYY, MM/DD/YYYY or a strptime pattern such as %d/%m/%Y."
    )


def read_moment(text: str, pattern: str | None) -> datetime:
    """With a zone only if the text gives one."""
    if len(text) > _LONGEST:
        raise BadValue(_UNREADABLE)
    if pattern:
        with suppress(ValueError):
            return _by_pattern(text, pattern)
    text = " ".join(text.upper().split())
    if _ISO.fullmatch(text):
        with suppress(ValueError):
            return datetime.fromisoformat(text)
    try:
        if clock := _CLOCK.search(text):
            day = _read_day(text[: clock.start()], pattern)
            return datetime.combine(day, _read_clock(clock))
        return datetime.combine(_read_day(text, pattern), time())
    except (ValueError, OverflowError):
        raise BadValue(_UNREADABLE) from None


def _by_pattern(text: str, pattern: str) -> datetime:
    return datetime.strptime(text, pattern)  # noqa: DTZ007


def _read_clock(clock: re.Match[str]) -> time:
    hour = int(clock["hour"])
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError
        hour = hour % 12 + (12 if clock["half"] == "PM" else 0)
    zone = clock["offset"] or ("Z" if clock["utc"] else "")
    second = f"{clock['second'] or '00'}.{clock['fraction'] or '0'}"
    return time.fromisoformat(f"{hour:02}:{clock['minute']}:{second}{zone}")


def _read_day(text: str, pattern: str | None) -> date:
    if pattern:
        with suppress(ValueError):
            return _by_pattern(text, pattern).date()
    days = set()
    for year, month, day in _readings(_WEEKDAY.sub("", text), strict=bool(pattern)):
        with suppress(ValueError):
            days.add(date(int(year), int(month), int(day)))
    if len(days) > 1:
        raise BadValue(
            "is a date that could be read day first or month first (set `date_format`)"
        )
    if not days:
        raise BadValue(_UNREADABLE)
    return days.pop()


def _readings(text: str, *, strict: bool) -> Iterator[tuple[str, str | int, str]]:
    """Each year, month and day that the text could mean. A year has four digits."""
    parts = _PARTS.findall(text)
    numbers = [number for number, _ in parts if number]
    words = [word for _, word in parts if word]
    sizes = [len(number) for number in numbers]
    if len(words) == 1 and words[0] in _MONTHS and sorted(sizes) in ([1, 4], [2, 4]):
        day, year = sorted(numbers, key=len)
        yield year, _MONTHS[words[0]], day
    elif not words and len(numbers) == 3:
        first, second, third = numbers
        if sizes[0] == 4:
            yield first, second, third
        # A date that defies the user's own layout casts doubt on that layout.
        elif sizes[2] == 4 and not strict:
            yield third, first, second
            yield third, second, first


def without_zones(moments: list[datetime], zone: timezone | None) -> list[datetime]:
    """What the clock shows in `zone`, or with none in each moment's own."""
    if zone is None:
        return [moment.replace(tzinfo=None) for moment in moments]
    # Far quicker than `astimezone`, and needs no year 10000 in UTC on the way.
    here = _EPOCH.astimezone(zone).replace(tzinfo=None)
    return [here + (moment - _EPOCH) for moment in moments]


def as_stored(moment: datetime) -> str:
    """SQL Server keeps time to a 300th of a second."""
    if not moment.microsecond:
        return moment.isoformat()
    steps = (moment.microsecond * 3 + 5000) // 10_000
    moment = moment.replace(microsecond=0)
    # The very last moment is a common "for ever", and must not round up.
    if moment == datetime.max.replace(microsecond=0):  # noqa: DTZ901
        steps = min(steps, 299)
    moment += timedelta(milliseconds=round(steps * 10 / 3))
    return moment.isoformat(timespec="milliseconds").removesuffix(".000")


def to_whole_second(stored: str) -> str:
    """As a stored date reads back."""
    whole, _, fraction = stored.partition(".")
    if fraction >= "5":
        with suppress(OverflowError):
            return (datetime.fromisoformat(whole) + timedelta(seconds=1)).isoformat()
    return whole
