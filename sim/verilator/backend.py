"""Classification with the generated Verilog, simulated in parallel on all CPUs."""

import contextlib
import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Self

import numpy as np

from ...core.registry import load_engine_part
from ...golden.answers import Answers
from ...golden.model import Model
from ...hdl import build_design
from ...host.driver import Driver
from ...tools.cache import create_workspace, write_files
from ...tools.process import get_cpu_count
from .compiled_core import CORE_CLASSES, CompiledCore, compile_core


class RtlBackend:
    """A `Backend` that runs a model's accelerator in Verilator. Use it in a `with` block.

    Args:
        model: The model whose Verilog is generated and compiled. The program is cached.
        jobs: Number of simulator processes. The default is the number of CPUs.

    Raises:
        CheckError: Verilator fails to compile the design.
    """

    def __init__(self, model: Model, *, jobs: int | None = None) -> None:
        self.model = model
        self._max_jobs = jobs or get_cpu_count()
        self._sample_count = 0
        self._cores: list[CompiledCore] = []
        design = build_design(model)
        self._driver_class = load_engine_part(model.config.engine, "driver")
        self._program = compile_core(design, self._driver_class.interface)
        self._cleanup = contextlib.ExitStack()
        self._image_directory = self._cleanup.enter_context(create_workspace("images"))
        write_files(self._image_directory, design.select_files(".hex"))
        # Entered before any core, so that the cores are ended before its threads are awaited.
        self._executor = self._cleanup.enter_context(ThreadPoolExecutor(self._max_jobs))
        self._drivers: list[Driver] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def connect(self) -> Any:
        """Start a simulated core that `classify` does not use, and return its engine's driver."""
        core = CORE_CLASSES[self._driver_class.interface](self._program, self._image_directory)
        self._cleanup.callback(core.close)
        driver = self._driver_class(self.model, core)
        driver.check_identity()
        return driver

    def classify(self, samples: Sequence[Any], /) -> Answers:
        """Return the hardware's answers for prepared `samples`, in order.

        The samples are divided between the simulator processes in parts of similar total length.
        """
        job_count = max(1, min(self._max_jobs, len(samples)))
        while len(self._drivers) < job_count:
            driver = self.connect()
            self._drivers.append(driver)
            self._cores.append(driver.transport)
        cumulative_cost = np.cumsum([0, *(len(sample) + 8 for sample in samples)])
        boundaries = np.searchsorted(
            cumulative_cost, cumulative_cost[-1] * np.arange(job_count + 1) // job_count
        )
        chunks = [samples[start:stop] for start, stop in itertools.pairwise(boundaries)]
        parts = self._executor.map(
            lambda driver, chunk: driver.classify(chunk), self._drivers, chunks
        )
        self._sample_count += len(samples)
        return Answers.join(list(parts))

    @property
    def cycles_per_sample(self) -> float:
        """The mean over all `classify` calls, with samples back to back and every score read."""
        return sum(core.cycles for core in self._cores) / max(1, self._sample_count)
