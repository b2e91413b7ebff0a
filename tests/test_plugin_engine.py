"""An engine that another package installs, used through the command line."""

import json
import os
import shutil
import subprocess
import sys
from importlib import metadata

import pytest

from support import ROOT, generate_corpus, write_corpus

MIN_SETUPTOOLS = (70, 1)  # the first release that builds a wheel without the `wheel` package
LIST_DEFAULT_GRIDS = """
import json
from hdcgen.explore.defaults import list_default_grids
from hdcgen.golden.data_profile import DataProfile

grids = {kind: list_default_grids(DataProfile(kind)) for kind in ("text", "features")}
print(json.dumps({kind: [grid["preset"] for grid in grids[kind]] for kind in grids}))
"""


def can_build_offline():
    versions = (package.version for package in metadata.distributions(name="setuptools"))
    return any(tuple(map(int, version.split(".")[:2])) >= MIN_SETUPTOOLS for version in versions)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """A directory with the example engine installed in `packages`, and its source removed."""
    directory = tmp_path_factory.mktemp("plugin")
    source = shutil.copytree(ROOT / "examples" / "plugin_engine", directory / "source")
    command = [sys.executable, "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    command += ["--no-deps", "--target", directory / "packages", source]
    if can_build_offline():
        command += ["--no-index", "--no-build-isolation"]
    subprocess.run(command, check=True, timeout=300)
    shutil.rmtree(source)
    return directory


def run_python(workspace, *arguments, with_plugin=True):
    env = {key: value for key, value in os.environ.items() if not key.startswith("PYTEST")}
    if with_plugin:
        paths = (str(workspace / "packages"), env.get("PYTHONPATH"))
        env["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=workspace, env=env, capture_output=True, text=True, timeout=300
    )


def run_hdcgen(workspace, command_line, *, with_plugin=True, status=0):
    """Return the standard output or, if `status` is an error, the standard error."""
    script = "import sys; from hdcgen.cli.main import main; sys.exit(main())"
    result = run_python(workspace, "-c", script, *command_line.split(), with_plugin=with_plugin)
    assert result.returncode == status, result.stderr
    return result.stderr if status else result.stdout


@pytest.fixture(scope="module")
def model_name(workspace):
    write_corpus(workspace / "train", generate_corpus())
    run_hdcgen(workspace, "train train --preset conjunctive-small --set width=200 -o text.model")
    return "text.model"


def test_an_installed_engine_trains_an_accurate_model(workspace, model_name):
    write_corpus(workspace / "test", generate_corpus(seed=1))
    assert json.loads(run_hdcgen(workspace, f"eval {model_name} test --json"))["accuracy"] > 0.9


def test_an_installed_engine_generates_its_blocks(workspace, model_name):
    run_hdcgen(workspace, f"generate {model_name} -o rtl")
    assert (workspace / "rtl" / "hdcgen_conjunctive_and_binder.v").is_file()
    assert not list((workspace / "rtl").glob("*xor_binder*"))


def test_an_installed_engine_passes_verification(workspace, model_name):
    report = json.loads(run_hdcgen(workspace, f"verify {model_name} --simulator icarus --json"))
    assert report["failure"] is None
    assert "every counter" in report["scenarios"]


def test_help_lists_the_presets_of_an_installed_engine(workspace):
    help_text = "".join(run_hdcgen(workspace, "train --help").split())
    assert "conjunctive,conjunctive-small" in help_text


def test_the_default_sweep_includes_an_installed_engine(workspace):
    presets = json.loads(run_python(workspace, "-c", LIST_DEFAULT_GRIDS).stdout)
    assert {"conjunctive", "indexed"} <= set(presets["text"])
    assert "conjunctive" not in presets["features"]


def test_a_model_of_a_missing_engine_is_refused(workspace, model_name):
    error = run_hdcgen(workspace, f"generate {model_name} -o none", with_plugin=False, status=2)
    assert "unknown engine 'conjunctive'" in error
    assert "install the package that provides it" in error
