"""The scenarios of every core that bundles vectors and searches binary classes."""

import itertools

import numpy as np

from ...golden.backend.bits import Bits
from ...host.ngram import NgramDriver
from .bench import Scenario
from .stream import StreamBench

MAX_FILLABLE_BITS = 10  # wider counters would take too long to fill
UNLIMITED_LENGTH = 1 << 20  # more symbols than any scenario sends in one sample

_SMALL_MEMORY_BITS = 2000  # up to this size, a scenario loads every class
_MAX_READBACK_BITS = 1 << 18  # up to this size, a scenario reads every class


class NgramBench(StreamBench):
    """Extends the stream scenarios with tests of the counters and the class memory."""

    driver: NgramDriver  # pyright: ignore[reportIncompatibleVariableOverride]
    memory_register_prefix, persistent_field = "class", "classes"

    @property
    def memory_shape(self) -> tuple[int, int]:
        return self.config.slices, self.config.slice_width

    @property
    def cycles_per_symbol(self) -> int:
        return self.config.slices

    @property
    def long_sample_length(self) -> int:
        """The length of a long sample, scaled so that its simulation time is about constant."""
        return max(self.config.span, min(4000 // self.config.slices, 2_000_000 // self.config.dim))

    def get_scenarios(self) -> list[Scenario]:
        scenarios = [*super().get_scenarios(), self.reading_classes, *self.list_counter_scenarios()]
        if self.config.storage == "ram":
            scenarios += [self.loading_classes, self.ties]
        return [*scenarios, self.every_counter, self.contests]

    def list_counter_scenarios(self) -> list[Scenario]:
        """Return the scenarios that drive the counters and the thinner to their limits."""
        return [self.full_counters]

    # Stimulus, and actions that apply to both the RTL and the reference model.

    def generate_vector(self, one_count: int) -> Bits:
        """Return a random vector with `one_count` bits set."""
        vector = np.zeros(self.config.dim, np.bool_)
        vector[self.rng.sample(range(self.config.dim), one_count)] = True
        return vector

    def select_class_indices(self) -> list[int]:
        """Return every class index or, for a large memory, the first, the last and a random one."""
        if self.model.memory_bits <= _SMALL_MEMORY_BITS:
            return list(range(self.class_count))
        return sorted({0, self.rng.randrange(self.class_count), self.class_count - 1})

    def check_class(self, index: int) -> None:
        """Read class `index` from the RTL, and compare it with the reference model's."""
        differing = np.flatnonzero(self.driver.read_class(index) != self.chip.classes[index])
        self.expect(f"the list of wrong bits in class {index}", differing[:8].tolist(), [])

    def load(self, index: int, vector: Bits) -> None:
        """Replace class `index` with `vector`, in both the RTL and the reference model."""
        self.driver.write_class(index, vector)
        self.chip.classes[index] = vector

    def compute_counts(self, sample: bytes) -> np.ndarray:
        """Return the unbounded counts of `sample`."""
        return self.chip.encoder.sum_terms(self.chip.encoder.find_terms([sample], len(sample)))

    def check_ties(self, sample: bytes) -> None:
        """Load the query of `sample` into several classes, and check that the lowest one wins."""
        query = self.chip.compute_queries(
            next(self.chip.encoder.bundle_samples([sample], len(sample)))
        )[0][0]
        for index in reversed(self.select_class_indices()):
            self.load(index, query)
            self.check([sample])

    # Scenarios.

    def full_counters(self) -> None:
        """One repeated n-gram drives some counters to their maximum."""
        self.stall(idles=False)
        self.limit_length(UNLIMITED_LENGTH)
        length = 2 ** min(self.config.counter_bits, MAX_FILLABLE_BITS)
        self.check(
            [
                self.generate_text(1) * length,
                self.generate_text(2) * (length // 2),
                *self.generate_texts(1),
            ]
        )

    def every_counter(self) -> None:
        """Long random texts leave all the counters near the threshold, with their top bits set."""
        self.limit_length(UNLIMITED_LENGTH)
        if self.config.storage == "ram":  # so that each bit of a query shows in some score
            vector = self.generate_vector(self.config.dim // 2)
            for index, class_vector in zip(
                self.select_class_indices(), (vector, ~vector), strict=False
            ):
                self.load(index, class_vector)
        for text in self.generate_filling_samples(self.config.counter_bits, self.chip.max_length):
            self.check_counters(text)

    def contests(self) -> None:
        """A few repeated n-grams drive some counters high while others stay low."""
        self.limit_length(UNLIMITED_LENGTH)
        length = min(
            self.chip.max_length, 2**self.config.counter_bits, self.long_sample_length // 2
        )
        for _ in range(10):
            boundaries = [0, *sorted(self.rng.choices(range(length + 1), k=2)), length]
            self.check(
                [
                    b"".join(
                        self.generate_text(1) * (b - a) for a, b in itertools.pairwise(boundaries)
                    )
                ]
            )

    def generate_filling_samples(self, bits: int, limit: int) -> list[bytes]:
        """Return samples that about fill counters of `bits` bits, and some shorter ones.

        No sample is longer than `limit` or `long_sample_length`.
        """
        fill_length = 2**bits / max(self.config.term_density, 1e-4)
        length = min(1.3 * fill_length, limit, self.long_sample_length)
        return [self.generate_text(int(length * fraction)) for fraction in (1, 1, 0.9, 0.6, 0.3)]

    def check_counters(self, text: bytes) -> None:
        """Check `text` with settings under which an error in any counter changes the query."""
        self.check([text])

    def reading_classes(self) -> None:
        """The class memory reads back as the model's classes."""
        reads_all = self.model.memory_bits <= _MAX_READBACK_BITS
        for index in range(self.class_count) if reads_all else self.select_class_indices():
            self.check_class(index)

    def loading_classes(self) -> None:
        """The search uses the classes that the host loads."""
        for index in self.select_class_indices():
            self.load(index, self.generate_vector(self.config.dim // 2))
        self.check_class(self.class_count - 1)
        self.check(self.generate_texts(6))

    def ties(self) -> None:
        """Among classes with equal scores, the lowest index wins."""
        self.check_ties(self.generate_text(self.config.span + 40))
