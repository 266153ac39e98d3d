"""The SDK's standard suite. It builds the tap while tests are being collected."""

import atexit
from contextlib import ExitStack

from singer_sdk.testing import SuiteConfig, get_tap_test_class

from martech_sandbox.server import Sandbox
from martech_sandbox.sfmc import Sfmc
from tap_sfmc.tap import TapSfmc
from tests.support.tenants import sfmc_config

_stack = ExitStack()
atexit.register(_stack.close)
_sandbox = _stack.enter_context(Sandbox())
_tenant = _sandbox.serve(Sfmc(_sandbox.clock))
_tenant.populate(20)

TestStandardTap = get_tap_test_class(
    TapSfmc,
    config=sfmc_config(_tenant, streams=["bounce_events", "de_customers", "campaigns"]),
    suite_config=SuiteConfig(max_records_limit=None),
)
