"""The SDK's standard suite for taps, against the sandbox."""

import atexit
from contextlib import ExitStack

import pytest
from singer_sdk.testing import SuiteConfig, get_tap_test_class
from singer_sdk.testing.templates import AttributeTestTemplate

from martech_sandbox.server import Sandbox

# The SDK caches these on an object that all fields share, so would test only the first.
AttributeTestTemplate.non_null_attribute_values = property(
    AttributeTestTemplate.non_null_attribute_values.func
)


def populated(kind, size):
    """The suite runs discovery while it is being collected, before any fixture."""
    stack = ExitStack()
    atexit.register(stack.close)
    box = stack.enter_context(Sandbox())
    service = box.serve(kind(box.clock))
    service.populate(size)
    return service


def tap_suite(tap, config, most_records=None):
    suite = SuiteConfig(max_records_limit=most_records)
    # The warning is for a field that is always null. An empty stream still fails.
    nulls_allowed = pytest.mark.filterwarnings("ignore:No records were available")
    return nulls_allowed(get_tap_test_class(tap, config=config, suite_config=suite))
