"""Singer's own checker accepts every stream of both taps."""

import pytest

from tests.support import needs
from tests.support.tenants import every_stream


@pytest.mark.parametrize("tap", ["tap-sfmc", "tap-marketo"])
def test_singer_check_tap_finds_no_fault(cli, sfmc, marketo, tap):
    output = cli.run(tap, every_stream(sfmc, marketo)[tap])
    checker = [needs.tool("singer-tools") / "singer-check-tap"]
    report = cli.run(checker, messages=output.stdout).stdout.decode()
    assert "The output is valid." in report
    assert f"{len(output.records())} record messages" in report
