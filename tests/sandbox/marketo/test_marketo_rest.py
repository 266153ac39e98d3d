import json

import pytest


def ids(answer):
    return [row["id"] for row in answer.get("result", [])]


@pytest.mark.parametrize(
    ("path", "params", "code"),
    [
        ("leads", {"filterType": "id"}, "1002"),
        ("leads", {"filterType": "id", "filterValues": ""}, "701"),
        ("leads", {"filterType": "id", "filterValues": ",".join("1" * 301)}, "1003"),
        ("leads", {"filterType": "unsubscribed", "filterValues": "true"}, "1011"),
        ("leads", {"filterType": "id", "filterValues": 1, "fields": "fax"}, "1006"),
        ("lists", {"batchSize": 301}, "1003"),
        ("lists", {"nextPageToken": "nonsense"}, "1001"),
        ("lists/9/leads", {}, "1013"),
        ("leads/9/listMembership", {}, "1004"),
        ("activities", {}, "1002"),
        ("activities", {"activityTypeIds": [1, 2, 3, *range(6, 14)]}, "1003"),
        ("activities", {"activityTypeIds": 1, "leadIds": list(range(31))}, "1003"),
        ("activities/leadchanges", {}, "1002"),
        ("opportunities", {}, "1002"),
        ("opportunities", {"filterType": "name", "filterValues": "x"}, "1011"),
        (
            "opportunities/roles",
            {"filterType": "dedupeFields", "filterValues": 1},
            "1002",
        ),
        ("customobjects/none_c/describe", {}, "1013"),
    ],
)
def test_bad_parameters_are_refused(api, path, params, code):
    if path.startswith("activities"):
        params = {**params, "nextPageToken": api.since()}
    assert api.code(api.get(path, **params)) == code


def test_large_matches_are_refused(api, marketo):
    leads = [marketo.leads.add(title="Buyer") for _ in range(2)]
    program, static = marketo.programs.add("P", leads), marketo.lists.add("L", leads)
    calls = {
        "leads": {"filterType": "title", "filterValues": "buyer"},
        f"programs/{program}/members": {
            "filterType": "reachedSuccess",
            "filterValues": "false",
        },
        "activities": {
            "activityTypeIds": 12,
            "listId": static,
            "nextPageToken": api.since(),
        },
    }
    assert [len(api.get(p, **q)["result"]) for p, q in calls.items()] == [2, 2, 2]
    limits = marketo.limits
    limits.leads_per_filter = limits.members_per_query = 1
    limits.leads_per_activity_list = 1
    assert [api.code(api.get(p, **q)) for p, q in calls.items()] == ["1003"] * 3


def test_lead_pages_end_where_the_token_does(api, marketo):
    path = f"lists/{marketo.lists.add('All', marketo.generate_leads(301))}/leads"
    first = api.get(path)
    assert (len(first["result"]), "moreResult" in first) == (300, False)
    last = api.get(path, nextPageToken=first["nextPageToken"])
    assert (ids(last), "nextPageToken" in last) == ([301], False)
    marketo.switches.empty_last_page = marketo.switches.empty_result_omitted = True
    last = api.get(path, nextPageToken=first["nextPageToken"])
    assert api.get(path, nextPageToken=last["nextPageToken"]).keys() == {
        "requestId",
        "success",
    }


def test_nulls_and_field_names_may_be_missing(api, marketo):
    marketo.leads.add_field("Old", rest=False)
    marketo.leads.add()
    old = api.get("leads/describe")["result"][-1]
    assert ("rest" in old, "soap" in old) == (False, True)
    assert api.get("lead/1", fields="title")["result"] == [{"id": 1, "title": None}]
    marketo.switches.null_fields_omitted = True
    marketo.switches.soap_names_described = False
    assert api.get("lead/1", fields="title")["result"] == [{"id": 1}]
    assert "soap" not in api.get("leads/describe")["result"][0]


def test_activities_page_within_a_second_and_past_empty_pages(api, marketo):
    for _ in range(3):
        marketo.activities.add(10, 1, at="2026-06-02T00:00:00Z")
    marketo.switches.empty_activity_pages = 1
    page, pages = {"nextPageToken": api.since(), "moreResult": True}, []
    while page["moreResult"]:
        token = page["nextPageToken"]
        page = api.get(
            "activities", activityTypeIds=10, batchSize=2, nextPageToken=token
        )
        pages.append(ids(page))
    assert pages == [[], [1, 2], [], [3]]
    assert page["nextPageToken"]


def test_a_paging_token_may_leave_out_its_own_second(api, marketo):
    def read():
        return api.get("activities", activityTypeIds=10, nextPageToken=api.since())[
            "result"
        ]

    marketo.activities.add(10, 1, at="2026-06-01T00:00:00Z")
    marketo.switches.activity_ids_sent = False
    assert [(row.get("id"), row["marketoGUID"]) for row in read()] == [(None, "1")]
    marketo.switches.paging_instant_included = False
    assert read() == []


def test_lead_changes_hold_new_leads_and_the_fields_asked_for(api, marketo):
    lead = marketo.leads.add(title="Buyer")
    marketo.leads.edit(lead, title="Founder", country="Peru")
    page = api.get("activities/leadchanges", fields="title", nextPageToken=api.since())
    change = {"id": 6, "name": "title", "newValue": "Founder", "oldValue": "Buyer"}
    assert [(r["activityTypeId"], r["fields"]) for r in page["result"]] == [
        (12, []),
        (13, [change]),
    ]


@pytest.mark.parametrize(("logged", "deleted"), [(False, [3]), (True, [2, 3])])
def test_merges_and_deletions_are_logged(api, marketo, logged, deleted):
    def deletions():
        page = api.get("activities/deletedleads", nextPageToken=api.since())
        return [row["leadId"] for row in page["result"]]

    marketo.switches.merge_losers_deleted = logged
    winner, loser, other = (marketo.leads.add() for _ in range(3))
    marketo.leads.merge(winner, [loser])
    marketo.leads.delete(other)
    page = api.get(
        "activities", activityTypeIds="12,32", leadIds=1, nextPageToken=api.since()
    )
    assert [row["activityTypeId"] for row in page["result"]] == [12, 12, 32]
    assert {"name": "Merge IDs", "value": [2]} in page["result"][-1]["attributes"]
    assert deletions() == deleted
    api.wait(days=15)
    assert deletions() == []


def test_assets_page_by_offset_and_may_repeat(api, marketo):
    made = [marketo.assets.add("forms", f"Form {n}") for n in range(25)]
    assert api.code(api.asset("forms", maxReturn=201)) == "1003"
    pages = [ids(api.asset("forms", offset=offset)) for offset in (0, 20)]
    assert (len(pages[0]), sorted(pages[0] + pages[1])) == (20, made)
    marketo.switches.asset_pages_shift = True
    assert ids(api.asset("forms", offset=20)) == [pages[0][-1], *pages[1]]


def test_pages_by_tag_can_be_drawn_at_random(api, marketo):
    tag = {"tagType": "Region", "tagValue": "EMEA"}
    for number in range(40):
        marketo.programs.add(f"Program {number}", tags=[tag])
    assert ids(api.asset("program/byTag", **tag)) == ids(
        api.asset("program/byTag", **tag)
    )
    marketo.switches.tag_pages_reshuffled = True
    assert ids(api.asset("program/byTag", **tag)) != ids(
        api.asset("program/byTag", **tag)
    )


def test_programs_are_filtered_by_date_id_and_tag(api, marketo):
    tag = {"tagType": "Region", "tagValue": "EMEA"}
    old = marketo.programs.add("Old", at="2026-01-01T00:00:00Z", tags=[tag])
    new = marketo.programs.add("New")
    since, by_id = "2026-01-01T00:00:00Z", {"filterType": "id", "filterValues": new}
    assert len(ids(api.asset("programs", earliestUpdatedAt=since))) == 2
    assert ids(api.asset("programs", **by_id)) == [new]
    assert ids(api.asset("program/byTag", **tag)) == [old]
    assert api.asset(f"program/{old}")["result"][0]["tags"] == [tag]
    marketo.switches.asset_dates_inclusive = False
    marketo.switches.program_filter_values = False
    assert ids(api.asset("programs", earliestUpdatedAt=since)) == [new]
    assert len(ids(api.asset("programs", **by_id))) == 2


@pytest.mark.parametrize(("taken", "code"), [(True, None), (False, "704")])
def test_asset_dates_may_have_fractions(api, marketo, taken, code):
    marketo.switches.asset_dates_take_fractions = taken
    answer = api.asset("programs", latestUpdatedAt="2026-06-01T00:00:00.091112+00:00")
    assert api.code(answer) == code


def test_folders_stop_at_depth_two_and_include_programs(api, marketo):
    parent = None
    for name in "abc":
        parent = {
            "id": marketo.assets.add("folders", name, parent=parent),
            "type": "Folder",
        }
    marketo.programs.add("p", folder={"type": "Folder", "value": parent["id"]})

    def paths(**params):
        return sorted(row["path"] for row in api.asset("folders", **params)["result"])

    assert paths() == ["/a", "/a/b"]
    assert paths(root=json.dumps(parent)) == ["/a/b/c", "/a/b/c/p"]


def test_roles_are_found_by_lead_or_by_compound_key(api, marketo):
    key = {"externalOpportunityId": "d1", "leadId": 1, "role": "Buyer"}
    marketo.objects.add("roles", **key)
    marketo.objects.add("roles", **key | {"role": "User"})
    found = api.get("opportunities/roles", filterType="leadId", filterValues=1)
    assert [row["seq"] for row in found["result"]] == [0, 1]
    body = {"filterType": "dedupeFields", "fields": ["role"], "input": [key]}
    found = api.send("POST", "rest/v1/opportunities/roles.json?_method=GET", json=body)
    assert [row["role"] for row in found.json()["result"]] == ["Buyer"]


def test_named_accounts_are_reached_through_their_lists(api, marketo):
    marketo.objects.add_account_list(
        "Key", [marketo.objects.add("namedaccounts", name="Elm")]
    )
    assert api.code(api.get("namedAccountLists")) == "1002"
    marketo.switches.account_lists_need_filter = False
    [found] = api.get("namedAccountLists")["result"]
    [account] = api.get(f"namedAccountList/{found['marketoGUID']}/namedAccounts")[
        "result"
    ]
    assert account["name"] == "Elm"
