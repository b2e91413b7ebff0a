import subprocess
import sys

from hdcgen.tools.simulators import require_simulator
from support import ROOT


def run_example(name, directory):
    env = require_simulator("icarus").environment
    env = {key: value for key, value in env.items() if not key.startswith("PYTEST")}
    command = [sys.executable, ROOT / "examples" / name]
    return subprocess.check_output(command, cwd=directory, env=env, text=True, timeout=300)


def test_a_block_works_in_a_user_design(tmp_path):
    assert "20 distances are right" in run_example("own_design.py", tmp_path)


def test_the_verilog_works_in_a_user_bench(tmp_path):
    assert "PASS=1 FAIL=0" in run_example("own_bench.py", tmp_path)


def test_a_user_scenario_runs(tmp_path):
    assert "'greetings under stalls': " in run_example("own_scenario.py", tmp_path)
