"""The project's jobs under real Meltano."""

import re
import subprocess

import pytest
import yaml

from martech_sandbox.feed import Feed
from scripts import demo
from scripts.project import MELTANO
from tests.support import needs
from tests.support.cli import wait_until


def test_the_demo_moves_only_what_changed(tmp_path, capsys):
    needs.tool("meltano")
    demo.main(tmp_path / "demo")
    table = re.findall(r"  ([\d,]+) +(\d+ new.*?)  +(\d+)  ", capsys.readouterr().out)
    assert len(table) == 4
    for first, changes, second in table:
        assert int(second) == sum(map(int, re.findall(r"\d+", changes)))
        assert int(first.replace(",", "")) > 5 * int(second) > 0


def test_every_schedule_runs_in_prod_from_its_variables(
    project, sandbox, sfmc, marketo
):
    sfmc.populate(20)
    marketo.populate(20)
    marketo.limits.calls_per_window = 10_000
    feed = Feed(sandbox.clock, project.folder / "feed")
    feed.add_segment("aB3dE")
    sftp = {f"FEED_{name.upper()}": v for name, v in feed.serve_sftp(sandbox).items()}
    variables = {
        "SFMC_AUTH_URI": sfmc.url,
        "SFMC_CLIENT_ID": sfmc.client_id,
        "SFMC_CLIENT_SECRET": sfmc.client_secret,
        "MARKETO_ENDPOINT": marketo.url,
        "MARKETO_CLIENT_ID": marketo.client_id,
        "MARKETO_CLIENT_SECRET": marketo.client_secret,
        "TAP_MARKETO_POLL_INTERVAL_SECONDS": 0.05,
        "TAP_MARKETO_MAX_CALLS_PER_20_SECONDS": 10_000,
        "TARGET_SEGMENT_ETL_SFTP_PORT": sftp.pop("FEED_PORT"),
        **sftp,
    }
    project.env = {
        k: v for k, v in project.env.items() if k[:4] not in {"TAP_", "TARG"}
    }
    lines = (f"{name}={value}\n" for name, value in variables.items())
    (project.folder / ".env").write_text("".join(lines))
    schedules = yaml.safe_load((project.folder / "meltano.yml").read_text())[
        "schedules"
    ]
    for schedule in schedules:
        run = project.meltano("--environment=prod", "schedule", "run", schedule["name"])
        assert run.returncode == 0, run.stderr
    feed.process()
    assert len(feed.members("aB3dE")) == len(sfmc.de("Leads")) == 20
    written = {file.stem for file in (project.folder / "output").iterdir()}
    assert written >= {"sent_events", "activities", "subscribers", "programs"}


@pytest.mark.parametrize("narrowed", [True, False])
def test_a_selected_de_that_has_vanished_fails_the_run(project, sfmc, narrowed):
    sfmc.populate(5)
    sfmc.remove_de("Customers")
    tap = {"select": ["de_customers.*", "campaigns.*"]}
    if narrowed:
        tap = {"select": ["*.*"], "config": {"streams": ["de_customers", "campaigns"]}}
    project.add("extractors", name="mine", inherit_from="tap-sfmc", **tap)
    run = project.meltano("run", "mine", "target-jsonl")
    assert run.returncode == 1
    assert "de_customers" in run.stderr
    assert (project.folder / "output/campaigns.jsonl").exists(), run.stderr


def test_a_run_that_is_terminated_replaces_nothing(project, sfmc):
    sfmc.populate(60)
    project.env["TAP_SFMC_PAGE_SIZE"] = "10"
    stall = sfmc.faults.add(
        "stall", "Retrieve:DataExtensionObject*", after=2, times=None
    )
    with subprocess.Popen(
        [MELTANO, "run", "customers-to-segment"], cwd=project.folder, env=project.env
    ) as meltano:
        wait_until(lambda: stall.fired)
        meltano.terminate()
    assert meltano.returncode != 0
    assert not list(project.folder.glob("output/feed/*"))
