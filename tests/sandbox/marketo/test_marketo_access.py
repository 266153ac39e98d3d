import time
from contextlib import closing
from http.client import HTTPConnection

import pytest
import requests


def test_the_same_token_is_given_until_it_expires(api, marketo):
    first = api.log_in()
    marketo.clock.advance(seconds=3000)
    again = api.identity().json()
    assert again["access_token"] == first
    assert 500 < again["expires_in"] < 600
    marketo.clock.advance(seconds=600)
    assert [api.code(api.get("lists")) for _ in range(2)] == ["602", "601"]
    assert api.log_in() != first
    assert api.get("lists")["success"]


def test_bad_credentials_are_http_401(api, marketo):
    answer = api.identity(client_secret="wrong")
    assert (answer.status_code, answer.json()["error"]) == (401, "unauthorized")
    marketo.switches.bad_credentials_error = "invalid_client"
    assert api.identity(client_id="wrong").json()["error"] == "invalid_client"


@pytest.mark.parametrize("lenient", [False, True])
def test_credentials_go_in_the_query_and_the_token_in_a_header(api, marketo, lenient):
    marketo.switches.credentials_in_body = marketo.switches.token_in_query = lenient
    token = api.log_in()
    del api.session.headers["Authorization"]
    assert api.code(api.get("lists", access_token=token)) == (
        None if lenient else "603"
    )
    form = {
        "grant_type": "client_credentials",
        "client_id": marketo.client_id,
        "client_secret": marketo.client_secret,
    }
    assert api.send("POST", "identity/oauth/token", data=form).ok == lenient


def test_the_rate_limit_is_shared_and_passes_with_its_window(api, marketo):
    marketo.limits.others_calls_per_window = 98
    assert [api.code(api.get("lists")) for _ in range(3)] == [None, None, "606"]
    api.wait(seconds=20)
    assert api.get("stats/errors")["result"][0]["errors"] == [
        {"errorCode": "606", "count": 1}
    ]


def test_too_many_calls_at_once_are_refused(api, marketo):
    marketo.limits.others_concurrent_calls = 9
    assert api.get("lists")["success"]
    marketo.faults.add("stall", "campaigns", processed=False)
    with closing(HTTPConnection(marketo.url.removeprefix("http://"))) as stalled:
        stalled.request("GET", "/rest/v1/campaigns.json")
        while not marketo.calls.in_flight:
            time.sleep(0.01)
        assert api.code(api.get("lists")) == "615"


@pytest.mark.parametrize(("daylight", "hours"), [(True, 17), (False, 18)])
def test_daily_calls_return_at_midnight_central(api, marketo, daylight, hours):
    marketo.switches.reset_follows_daylight_saving = daylight
    marketo.meter.spend(calls=49_999)
    assert api.get("stats/usage")["result"][0]["total"] == 50_000
    api.wait(hours=hours - 0.1)
    assert api.code(api.get("lists")) == "607"
    api.wait(hours=0.1)
    week = api.get("stats/usage/last7days")["result"]
    assert [day["total"] for day in week] == [1, 50_000, 0, 0, 0, 0, 0]


@pytest.mark.parametrize("counted", [True, False])
def test_bulk_calls_may_count_as_daily_calls(api, marketo, counted):
    marketo.switches.bulk_calls_counted = counted
    api.create()
    assert marketo.meter.today.calls.total() == counted


def test_a_long_query_must_travel_as_a_form(api, marketo):
    marketo.leads.add(email="a@example.com")
    emails = ["A@example.com", *(f"{n:030}@example.com" for n in range(299))]
    form = {"filterType": "email", "filterValues": ",".join(emails)}
    path = "rest/v1/leads.json"
    assert api.send("GET", path, params=form).status_code == 414
    assert api.code(api.send("POST", path, data=form).json()) == "605"
    assert len(api.send("POST", f"{path}?_method=GET", data=form).json()["result"]) == 1
    assert api.send("POST", f"{path}?_method=GET", data="x" * 2**21).status_code == 413


def test_malformed_calls_are_refused_inside_http_200(api):
    create = "bulk/v1/leads/export/create.json"
    answers = [
        api.send(
            "POST", create, data="{", headers={"Content-Type": "application/json"}
        ),
        api.send("GET", "rest//v1/lists.json"),
        api.send("POST", create, data="{}"),
    ]
    assert {answer.status_code for answer in answers} == {200}
    assert [api.code(answer.json()) for answer in answers] == ["609", "610", "612"]


def test_permissions_and_features_can_be_missing(api, marketo):
    marketo.denied.add("Read-Only Activity")
    marketo.features_off |= {"custom_objects", "crm_objects", "named_accounts"}
    expected = {
        "activities/types": "603",
        "customobjects": "1026",
        "opportunities/roles/describe": "1018",
        "namedaccounts/describe": "703",
        "leads/describe": None,
    }
    assert {path: api.code(api.get(path)) for path in expected} == expected


def test_only_rest_answers_are_compressed(api, marketo):
    marketo.generate_leads(500, start="2026-06-02T00:00:00Z")
    described = api.send("GET", "rest/v1/leads/describe.json")
    assert described.headers["Content-Encoding"] == "gzip"
    assert "Content-Encoding" not in api.file(api.start()).headers


def test_faults_of_the_envelope_and_token(api, marketo):
    marketo.faults.add("error", "lists", code=608, message="Later")
    assert api.get("lists")["errors"] == [{"code": "608", "message": "Later"}]
    marketo.faults.add("broken_json")
    with pytest.raises(requests.JSONDecodeError):
        api.get("lists")
    marketo.faults.add("expired_token")
    assert api.code(api.get("lists")) == "602"
    marketo.faults.add("dying_token", "token")
    dying = api.identity().json()
    assert dying["expires_in"] == 0
    api.session.headers["Authorization"] = f"Bearer {dying['access_token']}"
    assert api.code(api.get("lists")) == "602"
