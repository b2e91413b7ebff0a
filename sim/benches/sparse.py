"""The scenarios that only the sparse accelerator has."""

from collections.abc import Sequence

import numpy as np

from ...golden.backend.thinning import Thinning, ThinningReferenceModel
from ...golden.engines.sparse.config import SparseConfig
from ...host.sparse import SparseDriver
from .bench import Scenario
from .ngram import MAX_FILLABLE_BITS, UNLIMITED_LENGTH, NgramBench


class SparseBench(NgramBench):
    """Adds tests of the programmable threshold, of saturation and of on-chip learning."""

    driver: SparseDriver  # pyright: ignore[reportIncompatibleVariableOverride]
    config: SparseConfig
    chip: ThinningReferenceModel

    def get_scenarios(self) -> list[Scenario]:
        scenarios = super().get_scenarios()
        if self.config.storage == "ram":
            scenarios.append(self.score_saturation)
        if self.config.learning:
            scenarios += [self.learning, self.reset_in_mid_lesson, self.soft_reset_in_mid_lesson]
        return scenarios

    def list_counter_scenarios(self) -> list[Scenario]:
        return [self.thresholds, self.count_saturation]

    # Stimulus, and actions that apply to both the RTL and the reference model.

    def thin(self, name: str, threshold: int, max_ones: int) -> None:
        """Set a thinning in both the RTL and the reference model.

        Args:
            name: `"query"` for the samples that are classified, or `"learn"` for learned classes.
            threshold: The lowest threshold. It is clamped to the range of its register.
            max_ones: The most ones to keep. It is clamped to `dim`.
        """
        field = f"{name}_thinning"
        bits = getattr(self.chip, field).count_bits
        threshold, max_ones = min(threshold, 2**bits - 1), min(max_ones, self.config.dim)
        thinning = Thinning(threshold=threshold, max_ones=max_ones, count_bits=bits)
        self.driver.set_thinning(name, thinning)
        setattr(self.chip, field, thinning)

    def teach(self, index: int, samples: Sequence[bytes]) -> None:
        """Learn class `index` from `samples` in the RTL and the reference model, and compare."""
        expected = self.chip.learn(index, samples)
        self.compare(expected, self.driver.learn(index, samples), [b"".join(samples)])
        self.check_class(index)

    def generate_periodic_sample(self, length: int) -> bytes:
        """Return a periodic sample of `length` symbols that increments some counters often."""
        periods = [self.generate_text(self.rng.randint(1, 2)) for _ in range(64)]
        best = max(
            periods, key=lambda period: self.compute_counts((period * length)[:length]).max()
        )
        return (best * length)[:length]

    def check_counters(self, text: bytes) -> None:
        """Check at the median count or, if that saturates, at the largest threshold."""
        config = self.config
        query_sample = text[: len(text) >> config.counter_bits - config.query_bits]
        self._set_median_threshold("query", query_sample, config.query_bits)
        self.check([query_sample])
        if config.learning:
            self._set_median_threshold("learn", text, config.counter_bits)
            self.teach(self.class_count // 2, [text])

    def _set_median_threshold(self, name: str, sample: bytes, count_bits: int) -> None:
        threshold = min(int(np.median(self.compute_counts(sample))), 2**count_bits - 2)
        self.thin(name, threshold, self.config.dim)

    def write_during_sample(self, delay: int, samples: Sequence[bytes]) -> bool:
        if not self.config.learning:
            return super().write_during_sample(delay, samples)
        self.driver.write("learn_samples", 1)
        packets = self.bus.receive(1, self.driver.compute_cycle_limit(samples))
        self.compare(self.chip.learn(0, samples), self.driver.decode_results(packets), samples)
        return True

    # Scenarios.

    def pace(self) -> None:
        self.thin("query", 0, self.config.dim)  # the datasheet's figure is for a fixed threshold
        super().pace()

    def thresholds(self) -> None:
        """The threshold starts at its register's value, and rises only as far as needed."""
        self.stall(idles=False)
        sample = self.generate_text(self.config.ngram + 12) * 3 + self.generate_text(16)
        counts = self.compute_counts(sample)
        for threshold in (0, 1):
            ones = int(np.count_nonzero(counts > threshold))
            for max_ones in (ones, max(0, ones - 1)):  # the second makes the threshold rise
                self.thin("query", 0, max_ones)
                self.check([sample])
        for threshold, max_ones in ((1, self.config.dim), (2, self.config.dim), (1, 1), (0, 0)):
            self.thin("query", threshold, max_ones)
            self.check([sample, *self.generate_texts(1)])

    def count_saturation(self) -> None:
        """A threshold that the counters cannot exceed raises `COUNT_SATURATED`."""
        bits = self.config.query_bits
        self.limit_length(UNLIMITED_LENGTH)
        self.thin("query", 2**bits - 1, self.config.dim)
        self.check(self.generate_texts(2))
        if bits <= MAX_FILLABLE_BITS:
            sample = self.generate_periodic_sample(2**bits + self.config.ngram + 2)
            self.thin("query", max(0, 2**bits - 5), 0)
            self.check([sample, sample[:-5], *self.generate_texts(1)])

    def score_saturation(self) -> None:
        """A score that exceeds its counter raises `SCORE_SATURATED`."""
        dim, max_score = self.config.dim, 2**self.chip.score_bits - 1
        self.limit_length(UNLIMITED_LENGTH)
        self.thin("query", 0, dim)
        sample = self.generate_text(32)
        while np.count_nonzero(self.compute_counts(sample)) <= max_score and len(sample) < 1000:
            sample += self.generate_text(32)
        set_bits = np.flatnonzero(self.compute_counts(sample))
        for ones in (max_score, len(set_bits)):  # the largest score that fits, then a larger one
            self.load(self.class_count - 1, np.isin(np.arange(dim), set_bits[:ones]))
            self.check([sample, *self.generate_texts(1)])

    def learning(self) -> None:
        """A class that is learned on the chip equals the reference model's."""
        n = self.config.ngram
        self.limit_length(UNLIMITED_LENGTH)
        self.teach(0, self.generate_texts(12))
        self.stall()
        self.bus.null_byte_rng = self.rng
        self.thin("learn", 0, self.config.dim // 50)
        self.teach(
            self.class_count - 1,
            [
                b"",
                *self.generate_texts(4),
                b"\xff",
                self.generate_text(300),
                self.generate_text(n - 1),
            ],
        )
        self.check(self.generate_texts(3))
        self.stall(idles=False)
        self.teach(self.rng.randrange(self.class_count), [b"", self.generate_text(n - 1)])
        # Learning uses wider counters than a query, which must not saturate at `query_bits`.
        length = 2 ** min(self.config.counter_bits, MAX_FILLABLE_BITS - 1) + n + 2
        self.thin("learn", max(0, length - n - 8), 0)
        self.teach(0, [self.generate_periodic_sample(length)])
        self.expect("learn_samples after learning", self.driver.read("learn_samples"), 0)

    def soft_reset_in_mid_lesson(self) -> None:
        """A soft reset during learning leaves the class either fully stored or unchanged."""
        driver = self.driver
        self.thin("learn", 0, self.config.dim)
        for cycles in self.choose_reset_delays(24):
            samples, old_vector = (
                self.generate_texts(1, max_extra_length=4),
                self.chip.classes[0].copy(),
            )
            driver.write("class_index", 0)
            driver.write("learn_samples", 1)
            self.bus.send(samples)
            self.bus.wait(cycles)
            driver.soft_reset()
            self.expect("learn_samples after a soft reset", driver.read("learn_samples"), 0)
            if (driver.read_class(0) != old_vector).any():
                self.chip.learn(0, samples)
                self.check_class(0)
        self.check(self.generate_texts(2))

    def reset_in_mid_lesson(self) -> None:
        """A reset before the last sample to learn leaves the class unchanged."""
        self.driver.write("learn_samples", 3)
        self.bus.send(self.generate_texts(2))
        self.bus.receive(0, self.driver.compute_cycle_limit([bytes(100)]))
        self.expect("busy during learning", self.driver.read("busy"), 1)
        self.reset()
        self.check_class(0)
        self.check(self.generate_texts(2))
