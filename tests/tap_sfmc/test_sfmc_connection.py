"""Signing in, settings, `--check`, `--preview`, and what stays out of logs."""

import pytest

from martech_sandbox.sfmc import Column
from tests.tap_sfmc.support import ACCOUNT, completed, names


@pytest.mark.parametrize("needs_legacy_token", [True, False])
def test_a_legacy_package_reads_by_soap_and_rest(tap, sfmc, needs_legacy_token):
    sfmc.switches.v1_needs_legacy_token = needs_legacy_token
    sfmc.add("campaigns", [{}])
    tap.numbers("People", 2)

    run = tap.run("campaigns", "de_people", auth_type="V1", account_ids=[100])

    assert completed(run) == {"campaigns": 1, "de_people": 2}
    assert {row[ACCOUNT] for row in run.records()} == {100}


def test_discovery_goes_on_without_what_the_package_may_not_see(tap, sfmc):
    sfmc.scopes = {"tracking_events_read"}

    assert "click_events" in names(tap.discover(auth_type="v1"))


def test_a_refused_secret_is_tried_once_and_expiry_is_mentioned(tap, sfmc):
    run = tap.run(client_secret="an-old-secret", code=1)

    assert "`client_secret`" in run.last_words
    assert "180 days" in run.last_words
    assert sfmc.calls.count() == 1


def test_a_missing_scope_is_named_by_a_run_and_by_check(tap, sfmc):
    sfmc.scopes -= {"journeys_read", "data_extensions_write"}
    tap.numbers("People", 1)
    streams = ("journeys", "de_people", "campaigns")

    run = tap.run(*streams, code=1)
    check = tap.run(*streams, args=["--check"], code=1)

    assert completed(run) == {"campaigns": 0}
    for said in (run.last_words, check.stdout.decode()):
        assert "journeys_read" in said
        assert "data_extensions_write" in said


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"account_ids": ["Europe"]}, "`account_ids` must be"),
        ({"account_ids": [100, 200], "auth_type": "v1"}, "legacy"),
        ({"data_extensions": [{"name": "a", "fetch_day": 1}]}, "mean `fetch_days`"),
        ({"data_extensions": [{"shared": True}]}, "a `name` or a `key`"),
        ({"data_extensions": [{"key": "a", "from_date": "2026-01-01"}]}, "needs `incr"),
        (
            {"custom_streams": [{"name": "Sends", "object": "Send", "keys": "ID"}]},
            "taken",
        ),
    ],
)
def test_a_mistake_in_the_settings_is_named(tap, settings, said):
    assert said in tap.run("lists", code=1, **settings).last_words


def test_check_and_preview_are_cheap_and_move_no_state(tap, sfmc):
    sfmc.populate(30)
    sfmc.generate.de("Big", 3000, columns=3)

    check = tap.run("*", args=["--check"])
    assert sfmc.calls.count("*:continue") == 0
    preview = tap.run("de_big", "click_events", "contacts", args=["--preview"])

    assert b"FIX" not in check.stdout
    assert b"'Customers': 8 columns, key SubscriberKey, read whole" in check.stdout
    assert preview.stdout.count(b": first rows") == 3
    assert b"STATE" not in preview.stdout
    assert preview.stdout.count(b"C00000") == 20
    assert sfmc.calls.count() < 15


def test_no_secret_or_customer_value_reaches_the_log(tap, sfmc, cli):
    planted = "planted-value"
    columns = [Column("Key", "Text", 50, key=True), Column("Count")]
    table = sfmc.add_de("People", columns, [{"Key": planted, "Count": planted}] * 2)
    # Text where a number is declared, as if the column had been changed.
    table.fields()[0]["FieldType"] = "Number"
    sfmc.add("ClickEvent", [{"SubscriberKey": planted, "EventDate": tap.ago(days=1)}])
    for kind in ("cut", "token_expired", "throttle"):
        sfmc.faults.add(kind, "Retrieve:ClickEvent")
    config = tap.config("de_people", "click_events")
    debug = {"TAP_SFMC_LOGLEVEL": "debug", "MARTECH_SHOW_ERRORS": ""}

    run = cli.run("tap-sfmc", config, env=debug, code=1)

    assert "Count holds a value that cannot be read as integer" in run.last_words
    assert len(run.records("click_events")) == 1
    for secret in (planted, sfmc.client_secret, *sfmc.tokens):
        assert secret not in run.stderr
