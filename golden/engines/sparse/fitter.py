"""Fitting the class vectors of the sparse engine to the counts of each label."""

import dataclasses
import logging
from collections.abc import Iterable
from typing import Any

from ....core.array_types import Ints
from ....core.errors import InputError
from ....datasets.examples import Example
from ...backend.bits import Bits
from ...backend.thinning import ThinningReferenceModel
from ...encoders.base import Bundles
from ...encoders.sparse import SparseEncoder
from ...training.ngram import NgramFitter
from .config import SparseConfig

_log = logging.getLogger(__name__)


def _thin_counts(config: SparseConfig, counts: Ints) -> Bits:
    return config.create_class_thinning(None).apply(counts)[0]


def _select_density(config: SparseConfig, counts: Ints) -> float:
    """Return the paper's density, or a lower one if the classes would be nearly identical.

    That happens with a small alphabet, whose n-grams all occur in every class and together set so
    few bits that thinning keeps them all. Keeping half leaves each class its most frequent n-grams.
    """
    classes = _thin_counts(config, counts)
    intersection_size, union_size = classes.all(axis=0).sum(), classes.any(axis=0).sum()
    if (
        config.threshold is not None
        or len(classes) < 2
        or intersection_size <= max(3, 0.8 * union_size)
    ):
        return config.class_density
    density = round((union_size // 2 + 0.5) / config.dim, 7)
    _log.info("The classes share most n-grams, so their density is lowered to %g", density)
    return min(density, config.class_density)


class SparseFitter(NgramFitter):
    """Thins each class's counts. `config` has `density` and `count_bits` resolved from the data."""

    def __init__(
        self, examples: Iterable[Example], config: SparseConfig, encoder: SparseEncoder
    ) -> None:
        super().__init__(examples, encoder)
        counts = self.common_bundles.counts
        if config.density is None:
            config = dataclasses.replace(config, density=_select_density(config, counts))
        if config.count_bits is None:
            # With this width, no sample of the training set can saturate a query's counters.
            bits = max(config.query_bits, (self.max_sample_length + 1).bit_length())
            config = dataclasses.replace(config, count_bits=bits)
        self.config = config
        classes = _thin_counts(config, counts)
        for label, vector, class_counts in zip(self.common_labels, classes, counts, strict=True):
            if not vector.any():
                advice = "raise density" if class_counts.any() else "raise dim or item_density"
                advice = "lower threshold" if config.threshold else advice
                raise InputError(f"the vector of {label!r} came out with no ones; {advice}")

    def threshold_bundles(self, bundles: Bundles) -> Bits:
        return _thin_counts(self.config, bundles.counts)

    def create_reference_model(self, **state: Any) -> ThinningReferenceModel:
        return ThinningReferenceModel(
            encoder=self.encoder,
            query_thinning=self.config.query_thinning,
            learn_thinning=self.config.create_class_thinning(None),
            **state,
        )
