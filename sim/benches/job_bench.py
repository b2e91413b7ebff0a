"""The operations that GHRR scenarios apply to both the RTL and the golden model."""

import dataclasses
from collections.abc import Callable, Sequence

import numpy as np
from cocotb.handle import HierarchyObject

from ...core.errors import CheckError
from ...golden.ghrr import fixed
from ...golden.ghrr.encoder import Encoder
from ...golden.ghrr.model import GhrrModel
from ...golden.ghrr.queries import ADJOINT_FLAG, Query, Recipe
from ...host.ghrr import GhrrDriver, JobError
from ...host.ghrr_registers import Command, Status
from .bench import Bench
from .job_bus import JobBus
from .messages import BenchJob

GUARD_BYTES = b"\xa5" * 128
BASE_ADDRESS = 0x8000_0000 - 5 * 128  # buffers cross 4 KiB pages and the top address bit
_MAX_SMALL_WORDS = 64  # longer vectors get fewer and shorter jobs
_FAILING_JOB_TIMEOUT_CYCLES = 5000
PRODUCT_RECIPE = Recipe()


def _create_driver(base: int, model: GhrrModel, bus: JobBus) -> GhrrDriver:
    driver = GhrrDriver(model, bus, base=base, gap=2 * len(GUARD_BYTES))
    driver.memory_latency = 4  # the bus extends timeouts by the delays that it inserts
    return driver


class JobBench(Bench):
    """Runs jobs on tables in memory, and compares results and memory with the golden model.

    Attributes:
        model: The golden model of the tables that are now in memory.
        original_model: The model that is restored after each scenario.
        is_small: Whether vectors are short enough for the full set of jobs.
        default_candidates: The number of candidates that `check` searches by default.
        max_candidates: The number of candidates in the scenarios' longest searches.
    """

    bus: JobBus  # pyright: ignore[reportIncompatibleVariableOverride]
    driver: GhrrDriver  # pyright: ignore[reportIncompatibleVariableOverride]

    def __init__(self, dut: HierarchyObject, model: GhrrModel, job: BenchJob) -> None:
        bus = JobBus(dut, ["m_axi_inputs", "m_axi_codebook"])
        super().__init__(bus, _create_driver(BASE_ADDRESS, model, bus), job, max_stall_cycles=60)
        self.settings_written_by_check = [register.name for register in self.driver.registers]
        self.original_model = self.model = model
        self.config = model.config
        self.is_small = model.config.encoder_config.word_count <= _MAX_SMALL_WORDS
        self.default_candidates = min(
            len(model.labels), (3 if self.is_small else 1) * model.config.parallel
        )
        self.max_candidates = min(
            len(model.labels), (6 if self.is_small else 1) * model.config.parallel
        )
        self._write_guard_bytes()

    def create_sample(self, codes: list[int]) -> Query:
        return Query(np.array(codes, np.int32))

    def stall(self, idles: bool = True, back_pressure: bool = True) -> None:
        super().stall(idles, back_pressure)
        self.bus.latency_rng = self.rng if idles else None

    def check_final_state(self) -> None:
        super().check_final_state()
        self.check_memory()
        self.load_model(self.original_model)

    def place(self, base: int) -> None:
        """Move the buffers to start at the address `base`, with guard bytes around each."""
        self.driver = _create_driver(base, self.model, self.bus)
        self._write_guard_bytes()

    def _write_guard_bytes(self) -> None:
        self.buffers = self.driver.buffers
        for buffer in self.buffers.values():
            self.bus.store(buffer.start - len(GUARD_BYTES), GUARD_BYTES)
            self.bus.store(buffer.stop, GUARD_BYTES)
        # The inputs are read in whole words.
        inputs, word_bytes = self.buffers["inputs"], self.driver.layout.item_bytes
        self.bus.readable = [range(inputs.start, inputs.stop + -inputs.stop % word_bytes)]
        self.bus.readable += [self.buffers["items"], self.buffers["codebook"]]

    def load_model(self, model: GhrrModel, **tables: np.ndarray) -> None:
        """Make `model`, with any replacement `tables`, the golden model and the memory image."""
        if tables or model is not self.model:
            self.model = dataclasses.replace(model, **tables) if tables else model
            self.driver.load_model(self.model)

    def check_memory(self) -> None:
        """Check that the guard bytes are intact, and that the codebook equals the golden one."""
        for name, buffer in self.buffers.items():
            guards = [
                self.bus.load(address, len(GUARD_BYTES))
                for address in (buffer.start - len(GUARD_BYTES), buffer.stop)
            ]
            self.expect(
                f"whether the guards of {name} are intact", guards == [GUARD_BYTES] * 2, True
            )
        mismatches = np.argwhere(self.driver.read_classes() != self.model.classes)
        self.expect("the list of wrong class values", mismatches[:4].tolist(), [])

    def draw_query(self, length: int, recipe: Recipe = PRODUCT_RECIPE) -> Query:
        """Draw a query for `recipe` of up to `length` tokens, limited by the token store."""
        rng, item_count, max_value = (
            self.rng,
            len(self.model.items),
            fixed.get_max_value(self.config.encode_bits),
        )
        length = min(length, self.driver.layout.max_input_entries - 1)
        if recipe.features:
            values = [
                rng.choice([-max_value - 1, max_value, rng.randint(-max_value, max_value)])
                for _ in range(length)
            ]
            return Query(np.array(values[: item_count - 1], np.int16))
        nonzero_items = np.flatnonzero(self.model.items.any(axis=1)).tolist()
        tokens = [rng.choice(nonzero_items) | rng.choice([0, ADJOINT_FLAG]) for _ in range(length)]
        return Query(np.array(tokens, np.uint16))

    def draw_model_query(self, extra_tokens: int = 0) -> Query:
        """Draw a query with one term of the model's recipe, plus `extra_tokens` tokens."""
        recipe = self.model.schema.recipe
        return self.draw_query(max(1, recipe.window) + extra_tokens, recipe)

    def draw_queries(
        self, recipe: Recipe = PRODUCT_RECIPE, count: int | None = None
    ) -> list[Query]:
        """Draw `count` short queries that fit in one job. The default count is random."""
        count = count or (self.rng.randint(1, self.config.batch) if self.is_small else 1)
        max_length = min(
            6 if self.is_small else 2, self.driver.layout.max_input_entries // count - 1
        )
        return [
            self.draw_query(
                self.rng.randint(max(0, max_length - 3), max_length) or max_length, recipe
            )
            for _ in range(count)
        ]

    def encode(self, queries: Sequence[Query], recipe: Recipe, shift: int) -> np.ndarray:
        """Return the golden `search_bits` vector of each query, for any `recipe` and `shift`."""
        config = self.config
        encoder = Encoder(self.model.items, config.order, recipe, config.encode_bits)
        batches = [
            fixed.quantise(sums, term_counts, shift, config.search_bits)
            for sums, term_counts in encoder.encode_sums(queries)
        ]
        return np.concatenate(batches)

    def check(
        self, queries: Sequence[Query], recipe: Recipe = PRODUCT_RECIPE, **changes: int
    ) -> None:
        """Search for `queries` in one job, and compare the results with the golden model's.

        Args:
            queries: The prepared samples of one job.
            recipe: How their tokens are encoded. The default is the product of all tokens.
            changes: Register values that override the defaults, such as `shift` or `candidates`.

        Raises:
            CheckError: If the results differ, or the core violates a bus rule.
        """
        self.check_with_shrinking(queries, lambda queries: self._check(queries, recipe, changes))
        self.hits["full batch"] += len(queries) == self.config.batch

    def _check(self, queries: Sequence[Query], recipe: Recipe, changes: dict[str, int]) -> None:
        settings = {
            "shift": self.config.encode_bits + 1,
            "candidates": self.default_candidates,
        } | changes
        codebook = fixed.Codebook(self.model.classes[: settings["candidates"]])
        expected = codebook.search(self.encode(queries, recipe, settings["shift"]))
        padded_candidates = (
            self.driver.layout.count_groups(settings["candidates"]) * self.config.parallel
        )
        if not settings.get("all_scores", 1):
            expected, padded_candidates = expected.drop_class_scores(), 0
        scores = self.buffers["scores"][: 4 * padded_candidates * len(queries)]
        self.bus.writable = [self.buffers["results"][: 8 * len(queries)], scores]
        self.compare(expected, self.driver.search(queries, **vars(recipe), **settings), queries)
        written = self.bus.load(scores.start, len(scores))
        padding_scores = self.driver.layout.unpack_scores(written, len(queries), padded_candidates)[
            :, settings["candidates"] :
        ]
        self.expect("whether a lane with no class scored", padding_scores.any(), False)

    def update(self, index: int, query: Query, sign: int, shift: int) -> None:
        """Update a class in the RTL and the golden model, and compare the whole codebook.

        Args:
            index: The index of the class.
            query: A prepared sample.
            sign: 1 to add the query's encoding to the class, or -1 to subtract it.
            shift: The right shift of the encoding.

        Raises:
            CheckError: If the codebooks differ, or a guard byte changed.
        """
        self.bus.writable = [self.buffers["codebook"]]
        self.driver.update(index, query, sign, shift)
        self.model = self.model.updated(index, query, sign, shift)
        self.check_memory()

    def expect_status(self, status: Status, description: str, job: Callable[[], object]) -> None:
        """Call `job`, and check that it fails with `status`. `description` names the fault."""
        try:
            job()
        except JobError as error:
            self.expect(f"the status after {description}", error.status, status)
            self.hits[f"status {status.name.lower()}"] += 1
            self._pending_check = None
        else:
            raise CheckError(f"{description} ended with status OK")

    def expect_rerun_status(self, status: Status, description: str, **changes: int) -> None:
        """Repeat the last job with the register `changes`, and check that it gives `status`."""
        for name, value in changes.items():
            self.driver.write(name, value)
        self.restart_job()
        self.bus.wait_for_interrupt(_FAILING_JOB_TIMEOUT_CYCLES)
        self.expect(f"the status after {description}", self.driver.read("status"), status)

    def measure_cycles(self, action: Callable[[], object]) -> int:
        """Call `action`, and return the number of clock cycles that it took."""
        start = self.bus.cycle
        action()
        return self.bus.cycle - start

    def restart_job(self) -> None:
        """Start a search with the current registers, and return without waiting for it."""
        self.driver.write("command", Command.SEARCH)
