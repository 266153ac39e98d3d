"""`make bench`: prints Markdown tables, and exits 1 if a goal is missed."""

import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path

import click

from benchmarks.against_peers import Comparisons
from benchmarks.workspace import ROOT, Workspace
from martech_sandbox.server import Sandbox

_COMPARISONS = ("clicks", "de_rows", "leads", "upsert", "activities")
_FILE = click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path)


@contextmanager
def _fresh() -> Iterator[tuple[Workspace, Sandbox]]:
    with tempfile.TemporaryDirectory() as folder, Sandbox() as box:
        yield Workspace(Path(folder)), box


def _row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def _header(*names: str) -> None:
    print()
    _row(*names)
    print("|---" * len(names) + "|")


def _compare(names: Iterable[str], wsdl: Path, exacttarget: Path | None) -> bool:
    _header("Job", "Ours", "Compared with", "Theirs", "Ratio", "Goal")
    met = True
    for name in names:
        with _fresh() as (work, box):
            for ratio in getattr(Comparisons(work, box, wsdl, exacttarget), name)():
                missed = ratio.times < ratio.goal
                met = met and not missed
                goal = f"{ratio.goal:g}{', missed' if missed else ''}"
                _row(*ratio[:4], f"{ratio.times:.1f}", goal)
    return met


@click.command()
@click.argument("only", nargs=-1)
@click.option("--exacttarget", type=_FILE, help="tap-exacttarget's executable.")
@click.option(
    "--wsdl",
    type=_FILE,
    default=ROOT.parent / "shared/samples/sfmc/etframework.wsdl",
    help="Salesforce's etframework.wsdl, which the SFMC peers load.",
)
def main(only: tuple[str, ...], exacttarget: Path | None, wsdl: Path) -> None:
    """Run every benchmark, or those whose names match the globs ONLY."""

    def chosen(names: Iterable[str]) -> list[str]:
        return [n for n in names if any(fnmatchcase(n, g) for g in only or ["*"])]

    met = True
    if names := chosen(_COMPARISONS):
        met &= _compare(names, wsdl, exacttarget)
    sys.exit(0 if met else 1)


main()
