"""Appends rows to `written.jsonl`. A row's `do` can make it reject, fail or hang."""

import contextlib
import signal
import time
import weakref
from pathlib import Path

import simplejson

from martech_core.errors import ServiceError
from martech_core.launch import launch
from martech_core.load.guards import guard_size
from martech_core.load.settings import target_settings
from martech_core.load.sink import Sink
from martech_core.sdk.target import MartechTarget
from martech_core.settings import setting


def in_a_finalizer():
    weakref.finalize(set(), signal.raise_signal, signal.SIGTERM)
    time.sleep(600)


def in_code_that_drops_it():
    with contextlib.suppress(BaseException):
        signal.raise_signal(signal.SIGTERM)


def in_code_that_wraps_it():
    try:
        signal.raise_signal(signal.SIGTERM)
    except BaseException as error:
        raise RuntimeError("wrapped") from error


SIGNALS = {
    one.__name__: one
    for one in (in_a_finalizer, in_code_that_drops_it, in_code_that_wraps_it)
}


class ToySink(Sink):
    linger_seconds = 0.1

    def __init__(self, stream, rejects):
        super().__init__(stream)
        self.rejects = rejects
        self.rows = []

    def set_schema(self):
        if not self.stream.whole:
            self.flush()

    def write(self, page):
        for index, record in enumerate(page.records):
            position = page.positions[index]
            reason = page.faults.get(index) or (
                record.get("do") == "reject" and "asked"
            )
            if reason:
                key = {"key": record.get("id"), "key_fields": ["id"]}
                self.rejects.add(self.stream, record, position, reason, **key)
            else:
                self.rows.append((position, record))

    def unconfirmed(self):
        return self.rows[0][0] if self.rows else None

    def flush(self):
        while self.rows:
            position, record = self.rows[0]
            if record.get("do") == "fail":
                raise ServiceError("the destination said no")
            if signal_in := SIGNALS.get(record.get("do")):
                signal_in()
            if record.get("do") == "hang":
                Path("hanging").touch()
                time.sleep(600)
            with Path("written.jsonl").open("a") as file:
                file.write(simplejson.dumps(record) + "\n")
            self.rejects.supersede([(record.get("id"), position, record.keys())])
            self.rows.pop(0)

    finish = flush

    def publish(self, extract):
        previous = self.stream.settings.get("previous")
        if guard_size(self.stream, "toy", new=len(self.rows), previous=previous):
            self.flush()
            Path("published").write_text(simplejson.dumps(vars(extract)))


class ToyTarget(MartechTarget):
    name = "target-toy"
    config_jsonschema = target_settings(
        {},
        {
            "replace": setting("boolean", "Load whole.", default=False),
            "previous": setting("integer", "The destination's size."),
        },
    )

    def open_sink(self, stream):
        return ToySink(stream, self.rejects)

    def replaces(self, settings):
        return settings["replace"]

    def check(self):
        return []


if __name__ == "__main__":
    launch("__main__:ToyTarget")
