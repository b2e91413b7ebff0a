"""The `dense` engine: the rotate-and-XOR n-gram encoder with the majority back end."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ...core.array_types import Ints
from ...core.settings import declare_setting
from ...datasets.examples import Example
from ...datasets.labels import create_numbered_labels
from ...datasets.split import Mask
from ..backend.bits import Bits, generate_random_vectors
from ..backend.majority import (
    THRESHOLD_FRACTION_BITS,
    MajorityModel,
    MajorityReferenceModel,
    compute_threshold_step,
    threshold_by_majority,
)
from ..backend.model import pack_table, unpack_table
from ..encoders.base import Bundles
from ..encoders.dense import DenseEncoder
from ..encoders.ngram import NgramConfig, NgramEncoder
from ..training.ngram import NgramFitter
from ..training.rare_classes import Floats, subtract_background
from .ngram import NgramModel


@dataclass(frozen=True, kw_only=True)
class DenseConfig(NgramConfig):
    """The settings of the `dense` engine. The defaults are the sparse paper's dense baseline."""

    engine: ClassVar[str] = "dense"

    item_density: float = declare_setting(0.5, between=(0, 0.5))

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_density("item_density", self.item_density)

    @property
    def term_density(self) -> float:
        """The expected fraction of ones in the XOR of `ngram` items."""
        return (1 - (1 - 2 * self.item_density) ** self.ngram) / 2


class _MajorityFitter(NgramFitter):
    """Trains majority vectors, after subtracting a scaled `background` from each rare class."""

    def __init__(self, examples: Iterable[Example], encoder: NgramEncoder) -> None:
        super().__init__(examples, encoder)
        self._term_density = compute_threshold_step(encoder.config) / 2**THRESHOLD_FRACTION_BITS

    def threshold_bundles(self, bundles: Bundles) -> Bits:
        return threshold_by_majority(bundles, self.encoder.config)

    def create_reference_model(self, **state: Any) -> MajorityReferenceModel:
        return MajorityReferenceModel(encoder=self.encoder, **state)

    def compute_centroid(self, rows: Ints, common_rows: Mask) -> np.ndarray:
        bundles = self.bundle_rare_rows(rows)
        counts, term_count = bundles.counts[0], bundles.sizes[0]
        return (counts - self._term_density * term_count) / max(1, term_count)

    def attenuate_centroids(self, centroids: np.ndarray, attenuation: Floats) -> Bits:
        return subtract_background(centroids, self.background - self._term_density, attenuation) > 0


def _generate_items(config: DenseConfig, rng: np.random.Generator) -> Bits:
    return generate_random_vectors(
        rng, len(config.symbols), config.dim, config.count_ones(config.item_density)
    )


@dataclass(frozen=True, eq=False)
class DenseModel(NgramModel, MajorityModel):
    """A text model with the majority back end, whose `items` are vectors of `dim` booleans.

    Attributes:
        encoder_class: Constructs the encoder from the configuration and the item memory. An
            engine with another binding subclasses this model and replaces it.
    """

    encoder_class: ClassVar[Callable[[NgramConfig, Bits], NgramEncoder]] = DenseEncoder

    config: DenseConfig

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_table("items", (len(self.config.symbols), self.config.dim), np.bool_)

    @classmethod
    def train(cls, examples: Iterable[Example], config: DenseConfig) -> Self:
        """Return a model in which each class is the majority of all its label's n-grams."""
        items = _generate_items(config, np.random.default_rng(config.seed))
        fitter = _MajorityFitter(examples, cls.encoder_class(config, items))
        classes = fitter.fit_distinct_classes("raise dim or ngram")
        config = config.resolve_max_length(fitter.max_sample_length)
        return cls(config, fitter.index.labels, items, classes)

    @classmethod
    def create_random(cls, config: DenseConfig, classes: int) -> Self:
        labels, rng = create_numbered_labels(classes), np.random.default_rng(config.seed)
        config.check_class_memory_size(len(labels))
        items = _generate_items(config, rng)
        return cls(config, labels, items, rng.random((len(labels), config.dim), np.float32) < 0.5)

    @classmethod
    def from_tables(
        cls, config: DenseConfig, labels: tuple[str, ...], tables: Mapping[str, np.ndarray]
    ) -> Self:
        items = unpack_table(tables, "items", len(config.symbols), config.dim)
        return cls(config, labels, items, unpack_table(tables, "classes", len(labels), config.dim))

    def get_tables(self) -> dict[str, np.ndarray]:
        return {"items": pack_table(self.items), "classes": pack_table(self.classes)}

    def create_encoder(self) -> NgramEncoder:
        return type(self).encoder_class(self.config, self.items)
