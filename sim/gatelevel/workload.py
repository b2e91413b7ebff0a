"""Gate-level simulation of samples, which checks the results and records switching activity."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ...core.errors import CheckError, InputError
from ...core.progress import report_progress, track_progress
from ...core.registry import load_engine_part
from ...golden.model import Model
from ...tools.cache import create_workspace, write_files
from ..verilator.backend import RtlBackend
from ..verilator.compiled_core import CORE_CLASSES, CompiledCore, compile_core
from .gates import Activity, GateModel

_IDLE_CYCLES = 64
_ALL_SCORES_SAMPLE_COUNT = 3  # samples for which every class's score is checked
_MAX_CELL_CYCLES = 3e10  # about a minute of simulation
_WINDOW_COUNT = 3  # one period to reach the steady state, and two to compare

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Recording:
    """The switching activity while the core classified samples, and while it was idle."""

    cycles: int
    """The cycles taken by all samples. `busy` covers all of them, or a steady-state part."""
    checked_count: int
    """The number of samples whose results were compared with the golden model's."""
    busy: Activity
    idle: Activity
    first_half: Activity | None = None
    """The first half of `busy`, if `busy` covers only a steady-state part."""


class _RecordingCompleteError(Exception):
    """Raised to abort a job once its activity windows have been recorded."""


@contextlib.contextmanager
def _start_simulation(model: Model, gates: GateModel) -> Iterator[tuple[Any, CompiledCore]]:
    """Start the gate-level simulation, load its RAMs, and yield its driver and core."""
    driver_class = load_engine_part(model.config.engine, "driver")
    program = compile_core(gates.design, driver_class.interface, gates=True)
    with create_workspace("tables") as directory:
        write_files(directory, gates.design.select_files(".hex"))
        core = CORE_CLASSES[driver_class.interface](program, directory)
        with contextlib.closing(core), core.enforce_time_limit("try a smaller --limit"):
            driver = driver_class(model, core)
            driver.check_identity()
            driver.power_up()
            yield driver, core


def _check_results(model: Model, driver: Any, samples: Sequence[Any], *, all_scores: bool) -> None:
    """Classify `samples` with `driver`, and raise `CheckError` if golden's results differ."""
    golden = model.classify(samples)
    if not all_scores:
        golden = golden.drop_class_scores()
    actual = driver.classify(samples, all_scores=all_scores)
    for row in golden.find_differing_rows(actual)[:1]:
        difference = golden.explain_difference(actual, row).replace("the RTL", "the netlist")
        raise CheckError(f"the netlist differs from golden at sample {row + 1}: {difference}")


def _record_operation(core: CompiledCore, operation: Callable[[], object]) -> Activity:
    """Call `operation`, and return the activity during it."""
    core.read_activity()  # clears the counts
    operation()
    return Activity(*core.read_activity())


def _record_idle(core: CompiledCore) -> Activity:
    """Return the activity of the idle core, after its pipelines have drained."""
    core.run(_IDLE_CYCLES)
    return _record_operation(core, lambda: core.run(_IDLE_CYCLES))


def _measure_rtl_cycles(
    model: Model, samples: Sequence[Any]
) -> tuple[int, Sequence[Any], int] | None:
    """Measure a job engine's cycle counts in RTL simulation, which is far faster.

    Returns:
        The total cycles of all jobs, the samples of a typical job, and the cycles per period of
        that job. `None` for a stream engine, or if a job has too few periods to reach a steady
        state.
    """
    if load_engine_part(model.config.engine, "driver").interface != "job":
        return None
    with RtlBackend(model, jobs=1) as backend:
        driver = backend.connect()
        if driver.periods <= _WINDOW_COUNT:
            return None
        _check_results(model, driver, samples, all_scores=False)
        cycles, job_count = driver.counters["cycles"], len(list(driver.split_jobs(samples)))
        if cycles >= driver.registers["cycles"].maximum:
            raise InputError(
                "energy needs the jobs' cycles, which fill the counter; raise counter_bits"
            )
        typical_samples = next(driver.split_jobs(samples[::job_count]))
        if job_count > 1:
            driver.counters.clear()
            driver.classify(typical_samples, all_scores=False)
        return cycles, typical_samples, round(driver.counters["cycles"] / driver.periods)


def _record_windows(
    model: Model, gates: GateModel, samples: Sequence[Any], period: int
) -> list[Activity]:
    """Return the activity in each of the first periods of the job for `samples`."""
    windows = []
    with (
        _start_simulation(model, gates) as (driver, core),
        contextlib.suppress(_RecordingCompleteError),
    ):

        def record_and_abort(cycle_limit: int) -> None:
            for _ in track_progress(range(_WINDOW_COUNT), "Recording activity"):
                windows.append(_record_operation(core, lambda: core.run(period)))
            raise _RecordingCompleteError

        driver.transport.wait_for_interrupt = record_and_abort
        driver.classify(samples, all_scores=False)
    return windows


def record_activity(model: Model, gates: GateModel, samples: Sequence[Any]) -> Recording:
    """Classify samples back to back on the netlist, from power-up, and record the activity.

    If that would take too long, one sample is checked and a steady-state part of a job is recorded.

    Args:
        model: The golden model.
        gates: The netlist's simulation model.
        samples: Prepared samples.

    Raises:
        CheckError: A result differs from the golden model's, or the time limit expires.
    """
    cell_count = len(gates.netlist.instances)
    cycles, typical_samples, period = _measure_rtl_cycles(model, samples) or (0, samples, 0)
    with report_progress("Simulating gates"), _start_simulation(model, gates) as (driver, core):
        if cycles * cell_count <= _MAX_CELL_CYCLES:
            _log.info("Simulating %d samples on %d cells", len(samples), cell_count)
            busy = _record_operation(
                core, lambda: _check_results(model, driver, samples, all_scores=False)
            )
            _check_results(model, driver, samples[:_ALL_SCORES_SAMPLE_COUNT], all_scores=True)
            return Recording(busy.cycles, len(samples), busy, _record_idle(core))
        _log.info("Simulating 1 sample, and %d of %d cycles", _WINDOW_COUNT * period, cycles)
        _check_results(
            model, driver, [sorted(samples, key=len)[len(samples) // 2]], all_scores=True
        )
        idle = _record_idle(core)
    _, first, second = _record_windows(model, gates, typical_samples, period)
    return Recording(cycles, 1, first + second, idle, first)
