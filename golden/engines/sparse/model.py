"""A sparse model: its tables, and one-pass training."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ....core.array_types import Ints
from ....core.errors import InputError
from ....datasets.examples import Example
from ....datasets.labels import create_numbered_labels
from ...backend.bits import generate_random_vectors
from ...backend.model import pack_table, unpack_table
from ...backend.thinning import ThinningReferenceModel
from ...encoders.sparse import SparseEncoder
from ..ngram import NgramModel
from .config import SparseConfig
from .fitter import SparseFitter


def _generate_encoder(config: SparseConfig, rng: np.random.Generator) -> SparseEncoder:
    symbol_count = len(config.symbols)
    items = generate_random_vectors(
        rng, symbol_count, config.dim, config.count_ones(config.item_density)
    )
    return SparseEncoder(config, items, rng.integers(2**config.signature_bits, size=symbol_count))


@dataclass(frozen=True, eq=False)
class SparseModel(NgramModel):
    """The sparse encoder with the thinning back end. `items` are vectors of `dim` booleans.

    Attributes:
        signatures: For each symbol, a number that selects the rotation of the other symbols.
    """

    config: SparseConfig
    signatures: Ints

    def __post_init__(self) -> None:
        super().__post_init__()
        config, symbol_count = self.config, len(self.config.symbols)
        self.check_table("items", (symbol_count, config.dim), np.bool_)
        self.check_table("signatures", (symbol_count,), np.int64)
        if np.any(self.signatures >> config.signature_bits):
            raise InputError(f"signatures must fit in signature_bits ({config.signature_bits})")
        if self.score_bits < self._min_score_bits:
            raise InputError(
                f"score_bits must be at least {self._min_score_bits} to hold the densest "
                f"class's score, got {config.score_bits}"
            )

    @classmethod
    def train(cls, examples: Iterable[Example], config: SparseConfig) -> Self:
        """Bundle all the n-grams of each label in unbounded counters, then thin them."""
        encoder = _generate_encoder(config, np.random.default_rng(config.seed))
        fitter = SparseFitter(examples, config, encoder)
        classes = fitter.fit_distinct_classes("lower density, raise ngram")
        return cls(fitter.config, fitter.index.labels, encoder.items, classes, encoder.signatures)

    @classmethod
    def create_random(cls, config: SparseConfig, classes: int) -> Self:
        labels = create_numbered_labels(classes)
        config.check_class_memory_size(len(labels))
        rng = np.random.default_rng(config.seed)
        encoder = _generate_encoder(config, rng)
        vectors = generate_random_vectors(
            rng, len(labels), config.dim, config.count_ones(config.class_density)
        )
        return cls(config, labels, encoder.items, vectors, encoder.signatures)

    @classmethod
    def from_tables(
        cls, config: SparseConfig, labels: tuple[str, ...], tables: Mapping[str, np.ndarray]
    ) -> Self:
        items = unpack_table(tables, "items", len(config.symbols), config.dim)
        classes = unpack_table(tables, "classes", len(labels), config.dim)
        return cls(config, labels, items, classes, tables["signatures"].astype(np.int64))

    def get_tables(self) -> dict[str, np.ndarray]:
        return {
            "items": pack_table(self.items),
            "signatures": self.signatures.astype(np.uint16),
            "classes": pack_table(self.classes),
        }

    @cached_property
    def _min_score_bits(self) -> int:
        max_ones = int((self.fault_free_model or self).classes.sum(axis=1).max())
        if self.config.learning:
            max_ones = max(max_ones, self.config.create_class_thinning(None).max_ones)
        return max(1, max_ones.bit_length())

    @property
    def score_bits(self) -> int:
        """The width of the score counters and comparators: by default, the densest class's."""
        return self.config.score_bits or self._min_score_bits

    def create_encoder(self) -> SparseEncoder:
        return SparseEncoder(self.config, self.items, self.signatures)

    def create_reference_model(self) -> ThinningReferenceModel:
        return ThinningReferenceModel(
            encoder=self.encoder,
            query_thinning=self.config.query_thinning,
            learn_thinning=self.config.create_class_thinning(self.config.counter_bits),
            classes=self.classes.copy(),
            score_bits=self.score_bits,
            max_length=self.config.effective_max_length,
        )
