"""The scenarios of the `dense-features` engine."""

from ...golden.engines.dense_features import RecordModel
from .bench import Scenario
from .ngram import NgramBench
from .scoreboard import format_codes

_BATCH_CYCLES = 2000  # the approximate budget for one batch of random records
_MAX_SINGLE_VALUE_POSITIONS = 32


class RecordBench(NgramBench):
    """Replaces random texts with records, because a sample of any other length scores 0."""

    model: RecordModel

    def get_scenarios(self) -> list[Scenario]:
        return [*super().get_scenarios(), self.wrong_lengths, self.missing_values, self.lone_values]

    # Stimulus.

    def generate_record(self) -> bytes:
        """Return a random sample of the length that the core currently expects."""
        return self.generate_text(self.chip.max_length)

    def generate_texts(self, count: int, max_extra_length: int = 24) -> list[bytes]:
        max_count = _BATCH_CYCLES // (max(1, self.chip.max_length) * self.cycles_per_symbol)
        return [self.generate_record() for _ in range(min(count, max(1, max_count)))]

    def generate_filling_samples(self, bits: int, limit: int) -> list[bytes]:
        return self.generate_texts(3)

    def format_sample(self, codes: list[int]) -> str:
        return format_codes(codes)

    # Scenarios.

    def wrong_lengths(self) -> None:
        """A sample of the wrong length does not shift the positions of the next sample."""
        feature_count = self.config.effective_max_length
        # At this length, a position counter that did not stop would wrap to the correct value.
        wrap_length = 2 ** feature_count.bit_length() + feature_count
        for null_byte_rng in (None, self.rng):
            self.stall(idles=bool(null_byte_rng), back_pressure=bool(null_byte_rng))
            self.bus.null_byte_rng = null_byte_rng
            lengths = (feature_count - 1, feature_count + 1, wrap_length if null_byte_rng else 0)
            invalid_samples = [self.generate_text(length) for length in lengths]
            pairs = [(sample, self.generate_record()) for sample in invalid_samples]
            self.check([sample for pair in pairs for sample in pair])

    def missing_values(self) -> None:
        """An unknown code keeps its position, and lowers the threshold of the majority."""
        feature_count, levels = self.config.effective_max_length, self.config.levels
        self.stall()
        samples = []
        for positions in (
            [0],
            [feature_count - 1],
            range(0, feature_count, 2),
            range(feature_count),
        ):
            sample = bytearray(self.generate_record())
            for position in positions:
                sample[position] = self.rng.choice([min(levels, 255), 255])
            samples.append(bytes(sample))
        self.check(samples)

    def lone_values(self) -> None:
        """With one known value there is no majority to hide a wrong bit of either ROM."""
        feature_count, levels = self.config.effective_max_length, self.config.levels
        self.limit_length(1)
        self.check([bytes([level]) for level in range(levels)])
        self.limit_length(feature_count)
        positions = {
            0,
            feature_count - 1,
            *self.rng.sample(range(feature_count), min(feature_count, _MAX_SINGLE_VALUE_POSITIONS)),
        }
        self.check(
            [
                (b"\xff" * position + self.generate_text(1)).ljust(feature_count, b"\xff")
                for position in sorted(positions)
            ]
        )

    def full_counters(self) -> None:
        """The levels that maximise and minimise the counter of the first and the last bit."""
        model, samples = self.model, []
        self.stall(idles=False)
        for bit in (0, self.config.dim - 1):
            bound_bits = model.ids[:, bit, None] ^ model.items[:, bit]
            samples += [
                bytes(select_level(axis=1).tolist())
                for select_level in (bound_bits.argmax, bound_bits.argmin)
            ]
        self.check(samples)

    def ties(self) -> None:
        self.check_ties(self.generate_record())
