"""Mutation testing: the fraction of injected faults that the bench detects."""

import dataclasses
import logging
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from ...core.errors import CheckError, InputError
from ...core.progress import report_progress
from ...golden.model import Model
from ...hdl import build_design
from ...tools.cache import create_workspace
from ...tools.process import get_cpu_count
from ..benches.messages import BenchJob
from ..benches.runner import run_bench
from .equivalence import EquivalenceProver
from .mutants import MAX_MUTANTS, SELECT_PORT, Mutant, inject_faults

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Mutation:
    """The result of `mutate`. Each fault is named by its number, source location and effect."""

    seed: int
    caught: dict[str, str]
    """The bench's failure message for each fault that it detected."""
    equivalent: list[str]
    """The faults that were proved to have no effect at the ports."""
    missed: list[str]
    """The faults that were neither detected nor proved equivalent."""

    @property
    def score(self) -> float:
        """The fraction of faults caught, among those not proved equivalent."""
        fault_count = len(self.caught) + len(self.missed)
        return len(self.caught) / fault_count if fault_count else 1.0


def mutate(model: Model, *, count: int = 100, seed: int = 0) -> Mutation:
    """Inject faults into a model's Verilog, and run the bench in Verilator on each.

    Args:
        model: The model whose accelerator is mutated.
        count: Number of faults, from 1 to 4095.
        seed: Random seed for the choice of faults and for the stimulus.

    Returns:
        The classification of every fault, and the score.

    Raises:
        InputError: `count` or `seed` is out of range.
        CheckError: The bench fails without a fault, or the simulator is killed.
    """
    if not 1 <= count <= MAX_MUTANTS:
        raise InputError(f"count must be between 1 and {MAX_MUTANTS}, got {count}")
    if not 0 <= seed < 2**31 - 1:
        raise InputError(f"the seed must be between 0 and {2**31 - 2}, got {seed}")
    with (
        create_workspace("mutate") as directory,
        ThreadPoolExecutor(get_cpu_count()) as pool,
        report_progress("Testing mutants", count) as advance,
    ):
        _log.info("Injecting %d faults into the Verilog", count)
        design, mutants = inject_faults(build_design(model), directory, count=count, seed=seed)
        job = BenchJob(top=design.top, seed=seed)

        def find_failure(number: int) -> str | None:
            outcome = run_bench(design, model, dataclasses.replace(job, ties={SELECT_PORT: number}))
            if not outcome.finished:  # a killed simulator does not count as a detection
                raise CheckError(f"fault {number}: {outcome.failure}")
            return outcome.failure

        def classify_mutant(mutant: Mutant) -> tuple[str | None, bool]:
            # A quick proof of equivalence saves a run of the whole bench.
            equivalent = prover.is_equivalent(mutant, quick=True)
            message = None if equivalent else find_failure(mutant.number)
            equivalent = equivalent or (not message and prover.is_equivalent(mutant))
            verdict = "caught" if message else "equivalent" if equivalent else "MISSED"
            _log.info("%d of %d: %s: %s", mutant.number, count, verdict, mutant)
            advance(1)
            return message, equivalent

        prover_future = pool.submit(EquivalenceProver, design, directory)
        if message := find_failure(0):
            raise CheckError(f"the bench fails with no fault enabled: {message}")
        prover = prover_future.result()
        results = {
            f"{mutant.number}: {mutant}": result
            for mutant, result in zip(mutants, pool.map(classify_mutant, mutants), strict=True)
        }
    return Mutation(
        seed,
        caught={name: message for name, (message, _) in results.items() if message},
        equivalent=[name for name, (_, equivalent) in results.items() if equivalent],
        missed=[name for name, result in results.items() if not any(result)],
    )
