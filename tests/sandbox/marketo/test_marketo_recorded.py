"""Our answers, held against recordings and Adobe's own samples."""

import csv
import json
import re

import pytest

from tests.support.needs import sample


def recorded(name):
    text = sample(f"marketo/{name}").read_text()
    answer = json.loads(
        text.strip().splitlines()[-1] if name.endswith(".http") else text
    )
    return answer.get("responses", [answer])[-1]


def shape(value):
    """Keys, types and the spelling of times; a list goes by its first item."""
    if isinstance(value, dict):
        return {key: shape(item) for key, item in value.items()}
    if isinstance(value, list):
        return [shape(item) for item in value[:1]]
    if isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\dT", value):
        return re.sub(r"\d", "0", value)
    return type(value)


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("ampersand/not-found.json", "v1/nothing"),
        ("ampersand/zero-records.json", "asset/v1/forms"),
        ("ampersand/channels.json", "asset/v1/channels"),
        ("ampersand/campaigns.json", "v1/campaigns"),
        ("embulk/program_response.json", "asset/v1/programs"),
        ("embulk/lists_response.json", "v1/lists"),
        ("embulk/lead_describe.json", "v1/leads/describe"),
        ("node-marketo/activity-types.http", "v1/activities/types"),
    ],
)
def test_answers_have_the_recorded_shape(api, marketo, name, path):
    for kind in ["channels", "smartCampaigns", "programs", "staticLists"]:
        marketo.assets.add(kind, "One")
    ours, theirs = api.send("GET", f"rest/{path}.json").json(), recorded(name)
    assert shape(ours) == shape(theirs)
    assert [ours.get(k) for k in ("errors", "warnings")] == [
        theirs.get(k) for k in ("errors", "warnings")
    ]


def test_changes_and_deletions_have_the_documented_shape(api, marketo):
    lead = marketo.leads.add(firstName="Ada", at="2026-01-01T00:00:00Z")
    marketo.leads.edit(lead, firstName="Ida")
    marketo.leads.delete(lead)
    changes = api.get(
        "activities/leadchanges", fields="firstName", nextPageToken=api.since()
    )
    assert shape(changes) == shape(recorded("adobe-docs/lead_changes.json"))
    deletions = api.get("activities/deletedleads", nextPageToken=api.since())
    assert shape(deletions) == shape(recorded("adobe-docs/deleted_leads.json"))


def test_jobs_have_the_recorded_shape(api, marketo):
    marketo.exports.occupy(2)
    job = api.job("activities")
    for step, call in [
        ("create", "status"),
        ("enqueue", "enqueue"),
        ("cancel", "cancel"),
    ]:
        ours = api.step(job, call)
        theirs = recorded(f"node-marketo/bulk-activities-{step}-72.http")
        assert shape(ours) == shape(theirs)
        assert ours["result"][0]["status"] == theirs["result"][0]["status"]


def test_adobes_custom_object_file_is_reproduced_to_the_byte(api, marketo):
    expected = sample("marketo/adobe-docs/custom_object_export.csv").read_bytes()
    header, *cars = csv.reader(expected.decode().splitlines())
    fields = dict.fromkeys(header[1:], "string")
    marketo.objects.define("car_c", fields, dedupe=["vIN"], link="leadID")
    for lead, *values in cars:
        owner = marketo.leads.add(id=int(lead))
        marketo.objects.add(
            "car_c", leadID=owner, **dict(zip(fields, values, strict=True))
        )
    owners = {"staticListId": marketo.lists.add("Owners", marketo.leads)}
    job = api.start("customobjects/car_c", fields=header, filter=owners)
    ours = api.step(job, "status")
    theirs = recorded("adobe-docs/custom_object_export_status.json")
    assert api.file(job).content == expected
    assert shape(ours) == shape(theirs)
    assert ours["result"][0]["fileChecksum"] == theirs["result"][0]["fileChecksum"]


def test_activity_and_member_columns_are_the_recorded_ones(api):
    header = sample("marketo/embulk/activity_extract1.csv").read_text().splitlines()[0]
    assert (
        api.export("activities") == api.export("activities", fields=[]) == f"{header}\n"
    )
    [ours] = api.get("programs/members/describe")["result"]
    theirs = recorded("embulk/program_members_describe.json")
    assert shape(ours) == shape(theirs)
    types = [{(f["name"], f["dataType"]) for f in d["fields"]} for d in (ours, theirs)]
    assert types[0] ^ types[1] == {("programMemberCustomFieldTest", "string")}
