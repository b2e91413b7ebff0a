"""Settings of the GHRR engine. The defaults are the paper's configuration."""

import dataclasses
from dataclasses import dataclass
from typing import ClassVar

from ...core.errors import InputError
from ...core.settings import declare_setting
from ..config import Config
from ..text.config import TextConfig

MAX_VALUES = 1 << 20
MAX_LENGTH = 65_534
MAX_WINDOW = 16
MAX_SEQUENCE = 256
MAX_BUS_BITS = 1024
_TILE_SIZES = (1, 2, 4, 8, 16, 32, 64, 128, 256)
_DEFAULT_MAX_LENGTHS = {"sequence": 64, "text": 4095, "features": 255, "graph": 64}


@dataclass(frozen=True, kw_only=True)
class GhrrConfig(TextConfig):
    """The settings of a GHRR model and its accelerator. docs/ghrr.md describes each one."""

    engine: ClassVar[str] = "ghrr"

    task: str = declare_setting("sequence", choices=("sequence", "text", "features", "graph"))
    dim: int = declare_setting(8000, between=(1, MAX_VALUES // 2))
    order: int = declare_setting(2, between=(1, 4))
    commutativity: float = declare_setting(0.0, between=(0, 1))
    encode_bits: int = declare_setting(8, between=(4, 16))
    search_bits: int = declare_setting(8, between=(4, 16))
    ngram: int = declare_setting(3, between=(1, MAX_WINDOW))
    bandwidth: float = declare_setting(0.7, between=(0.01, 100))
    epochs: int = declare_setting(0, between=(0, 10_000))
    max_length: int | None = declare_setting(None, between=(1, MAX_LENGTH))
    seed: int = declare_setting(0, between=(0, 2**63 - 1))

    lanes: int | None = declare_setting(None, between=(1, 128), hardware=True)
    encode_lanes: int | None = declare_setting(None, between=(1, 128), hardware=True)
    parallel: int = declare_setting(8, between=(1, 64), hardware=True)
    batch: int = declare_setting(8, between=(1, 64), hardware=True)
    tile: int = declare_setting(64, choices=_TILE_SIZES, hardware=True)
    capacity: int | None = declare_setting(None, between=(1, 65_536), hardware=True)
    prefetch: int = declare_setting(128, choices=(16, 32, 64, 128, 256, 512), hardware=True)
    counter_bits: int = declare_setting(32, between=(8, 32), hardware=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.strand == "both" and self.task != "text":
            raise InputError(f"strand=both needs task=text, got {self.task}; use ghrr-text")
        if self.value_count > MAX_VALUES:
            raise InputError(
                f"dim {self.dim} at order {self.order} gives {self.value_count} values a vector, "
                f"over the limit of {MAX_VALUES}; lower dim"
            )
        self._check_lanes()
        if self.task == "sequence" and self.effective_max_length > MAX_SEQUENCE:
            raise InputError(f"a sequence's max_length is at most {MAX_SEQUENCE}; use ghrr-text")
        if self.task == "text" and self.effective_max_length < self.ngram:
            raise InputError(
                f"max_length must be at least ngram ({self.ngram}), got {self.effective_max_length}"
            )

    def _check_lanes(self) -> None:
        encode_lanes = self.encode_lanes or self.matrices_per_word
        for key, lanes, bits in (
            ("encode_lanes" if self.encode_lanes else "lanes", encode_lanes, self.encode_bits),
            ("lanes", self.matrices_per_word, self.search_bits),
        ):
            if lanes > (max_lanes := MAX_BUS_BITS // (self.values_per_matrix * bits)):
                raise InputError(
                    f"{key} must be at most {max_lanes} for a word to fit an AXI bus of "
                    f"{MAX_BUS_BITS} bits, got {lanes}"
                )
        if (
            self.matrices_per_word % encode_lanes
            or self.tile * self.encoder_words_per_word not in _TILE_SIZES
        ):
            raise InputError(
                f"lanes ({self.matrices_per_word}) must be encode_lanes ({encode_lanes}) times a "
                f"power of two, of at most {_TILE_SIZES[-1] // self.tile} with this tile"
            )

    def get_compact_settings(self) -> dict[str, object]:
        return {"lanes": self.encode_lanes or 1, "parallel": 1, "batch": 1, "prefetch": 32}

    @property
    def span(self) -> int:
        return self.ngram

    @property
    def max_training_length(self) -> int:
        return self.max_length or MAX_LENGTH

    @property
    def encoder_words_per_word(self) -> int:
        """The number of encoder words in one search word."""
        return self.matrices_per_word // (self.encode_lanes or self.matrices_per_word)

    @property
    def encoder_config(self) -> "GhrrConfig":
        """The same configuration, with `lanes` and `tile` measured in encoder words."""
        if self.encoder_words_per_word == 1:
            return self
        sizes = {
            "dim": self.word_count * self.matrices_per_word,
            "tile": self.tile * self.encoder_words_per_word,
        }
        return dataclasses.replace(self, lanes=self.encode_lanes, **sizes)

    @property
    def value_count(self) -> int:
        """The number of real values in a flattened vector."""
        return self.dim * self.values_per_matrix

    @property
    def values_per_matrix(self) -> int:
        """The number of real values in one complex matrix."""
        return 2 * self.order**2

    @property
    def effective_max_length(self) -> int:
        """The maximum number of tokens in a query: `max_length`, or the task's default."""
        return self.max_length or _DEFAULT_MAX_LENGTHS[self.task]

    @property
    def matrices_per_word(self) -> int:
        """The number of matrices processed per cycle. The default word has 32 real values."""
        return self.lanes or max(1, 32 // self.values_per_matrix)

    @property
    def values_per_word(self) -> int:
        """The number of real values in one word."""
        return self.matrices_per_word * self.values_per_matrix

    @property
    def word_count(self) -> int:
        """The number of words that a vector occupies in memory. The last is padded with zeros."""
        return -(-self.dim // self.matrices_per_word)

    def get_bus_bits(self, value_bits: int) -> int:
        """Return the AXI data width at which a beat is one word of `value_bits`-bit values."""
        return max(32, 1 << (self.values_per_word * value_bits - 1).bit_length())

    def serialize_text(self, sample: str | bytes) -> bytes:
        base_class = TextConfig if self.task == "text" else Config
        return base_class.serialize_text(self, sample)
