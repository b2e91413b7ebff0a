"""Execution of an engine's cocotb bench in a separate simulator process."""

import contextlib
import re
import sys
import threading
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...core.errors import CheckError, InputError
from ...core.files import StrPath, write_atomically
from ...core.progress import report_progress
from ...golden.model import Model
from ...golden.modelfile import save_model
from ...hdl import Design
from ...tools.cache import create_workspace, write_files
from ...tools.memory import check_tool_memory
from ...tools.process import find_first_error, run_tool
from ...tools.simulators import require_simulator
from .builds import build_for_icarus, build_for_verilator
from .messages import JOB_FILE, MODEL_FILE, OUTCOME_FILE, BenchJob, BenchOutcome

_ASSERTION_PATTERN = re.compile(r"^ERROR: (\S.*\.s?vh?:\d+.*)", re.MULTILINE)
_BUILDERS = {"verilator": build_for_verilator, "icarus": build_for_icarus}
_POLL_INTERVAL_SECONDS = 0.25


@contextlib.contextmanager
def _report_scenario_progress(outcome_path: Path) -> Iterator[None]:
    """Report the scenarios that have passed, by polling the file that the simulator updates."""
    stop_event = threading.Event()

    def poll_outcome() -> None:
        with contextlib.ExitStack() as cleanup:
            advance, reported_count = None, 0
            while not stop_event.wait(_POLL_INTERVAL_SECONDS):
                try:
                    outcome = BenchOutcome.load(outcome_path)
                except (OSError, ValueError):  # the file is missing or partly written
                    continue
                if advance is None:
                    progress = report_progress("Running scenarios", len(outcome.planned))
                    advance = cleanup.enter_context(progress)
                advance(len(outcome.passed) - reported_count)
                reported_count = len(outcome.passed)

    thread = threading.Thread(target=poll_outcome)
    thread.start()
    try:
        yield
    finally:
        stop_event.set()
        thread.join()


def run_bench(
    design: Design,
    model: Model,
    job: BenchJob,
    output_paths: Mapping[str, StrPath] | None = None,
    *,
    show_progress: bool = False,
) -> BenchOutcome:
    """Build `design`, run the bench on it in a temporary directory, and return the outcome.

    Args:
        design: The Verilog and its memory images.
        model: The golden model to compare with.
        job: The simulator, the scenarios and their options.
        output_paths: The destination of each simulator output file to save, by file name.
        show_progress: Whether to report progress as the scenarios pass.

    Raises:
        InputError: The job names an unknown scenario or port.
        CheckError: The build fails, or the simulator exits before the bench starts.
    """
    tool = require_simulator(job.simulator)
    with create_workspace("verify") as directory:
        write_files(directory, design.files)
        job.save(directory / JOB_FILE)
        save_model(model, directory / MODEL_FILE)
        _BUILDERS[job.simulator](design, directory, job)
        log = directory / "log"
        command = [sys.executable, "-m", f"{__package__}.launch"]
        progress = _report_scenario_progress(directory / OUTCOME_FILE)
        with progress if show_progress else contextlib.nullcontext():
            run_tool(job.simulator, command, cwd=directory, log=log, env=tool.environment)
        for name, path in (output_paths or {}).items():
            if (directory / name).exists():
                with (directory / name).open("rb") as file:
                    write_atomically(path, file)
        outcome = (
            BenchOutcome.load(directory / OUTCOME_FILE)
            if (directory / OUTCOME_FILE).exists()
            else None
        )
        if outcome is None or not (outcome.finished or outcome.failure):
            check_tool_memory(job.simulator, 0, log.read_text(errors="replace"), log)
        if outcome is None:
            raise CheckError(f"the simulation stopped early: {find_first_error(log)} (log: {log})")
        if not (outcome.finished or outcome.failure):
            scenario = outcome.planned.get(outcome.failed_scenario or "")
            outcome.failure = f"{scenario}: the simulation stopped: {find_first_error(log)}"
            # cocotb also writes this file when a bus model's exception ends the test.
            outcome.finished = (directory / "results.xml").exists()
        # Icarus continues after an `$error`, which then appears only in the log.
        if not outcome.failure and (
            error := _ASSERTION_PATTERN.search(log.read_text(errors="replace"))
        ):
            outcome.failure = f"an assertion failed: {error[1]}"
    if outcome.input_error:
        raise InputError(outcome.input_error)
    return outcome
