"""What some tests need from outside the checkout. In CI, a lack is a failure."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
SAMPLES = ROOT.parent / "shared" / "samples"


def lacking(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} is missing")
    pytest.skip(f"{what} is missing")


def sample(relative):
    """The path of a vendor's file or recorded answer, which we may not ship."""
    if not SAMPLES.is_dir():
        lacking("../shared/samples")
    return SAMPLES / relative


def program(name, *folders):
    """The path of an installed program."""
    path = os.pathsep.join([os.environ["PATH"], "/usr/sbin", *map(str, folders)])
    return shutil.which(name, path=path) or lacking(name)


def tool(name):
    """The bin folder of one of the environments that `make test-outside` installs."""
    if not (ROOT / ".tools" / name / "installed").exists():
        lacking(f".tools/{name}")
    return ROOT / ".tools" / name / "bin"
