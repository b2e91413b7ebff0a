"""The `segmented` engine: the block-code n-gram encoder with the segmented back end."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from ...core.errors import InputError
from ...core.settings import declare_setting
from ...datasets.examples import Example
from ...datasets.labels import create_numbered_labels
from ..backend.bits import Bits
from ..backend.model import pack_table, unpack_table
from ..backend.segments import SegmentReferenceModel, select_segment_maxima
from ..encoders.base import Bundles
from ..encoders.ngram import NgramConfig
from ..encoders.segmented import Positions, SegmentedEncoder, encode_one_hot
from ..training.ngram import NgramFitter
from .ngram import NgramModel


@dataclass(frozen=True, kw_only=True)
class SegmentedConfig(NgramConfig):
    """The settings of the `segmented` engine. The defaults are the sparse paper's baseline.

    Position p of segment s is bit p * `segment_count` + s of a vector.
    """

    engine: ClassVar[str] = "segmented"

    segment_bits: int = declare_setting(10, between=(2, 128))

    def __post_init__(self) -> None:
        super().__post_init__()
        for key, bits in (("dim", self.dim), ("width", self.slice_width)):
            if bits % self.segment_bits:
                raise InputError(
                    f"{key} must be a multiple of segment_bits ({self.segment_bits}), got {bits}"
                )

    @property
    def segment_count(self) -> int:
        """The number of segments in a vector."""
        return self.dim // self.segment_bits

    @property
    def rows(self) -> int:
        return self.segment_bits

    @property
    def term_density(self) -> float:
        return 1 / self.segment_bits


class _SegmentedFitter(NgramFitter):
    def threshold_bundles(self, bundles: Bundles) -> Bits:
        return select_segment_maxima(bundles, self.encoder.config.rows)

    def create_reference_model(self, **state: Any) -> SegmentReferenceModel:
        return SegmentReferenceModel(encoder=self.encoder, **state)


def _generate_positions(config: SegmentedConfig, rng: np.random.Generator, count: int) -> Positions:
    return rng.integers(config.segment_bits, size=(count, config.segment_count), dtype=np.uint8)


@dataclass(frozen=True, eq=False)
class SegmentedModel(NgramModel):
    """A model whose `items[symbol]` holds the position of the 1 in each segment."""

    config: SegmentedConfig

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check_table("items", (len(self.config.symbols), self.config.segment_count), np.uint8)
        if self.items.max() >= self.config.segment_bits:
            raise InputError(f"items must be below segment_bits ({self.config.segment_bits})")

    @classmethod
    def train(cls, examples: Iterable[Example], config: SegmentedConfig) -> Self:
        """Return a model in which each class has the most frequent positions of its n-grams."""
        items = _generate_positions(config, np.random.default_rng(config.seed), len(config.symbols))
        fitter = _SegmentedFitter(examples, SegmentedEncoder(config, items, config.segment_bits))
        classes = fitter.fit_distinct_classes("raise dim or ngram")
        config = config.resolve_max_length(fitter.max_sample_length)
        return cls(config, fitter.index.labels, items, classes)

    @classmethod
    def create_random(cls, config: SegmentedConfig, classes: int) -> Self:
        labels, rng = create_numbered_labels(classes), np.random.default_rng(config.seed)
        config.check_class_memory_size(len(labels))
        items = _generate_positions(config, rng, len(config.symbols))
        class_positions = _generate_positions(config, rng, len(labels))
        return cls(config, labels, items, encode_one_hot(class_positions, config.segment_bits))

    @classmethod
    def from_tables(
        cls, config: SegmentedConfig, labels: tuple[str, ...], tables: Mapping[str, np.ndarray]
    ) -> Self:
        classes = unpack_table(tables, "classes", len(labels), config.dim)
        return cls(config, labels, tables["items"], classes)

    def get_tables(self) -> dict[str, np.ndarray]:
        return {"items": self.items, "classes": pack_table(self.classes)}

    @property
    def score_bits(self) -> int:
        return self.config.segment_count.bit_length()

    def create_encoder(self) -> SegmentedEncoder:
        return SegmentedEncoder(self.config, self.items, self.config.segment_bits)

    def create_reference_model(self) -> SegmentReferenceModel:
        return SegmentReferenceModel(
            encoder=self.encoder,
            classes=self.classes.copy(),
            score_bits=self.score_bits,
            max_length=self.config.effective_max_length,
        )
