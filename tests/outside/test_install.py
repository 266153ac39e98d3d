"""Each plugin works alone, outside the checkout, however it was installed."""

import subprocess
import sys

import pytest

from scripts.settings import PLUGINS
from tests.support.cli import BIN, records, schema
from tests.support.needs import ROOT
from tests.support.tenants import marketo_config, sfmc_config

# The editable set-up would hide a library or dependency that a wheel forgets.
IMPORT_EVERYTHING = """
import importlib, importlib.metadata, sys
for file in importlib.metadata.files(sys.argv[1]):
    if file.suffix == ".py":
        module = importlib.import_module(".".join(file.with_suffix("").parts))
        assert module.__file__.startswith(sys.prefix), module.__file__
"""
LEADS = [
    schema("Leads", {"id": "integer", "email": "string"}, ["id"]),
    *records("Leads", {"id": 7, "email": "ada@example.com"}),
]


def install(folder, plugin, source, installer):
    def run(*command):
        subprocess.run(command, cwd=folder, check=True)

    wanted = f"git+{ROOT.as_uri()}#subdirectory={plugin}"
    if source == "wheel":
        run(BIN / "uv", "build", "--quiet", "--out-dir", "dist", ROOT / plugin)
        (wanted,) = folder.glob("dist/*.whl")
    python = folder / "env" / "bin" / "python"
    run(sys.executable, "-m", "venv", "--without-pip", "env")
    if installer == "pip":
        run(BIN / "pip", "--python", python, "install", "-q", "--no-compile", wanted)
    else:
        run(BIN / "uv", "pip", "install", "--quiet", "--python", python, wanted)
    run(python, "-c", IMPORT_EVERYTHING, f"martech-{plugin}")
    return [python.with_name(plugin)]


@pytest.mark.parametrize("installer", ["pip", "uv"])
@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.parametrize("plugin", PLUGINS)
def test_a_plugin_installs_alone_and_does_its_main_job(
    cli, sfmc, marketo, plugin, source, installer
):
    program = install(cli.folder, plugin, source, installer)
    sfmc.populate(20)
    marketo.populate(20)
    if plugin == "tap-sfmc":
        run = cli.run(program, sfmc_config(sfmc, streams=["de_customers"]))
        assert len(run.records()) == 20
    elif plugin == "tap-marketo":
        run = cli.run(program, marketo_config(marketo, streams=["leads"]))
        assert {lead["id"] for lead in run.records()} == set(marketo.leads)
    elif plugin == "target-sfmc-de":
        cli.run(program, sfmc_config(sfmc), messages=LEADS)
        assert [row["email"] for row in sfmc.de("Leads").rows()] == ["ada@example.com"]
    else:
        config = {"output_dir": "feed", "segment_id": "aB3dE", "user_id_field": "email"}
        cli.run(program, config, messages=LEADS)
        (file,) = cli.folder.glob("feed/*.csv")
        assert "ada@example.com" in file.read_text()
