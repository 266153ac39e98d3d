"""A bare client, which writes its SOAP by hand."""

from functools import cached_property
from xml.sax.saxutils import escape

import requests
from lxml import etree

from martech_sandbox.sfmc import Column

API = "http://exacttarget.com/wsdl/partnerAPI"
UPSERT = (
    "<SaveOptions><SaveOption><PropertyName>*</PropertyName>"
    "<SaveAction>UpdateAdd</SaveAction></SaveOption></SaveOptions>"
)
PEOPLE = [
    Column("id", "Text", 10, key=True),
    Column("name", "Text", 5),
    Column("email", "EmailAddress"),
    Column("points", "Number"),
    Column("seen", "Date"),
    Column("balance", "Decimal", 6, 2),
    Column("active", "Boolean"),
]


def tag(name, *values):
    return "".join(f"<{name}>{escape(str(value))}</{name}>" for value in values)


def where(name, operator, *values, element="Value"):
    content = tag("Property", name) + tag("SimpleOperator", operator)
    return "SimpleFilterPart", content + tag(element, *values)


def when(name, operator, *values):
    return where(name, operator, *values, element="DateValue")


def part(name, condition):
    return f'<{name} xsi:type="{condition[0]}">{condition[1]}</{name}>'


def joined(left, operator, right):
    middle = tag("LogicalOperator", operator)
    content = part("LeftOperand", left) + middle + part("RightOperand", right)
    return "ComplexFilterPart", content


def cells(element, row):
    return "".join(
        f'<{element} xsi:type="NullAPIProperty">{tag("Name", name)}</{element}>'
        if value is None
        else f"<{element}>{tag('Name', name)}{tag('Value', value)}</{element}>"
        for name, value in row.items()
    )


class Answer:
    def __init__(self, response):
        self.response = response
        self.content = response.content

    @cached_property
    def root(self):
        return etree.fromstring(self.content)

    def text(self, name):
        return self.root.findtext(f".//{{*}}{name}")

    def all(self, name):
        return [element.text or "" for element in self.root.iter(f"{{*}}{name}")]

    @property
    def status(self):
        return self.text("OverallStatus")

    @property
    def fault(self):
        assert self.response.status_code == 500
        return self.text("faultstring")

    @property
    def rows(self):
        return [
            {cell[0].text: cell[1].text or "" for cell in properties}
            for properties in self.root.iter("{*}Properties")
        ]


class Client(requests.Session):
    def __init__(self, sfmc):
        super().__init__()
        self.trust_env = False
        self.sfmc = sfmc
        self.log_in()

    def ask_token(self, **extra):
        body = {
            "grant_type": "client_credentials",
            "client_id": self.sfmc.client_id,
            "client_secret": self.sfmc.client_secret,
        }
        return self.post(f"{self.sfmc.url}/v2/token", json=body | extra)

    def log_in(self, **extra):
        self.token = self.ask_token(**extra).json()["access_token"]

    def rest(self, path, body=None, **query):
        return self.request(
            "GET" if body is None else "POST",
            self.sfmc.url + path,
            json=body,
            params=query,
            headers={"Authorization": f"Bearer {self.token}"},
        )

    def soap(self, action, name, content, path="/Service.asmx", timeout=30):
        envelope = (
            '<s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" '
            'xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"><s:Header>'
            f'<fueloauth xmlns="http://exacttarget.com">{self.token}</fueloauth>'
            f'</s:Header><s:Body><{name} xmlns="{API}">{content}</{name}></s:Body>'
            "</s:Envelope>"
        )
        headers = {"Content-Type": "text/xml", "SOAPAction": action}
        url = self.sfmc.url + path
        return Answer(
            self.post(url, envelope.encode(), headers=headers, timeout=timeout)
        )

    def ask(self, content, **options):
        content = f"<RetrieveRequest>{content}</RetrieveRequest>"
        return self.soap("Retrieve", "RetrieveRequestMsg", content, **options)

    def retrieve(self, kind, names, condition=None, extra="", size=None, **options):
        content = tag("ObjectType", kind) + tag("Properties", *names.split())
        content += part("Filter", condition) if condition else ""
        return self.ask(content + extra + batch(size), **options)

    def more(self, answer, size=None):
        return self.ask(tag("ContinueRequest", answer.text("RequestID")) + batch(size))

    def read(self, key, names, condition=None, **options):
        return self.retrieve(f"DataExtensionObject[{key}]", names, condition, **options)

    def describe(self, kind):
        one = tag("ObjectType", kind)
        one = f"<ObjectDefinitionRequest>{one}</ObjectDefinitionRequest>"
        content = f"<DescribeRequests>{one}</DescribeRequests>"
        return self.soap("Describe", "DefinitionRequestMsg", content)

    def write(self, verb, rows, key="people", options="", **extra):
        group, element = (
            ("Keys", "Key") if verb == "Delete" else ("Properties", "Property")
        )
        objects = "".join(
            f'<Objects xsi:type="DataExtensionObject">{tag("CustomerKey", key)}'
            f"<{group}>{cells(element, row)}</{group}></Objects>"
            for row in rows
        )
        content = f"<Options>{options}</Options>{objects}"
        return self.soap(verb, f"{verb}Request", content, **extra)

    def upsert(self, *rows, **extra):
        return self.write("Update", rows, options=UPSERT, **extra)

    def define(self, verb, key, *fields, extra=""):
        listed = "".join(
            f"<Field>{''.join(tag(*pair) for pair in field.items())}</Field>"
            for field in fields
        )
        content = (
            f'<Options/><Objects xsi:type="DataExtension">{tag("CustomerKey", key)}'
            f"{tag('Name', key)}{extra}<Fields>{listed}</Fields></Objects>"
        )
        return self.soap(verb, f"{verb}Request", content)

    def clear(self, key):
        one = part("Definition", ("DataExtension", tag("CustomerKey", key)))
        content = f"<Action>ClearData</Action><Definitions>{one}</Definitions>"
        return self.soap("Perform", "PerformRequestMsg", content)


def batch(size):
    return f"<Options>{tag('BatchSize', size)}</Options>" if size else ""
