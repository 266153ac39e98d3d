"""Runs three jobs through Meltano against the sandbox, changes rows, and runs again."""

import re
import shutil
import sys
from pathlib import Path

from martech_core.console import print_table
from martech_sandbox.marketo import Marketo
from martech_sandbox.server import Sandbox
from martech_sandbox.sfmc import Sfmc
from scripts.project import ROOT, Project, addresses

JOBS = ("sfmc-to-files", "leads-to-de", "customers-to-segment")


def run_jobs(project: Project) -> list[int]:
    """How many rows each of the four destinations has been sent, in all."""
    log = project.folder / "meltano.log"
    for job in JOBS:
        print(f"meltano run {job}", flush=True)
        run = project.meltano("run", job)
        with log.open("a", encoding="utf-8") as file:
            file.write(run.stderr)
        if run.returncode:
            sys.exit(run.stderr)
    output = project.folder / "output"
    leads = re.findall(r"leads: ([\d,]+) rows read", log.read_text("utf-8"))
    return [
        _lines(output / "click_events.jsonl"),
        _lines(output / "de_customers.jsonl"),
        sum(int(count.replace(",", "")) for count in leads),
        sum(_lines(file) - 1 for file in (output / "feed").glob("*.csv")),
    ]


def _lines(file: Path) -> int:
    return len(file.read_bytes().splitlines())


def main(folder: Path) -> None:
    with Sandbox() as box:
        sfmc, marketo = box.serve(Sfmc(box.clock)), box.serve(Marketo(box.clock))
        sfmc.populate(1000)
        marketo.populate(1000)
        project = Project(folder, addresses(sfmc.url, marketo.url))
        first = run_jobs(project)

        print("Changing some rows at the sources.", flush=True)
        box.clock.advance(seconds=2)
        made = sfmc.change() | marketo.change()
        box.clock.advance(seconds=2)
        both = run_jobs(project)
        in_de = len(sfmc.de("Leads"))

    flows = {
        "SFMC clicks to JSONL": ("{clicks} new", "output/click_events.jsonl"),
        "SFMC DE to JSONL": (
            "{customers_added} new, {customers_edited} edited",
            "output/de_customers.jsonl",
        ),
        "Marketo leads to a DE": (
            "{leads_added} new, {leads_edited} edited",
            f"{in_de:,} rows in the sandbox's Leads",
        ),
        "SFMC DE to a segment": (
            "{customers_added} new, {customers_removed} removed",
            "output/feed/",
        ),
    }
    print_table(
        ("Rows moved", "Run 1", "Changes", "Run 2", "Result"),
        (
            (name, f"{one:,}", changes.format_map(made), f"{two - one:,}", where)
            for (name, (changes, where)), one, two in zip(
                flows.items(), first, both, strict=True
            )
        ),
    )
    print(f"The files and meltano.log are in {folder}.")


if __name__ == "__main__":
    shutil.rmtree(ROOT / "demo", ignore_errors=True)
    main(ROOT / "demo")
