"""The golden model of the `conjunctive` engine, which is the specification of its hardware."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from hdcgen.golden.backend.bits import Bits, Words, pack
from hdcgen.golden.data_profile import DataProfile, Grid
from hdcgen.golden.encoders.ngram import NgramConfig, NgramEncoder
from hdcgen.golden.engines.dense import DenseConfig, DenseModel


@dataclass(frozen=True, kw_only=True)
class ConjunctiveConfig(DenseConfig):
    """The settings of `dense`, with the name and the vector density of this engine."""

    engine: ClassVar[str] = "conjunctive"

    @property
    def term_density(self) -> float:
        """The expected fraction of ones in an n-gram vector, which sets the majority threshold."""
        return self.item_density**self.ngram


class ConjunctiveEncoder(NgramEncoder):
    """Binds an n-gram as the AND of its item vectors, with symbol `k` rotated by `k` bits.

    Symbol 0 is the oldest. Rotating by `k` moves bit `i` to bit `(i + k) % dim`.
    """

    def __init__(self, config: NgramConfig, items: Bits) -> None:
        super().__init__(config)
        self._rotated_items = [pack(np.roll(items, k, axis=1)) for k in range(config.ngram)]

    def bind(self, terms: np.ndarray) -> Words:
        """Return the packed vector of each row of `terms`, which holds `ngram` symbol codes."""
        operands = [items[terms[:, k]] for k, items in enumerate(self._rotated_items)]
        return np.bitwise_and.reduce(operands)


class ConjunctiveModel(DenseModel):
    """The training, the model file and the majority back end of `dense`, with another encoder."""

    encoder_class = ConjunctiveEncoder


def list_sweep_grids(profile: DataProfile) -> list[Grid]:
    """Return the designs that `hdcgen sweep` tries by default for data with `profile`."""
    if profile.kind != "text":
        return []
    return [{"preset": "conjunctive", "dim": [1024, 4096], "ngram": [2, 3], "width": 32}]
