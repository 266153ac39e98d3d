"""Settings that both taps take."""

from martech_core.settings import Schema, http_settings, setting


def tap_settings() -> dict[str, Schema]:
    globs = {"items": {"type": "string"}}
    return {
        "start_date": setting(
            "string",
            "Read nothing from before this. Without a zone it is in UTC.",
            format="date-time",
        ),
        "end_date": setting(
            "string", "Read up to, but not including, this.", format="date-time"
        ),
        "lookback_hours": setting(
            "number",
            "How late a row may arrive. Each moment is read once more after this long. "
            "Unset, it is 24, and 96 for SFMC's bounces.",
            minimum=0,
            maximum=24 * 366,
        ),
        "streams": setting(
            "array",
            "Names or globs of the streams to extract. With a catalog, it narrows the "
            "catalog's selection.",
            **globs,
        ),
        "full_table_streams": setting(
            "array", "Names or globs of incremental streams to reload in full.", **globs
        ),
        "column_case": setting(
            "string",
            "`snake` gives distinct, warehouse-safe field names.",
            enum=["original", "snake"],
            default="original",
        ),
        "emit_activate_version_messages": setting(
            "boolean",
            "End each complete extract with ACTIVATE_VERSION, so that a warehouse can "
            "drop the rows that are gone.",
            default=False,
        ),
        **http_settings(),
    }
