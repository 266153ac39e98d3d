"""The connection settings, which the tap and the target share."""

from martech_core.settings import Schema, setting

REQUIRED = ("auth_uri", "client_id", "client_secret")


def connection_settings() -> dict[str, Schema]:
    return {
        "auth_uri": setting(
            "string", "The package's Authentication Base URI, or the bare subdomain."
        ),
        "client_id": setting("string", "The installed package's client id."),
        "client_secret": setting("string", "The package's client secret.", secret=True),
        "auth_type": setting(
            "string",
            "`v2` for an enhanced package, `v1` for a legacy one.",
            enum=["v2", "v1"],
            default="v2",
        ),
        "soap_uri": setting("string", "The SOAP Base URI. Unset, it is looked up."),
        "rest_uri": setting("string", "The REST Base URI. Unset, it is looked up."),
        "server_utc_offset_hours": setting(
            "number",
            "The tenant's server time. It is -6 all year, or -7 on stack 4.",
            default=-6,
            minimum=-14,
            maximum=14,
        ),
    }
