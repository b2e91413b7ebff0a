"""The sparse accelerator's thresholds and learning."""

from collections.abc import Sequence

from ..golden.answers import Answers, Flag
from ..golden.backend.thinning import Thinning
from ..golden.engines.sparse.model import SparseModel
from .ngram import NgramDriver
from .registers import Register, RegisterKind, RegisterMap


def _create_thinning_registers(
    name: str, subject: str, thinning: Thinning, dim: int
) -> list[Register]:
    assert thinning.count_bits is not None
    return [
        Register(
            f"{name}_threshold",
            RegisterKind.SETTING,
            f"{subject} keeps the counts above T, and T starts here.",
            maximum=2**thinning.count_bits - 1,
            reset=thinning.threshold,
        ),
        Register(
            f"{name}_max_ones",
            RegisterKind.SETTING,
            "T then rises until at most this many ones remain. The maximum keeps T fixed.",
            maximum=dim,
            reset=thinning.max_ones,
        ),
    ]


class SparseDriver(NgramDriver):
    """An n-gram driver that also sets the thresholds, and trains a core built with `learning`."""

    datasheet_template = "sparse.md.jinja"
    model: SparseModel  # pyright: ignore[reportIncompatibleVariableOverride]

    @classmethod
    def create_register_map(cls, model: SparseModel) -> RegisterMap:  # pyright: ignore[reportIncompatibleMethodOverride]
        dim, reference_model = model.config.dim, model.create_reference_model()
        learning = []
        if model.config.learning:
            doc = "Write N to bundle the next N samples into class_index, with one result."
            learning = _create_thinning_registers(
                "learn", "A learnt class", reference_model.learn_thinning, dim
            )
            learning.append(Register("learn_samples", RegisterKind.PORT, doc))
        thinning = _create_thinning_registers(
            "query", "A query", reference_model.query_thinning, dim
        )
        return super().create_register_map(model, thinning, learning)

    @staticmethod
    def get_flags(model: SparseModel) -> Flag:
        config, flags = model.config, NgramDriver.get_flags(model) | Flag.COUNT_SATURATED
        # The score counters hold any class of the model, but not every vector that may replace it.
        is_replaceable = config.storage == "ram" or model.fault_free_model is not None
        if is_replaceable and 2**model.score_bits <= config.dim:
            flags |= Flag.SCORE_SATURATED
        return flags | Flag.LEARNED if config.learning else flags

    @classmethod
    def count_item_word_bits(cls, model: SparseModel) -> int:
        config = model.config
        return config.slice_width + config.max_shift + config.signature_bits

    @classmethod
    def count_rom_slice_bits(cls, model: SparseModel) -> int:
        config = model.config
        if config.rotation == "table" and config.signature_bits and config.ngram > 1:
            word_bits = (config.slice_width + config.ngram - 1) << config.signature_bits
            return config.ngram * len(config.symbols) * word_bits
        return super().count_rom_slice_bits(model)

    def learn(self, index: int, samples: Sequence[bytes]) -> Answers:
        """Bundle `samples` on the chip, and store the result as class `index`.

        Returns:
            One answer, which is the search for the new class vector.

        Raises:
            ValueError: The core was built without `learning`, or `samples` is empty.
        """
        if not self.model.config.learning:
            raise ValueError("this core cannot learn; generate it with learning=true")
        if not samples:
            raise ValueError("learning needs at least one sample")
        self._begin_call(all_scores=True)
        self.write("class_index", index)
        self.write("learn_samples", len(samples))
        return self.decode_results(self._exchange(samples, 1))

    def set_thinning(self, name: str, thinning: Thinning) -> None:
        """Write the threshold registers of `name`, which is `"query"` or `"learn"`."""
        self.write(f"{name}_threshold", thinning.threshold)
        self.write(f"{name}_max_ones", thinning.max_ones)
