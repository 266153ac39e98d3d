"""The JSON files named on the command line: config, catalog and state."""

import json
from pathlib import Path
from typing import Any

from martech_core.errors import ConfigError


def read_json(path: str, what: str) -> dict[str, Any]:
    return _parse(_read(path, what), f"The {what} file {path}")


def read_state(path: str) -> dict[str, Any]:
    """A state file, or all that a target printed, of which the last line counts."""
    text, name = _read(path, "state"), f"The state file {path}"
    lines = [line for line in text.split("\n") if line.strip()]
    if not lines:
        return {}
    one_per_line = all(line.startswith("{") for line in lines)
    state = _parse(lines[-1] if one_per_line else text, name)
    # As `meltano state get` prints it, or as the tap wrote it.
    wrapper = "value" if state.get("type") == "STATE" else "singer_state"
    inner = state.get(wrapper, state)
    if not isinstance(inner, dict):
        raise ConfigError(f"{name} must hold a JSON object.")
    return inner


def _read(path: str, what: str) -> str:
    try:
        data = Path(path).read_bytes()
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise ConfigError(f"The {what} file {path} is not UTF-8.") from None
    except OSError as error:
        raise ConfigError(
            f"Cannot read the {what} file {path}: {error.strerror}."
        ) from None


def _parse(text: str, name: str) -> dict[str, Any]:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        result = dict(pairs)
        if len(result) < len(pairs):
            for key, value in pairs:
                if result[key] != value:
                    raise ConfigError(f"{name} gives `{key}` twice. Keep one.")
        return result

    try:
        document = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{name} is not valid JSON: {error.msg} at line {error.lineno}, column "
            f"{error.colno}. JSON allows no comments, single quotes or final commas."
        ) from None
    except (RecursionError, ValueError):
        raise ConfigError(
            f"{name} is nested too deeply, or has a vast number."
        ) from None
    if not isinstance(document, dict):
        raise ConfigError(f"{name} must hold a JSON object.")
    return document
