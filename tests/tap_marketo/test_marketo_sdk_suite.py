"""The SDK's standard tests."""

import atexit
from contextlib import ExitStack

from singer_sdk.testing import SuiteConfig, get_tap_test_class

from martech_sandbox.marketo import Marketo
from martech_sandbox.server import Sandbox
from tap_marketo.tap import TapMarketo
from tests.tap_marketo.support import config_for

# The suite runs discovery while it is being collected, before any fixture.
_stack = ExitStack()
atexit.register(_stack.close)
_sandbox = _stack.enter_context(Sandbox())
_marketo = _sandbox.serve(Marketo(_sandbox.clock))
_marketo.populate(10)

TestTapMarketo = get_tap_test_class(
    TapMarketo,
    config=config_for(
        _marketo, streams=["leads", "activities", "programs", "list_leads"]
    ),
    suite_config=SuiteConfig(max_records_limit=20),
)
