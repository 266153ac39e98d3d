"""SOAP Describe."""

from uuid import uuid4

from martech_sandbox.sfmc import wire
from martech_sandbox.sfmc.objects import ObjectType
from martech_sandbox.sfmc.retrieve import object_type, retrievable
from martech_sandbox.sfmc.switches import Switches
from martech_sandbox.sfmc.tenant import Unit
from martech_sandbox.sfmc.wire import NIL_KEYS, Element, leaf

_INHERITED = {
    "Client": "ClientID",
    "PartnerProperties": "APIProperty[]",
    "ModifiedDate": "DateTime",
    "ObjectID": "String",
    "CustomerKey": "String",
    "IsPlatformObject": "Boolean",
}
_ARRAYS = {"Attributes": "Attribute[]", "ContentAreas": "ContentArea[]"}


def described(request: Element) -> list[str]:
    asked = wire.children(request, "DescribeRequests", "ObjectDefinitionRequest")
    return [wire.text(one, "ObjectType") for one in asked]


def describe(request: Element, unit: Unit, switches: Switches) -> str:
    kinds = [] if switches.describe_empty else map(object_type, described(request))
    definitions = "".join(_definition(kind, unit, switches) for kind in kinds if kind)
    return wire.message(
        "DefinitionResponseMsg", definitions + leaf("RequestID", uuid4())
    )


def _definition(kind: ObjectType, unit: Unit, switches: Switches) -> str:
    claimed = retrievable(kind, switches)
    if kind.name == "DataExtension":
        # The service claims this, and then refuses it.
        claimed.append("IsPlatformObject")
    properties = "".join(
        f"<Properties>{NIL_KEYS}{leaf('Name', name)}"
        f"{leaf('DataType', _ARRAYS.get(name, data_type))}"
        "<IsUpdatable>true</IsUpdatable>"
        f"{leaf('IsRetrievable', str(name in claimed).lower())}</Properties>"
        for name, data_type in (kind.properties | _INHERITED).items()
    )
    extended = _profile_attributes(unit) if kind.name == "Subscriber" else ""
    content = leaf("ObjectType", kind.name) + properties + extended
    return f"<ObjectDefinition>{content}</ObjectDefinition>"


def _profile_attributes(unit: Unit) -> str:
    subscribers = unit.snapshot("Subscriber").rows
    names = dict.fromkeys(n for s in subscribers for n in s.get("Attributes", ()))
    properties = "".join(
        '<ExtendedProperty><PartnerKey xsi:nil="true" />'
        f'{leaf("ID", number)}<ObjectID xsi:nil="true" />{leaf("Name", name)}'
        "<DataType>text</DataType><PropertyType>string</PropertyType>"
        "<IsRequired>false</IsRequired></ExtendedProperty>"
        for number, name in enumerate(names, 1)
    )
    return f"<ExtendedProperties>{properties}</ExtendedProperties>"
