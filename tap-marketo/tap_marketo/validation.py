"""Mistakes in settings that their schema cannot show."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from martech_core.errors import ConfigError
from martech_core.names import did_you_mean

_PAIRS = [
    ("program_tag_type", "program_tag_value"),
    ("program_filter_type", "program_filter_values"),
]
_MOST_LOOKED_UP = 10**8


def require_coherent(config: Mapping[str, Any]) -> None:
    for one, other in _PAIRS:
        if (one in config) != (other in config):
            raise ConfigError(f"`{one}` and `{other}` go together. Set both.")
    earliest = config.get("program_earliest_updated_at", "")
    if earliest >= config.get("program_latest_updated_at", "~"):
        raise ConfigError(
            "`program_earliest_updated_at` must be before `program_latest_updated_at`."
        )
    if "program_report_duration_days" in config and not (
        earliest or "start_date" in config
    ):
        raise ConfigError(
            "`program_report_duration_days` counts from `program_earliest_updated_at` "
            "or `start_date`. Set one."
        )
    for entry in config.get("lookups", ()):
        given = entry.keys() - {"stream", "field"}
        is_run = given == {"first", "last"}
        if given != {"values"} and not (
            is_run and 0 <= entry["last"] - entry["first"] < _MOST_LOOKED_UP
        ):
            raise ConfigError(
                f"`lookups`: give {entry['stream']} either `values`, or a `first` and "
                f"a `last` that is up to {_MOST_LOOKED_UP:,} greater."
            )


def require_streams(
    config: Mapping[str, Any],
    setting: str,
    known: Collection[str],
    judged: Callable[[str], bool],
) -> None:
    """A misspelt stream would be read in full, where the user meant to narrow it."""
    for entry in config.get(setting, ()):
        if judged(name := entry["stream"].lower()) and name not in known:
            raise ConfigError(
                f"`{setting}` cannot apply to `{name}`.{did_you_mean(name, known)}"
            )
