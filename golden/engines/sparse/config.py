"""Settings of the sparse engine. The defaults are the paper's design."""

import math
from dataclasses import dataclass
from typing import ClassVar

from ....core.errors import InputError
from ....core.settings import declare_setting
from ...backend.thinning import Thinning
from ...encoders.ngram import NgramConfig
from ...text.stream import MAX_LENGTH

DEFAULT_COUNT_BITS = 8
DEFAULT_DENSITY = 0.061


@dataclass(frozen=True, kw_only=True)
class SparseConfig(NgramConfig):
    """The settings of the `sparse` engine, which the manual describes one by one."""

    engine: ClassVar[str] = "sparse"

    ngram: int = declare_setting(4, between=(1, 32))
    signature_bits: int = declare_setting(4, between=(0, 16))
    item_density: float = declare_setting(0.04, between=(0, 1))
    density: float | None = declare_setting(None, between=(0, 1))
    threshold: int | None = declare_setting(None, between=(0, 2**31 - 2))
    query_density: float | None = declare_setting(None, between=(0, 1))
    query_threshold: int | None = declare_setting(None, between=(0, MAX_LENGTH))
    max_length: int = declare_setting(MAX_LENGTH, between=(1, MAX_LENGTH))
    count_bits: int | None = declare_setting(None, between=(1, 25))

    rotation: str = declare_setting("shifter", choices=("shifter", "table"), hardware=True)
    learning: bool = declare_setting(False, hardware=True)
    learn_bits: int = declare_setting(21, between=(1, 31), hardware=True)
    score_bits: int | None = declare_setting(None, between=(1, 19), hardware=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_density("item_density", self.item_density)
        self.check_density("density", self.class_density)
        self.check_density("query_density", self.query_density)
        if self.query_density is not None and self.query_threshold is not None:
            raise InputError("query_density and query_threshold exclude each other; set one")
        if self.query_bits < _count_threshold_bits(self.query_threshold):
            raise InputError(
                f"query_threshold {self.query_threshold} needs count_bits of at least "
                f"{_count_threshold_bits(self.query_threshold)}, got {self.count_bits}"
            )
        if self.rotation == "table" and self.window == "vectors":
            raise InputError("rotation=table looks up symbols; set window=symbols, or leave it out")
        if self.learning and self.storage == "rom":
            raise InputError("learning needs classes that can be written; set storage=ram")
        if self.learning and self.counter_bits < _count_threshold_bits(self.threshold):
            raise InputError(
                f"threshold {self.threshold} needs learn_bits of at least "
                f"{_count_threshold_bits(self.threshold)}, got {self.learn_bits}"
            )

    @property
    def length_limit(self) -> int:
        return MAX_LENGTH

    @property
    def term_density(self) -> float:
        n, p = self.ngram, self.item_density
        return sum(math.comb(n, k) * p**k * (1 - p) ** (n - k) for k in range(n // 2 + 1, n + 1))

    @property
    def class_density(self) -> float:
        """The `density` setting or, if that is unresolved, the paper's density."""
        return DEFAULT_DENSITY if self.density is None else self.density

    @property
    def max_shift(self) -> int:
        """The largest rotation of an item vector, in bits."""
        return 0 if self.ngram == 1 else self.ngram - 1 + 2**self.signature_bits - 1

    @property
    def query_bits(self) -> int:
        """The width at which a query's counts saturate."""
        return self.count_bits or max(
            DEFAULT_COUNT_BITS, _count_threshold_bits(self.query_threshold)
        )

    @property
    def counter_bits(self) -> int:
        """The width of the accumulator's counters, which queries and on-chip learning share."""
        return max(self.query_bits, self.learn_bits) if self.learning else self.query_bits

    @property
    def query_thinning(self) -> Thinning:
        """The thinning that converts the counts of a sample to its query vector."""
        density = self.query_density or self.class_density
        return self._create_thinning(self.query_threshold, density, self.query_bits)

    def create_class_thinning(self, count_bits: int | None) -> Thinning:
        """Return the thinning of a class, for counters of `count_bits` bits or unbounded ones."""
        return self._create_thinning(self.threshold, self.class_density, count_bits)

    def _create_thinning(self, threshold: int | None, density: float, bits: int | None) -> Thinning:
        max_ones = self.count_ones(density) if threshold is None else self.dim
        return Thinning(threshold=threshold or 0, max_ones=max_ones, count_bits=bits)


def _count_threshold_bits(threshold: int | None) -> int:
    """Return the width of the narrowest counter that can exceed `threshold`."""
    return ((threshold or 0) + 1).bit_length()
