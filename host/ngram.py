"""The registers and driver of an accelerator that bundles vectors and searches binary classes."""

from collections.abc import Sequence
from typing import Any

from ..golden.backend.bits import Bits
from ..golden.backend.model import BackendModel
from .driver import Constants
from .registers import WORD_BITS, Register, RegisterKind, RegisterMap
from .storage import count_index_bits
from .stream import LENGTH_DOC, StreamDriver, create_stream_registers, pack_bus_words

_PIPELINE_STAGES = 16


class NgramDriver(StreamDriver):
    """Classifies, and loads and reads back classes."""

    memory_write_registers = ("class_data", "learn_samples")
    memory_port = "class"
    datasheet_template = "ngram.md.jinja"
    length_doc = LENGTH_DOC
    model: BackendModel  # pyright: ignore[reportIncompatibleVariableOverride]

    @classmethod
    def create_register_map(
        cls, model: Any, thinning: Sequence[Register] = (), learning: Sequence[Register] = ()
    ) -> RegisterMap:
        """Return the common registers, with an engine's `thinning` and `learning` registers."""
        config = model.config
        sizes = [
            Register("dim", RegisterKind.CONSTANT, "Bits in a vector.", reset=config.dim),
            Register("width", RegisterKind.CONSTANT, "Bits in a slice.", reset=config.slice_width),
        ]
        slots = [
            *create_stream_registers(model, sizes, cls.length_doc),
            *thinning,
            Register(
                "class_index",
                RegisterKind.PORT,
                "The class to read, load or learn. A write rewinds class_data.",
                maximum=len(model.labels) - 1,
            ),
            Register(
                "class_data",
                RegisterKind.PORT,
                "The next word of that class. Each access advances one word, wrapping at the end.",
                reset=None,
                read_only=config.storage == "rom",
            ),
        ]
        return cls.build_register_map(model, [*slots, *learning])

    @staticmethod
    def get_memory_words(model: BackendModel) -> list[list[int]]:
        return [pack_bus_words(model.config.split_into_slices(vector)) for vector in model.classes]

    @classmethod
    def get_header_constants(cls, model: BackendModel) -> Constants:
        words = cls.get_memory_words(model)
        return cls.get_stream_constants(model) | {
            "class_words": ("The number of class_data words in one class.", len(words[0])),
            "classes_writable": (
                "0 if the classes are in ROM.",
                int(model.config.storage == "ram"),
            ),
            "class_vectors": ("What to write to class_data to load each trained class.", words),
        }

    @classmethod
    def count_item_word_bits(cls, model: Any) -> int:
        """Return the width of an item ROM, which has a word for each symbol and slice."""
        return model.config.slice_width + model.config.span - 1

    @classmethod
    def count_rom_slice_bits(cls, model: Any) -> int:
        """Return the bits that all of the encoder's ROMs hold for one slice."""
        config = model.config
        rom_count = config.span if config.window_stores_symbols else 1
        return rom_count * len(config.symbols) * cls.count_item_word_bits(model)

    @staticmethod
    def count_symbol_bits(model: Any) -> int:
        """Return the width of one input symbol, as a folded core stores it for replay."""
        return count_index_bits(len(model.config.symbols))

    @classmethod
    def count_on_chip_bits(cls, model: BackendModel) -> int:
        config, class_count = model.config, len(model.labels)
        vector_bits = config.slices * config.slice_width
        bits = config.slices * cls.count_rom_slice_bits(model) + class_count * vector_bits
        bits += WORD_BITS * (config.storage == "ram")  # the checksum
        if config.slices > 1:
            has_query_ram = class_count > model.lanes or getattr(config, "learning", False)
            bits += (config.counter_bits + has_query_ram) * vector_bits
            bits += config.replay_depth * (cls.count_symbol_bits(model) + 1)
        return bits

    @staticmethod
    def estimate_latency(model: BackendModel, length: int) -> int:
        config, slices = model.config, model.config.slices
        thinning_sweeps = config.counter_bits + 2 if config.rows > 1 else 2
        overlap = config.span - 1
        chunk_count = max(1, -(-(length - overlap) // (config.replay_depth - overlap)))
        replay_sweeps = length + 3 * chunk_count + overlap * (chunk_count - 1)
        sweeps = (
            thinning_sweeps + -(-len(model.labels) // model.lanes) + replay_sweeps * (slices > 1)
        )
        return length + slices * sweeps + _PIPELINE_STAGES

    def write_class(self, index: int, vector: Bits) -> None:
        """Replace class `index` with a vector of `dim` booleans."""
        if vector.shape != (self.model.config.dim,):
            raise ValueError(f"a class has {self.model.config.dim} bits, got {vector.shape}")
        self._write_slices(index, self.model.config.split_into_slices(vector))

    def read_class(self, index: int) -> Bits:
        """Return the vector of `dim` booleans that the core holds for class `index`."""
        config = self.model.config
        return config.join_slices(self._read_slices(index, config.slices, config.slice_width))

    def compute_cycle_limit(self, samples: Sequence[bytes]) -> int:
        class_count = len(self.model.labels)
        # A symbol costs one sweep of the slices to encode, and one more if it raises the threshold.
        sweeps = 3 * sum(map(len, samples)) + (class_count + 40) * len(samples)
        return 1000 + sweeps * (self.model.config.slices + 12)
