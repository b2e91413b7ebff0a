import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_set():
    """A function that returns the directory of a real data set, or skips the test."""

    def find_directory(name):
        directory = Path(os.environ.get("HDCGEN_DATA", "data")).absolute() / name
        if not directory.is_dir():
            pytest.skip(f"no {name} data; set HDCGEN_DATA to a directory that holds it")
        return directory

    return find_directory


@pytest.fixture(scope="session")
def pdk():
    """The directory of cell libraries. The test is skipped without one."""
    if not os.environ.get("HDCGEN_PDK"):
        pytest.skip("no cell libraries; set HDCGEN_PDK")
    return Path(os.environ["HDCGEN_PDK"])


@pytest.fixture(scope="session")
def openroad(pdk):
    if not shutil.which("openroad"):
        pytest.skip("openroad is not on PATH")
