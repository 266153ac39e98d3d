"""The live suite itself works, and writes nothing. Here the sandbox is its tenant."""

import json
import sys
from datetime import timedelta

from tests.support.needs import ROOT
from tests.support.tenants import marketo_config, sfmc_config

WRITES = ("Create", "Update", "Delete", "Perform")


def test_the_live_suite_passes_on_the_sandbox(cli, sandbox, sfmc, marketo):
    sfmc.populate(10)
    marketo.populate(10)
    days = {"start": sandbox.clock.now() - timedelta(days=4)}
    sfmc.generate.events("OpenEvent", 50, **days)
    marketo.generate_activities(50, **days)
    (cli.folder / "feed").mkdir()
    configs = {
        "TAP_SFMC": sfmc_config(sfmc),
        "TAP_MARKETO": marketo_config(marketo, streams=["leads", "lists"]),
        "TARGET_SFMC_DE": sfmc_config(sfmc, data_extension_key="Leads"),
        "TARGET_SEGMENT_ETL": {"output_dir": str(cli.folder / "feed")},
    }
    for name, config in configs.items():
        (cli.folder / name).write_text(json.dumps(config))
    env = {f"LIVE_{name}": str(cli.folder / name) for name in configs}
    command = [sys.executable, "-m", "pytest", "-p", "no:cacheprovider", "-m", "live"]
    run = cli.run(command, None, ROOT / "tests/live", env=env, code=None)
    assert b" 8 passed in " in run.stdout, run.stdout.decode()
    assert not any(sfmc.calls.count(f"{verb}:*") for verb in WRITES)
    assert not list(cli.folder.glob("feed/*"))
