"""The toy tap on the SDK as it comes, to show what each override is for."""

import time

from singer_sdk import Stream, Tap


class StockStream(Stream):
    def get_records(self, context):
        yield from self.config["rows"][self.name]
        ending = self.config.get("endings", {}).get(self.name)
        if ending == "fail":
            raise OSError("the service said no")
        if ending == "hang":
            time.sleep(600)


class StockTap(Tap):
    name = "tap-stock"
    config_jsonschema = {"properties": {"password": {"type": "string"}}}

    def discover_streams(self):
        usual = {"id": {"type": "integer"}, "name": {"type": ["string", "null"]}}
        schema = {"type": "object", "properties": self.config.get("properties", usual)}
        streams = [StockStream(self, schema, name) for name in self.config["rows"]]
        for stream in streams:
            stream.primary_keys = ["id"]
        return streams


if __name__ == "__main__":
    StockTap.cli()
