import json
from decimal import Decimal

import pytest

MAY = "2026-05-01T00:00:00Z"
JUNE = {"startAt": "2026-06-01T00:00:00Z", "endAt": "2026-06-30T00:00:00Z"}


@pytest.mark.parametrize(
    ("switch", "value", "default", "switched"),
    [
        ("final_newline", "a", "title\na\n", "title\na"),
        ("bare_cr_quoted", "a\rb", 'title\n"a\rb"\n', "title\na\rb\n"),
        ("nul_kept", "a\0b", "title\na\0b\n", "title\nab\n"),
        ("quotes_doubled", 'a"b', 'title\n"a""b"\n', 'title\n"a"b"\n'),
        ("null_text_quoted", "null", "title\nnull\n", 'title\n"null"\n'),
    ],
)
def test_csv_quirks_can_be_switched(api, marketo, switch, value, default, switched):
    marketo.leads.add(title=value)
    assert api.export(fields=["title"]) == default
    setattr(marketo.switches, switch, not getattr(marketo.switches, switch))
    assert api.export(fields=["title"]) == switched


def test_an_empty_export_is_a_header_or_nothing(api, marketo):
    assert api.export(columnHeaderNames={"id": "Key"}) == "Key\n"
    marketo.switches.empty_export_has_header = False
    assert api.export() == ""


def test_values_keep_their_digits(api, marketo):
    marketo.leads.add_field("spend", "currency")
    marketo.leads.add(spend=Decimal("12345678901234567.10"), unsubscribed=True)
    text = api.export(fields=["spend", "unsubscribed", "title"], format="TSV")
    assert text.splitlines()[1] == "12345678901234567.10\ttrue\tnull"
    answer = api.send("GET", "rest/v1/lead/1.json?fields=spend")
    assert '"spend":12345678901234567.10}' in answer.text


def test_a_window_holds_both_of_its_ends(api, marketo):
    for at in [MAY, *JUNE.values()]:
        marketo.leads.add(at=at)
    assert api.export() == "id\n2\n3\n"
    marketo.switches.end_inclusive = False
    assert api.export() == "id\n2\n"


def test_rows_may_come_in_any_order(api, marketo):
    ids = list(marketo.generate_leads(50, start=JUNE["startAt"]))
    marketo.switches.rows_in_order = False
    found = [int(row["id"]) for row in api.rows()]
    assert sorted(found) == ids != found


def test_the_updated_at_filter_is_not_the_column(api, marketo):
    marketo.leads.add_field("plan")
    custom, standard, _ = (marketo.leads.add(at=MAY) for _ in range(3))
    marketo.leads.edit(custom, at="2026-06-02T00:00:00Z", plan="gold")
    marketo.leads.edit(standard, at="2026-06-03T00:00:00Z", title="Buyer")
    text = api.export(fields=["id", "updatedAt"], filter={"updatedAt": JUNE})
    assert text == f"id,updatedAt\n1,{MAY}\n2,2026-06-03T00:00:00Z\n"


def test_lists_export_their_living_members(api, marketo):
    ids = [marketo.leads.add(leadScore=score) for score in range(4)]
    static = marketo.lists.add("Some", ids[1:])
    marketo.lists.add_smart("Warm", lambda lead: lead["leadScore"] < 2)
    marketo.leads.delete(3)
    marketo.leads.merge(1, [4])
    assert api.export(filter={"staticListId": static}) == "id\n2\n1\n"
    assert api.export(filter={"smartListName": "Warm"}) == "id\n1\n2\n"


def test_a_file_lacks_what_was_committed_after_it_was_made(api, marketo):
    late = marketo.activities.add(6, 1, visible_at="2026-06-15T14:00:00Z")
    early = api.start("activities")
    api.wait(hours=3)
    assert api.status(early)["numberOfRecords"] == 0
    assert [row["marketoGUID"] for row in api.rows("activities")] == [late.guid]
    assert marketo.exports.times_exported() == {late.guid: 1}


def test_each_activity_type_has_its_retention(api, marketo):
    for kind in [6, 10, 12, 37]:
        marketo.activities.add(kind, 1)
    kept = []
    for days in [0, 91, 700]:
        api.wait(days=days)
        kept.append([row["activityTypeId"] for row in api.rows("activities")])
    assert kept == [["6", "10", "12"], ["10", "12"], ["12"]]
    deletions = {"createdAt": JUNE, "activityTypeIds": [37]}
    assert api.code(api.create("activities", filter=deletions)) == "1003"


def test_attributes_are_an_object_or_an_array(api, marketo):
    marketo.activities.add(10, 1, attributes={"Step ID": 4}, primary_id=7)
    marketo.activities.add(10, 1, primary_id=8)
    marketo.activities.add(11, 1, primary_id=7)
    only = {"createdAt": JUNE, "activityTypeIds": [10], "primaryAttributeValueIds": [7]}
    [row] = api.rows("activities", filter=only)
    assert json.loads(row["attributes"]) == {"Step ID": 4}
    marketo.switches.attributes_as_object = False
    [row] = api.rows("activities", filter=only)
    assert json.loads(row["attributes"]) == [{"name": "Step ID", "value": 4}]


def test_members_mix_with_lead_fields(api, marketo):
    program = marketo.programs.add("Launch", [marketo.leads.add(firstName="Ada")])
    marketo.programs.join(program, marketo.leads.add(), statusName="Engaged")
    body = {
        "fields": ["reachedSuccess", "firstName"],
        "filter": {"programIds": [program], "statusNames": ["Member"]},
    }
    text = api.export("program/members", **body)
    assert text == "programId,reachedSuccess,firstName\n1001,0,Ada\n"
    marketo.switches.member_headers_as_labels = True
    marketo.switches.member_booleans_as_digits = False
    text = api.export("program/members", columnHeaderNames={"firstName": "x"}, **body)
    assert text == "Program Id,Success,x\n1001,false,Ada\n"
    body["filter"]["statusNames"] = ["Unheard of"]
    assert api.code(api.create("program/members", **body)) == "1003"
