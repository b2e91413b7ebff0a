"""Selection and execution of the proofs of a build."""

import dataclasses
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...core.errors import InputError
from ...core.files import StrPath, write_atomically
from ...core.progress import track_progress
from ...core.registry import load_engine_part
from ...golden.model import Model
from ...hdl.block import Block
from ...hdl.bus.dma import ReadDma, WriteDma
from ...hdl.bus.register_bank import RegisterBank
from ...hdl.bus.skid import SkidBuffer
from ...hdl.emit.design import Design, elaborate_design, get_top_name
from ...hdl.lib.comparator import ComparatorTree
from ...hdl.lib.fifo import Fifo
from ...hdl.lib.pipeline import Pipeline
from ...hdl.popcount import Popcount
from ...tools.cache import create_workspace, write_files
from ...tools.process import get_cpu_count
from ...tools.sby import SbyResult, SbyRunner
from . import arithmetic, beats, buses
from .harness import Harness, Step
from .results import Proof, Proofs, Status

_log = logging.getLogger(__name__)

Properties = Callable[[Harness, Any], None]
"""A function that adds the properties of a block to its harness."""

LIBRARY_PROPERTIES: dict[type[Block], Sequence[Properties]] = {
    Popcount: [arithmetic.check_popcount],
    ComparatorTree: [arithmetic.check_comparator_tree],
    ReadDma: [buses.check_read_dma],
    WriteDma: [buses.check_write_dma],
    RegisterBank: [buses.check_register_bank],
    Fifo: [beats.check_fifo],
    SkidBuffer: [beats.check_skid_buffer],
    Pipeline: [beats.check_pipeline],
}
"""The property functions of each library block, slowest first. Each engine adds its blocks."""

TIME_LIMIT = 300
"""The default time limit of one solver run, in seconds."""
_MAX_DEPTH = 1000  # cycles, which is more than the deepest queue needs to fill
# Both commands continue until every cover's assertion has failed. ABC crashes if SymbiYosys then
# asks for a trace that was not stored, which `-x` and `quit` prevent.
_BOUNDED_COVER_COMMAND = "bmc3 -a -x"
_RANDOM_COVER_COMMAND = "sim3 -a -v -W 4 -F 1000; quit; sim3"


@dataclass(frozen=True)
class _ProofTask:
    """One proof to run: a property function, and the instances of one module."""

    name: str
    block: Block
    instances: tuple[str, ...]
    properties: Properties

    @property
    def block_name(self) -> str:
        return type(self.block).__name__

    def matches_name(self, name: str) -> bool:
        """Return whether `name` is this proof's name, its block class or one of its instances."""
        return name in (self.name, self.block_name, *(path or "top" for path in self.instances))


def _create_tasks(design: Design, top: Block, engine: str) -> Iterator[_ProofTask]:
    """Yield every proof of `design`. Instances that share a module are proved once."""
    modules: dict[str, tuple[Block, list[str]]] = {design.top: (top, [""])}
    for path, (module, block) in design.instances.items():
        modules.setdefault(module, (block, []))[1].append(path)
    engine_properties = load_engine_part(engine, "proof_properties") or {}
    for block_class, all_properties in {**engine_properties, **LIBRARY_PROPERTIES}.items():
        for block, paths in modules.values():
            for properties in all_properties if isinstance(block, block_class) else ():
                name = paths[0] or f"top.{properties.__name__}"
                yield _ProofTask(name, block, tuple(paths), properties)


def _select_tasks(tasks: list[_ProofTask], only: Sequence[str]) -> list[_ProofTask]:
    """Return the tasks that match a name in `only`, or all of them if it is empty."""
    for name in only:
        if not any(task.matches_name(name) for task in tasks):
            proof_names = ", ".join(task.name for task in tasks)
            raise InputError(f"this build has no proof called {name!r}; it has {proof_names}")
    return [task for task in tasks if not only or any(map(task.matches_name, only))]


def _read_edited_design(design: Design, rtl: Path) -> Design:
    """Return `design` with its Verilog replaced by the files in the directory `rtl`."""
    for name in design.sources:
        if not (rtl / name).is_file():
            raise InputError(f"{rtl} has no {name}; generate it with these settings and no prefix")
    sources = {name: (rtl / name).read_text("utf-8-sig", "replace") for name in design.sources}
    return dataclasses.replace(design, files=design.files | sources)


def _run_proof(
    task: _ProofTask,
    design: Design,
    sby: SbyRunner,
    work_directory: Path,
    time_limit: int,
    waveform_directory: Path,
) -> Proof:
    """Run the solvers for `task`, and return the result. A counter-example is saved as VCD."""
    start_time, directory = time.monotonic(), work_directory / task.name
    harness = Harness(design, task.instances[0], task.block)
    task.properties(harness, task.block)
    files = harness.generate_files()
    write_files(directory, files)

    def run_solver(step: Step, engine: str, depth: int = _MAX_DEPTH) -> SbyResult:
        return sby.run(
            directory,
            step,
            mode="prove" if step == "prove" else "bmc",
            engine=engine,
            script=harness.generate_script(list(files), step),
            files=list(files),
            depth=depth,
            seconds=time_limit,
        )

    def create_proof(status: Status, **details: Any) -> Proof:
        statistics = (
            len(harness.checks),
            len(harness.covers),
            round(time.monotonic() - start_time, 1),
        )
        paths = tuple(path or "top" for path in task.instances)
        return Proof(task.name, task.block_name, paths, status, *statistics, **details)

    if harness.is_inductive:
        outcome = run_solver("step", "bmc3 -c", depth=2)
        is_proved = outcome.passed and outcome.depth == 2
    else:  # `addflop`, because PDR rejects a circuit in which induction left no register
        outcome = run_solver("prove", f"{harness.induction_commands}; addflop; pdr")
        is_proved = outcome.passed
    # A counter-example to induction may start from an unreachable state, so search from reset.
    if not is_proved and (harness.is_inductive or not outcome.failures):
        outcome = run_solver("bounded", "bmc3 -g")
    for name, cycle in outcome.failures.items():
        waveform = None
        if outcome.trace:
            with outcome.trace.open("rb") as trace:
                write_atomically(waveform := str(waveform_directory / f"{task.name}.vcd"), trace)
        return create_proof(
            "failed", failed=name.removeprefix("check_"), depth=cycle, waveform=waveform
        )

    cover_depths = run_solver(
        "cover", _RANDOM_COVER_COMMAND if harness.has_deep_covers else _BOUNDED_COVER_COMMAND
    ).failures
    if unreached := tuple(name for name in harness.covers if f"cover_{name}" not in cover_depths):
        return create_proof("unreached", unreached=unreached)
    if is_proved:
        return create_proof("proved")
    # A bound is meaningful only if it exceeds the depth at which every check first applies.
    if outcome.depth > max(cover_depths.values()):
        return create_proof("bounded", depth=outcome.depth)
    return create_proof("undecided")


def prove(
    model: Model,
    *,
    only: Sequence[str] = (),
    rtl: StrPath | None = None,
    time_limit: int = TIME_LIMIT,
    waves: StrPath = "build/proofs",
) -> Proofs:
    """Prove the formal properties of a model's Verilog, in parallel on all CPUs.

    Args:
        model: The model whose accelerator is proved.
        only: Proof names, instance paths or block class names. Empty selects all proofs.
        rtl: A directory with an edited copy of the Verilog, to prove instead.
        time_limit: The limit in seconds for each of a proof's two or three solver runs.
        waves: The output directory for counter-examples.

    Returns:
        The result of each proof. A proof that fails is reported in it and not raised.

    Raises:
        InputError: An argument is invalid, or `rtl` lacks a file or signal that a proof needs.
        CheckError: A tool fails, for example on Verilog that does not compile.
    """
    if not (isinstance(time_limit, int) and time_limit >= 1):
        raise InputError(f"time_limit must be a whole number of seconds, got {time_limit!r}")
    top = load_engine_part(model.config.engine, "top")(model)
    design = elaborate_design(top, get_top_name(model))
    design = design if rtl is None else _read_edited_design(design, Path(rtl))
    tasks = _select_tasks(
        list(_create_tasks(design, top, model.config.engine)),
        [only] if isinstance(only, str) else only,
    )
    _log.info("Running %d proof%s", len(tasks), "s" * (len(tasks) != 1))
    # In this order, so that an interrupt ends the solvers and only then waits for their threads.
    with (
        create_workspace("prove") as work_directory,
        ThreadPoolExecutor(get_cpu_count()) as pool,
        SbyRunner() as sby,
    ):
        futures = [
            pool.submit(_run_proof, task, design, sby, work_directory, time_limit, Path(waves))
            for task in tasks
        ]
        try:
            for future in track_progress(as_completed(futures), "Proving", len(futures)):
                _log.info("%s: %s", future.result().name, future.result().status)
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
    return Proofs(tuple(future.result() for future in futures))
