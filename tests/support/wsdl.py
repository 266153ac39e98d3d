"""Holds SOAP messages against the schema in Salesforce's WSDL."""

from functools import cache

from lxml import etree

from tests.support.needs import sample

XSD = "{http://www.w3.org/2001/XMLSchema}"
# The schema demands a Value in each of these. Salesforce's guide gives a NULL none, and
# its recorded answers give the subscriber's side of a send relationship none.
EXCUSED_A_VALUE = """.//*[count(*) = 1][
    contains(@*[local-name() = 'type'], 'NullAPIProperty')
    or local-name() = 'SendableSubscriberField'
]"""


@cache
def _schema():
    schema = etree.parse(sample("sfmc/etframework.wsdl")).find(f".//{XSD}schema")
    # The import names a Salesforce host, and nothing refers to its types.
    etree.strip_elements(schema, f"{XSD}import")
    return etree.XMLSchema(etree.fromstring(etree.tostring(schema)))


def assert_valid(envelope):
    """Fail unless the body of this request or answer, given as bytes, is valid."""
    (message,) = etree.fromstring(envelope).find("{*}Body")
    for pair in message.xpath(EXCUSED_A_VALUE):
        etree.SubElement(pair, f"{{{etree.QName(pair).namespace}}}Value")
    # Serialised alone, the message keeps the prefixes that its xsi:types use.
    _schema().assertValid(etree.fromstring(etree.tostring(message)))
