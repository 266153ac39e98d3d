"""Writes and reads with Salesforce's Fuel SDK, and prints what it read as JSON.

Runs in the SDK's own environment. Each of its default addresses is Salesforce's, so
every one is replaced by the sandbox's URL, the only argument.
"""

import json
import sys
from pathlib import Path

import FuelSDK

url = sys.argv[1]
client = FuelSDK.ET_Client(
    params={
        "clientid": "sandbox-client",
        "clientsecret": "sandbox-secret",
        "useOAuth2Authentication": "True",
        "authenticationurl": url,
        "baseapiurl": url,
        "soapendpoint": f"{url}/Service.asmx",
        "defaultwsdl": f"{url}/etframework.wsdl",
        "wsdl_file_local_loc": str(Path("etframework.wsdl").absolute()),
    }
)


def request(kind, props, **attributes):
    one = kind()
    one.auth_stub, one.props = client, props
    vars(one).update(attributes)
    return one


def results(one):
    answer = one.get()
    yield from answer.results
    while answer.more_results:
        answer = one.getMoreResults()
        yield from answer.results
    assert answer.status, answer.message


def customers(props):
    return request(
        FuelSDK.ET_DataExtension_Row, props, CustomerKey="Customers", Name="Customers"
    )


for answer in (
    customers([{"SubscriberKey": "new", "FirstName": "Zoë <&>", "Points": 7}]).post(),
    customers([{"SubscriberKey": "C0000001", "Tier": "Platinum"}]).patch(),
    customers([{"SubscriberKey": "C0000002"}]).delete(),
):
    assert answer.status, answer.results

columns = ["SubscriberKey", "FirstName", "Tier", "Points", "Balance", "OptedIn"]
fields = ["SendID", "SubscriberKey", "URL", "EventDate"]
read = {
    "customers": [
        {pair.Name: pair.Value for pair in row.Properties.Property}
        for row in results(customers([*columns, "ModifiedDate"]))
    ],
    "clicks": [
        {name: click[name] for name in fields}
        for click in results(request(FuelSDK.ET_ClickEvent, fields))
    ],
    "campaigns": request(FuelSDK.ET_Campaign, {}).get().results["items"],
}
print(json.dumps(read, default=str))
