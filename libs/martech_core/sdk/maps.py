"""The SDK's stream maps and flattening, a page at a time."""

import copy
import threading
from collections.abc import Sequence
from typing import Any

from singer_sdk.exceptions import MapExpressionError
from singer_sdk.mapper import (
    PluginMapper,
    RemoveRecordTransform,
    SameRecordTransform,
    StreamMap,
)

from martech_core.errors import ConfigError
from martech_core.marks import DELETED_AT

Record = dict[str, Any]

# The SDK's evaluator keeps the current record on itself.
_evaluating = threading.Lock()


def maps_for(
    mapper: PluginMapper, name: str, schema: dict[str, Any], keys: Sequence[str]
) -> list[StreamMap]:
    """One map for each stream that `name` becomes."""
    mapper.stream_maps.pop(name, None)
    mapper.register_raw_stream_schema(name, copy.deepcopy(schema), keys)
    maps = mapper.stream_maps[name]
    kept = [one for one in maps if not isinstance(one, RemoveRecordTransform)]
    if deleted_at := schema["properties"].get(DELETED_AT):
        for stream_map in kept:
            stream_map.transformed_schema["properties"].setdefault(
                DELETED_AT, deleted_at
            )
    return kept


def changes_records(stream_map: StreamMap) -> bool:
    same = isinstance(stream_map, SameRecordTransform)
    return not same or stream_map.flattening_enabled


def apply_map(stream_map: StreamMap, records: list[Record]) -> list[Record | None]:
    """Each record's image, or None where it is filtered out."""
    with _evaluating:
        try:
            images = list(map(stream_map.transform, records))
        except MapExpressionError:
            raise
        except Exception as error:  # noqa: BLE001 - the user's expression can raise anything
            raise ConfigError(
                f"An expression in `stream_maps` for {stream_map.stream_alias} raised "
                f"{type(error).__name__}. Does it allow for null values?"
            ) from None
    # A map that keeps only some fields would turn a delete into an upsert.
    for record, image in zip(records, images, strict=True):
        if image is not None and DELETED_AT in record:
            image.setdefault(DELETED_AT, record[DELETED_AT])
    return images
