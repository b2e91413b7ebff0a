"""The settings of a back end, which are independent of the encoder."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ...core.errors import InputError
from ...core.settings import declare_setting
from ...datasets.labels import check_class_count
from ..stream import SymbolStreamConfig
from .bits import Bits

MAX_DIM = 1 << 18
MAX_CLASS_MEMORY_BITS = 1 << 27

_COMPACT_WIDTH = 32
_REPLAY_DEPTH_RANGE = (32, 256)


@dataclass(frozen=True, kw_only=True)
class BackendConfig(SymbolStreamConfig):
    """The settings for bundling vectors of `dim` bits, and for searching the classes.

    An engine's configuration adds the settings of its encoder.
    """

    dim: int = declare_setting(10_000, between=(1, MAX_DIM))

    width: int | None = declare_setting(None, hardware=True)
    lanes: int | None = declare_setting(None, between=(1, 256), hardware=True)
    storage: str = declare_setting("ram", choices=("ram", "rom"), hardware=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width is not None and not 1 <= self.width <= self.dim:
            raise InputError(f"width must be between 1 and dim ({self.dim}), got {self.width}")

    def get_compact_settings(self) -> dict[str, object]:
        width = min(self.dim, max(1, _COMPACT_WIDTH // self.rows) * self.rows)
        return {"width": width, "lanes": 1}

    def count_ones(self, density: float) -> int:
        """Return floor(`density` * `dim`), treating `density` as an exact decimal."""
        return int(Fraction(repr(density)) * self.dim)

    def check_density(self, key: str, density: float | None) -> None:
        """Raise `InputError` if `density`, the value of the setting `key`, sets no bit."""
        if density is not None and self.count_ones(density) < 1:
            raise InputError(f"{key} {density} leaves no ones in {self.dim} bits; raise it or dim")

    def check_class_memory_size(self, class_count: int) -> None:
        """Raise `InputError` if `class_count` vectors exceed the size limit of a class memory."""
        check_class_count(class_count)
        if class_count * self.dim > MAX_CLASS_MEMORY_BITS:
            raise InputError(
                f"{class_count} classes of {self.dim} bits pass the limit of "
                f"{MAX_CLASS_MEMORY_BITS} bits; lower dim"
            )

    @property
    def counter_bits(self) -> int:
        """The width of the accumulator's counters."""
        return self.effective_max_length.bit_length()

    @property
    def term_density(self) -> float:
        """The expected fraction of ones in the vector that the encoder produces for one term."""
        raise NotImplementedError

    @property
    def rows(self) -> int:
        """The number of equal, consecutive rows in a vector. A slice has a part of every row."""
        return 1

    @property
    def slice_width(self) -> int:
        """The number of vector bits that the hardware processes per cycle."""
        return self.width or self.dim

    @property
    def slices(self) -> int:
        """The number of slices in a vector. A core with more than one is called folded."""
        return -(-self.dim // self.slice_width)

    @property
    def replay_depth(self) -> int:
        """The depth of a folded core's symbol RAM: a power of two of at least 2 * `span`.

        It is no deeper than the longest sample needs, and is small relative to the counter RAM.
        """
        min_depth, max_depth = _REPLAY_DEPTH_RANGE
        depth_limit = min(max(self.dim // 4, 8 * self.span, min_depth), max_depth)
        symbol_count = max(min(self.effective_max_length, depth_limit), 2 * self.span)
        return 1 << (symbol_count - 1).bit_length()

    def split_into_slices(self, vector: Bits) -> Bits:
        """Return `vector` as an array of shape (`slices`, `slice_width`), padded with zeros."""
        padding = (self.slices * self.slice_width - self.dim) // self.rows
        rows = np.pad(vector.reshape(self.rows, -1), ((0, 0), (0, padding)))
        return rows.reshape(self.rows, self.slices, -1).swapaxes(0, 1).reshape(self.slices, -1)

    def join_slices(self, slices: Bits) -> Bits:
        """Return the vector of `dim` bits that `slices` holds, without the padding."""
        rows = slices.reshape(self.slices, self.rows, -1).swapaxes(0, 1).reshape(self.rows, -1)
        return rows[:, : self.dim // self.rows].ravel()
