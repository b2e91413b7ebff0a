"""The cocotb test module. It runs the job's scenarios in order, up to the first failure."""

import functools
import inspect
import runpy
import signal
import sys
import time
import traceback
from pathlib import Path

import cocotb
from cocotb.task import bridge
from cocotb.triggers import Timer

from ...core.errors import CheckError, InputError
from ...golden.modelfile import load_model
from .bench import Bench, Scenario, attach, get_scenario_name
from .bus import PERIOD_NS
from .messages import JOB_FILE, MODEL_FILE, OUTCOME_FILE, BenchJob, BenchOutcome
from .monitor import Dut

_WATCHDOG_INTERVAL_CYCLES = 64


def _tie_input(dut: Dut, port: str, value: int) -> None:
    """Drive the input `port` with the constant `value`."""
    try:
        getattr(dut, port).value = value
    except (AttributeError, TypeError, ValueError, OverflowError):
        raise InputError(f"the core has no input {port} that can be tied to {value}") from None


def _load_custom_scenario(bench: Bench, key: str) -> Scenario:
    """Load the function that `key` names as `file:function`, and bind it to `bench`."""
    path, _, name = key.rpartition(":")
    sys.path.insert(0, str(Path(path).parent))
    try:
        function = runpy.run_path(path)[name]
    except Exception as error:
        raise InputError(f"cannot load the scenario {name} from {path}: {error!r}") from None
    if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
        raise InputError(f"the scenario {name} must be a plain function, with no async or yield")
    return functools.update_wrapper(functools.partial(function, bench), function)


def _select_scenarios(bench: Bench, job: BenchJob) -> dict[str, Scenario]:
    """Return the scenarios that `job` selects, by key, in execution order."""
    selected = {get_scenario_name(bench.power_up): bench.power_up} if job.load_memory else {}
    built_in = selected | {
        get_scenario_name(scenario): scenario for scenario in bench.get_scenarios()
    }
    for key in job.scenarios or built_in:
        if key not in built_in and ":" not in key:
            raise InputError(f"unknown scenario {key!r}; this build has {', '.join(built_in)}")
        selected[key] = built_in.get(key) or _load_custom_scenario(bench, key)
    if len(set(map(get_scenario_name, selected.values()))) < len(selected):
        raise InputError("two scenarios have the same name; rename one")
    return selected


async def _run_watchdog(timeout_seconds: float) -> None:
    """Restart a CPU timer whenever simulated time advances. Its signal ends the simulator.

    This catches a combinational loop, which no timeout in cycles can detect.
    """
    while True:
        signal.setitimer(signal.ITIMER_VIRTUAL, timeout_seconds)
        await Timer(_WATCHDOG_INTERVAL_CYCLES * PERIOD_NS, "ns")


async def _run_scenarios(bench: Bench, job: BenchJob, outcome: BenchOutcome) -> None:
    """Run the selected scenarios, record the results in `outcome`, and shrink any failure."""
    selected = _select_scenarios(bench, job)
    outcome.planned = {key: get_scenario_name(scenario) for key, scenario in selected.items()}
    for key, scenario in selected.items():
        name, start_time = outcome.planned[key], time.monotonic()
        outcome.save(Path(OUTCOME_FILE))  # in case the simulator stops
        try:
            outcome.passed[name] = await bench.run(scenario)
        except CheckError as error:
            outcome.failure = f"{name}, cycle {bench.bus.cycle}: {error}"
        except MemoryError:  # not a failure of the design; the runner finds it in the log
            raise
        except Exception as error:  # such as an `assert` in a custom scenario
            frame = traceback.extract_tb(error.__traceback__)[-1]
            outcome.failure = f"{name}: {error!r} in {frame.filename}, line {frame.lineno}"
        outcome.seconds[name] = time.monotonic() - start_time
        if outcome.failure:
            break
    outcome.flags_seen = bench.flags_seen.get_names()
    outcome.points = {point: bench.hits[point] for point in bench.get_functional_points()}
    if outcome.failure and job.shrink:
        outcome.save(Path(OUTCOME_FILE))
        if shrunk_failure := await bridge(bench.shrink_failure)():
            outcome.failing_samples, description = shrunk_failure
            outcome.failure += f". {description}"


@cocotb.test()
async def run_job(dut: Dut) -> None:
    """Run the job file's scenarios on `dut`, and save the outcome file."""
    job, outcome = BenchJob.load(Path(JOB_FILE)), BenchOutcome()
    try:
        for port, value in job.ties.items():
            _tie_input(dut, port, value)
        bench = attach(dut, load_model(MODEL_FILE), job)
        cocotb.start_soon(_run_watchdog(job.timeout_seconds))
        await _run_scenarios(bench, job, outcome)
    except InputError as error:
        outcome.input_error = str(error)
    except CheckError as error:
        outcome.failure = str(error)
    outcome.finished = True
    outcome.save(Path(OUTCOME_FILE))
