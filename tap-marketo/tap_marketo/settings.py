"""The tap's settings."""

from typing import get_args

from martech_core.extract.settings import tap_settings
from martech_core.settings import Schema, group, setting
from tap_marketo.api.criteria import COMPARISONS
from tap_marketo.api.limits import Limits
from tap_marketo.api.values import Kind


def _list_of(kind: str, description: str) -> Schema:
    return setting("array", description, items={"type": kind}, minItems=1)


def _limit(
    name: str, kind: str, description: str, **bounds: float
) -> dict[str, Schema]:
    least = {"minimum": 1} if kind == "integer" else {"exclusiveMinimum": 0}
    default = getattr(Limits, name)
    return {name: setting(kind, description, default=default, **least, **bounds)}


def _days(description: str) -> Schema:
    return setting("number", description, exclusiveMinimum=0, maximum=36_500)


_CONNECTION = {
    "endpoint": setting(
        "string", "The REST endpoint in Admin > Web Services, or the bare Munchkin id."
    ),
    "client_id": setting("string", "The custom service's id, in Admin > LaunchPoint."),
    "client_secret": setting("string", "The custom service's secret.", secret=True),
    "partner_id": setting("string", "A LaunchPoint partner's API key.", secret=True),
    "user_agent": setting(
        "string", "Replaces the User-Agent header, in ASCII.", pattern="^[ -~]+$"
    ),
}
_LIMITS = {
    **_limit(
        "max_daily_calls",
        "integer",
        "Stop when the instance, with all its integrations, has made this many calls "
        "today.",
    ),
    **_limit(
        "max_daily_export_mb",
        "number",
        "Start no export once this API user has exported this much today.",
    ),
    **_limit(
        "max_calls_per_20_seconds",
        "integer",
        "Our share of the instance's rate limit, which is 100.",
    ),
    **_limit(
        "rate_limit_wait_seconds", "number", "Wait after a rate error.", maximum=900
    ),
    **_limit(
        "max_queued_exports",
        "integer",
        "Our share of the instance's export queue, which holds 10.",
        maximum=10,
    ),
    **_limit(
        "poll_interval_seconds",
        "number",
        "Time between looks at an export. The first looks come sooner, and later ones "
        "are at least half a second apart.",
        maximum=3600,
    ),
    **_limit(
        "job_timeout_seconds",
        "number",
        "An export that is processed for this long is cancelled and split. One may "
        "wait three times as long in the queue.",
    ),
    **_limit(
        "max_export_days", "integer", "The longest window of an export.", maximum=31
    ),
    **_limit("page_size", "integer", "Rows in a page of leads or lists.", maximum=300),
    **_limit("asset_page_size", "integer", "Rows in a page of assets.", maximum=200),
}
_LEADS = {
    "fetch_days": _days(
        "The most days by which one run advances leads, activities, changes or "
        "a custom object."
    ),
    "included_fields": _list_of(
        "string", "The lead fields to read, in `leads` and in memberships. Unset, all."
    ),
    "text_fields": _list_of(
        "string", "Names or globs of fields to read as text, whatever their type."
    ),
    "lead_cursor": setting(
        "string",
        "How `leads` finds what is new. `updatedAt` falls back by itself to `changes`, "
        "which reads the change log and fetches by id. `createdAt` ignores edits.",
        enum=["updatedAt", "changes", "createdAt"],
        default="updatedAt",
    ),
    "emit_deletes": setting(
        "boolean",
        "Add to `leads` a record with `_sdc_deleted_at` for each lead that was deleted "
        "or merged away.",
        default=False,
    ),
    "activity_types": _list_of(
        "string", "Ids or names of the activity types to read. Unset, all."
    ),
    "activity_lead_ids": _list_of(
        "integer", "Read the activities, changes and merges of these leads only."
    ),
    "list_ids": _list_of("integer", "The lists of `list_leads`. Unset, all."),
    "smart_list_ids": _list_of(
        "integer", "The smart lists of `smart_list_leads`. Unset, all."
    ),
    "program_ids": _list_of(
        "integer",
        "The programs of `program_leads`, `program_members` and `program_tokens`. "
        "Unset, all.",
    ),
}
_PROGRAMS = {
    "program_tag_type": setting("string", "Read only the `programs` with this tag."),
    "program_tag_value": setting("string", "The value of `program_tag_type`."),
    "program_filter_type": setting(
        "string",
        "Read only the `programs` that have one of `program_filter_values` here.",
        enum=["id", "programId", "folderId", "workspace"],
    ),
    "program_filter_values": _list_of("string", "The values of `program_filter_type`."),
    "program_earliest_updated_at": setting(
        "string", "Replaces `start_date` for `programs`.", format="date-time"
    ),
    "program_latest_updated_at": setting(
        "string", "Replaces `end_date` for `programs`.", format="date-time"
    ),
    "program_report_duration_days": _days(
        "The most days by which one run advances `programs`."
    ),
}
_STREAM = setting("string", "The stream's name.")
_LOOKUP = {
    "stream": _STREAM,
    "field": setting("string", "A searchable field, such as `id` or `email`."),
    "values": _list_of("string", "The values to look up."),
    "first": setting("integer", "Instead of `values`, the first of a run of numbers."),
    "last": setting("integer", "The last of that run."),
}
_CRITERION = {
    "stream": _STREAM,
    "field": setting("string", "The field to compare."),
    "comparison": setting("string", "How.", enum=list(COMPARISONS), default="EQ"),
    "value": {"type": ["string", "number", "boolean"], "description": "With what."},
}
_CUSTOM_STREAM = {
    "name": setting(
        "string",
        "Lower-case letters, digits and `_`.",
        pattern="^[a-z][a-z0-9_]{0,62}$",
    ),
    "path": setting("string", "Such as `/rest/asset/v1/snippets.json`."),
    "keys": _list_of("string", "The fields that identify a row."),
    "paging": setting(
        "string",
        "Unset, `offset` for assets and `token` for the rest.",
        enum=["token", "offset", "activity", "none"],
    ),
    "params": setting("object", "Query parameters.", default={}),
    "fields": setting(
        "object",
        "Each field's type. Unset, they are taken from the first rows.",
        additionalProperties={"type": "string", "enum": list(get_args(Kind))},
    ),
}
_QUERIES = {
    "lookups": setting(
        "array",
        "Read `leads` or an object by a field's values, instead of in full: a list of "
        "`{stream, field, values}` or `{stream, field, first, last}`.",
        items=group(_LOOKUP, "stream", "field"),
    ),
    "criteria": setting(
        "array",
        "Keep the rows of `programs` or an object that meet all of these: a list of "
        "`{stream, field, comparison, value}`. Comparisons are EQ, NE, LT, LE, GT, GE.",
        items=group(_CRITERION, "stream", "field", "value"),
    ),
    "custom_streams": setting(
        "array",
        "Other read endpoints: a list of `{name, path, keys, paging, params, fields}`.",
        items=group(_CUSTOM_STREAM, "name", "path", "keys"),
    ),
}

SETTINGS = group(
    {**_CONNECTION, **tap_settings(), **_LEADS, **_PROGRAMS, **_QUERIES, **_LIMITS},
    "endpoint",
    "client_id",
    "client_secret",
)
