"""The SDK's standard tests."""

from martech_sandbox.sfmc import Sfmc
from tap_sfmc.tap import TapSfmc
from tests.support.standard import populated, tap_suite
from tests.support.tenants import sfmc_config

STREAMS = ["bounce_events", "de_customers", "campaigns"]

TestStandardTap = tap_suite(TapSfmc, sfmc_config(populated(Sfmc, 20), streams=STREAMS))
