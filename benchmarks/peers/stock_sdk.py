"""The baseline for SFMC: the stock SDK with zeep, as most people would write it.

`stock_sdk.py tap|target --config FILE`. The config has `url`, the credentials, and
`object` and `properties` for the tap, or `key` for the target.
"""

import sys
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import requests
import zeep
from lxml import etree
from singer_sdk import Stream, Tap, Target
from singer_sdk.sinks import BatchSink

NAMESPACE = "{http://exacttarget.com/wsdl/partnerAPI}"


def connect(config: Mapping[str, Any]) -> zeep.Client:
    grant = {name: config[name] for name in ("client_id", "client_secret")}
    answer = requests.post(
        f"{config['url']}/v2/token", json={"grant_type": "client_credentials", **grant}
    )
    header = etree.Element("{http://exacttarget.com}fueloauth")
    header.text = answer.json()["access_token"]
    client = zeep.Client(f"{config['url']}/etframework.wsdl")
    client.set_default_soapheaders([header])
    return client


class Objects(Stream):
    def get_records(self, context: object) -> Iterable[dict[str, Any]]:
        client, names = connect(self.config), list(self.schema["properties"])
        request = {"ObjectType": self.config["object"], "Properties": names}
        while True:
            answer = client.service.Retrieve(RetrieveRequest=request)
            for item in answer.Results:
                if hasattr(item, "Properties"):
                    yield {p.Name: p.Value for p in item.Properties.Property}
                else:
                    yield {name: item[name] for name in names}
            if answer.OverallStatus != "MoreDataAvailable":
                return
            request["ContinueRequest"] = answer.RequestID


class StockTap(Tap):
    name = "stock-tap"

    def discover_streams(self) -> list[Stream]:
        schema = {"type": "object", "properties": self.config["properties"]}
        return [Objects(self, schema, "objects")]


class Upserts(BatchSink):
    max_size = 500

    @cached_property
    def client(self) -> zeep.Client:
        return connect(self.config)

    def process_batch(self, context: dict[str, Any]) -> None:
        row = self.client.get_type(f"{NAMESPACE}DataExtensionObject")
        rows = [
            row(CustomerKey=self.config["key"], Properties={"Property": _pairs(record)})
            for record in context["records"]
        ]
        upsert = {"PropertyName": "*", "SaveAction": "UpdateAdd"}
        options = {"SaveOptions": {"SaveOption": [upsert]}}
        answer = self.client.service.Update(Options=options, Objects=rows)
        if answer.OverallStatus != "OK":
            raise RuntimeError(answer.OverallStatus)


def _pairs(record: dict[str, Any]) -> list[dict[str, str]]:
    return [{"Name": k, "Value": str(v)} for k, v in record.items() if v is not None]


class StockTarget(Target):
    name = "stock-target"
    default_sink_class = Upserts


if __name__ == "__main__":
    {"tap": StockTap, "target": StockTarget}[sys.argv.pop(1)].cli()
