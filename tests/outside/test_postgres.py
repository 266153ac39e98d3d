"""Other people's PostgreSQL plugins at our ends, through `meltano run`."""

import json
import sys

import pytest
from psycopg import sql

from martech_sandbox.feed import Feed
from martech_sandbox.sfmc import Column
from tests.support import needs
from tests.support.tenants import every_stream

ROWS = 12_000
# Stands between Meltano and a tap, and kills the tap after so many lines.
CUT_SHORT = """#!{python}
import os, subprocess, sys
limit = 0 if "--discover" in sys.argv else int(os.environ["LINES_UNTIL_KILL"])
tap = subprocess.Popen([{tap!r}, *sys.argv[1:]], stdout=subprocess.PIPE)
for number, line in enumerate(tap.stdout, 1):
    sys.stdout.buffer.write(line)
    if number == limit:
        tap.kill()
        break
sys.exit(1 if tap.wait() else 0)
"""


@pytest.mark.parametrize("column_case", ["original", "snake"])
@pytest.mark.parametrize("tap", ["tap-sfmc", "tap-marketo"])
def test_every_stream_loads_twice_with_no_duplicate(
    cli, project, warehouse, sfmc, marketo, tap, column_case
):
    config = every_stream(sfmc, marketo)[tap] | {"column_case": column_case}
    project.add(
        "extractors",
        name="all",
        inherit_from=tap,
        select=["*.*"],
        load_schema="loaded",
        config=config,
    )
    sent = cli.run(tap, config)
    for options in ([], ["--full-refresh"]):
        run = project.meltano("run", *options, "all", "target-postgres")
        assert run.returncode == 0, run.stderr[-5000:]

    assert len(sent.messages("SCHEMA")) > 30
    for schema in sent.messages("SCHEMA"):
        stream, keys = schema["stream"], schema["key_properties"]
        rows = {json.dumps(row, default=str) for row in sent.records(stream)}
        distinct = {tuple(row[key] for key in keys) for row in sent.records(stream)}
        table = sql.Identifier("loaded", stream)
        count = warehouse.execute(sql.SQL("select count(*) from {}").format(table))
        assert count.fetchone() == (len(distinct),) == (len(rows),), stream


class Destination:
    """One of our targets in its replacing mode, with one stale member."""

    def __init__(self, kind, project, sandbox, sfmc, **proof):
        self._de = self._feed = None
        if kind == "target-sfmc-de":
            columns = [
                Column("id", "Number", key=True),
                Column("email", "EmailAddress"),
            ]
            self._de = sfmc.add_de("People", columns, [{"id": 0, "email": "stale"}])
            config = {"operation": "replace", "data_extension_key": "People"}
            config["unknown_fields"] = "ignore"
        else:
            self._feed = Feed(sandbox.clock, project.folder / "feed")
            self._feed.add_segment("aB3dE", ["stale"])
            config = {"mode": "sync", "segment_id": "aB3dE", "user_id_field": "email"}
            config["output_dir"] = str(self._feed.inbound)
        project.add("loaders", name="ours", inherit_from=kind, config=config | proof)

    def emails(self):
        if self._de is not None:
            return {row["email"] for row in self._de.rows()}
        self._feed.process()
        return self._feed.members("aB3dE")


@pytest.fixture
def people(warehouse):
    warehouse.execute("create table people (id int primary key, email text, total int)")
    # In several transactions, as pipelinewise's tap resumes by transaction.
    for first in range(1, ROWS, 1000):
        warehouse.execute(
            f"insert into people select id, 'p' || id || '@example.com', {ROWS} "
            f"from generate_series({first}, {first + 999}) as id"
        )
    return {f"p{number}@example.com" for number in range(1, ROWS + 1)}


def add_tap(project, warehouse, flavour, method):
    if flavour == "meltanolabs":
        tap = needs.ROOT / ".meltano/extractors/tap-postgres/venv/bin/tap-postgres"
        capability, config = "catalog", {"sqlalchemy_url": project.env["WAREHOUSE_URL"]}
    else:
        tap, info = needs.tool("pipelinewise") / "tap-postgres", warehouse.info
        capability = "properties"
        config = {"host": info.host, "port": info.port, "user": info.user}
        config |= {"password": "unused", "dbname": info.dbname}
    wrapper = project.folder / "their-tap"
    wrapper.write_text(CUT_SHORT.format(python=sys.executable, tap=str(tap)))
    wrapper.chmod(0o755)
    key = {"replication-key": "id"} if method == "INCREMENTAL" else {}
    project.add(
        "extractors",
        name="theirs",
        namespace="theirs",
        executable=str(wrapper),
        capabilities=[capability, "discover", "state"],
        select=["public-people.*"],
        metadata={"*": {"replication-method": method, **key}},
        config=config,
    )


def run_job(project, *options, killed=False):
    project.env["LINES_UNTIL_KILL"] = str(ROWS - 1000 if killed else 0)
    return project.meltano("run", *options, "theirs", "ours")


TARGETS = pytest.mark.parametrize("target", ["target-sfmc-de", "target-segment-etl"])
TAPS = pytest.mark.parametrize("flavour", ["meltanolabs", "pipelinewise"])


@TARGETS
@TAPS
def test_a_killed_tap_replaces_nothing_and_the_next_run_does_it_all(
    project, warehouse, people, sandbox, sfmc, flavour, target
):
    add_tap(project, warehouse, flavour, "FULL_TABLE")
    # pipelinewise's tap proves itself, by a trailing ACTIVATE_VERSION.
    proof = {"row_count_field": "total"} if flavour == "meltanolabs" else {}
    destination = Destination(target, project, sandbox, sfmc, **proof)

    killed = run_job(project, killed=True)
    assert killed.returncode == 1
    assert "Nothing was changed" in killed.stderr, killed.stderr[-5000:]
    assert destination.emails() == {"stale"}

    for _ in range(2):
        run = run_job(project)
        assert run.returncode == 0, run.stderr[-5000:]
        assert destination.emails() == people
        warehouse.execute("delete from people where id = 1")
        warehouse.execute(f"update people set total = {ROWS - 1}")
        people -= {"p1@example.com"}


@TARGETS
@TAPS
def test_a_killed_load_resumes_and_a_resumed_read_never_replaces(
    project, warehouse, people, sandbox, sfmc, flavour, target
):
    method = "INCREMENTAL" if flavour == "meltanolabs" else "FULL_TABLE"
    add_tap(project, warehouse, flavour, method)
    destination = Destination(target, project, sandbox, sfmc)
    overrides = {"OURS_OPERATION": "upsert", "OURS_MODE": "delta"}
    plain = project.env

    project.env = plain | overrides
    assert run_job(project, killed=True).returncode == 1
    partial = destination.emails()
    assert 1 < len(partial) < ROWS

    project.env = plain
    refused = run_job(project)
    assert refused.returncode == 1
    assert "resumed from a bookmark" in refused.stderr
    assert destination.emails() == partial

    project.env = plain | overrides
    run = run_job(project)
    assert run.returncode == 0, run.stderr[-5000:]
    assert f"{ROWS:,} rows read" not in run.stderr
    assert destination.emails() == people | {"stale"}
