"""Holds SOAP messages against the schema in Salesforce's WSDL."""

from functools import cache

from lxml import etree

from tests.support.needs import sample

XSD = "{http://www.w3.org/2001/XMLSchema}"
NULLS_WITHOUT_VALUE = (
    ".//*[contains(@*[local-name()='type'], 'NullAPIProperty')][count(*)=1]"
)


@cache
def _schema():
    schema = etree.parse(sample("sfmc/etframework.wsdl")).find(f".//{XSD}schema")
    # The import names a Salesforce host, and nothing refers to its types.
    etree.strip_elements(schema, f"{XSD}import")
    return etree.XMLSchema(etree.fromstring(etree.tostring(schema)))


def assert_valid(envelope):
    """Fail unless the body of this request or answer, given as bytes, is valid."""
    (message,) = etree.fromstring(envelope).find("{*}Body")
    # Salesforce documents a NULL as having no Value, though its schema demands one.
    for null in message.xpath(NULLS_WITHOUT_VALUE):
        etree.SubElement(null, f"{{{etree.QName(null).namespace}}}Value")
    # Serialised alone, the message keeps the prefixes that its xsi:types use.
    _schema().assertValid(etree.fromstring(etree.tostring(message)))
