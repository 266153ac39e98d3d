"""meltano.yml and the manual say what the plugins say of themselves."""

import re

import pytest
import yaml

from scripts import settings
from scripts.settings import PLUGINS, ROOT, about, walk

PROJECT = yaml.safe_load((ROOT / "meltano.yml").read_text("utf-8"))
RECIPES = yaml.safe_load((ROOT / "examples/recipes.meltano.yml").read_text("utf-8"))
MOVING_IN = {
    "sfmc": ["tap-sfmc"],
    "marketo": ["tap-marketo"],
    "data-extensions": ["target-sfmc-de"],
}


def plugins_in(section):
    return [plugin for kind in section["plugins"].values() for plugin in kind]


def paths(plugin):
    return {path for path, _, _ in walk(about(plugin)["settings"])}


@pytest.mark.parametrize("plugin", PLUGINS)
def test_meltano_knows_every_setting_and_which_are_secret(plugin):
    (defined,) = (one for one in plugins_in(PROJECT) if one["name"] == plugin)
    schema = about(plugin)["settings"]
    names = {setting["name"].partition(".")[0] for setting in defined["settings"]}
    assert names == set(schema["properties"])
    hidden = {one["name"] for one in defined["settings"] if one.get("sensitive")}
    assert hidden == {path for path, one, _ in walk(schema) if one.get("secret")}
    assert hidden >= {p for p in paths(plugin) if re.search("secret|passw|private", p)}
    assert defined["capabilities"] == about(plugin)["capabilities"]


def test_every_config_in_the_project_names_real_settings():
    sections = [PROJECT, RECIPES, *(one["config"] for one in PROJECT["environments"])]
    for entry in (entry for section in sections for entry in plugins_in(section)):
        if (plugin := entry.get("inherit_from", entry["name"])) in PLUGINS:
            assert set(entry.get("config", ())) <= paths(plugin), entry["name"]


def test_the_generated_settings_are_current():
    stale = "Run `make settings`."
    assert (ROOT / "meltano.yml").read_text("utf-8") == settings.meltano_yml(), stale
    for plugin in PLUGINS:
        readme = (ROOT / plugin / "README.md").read_text("utf-8")
        assert readme == settings.readme(plugin), stale


@pytest.mark.parametrize("page", MOVING_IN)
def test_moving_in_names_only_settings_that_exist(page):
    text = (ROOT / "docs" / "moving-in" / f"{page}.md").read_text("utf-8")
    tables = re.findall(
        r"^\| Theirs \| Ours \|.*\n.*\n((?:\|.*\n)+)", text, re.MULTILINE
    )
    cells = [row.split(" | ")[1] for table in tables for row in table.splitlines()]
    named = {name for cell in cells for name in re.findall(r"`([a-z_.\[\]]+)`", cell)}
    known = {path for plugin in MOVING_IN[page] for path in paths(plugin)}
    assert len(named) > 5
    assert named - known == set()
