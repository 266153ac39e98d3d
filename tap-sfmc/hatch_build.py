"""Bundles the shared libraries, so that no installer looks their names up."""

from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class BundleLibraries(BuildHookInterface):  # type: ignore[type-arg]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version != "editable":
            here = Path(self.root)
            # An unpacked sdist already holds them, beside the plugin.
            libs = here if (here / "PKG-INFO").exists() else here.parent / "libs"
            names = self.config["shared"]
            build_data["force_include"] |= {str(libs / name): name for name in names}
