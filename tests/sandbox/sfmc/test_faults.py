import socket
import time
from urllib.parse import urlsplit

import pytest
import requests

from tests.sandbox.sfmc.client import PEOPLE

ROWS = [{"id": name} for name in "abc"]


@pytest.fixture
def people(sfmc):
    return sfmc.add_de("people", PEOPLE)


def stored(de):
    return "".join(row["id"] for row in de.rows())


@pytest.mark.parametrize(
    ("kind", "options", "message", "code"),
    [
        ("throttle", {}, "Rate Limited", "17"),
        ("soap_fault", {"code": 2}, "Unplanned Outage", "2"),
        ("token_expired", {}, "Token Expired", None),
        ("token_revoked", {}, "Login Failed", None),
        ("login_failed", {}, "Login Failed", None),
    ],
)
def test_a_soap_fault_writes_nothing(
    sfmc, people, client, kind, options, message, code
):
    sfmc.faults.add(kind, "Update:DataExtensionObject", **options)
    answer = client.upsert(*ROWS)
    assert (answer.fault, answer.text("Code"), stored(people)) == (message, code, "")
    client.log_in()
    assert client.upsert(*ROWS).status == "OK"


@pytest.mark.parametrize(
    ("wait", "code", "header"), [(5, 50100, "5"), (None, 50200, None)]
)
def test_rest_is_throttled_with_429(sfmc, client, wait, code, header):
    sfmc.faults.add("throttle", "GET /hub/v1/campaigns", retry_after=wait)
    answer = client.rest("/hub/v1/campaigns/")
    assert (answer.status_code, answer.json()["errorcode"]) == (429, code)
    assert answer.headers.get("Retry-After") == header


@pytest.mark.parametrize(
    ("kind", "options", "statuses", "codes", "written"),
    [
        ("deadlock", {"rows": [1]}, ["OK", "Error", "OK"], ["2"], "ac"),
        ("row_error", {"code": 70000}, ["Error", "OK", "OK"], ["70000"], "bc"),
        ("batch_timeout", {"written": 1}, ["OK", "OK", "Error"], ["71000"], "a"),
        ("short_results", {"results": 2}, ["OK", "OK"], [], "abc"),
        ("short_results", {"written": 1}, ["OK"], [], "a"),
        ("error_status", {}, [], [], ""),
    ],
)
def test_a_write_can_go_partly_wrong(
    sfmc, people, client, kind, options, statuses, codes, written
):
    sfmc.faults.add(kind, **options)
    answer = client.upsert(*ROWS)
    assert (answer.all("StatusCode"), answer.all("ErrorCode")) == (statuses, codes)
    assert stored(people) == written


def test_a_write_can_end_half_done_with_no_answer(sfmc, people, client):
    sfmc.faults.add("partial_write", written=2)
    with pytest.raises(requests.ConnectionError):
        client.upsert(*ROWS)
    assert stored(people) == "ab"


def test_large_writes_can_stall(sfmc, people, client):
    sfmc.switches.stall_writes_above = 2
    with pytest.raises(requests.Timeout):
        client.upsert(*ROWS, timeout=0.2)
    assert client.upsert(*ROWS[1:]).status == "OK"
    assert stored(people) == "bc"


def test_large_retrieves_can_time_out_in_three_ways(sfmc, people, client):
    people.put(ROWS)
    sfmc.switches.time_out_retrieves_above = 2
    assert "Timeout Expired" in client.read("people", "id").status
    sfmc.switches.retrieve_timeout = "gateway"
    assert client.read("people", "id").response.status_code == 504
    sfmc.switches.retrieve_timeout = "stall"
    with pytest.raises(requests.Timeout):
        client.read("people", "id", timeout=0.2)


def test_a_lost_page_is_not_sent_again(sfmc, people, client):
    people.put(ROWS)
    sfmc.faults.add("drop", "*:continue")
    first = client.read("people", "id", size=1)
    with pytest.raises(requests.ConnectionError):
        client.more(first, 1)
    assert client.more(first, 1).rows == [{"id": "c"}]


def test_a_cursor_can_be_lost(sfmc, people, client):
    people.put(ROWS)
    sfmc.faults.add("cursor_expired", "*:continue")
    assert "does not exist" in client.more(client.read("people", "id", size=1)).status


def test_an_object_can_hold_an_unknown_element(sfmc, people, client):
    sfmc.faults.add("extra_element")
    answer = client.retrieve("DataExtension", "Name")
    assert (answer.text("IsPlatformObject"), answer.text("Name")) == ("false", "people")


def test_data_can_change_just_before_a_call(sfmc, people, client):
    sfmc.faults.add("meanwhile", after=1, action=lambda: people.put(ROWS))
    assert [len(client.read("people", "id").rows) for _ in range(2)] == [0, 3]


def test_calls_above_the_concurrency_limit_are_throttled(sfmc, client):
    sfmc.switches.max_concurrent_calls = 1
    assert client.retrieve("Send", "ID").status == "OK"
    stall = sfmc.faults.add("stall", "GET /hub/v1/campaigns")
    address = urlsplit(sfmc.url)
    with socket.create_connection((address.hostname, address.port)) as slow:
        slow.sendall(b"GET /hub/v1/campaigns HTTP/1.1\r\nHost: sandbox\r\n\r\n")
        while not stall.fired:
            time.sleep(0.01)
        assert client.retrieve("Send", "ID").fault == "Rate Limited"
    assert sfmc.throttled == 1
