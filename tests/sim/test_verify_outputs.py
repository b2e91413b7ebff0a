"""Which files `verify` may replace, and how it reports a simulator that ran out of memory."""

import pytest

from hdcgen.cli.main import run
from hdcgen.core.errors import OutOfMemoryError
from hdcgen.golden import save_model
from hdcgen.hdl import generate
from hdcgen.sim import verify
from support import create_small_indexed, read_directory_tree

SCENARIOS = """
import os, signal

def kill_simulator(bench):
    os.kill(os.getpid(), signal.SIGKILL)

def exhaust_memory(bench):
    raise MemoryError
"""


@pytest.mark.parametrize("option", ["--junit", "--waves", "--coverage-file"])
def test_output_does_not_replace_the_model(option, tmp_path, capsys):
    save_model(create_small_indexed(), path := tmp_path / "model")
    before = read_directory_tree(tmp_path)
    assert run(["verify", str(path), option, str(path)]) == 2
    assert (
        "exists and is not" in capsys.readouterr().err and read_directory_tree(tmp_path) == before
    )


def test_second_run_replaces_its_outputs_and_prefix_selects_the_core(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_model(create_small_indexed(), "model")
    for prefix in ("alpha", "beta"):
        generate(create_small_indexed(), "rtl", prefix=prefix)
        options = "--simulator icarus --scenario registers --waves --junit junit.xml"
        assert run(f"verify model --rtl rtl --prefix {prefix} {options}".split()) == 0
        assert f'<testsuite name="{prefix}"' in (tmp_path / "junit.xml").read_text()


@pytest.mark.parametrize("name", ["kill_simulator", "exhaust_memory"])
def test_simulator_out_of_memory_is_not_a_mismatch(name, tmp_path):
    (tmp_path / "scenarios.py").write_text(SCENARIOS)
    with pytest.raises(OutOfMemoryError, match="ran out of memory"):
        verify(
            create_small_indexed(),
            simulator="icarus",
            scenarios=[f"{tmp_path}/scenarios.py:{name}"],
        )
