"""Declares settings as JSON Schema, and holds those that every plugin has."""

from collections.abc import Mapping
from typing import Any

Schema = dict[str, Any]


def setting(kind: str, description: str, **keywords: Any) -> Schema:
    """`kind` is a JSON type. Beside JSON Schema's keywords there are three:

    `secret` masks the value in logs, `verbatim` keeps its outer spaces, and
    `format="date-time"` turns any ISO 8601 date or time into RFC 3339 in UTC.
    """
    if keywords.get("secret"):
        keywords["writeOnly"] = True
    return {"type": kind, "description": description, **keywords}


def group(properties: Mapping[str, Schema], *required: str) -> Schema:
    """An object of named settings."""
    schema = {"type": "object", "properties": dict(properties)}
    return {**schema, "required": list(required)} if required else schema


def http_settings(timeout_seconds: int = 330) -> dict[str, Schema]:
    return {
        "max_concurrency": setting(
            "integer",
            "Most requests in flight. Fewer are used while the service throttles.",
            default=4,
            minimum=1,
            maximum=32,
        ),
        "request_timeout_seconds": setting(
            "number",
            "How long the service may stay silent in a request.",
            default=timeout_seconds,
            exclusiveMinimum=0,
        ),
        **retry_settings(),
    }


def retry_settings() -> dict[str, Schema]:
    return {
        "max_retries": setting(
            "integer", "Retries of a request that failed.", default=7, minimum=0
        ),
        "retry_initial_seconds": setting(
            "number",
            "Wait before the first retry. It doubles with each one.",
            default=1,
            minimum=0,
        ),
        "retry_max_seconds": setting(
            "number", "Longest wait between retries.", default=120, minimum=0
        ),
    }
