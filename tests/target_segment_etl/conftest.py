import pytest

from martech_sandbox.clock import Clock
from martech_sandbox.feed import Feed, Switches
from tests.target_segment_etl.support import A, B, Pipeline


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def feed(tmp_path):
    """As unforgiving of names and text as the real one could be."""
    feed = Feed(Clock(), tmp_path / "feed")
    feed.switches = Switches(
        bare_newlines=False, older_stamps="skipped", reused_names="skipped"
    )
    feed.add_segment(A)
    feed.add_segment(B)
    return feed


@pytest.fixture
def load(cli, feed):
    return Pipeline(cli, feed, {"output_dir": str(feed.inbound)})


@pytest.fixture
def upload(cli, feed, sandbox):
    return Pipeline(cli, feed, {"sftp": feed.serve_sftp(sandbox)})
