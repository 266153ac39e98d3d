from datetime import datetime
from decimal import Decimal

import pytest

from martech_sandbox.sfmc import Column
from tests.sandbox.sfmc.client import PEOPLE, UPSERT, cells, tag

KEY = {"Name": "id", "MaxLength": 10, "IsRequired": "true", "IsPrimaryKey": "true"}


@pytest.fixture
def people(sfmc):
    return sfmc.add_de("people", PEOPLE, [{"id": "a", "name": "Ann", "points": 5}])


def column(de, name):
    return [row[name] for row in de.rows()]


def test_an_upsert_adds_clears_and_leaves_alone(people, client):
    answer = client.upsert(
        {"id": "A ", "points": None}, {"name": "", "ID": "b", "points": 1}
    )
    assert (answer.status, answer.all("OrdinalID")) == ("OK", ["0", "1"])
    stored = [(row["id"], row["name"], row["points"]) for row in people.rows()]
    assert stored == [("a", "Ann", None), ("b", "", 1)]


def test_a_bad_row_fails_alone_and_lists_every_fault(sfmc, people, client):
    rows = {"id": "b"}, {"id": "c", "email": "nope", "name": "Annabel"}, {"id": "d"}
    answer = client.upsert(*rows)
    assert (answer.status, answer.all("StatusCode")) == (
        "Has Errors",
        ["OK", "Error", "OK"],
    )
    assert len(answer.all("ValueError")) == 2
    assert column(people, "id") == ["a", "b", "d"]
    sfmc.switches.mixed_status = "Has Error"
    assert client.upsert(*rows).status == "Has Error"


@pytest.mark.parametrize(
    ("name", "text", "code"),
    [
        ("name", "abcd😀", "70002"),
        ("email", "ann@@example.com", "70000"),
        ("points", "2147483648", "70000"),
        ("points", "4.0", "70000"),
        ("balance", "1e2", "70000"),
        ("balance", "9999.995", "70000"),
        ("seen", "0001-01-01T00:00:00Z", "70000"),
        ("seen", "02/41/2024", "70000"),
        ("active", "maybe", "70000"),
        ("colour", "red", "70000"),
        ("id", None, "70001"),
    ],
)
def test_a_bad_value_is_refused_by_its_column(people, client, name, text, code):
    answer = client.upsert({"id": "b", name: text})
    (fault,) = answer.root.iter("{*}ValueError", "{*}KeyError")
    assert (answer.status, fault[0].text, fault[1].text) == ("Error", name, code)
    assert len(people) == 1


NOON = datetime.fromisoformat("2024-02-10T12:00:00")


@pytest.mark.parametrize(
    ("switches", "name", "text", "stored"),
    [
        ({}, "seen", "2024-02-10T18:00:00Z", NOON),
        ({}, "seen", "2/10/2024 12:00:00 PM", NOON),
        ({"written_offset": "ignored"}, "seen", "2024-02-10T12:00:00Z", NOON),
        ({}, "balance", "1.005", Decimal("1.01")),
        ({"extra_decimals": "refused"}, "balance", "1.005", "refused"),
        ({}, "active", "Yes", True),
        ({}, "points", "", None),
        ({"empty_string": "refused"}, "points", "", "refused"),
        ({"length_in_utf16": False}, "name", "abcd😀", "abcd😀"),
    ],
)
def test_values_are_stored_by_type(sfmc, people, client, switches, name, text, stored):
    for switch, position in switches.items():
        setattr(sfmc.switches, switch, position)
    status = client.upsert({"id": "a", name: text}).status
    assert (column(people, name)[0] if status == "OK" else "refused") == stored


@pytest.mark.parametrize(("allowed", "stored"), [(True, None), (False, "")])
def test_a_null_may_not_be_allowed_a_value(sfmc, people, client, allowed, stored):
    sfmc.switches.null_may_have_value = allowed
    null = '<Property xsi:type="NullAPIProperty"><Name>name</Name><Value/></Property>'
    row = f"<Keys>{cells('Key', {'id': 'a'})}</Keys><Properties>{null}</Properties>"
    objects = (
        f'<Objects xsi:type="DataExtensionObject"><Name>people</Name>{row}</Objects>'
    )
    assert client.soap("Update", "UpdateRequest", objects).status == "OK"
    assert column(people, "name") == [stored]


def test_an_insert_refuses_a_key_that_sql_server_finds_equal(sfmc, people, client):
    answer = client.write("Create", [{"id": "A "}])
    assert answer.text("ErrorCode") == "2"
    assert "Violation of PRIMARY KEY" in answer.text("ErrorMessage")
    sfmc.switches.case_blind = False
    assert client.write("Create", [{"id": "A "}, {"id": "a"}]).all("StatusCode") == [
        "OK",
        "Error",
    ]


def test_a_keyless_de_takes_only_inserts(sfmc, client):
    log = sfmc.add_de("log", [Column("line")])
    assert client.write("Create", [{"line": "x"}] * 2, "log").status == "OK"
    assert client.upsert({"line": "x"}, key="log").status == "Error"
    assert client.write("Delete", [{"line": "x"}], "log").status == "Error"
    assert column(log, "line") == ["x", "x"]


@pytest.mark.parametrize("verb", ["Update", "Delete"])
def test_an_absent_row_is_an_error_or_a_silent_ok(sfmc, people, client, verb):
    message = client.write(verb, [{"id": "z"}]).text("ErrorMessage")
    assert f"the {verb}Command affected 0" in message
    sfmc.switches.absent_row = "ok"
    assert client.write(verb, [{"id": "z"}]).status == "OK"
    assert column(people, "id") == ["a"]


def test_a_delete_needs_every_key_column(sfmc, client):
    columns = [Column("a", "Number", key=True), Column("b", "Text", 1, key=True)]
    de = sfmc.add_de("pairs", columns, [{"a": 1, "b": "x"}, {"a": 1, "b": "y"}])
    answer = client.write("Delete", [{"a": 1}, {"a": "01", "b": "X"}], "pairs")
    assert answer.all("StatusCode") == ["Error", "OK"]
    assert column(de, "b") == ["y"]


def test_an_upsert_of_an_existing_row_may_need_required_columns(sfmc, client):
    sfmc.add_de(
        "people", [PEOPLE[0], Column("must", required=True)], [{"id": "a", "must": "x"}]
    )
    assert client.upsert({"id": "a"}, {"id": "b"}).all("StatusCode") == ["OK", "Error"]
    sfmc.switches.upsert_needs_required = True
    assert client.upsert({"id": "a"}).status == "Error"


@pytest.mark.parametrize(("takes", "tier"), [(False, None), (True, "new")])
def test_a_null_may_take_the_default(sfmc, client, takes, tier):
    sfmc.switches.null_takes_default = takes
    de = sfmc.add_de("people", [PEOPLE[0], Column("tier", default="new")])
    client.upsert({"id": "a"}, {"id": "b", "tier": None})
    assert column(de, "tier") == ["new", tier]


def test_a_save_action_must_suit_the_verb(people, client):
    options = UPSERT.replace("UpdateAdd", "AddOnly")
    assert (
        client.write("Update", [{"id": "b"}], options=options).text("ErrorCode")
        == "68001"
    )


def test_an_object_needs_its_type(people, client):
    answer = client.soap(
        "Update", "UpdateRequest", f"<Objects>{tag('CustomerKey', 'people')}</Objects>"
    )
    assert answer.fault == "Requested value 'APIObject' was not found."


@pytest.mark.parametrize(
    ("text", "why"),
    [("\x0b", "error in XML document"), ("x" * 2**22, "Maximum request length")],
    ids=["control character", "4 MB"],
)
def test_an_unreadable_request_writes_nothing(people, client, text, why):
    assert why in client.upsert({"id": "b"}, {"id": "c", "name": text}).fault
    assert len(people) == 1


def test_the_action_header_must_match_the_body(client):
    assert "SOAPAction: Create" in client.soap("Create", "UpdateRequest", "").fault


def test_clear_data_may_be_refused_or_finish_late(sfmc, people, client):
    sfmc.switches.clear_data = "refused"
    assert (client.clear("people").status, len(people)) == ("Error", 1)
    sfmc.switches.clear_data, sfmc.switches.clear_seconds = "late", 600
    assert client.clear("people").status == "OK"
    client.upsert({"id": "b"})
    assert len(people) == 2
    sfmc.clock.advance(seconds=600)
    assert len(people) == 0
    sfmc.switches.clear_data = "done"
    client.upsert({"id": "b"})
    assert (client.clear("people").status, len(people)) == ("OK", 0)


def test_a_de_is_created_once(sfmc, client):
    price = {"Name": "price", "Precision": 9, "Scale": 2, "FieldType": "Decimal"}
    assert client.define("Create", "new", KEY, price).status == "OK"
    assert sfmc.de("new").columns == [PEOPLE[0], Column("price", "Decimal", 9, 2)]
    assert client.define("Create", "NEW", KEY).text("ErrorCode") == "310003"


@pytest.mark.parametrize(
    ("fields", "extra"),
    [
        ([], ""),
        ([KEY | {"MaxLength": 4000}], ""),
        ([KEY | {"IsRequired": "false"}], ""),
        ([KEY, {"Name": "ID"}], ""),
        ([{"Name": "_hidden"}], ""),
        ([{"Name": "long", "MaxLength": 4001}], ""),
        ([{"Name": "n", "DefaultValue": "x", "FieldType": "Number"}], ""),
        ([KEY], tag("IsSendable", "true")),
        ([KEY], tag("CategoryID", 404)),
    ],
)
def test_a_bad_definition_creates_nothing(sfmc, client, fields, extra):
    assert (
        client.define("Create", "new", *fields, extra=extra).text("ErrorCode")
        == "310007"
    )
    assert sfmc.objects("DataExtension") == []


def test_a_de_with_rows_takes_only_optional_columns(people, client):
    required = {"Name": "tier", "IsRequired": "true"}
    assert client.define("Update", "people", required).status == "Error"
    assert client.define("Update", "people", {"Name": "NAME"}).status == "Error"
    assert (
        client.define("Update", "people", required | {"DefaultValue": "new"}).status
        == "OK"
    )
    assert column(people, "tier") == ["new"]


def test_a_column_can_grow_but_not_shrink(people, client):
    name = {"ObjectID": people.column_id(PEOPLE[1])}
    assert client.define("Update", "people", name | {"MaxLength": 4}).status == "Error"
    assert client.define("Update", "people", name | {"MaxLength": 9}).status == "OK"
    assert client.upsert({"id": "a", "name": "Annabel"}).status == "OK"


def test_a_refused_de_is_neither_read_nor_written(people, client):
    people.refused = True
    assert client.read("people", "id").status == "Error: API Permission Failed."
    assert client.upsert({"id": "b"}).status == "Error: API Permission Failed."
    assert len(people) == 1
