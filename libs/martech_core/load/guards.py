"""Guards on replacing a destination, for an extract that is complete but suspect."""

import math
from collections.abc import Hashable

from martech_core.errors import ConfigError, MartechError
from martech_core.load.sink import InputStream


def guard_size(
    stream: InputStream, destination: str, *, new: int, previous: int | None
) -> bool:
    """Whether to go on and replace `previous` rows with `new`. Raises if suspect.

    False means that both are empty, and there is nothing to do.
    """
    settings = stream.settings
    if new == 0 and previous == 0:
        return False
    if new == 0:
        if settings["allow_empty"]:
            return True
        raise MartechError(
            f"{destination} was not changed: the input has no rows for it. To empty "
            f"it, set `allow_empty`. {_once(stream, 'allow_empty', 'true')}"
        )
    if previous and (loss := (previous - new) / previous) > settings["max_shrink"]:
        needed = math.ceil(loss * 100) / 100
        raise MartechError(
            f"{destination} was not changed: it would shrink from {previous:,} to "
            f"{new:,}, by more than `max_shrink` ({settings['max_shrink']:g}). "
            f"{_once(stream, 'max_shrink', f'{needed:g}')}"
        )
    return True


def _once(stream: InputStream, name: str, value: str) -> str:
    return (
        f"To allow it once, run with {stream.env_prefix}{name.upper()}={value} in the "
        "environment (in a pipe, add `--config ENV`). A value under `streams` "
        "overrides that."
    )


class Claims:
    """Keeps a stream that replaces a destination from wiping another stream's rows."""

    def __init__(self) -> None:
        self._streams: dict[Hashable, InputStream] = {}

    def claim(self, stream: InputStream, key: Hashable, destination: str) -> None:
        other = self._streams.setdefault(key, stream)
        if other is not stream and (stream.whole or other.whole):
            raise ConfigError(
                f"The streams {other.name} and {stream.name} both go to {destination}, "
                "and one would replace the other's rows. Give each its own "
                "destination, or join them before this target."
            )
