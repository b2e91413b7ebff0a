"""Training an n-gram engine, by bundling the n-grams of each class."""

import abc
import itertools
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ...core.array_types import Ints
from ...core.errors import InputError
from ...core.progress import track_progress
from ...datasets.examples import Example
from ...datasets.split import Mask
from ..answers import Flag
from ..backend.bits import Bits, pack
from ..backend.reference import ReferenceModel
from ..encoders.base import Bundles
from ..encoders.ngram import NgramEncoder
from ..model import split_batches
from .rare_classes import ClassFitter, Floats, Scorer, subtract_background
from .training_set import TrainingSet


def check_distinct_classes(
    labels: Sequence[str], classes: Bits, advice: str, *, is_text: bool = True
) -> None:
    """Raise an `InputError` if two classes have the same vector.

    Args:
        labels: The label of each class.
        classes: The vector of each class.
        advice: The change of settings that the message suggests.
        is_text: Whether the samples are text, so that the message also suggests another alphabet.
    """
    labels_by_vector: dict[bytes, str] = {}
    for label, vector in zip(labels, classes, strict=True):
        first_label = labels_by_vector.setdefault(np.packbits(vector).tobytes(), label)
        if first_label != label:
            raise InputError(
                f"{first_label!r} and {label!r} came out with the same vector; {advice}"
                + ", or if they differ in digits or punctuation, set alphabet=bytes" * is_text
            )


class NgramFitter(ClassFitter):
    """Fits the class vectors of an n-gram engine, reading the examples in batches.

    A sample longer than a `max_length` that was set is refused. By default a rare class is
    attenuated by clearing bits, which suits a score that counts the overlap of two vectors.
    """

    def __init__(self, examples: Iterable[Example], encoder: NgramEncoder) -> None:
        self._data = TrainingSet.build(examples, encoder.config).expand_strands(encoder.config)
        super().__init__(self._data.index)
        self.encoder, self.max_sample_length = encoder, 0
        config, labels = encoder.config, self.index.labels
        config.check_class_memory_size(len(labels))
        self._max_length = config.max_training_length
        self._bundles, unknown_count = self._bundle_classes(self._data)
        self.common_labels = tuple(itertools.compress(labels, ~self.is_rare))
        self.common_bundles = Bundles(*(values[~self.is_rare] for values in self._bundles))
        sizes = self.common_bundles.sizes
        config.check_ngram_counts(dict(zip(self.common_labels, sizes, strict=True)), unknown_count)
        self.background = np.mean(self.common_bundles.counts / sizes[:, None], axis=0)
        """The frequency of each bit in the common classes."""
        rare_rows = np.flatnonzero(~self.common_rows)
        self._rare_samples = dict(zip(rare_rows, self._read_samples(rare_rows), strict=True))

    @abc.abstractmethod
    def threshold_bundles(self, bundles: Bundles) -> Bits:
        """Return the class vector of each of `bundles`."""

    @abc.abstractmethod
    def create_reference_model(self, **state: Any) -> ReferenceModel:
        """Return the engine's reference model, with the fields of its base class in `state`."""

    def _bundle_classes(self, examples: TrainingSet) -> tuple[Bundles, int]:
        """Return each class's unbounded counts, and the number of samples with unknown symbols."""
        config = self.encoder.config
        targets = {label: target for target, label in enumerate(self.index.labels)}
        counts, unknown_count = np.zeros((len(targets), config.dim), np.int64), 0
        sizes = np.zeros(len(targets), np.int64)
        row_count = len(examples.index.targets)
        for batch in split_batches(track_progress(examples, "Bundling classes", row_count)):
            samples_by_label: dict[str, list[bytes]] = defaultdict(list)
            for label, sample in batch:
                samples_by_label[label].append(config.encode_sample(sample))
            for label, samples in samples_by_label.items():
                self.max_sample_length = max(self.max_sample_length, *map(len, samples))
                config.check_length(label, self.max_sample_length)
                ngrams = self.encoder.find_terms(samples, self._max_length)
                unknown_count += np.count_nonzero(ngrams.flags & Flag.UNKNOWN_SYMBOL)
                counts[targets[label]] += self.encoder.sum_terms(ngrams)
                sizes[targets[label]] += len(ngrams.ids)
        return Bundles(counts, sizes, np.zeros_like(sizes)), int(unknown_count)

    def _read_samples(self, rows: Ints) -> list[bytes]:
        mask = np.isin(np.arange(len(self.common_rows)), rows)
        examples = self._data.select_rows(mask) if len(rows) else ()
        return [self.encoder.config.encode_sample(sample) for _, sample in examples]

    def fit_common_classes(self, rows: Mask, *, retrain: bool) -> Bits:
        bundles = self.common_bundles
        if (excluded_rows := self.common_rows & ~rows).any():
            excluded, _ = self._bundle_classes(self._data.select_rows(excluded_rows))
            pairs = zip(bundles, excluded, strict=True)
            bundles = Bundles(*(total - part[~self.is_rare] for total, part in pairs))
        return self.threshold_bundles(bundles)

    def compute_centroid(self, rows: Ints, common_rows: Mask) -> np.ndarray:
        """Return the frequency of each bit where the class vector of `rows` has a 1, else 0."""
        bundles = self.bundle_rare_rows(rows)
        return (self.threshold_bundles(bundles) * bundles.counts)[0] / max(1, bundles.sizes[0])

    def bundle_rare_rows(self, rows: Ints) -> Bundles:
        """Return one bundle of all the n-grams of `rows`."""
        ngrams = self.encoder.find_terms(
            [self._rare_samples[row] for row in rows], self._max_length
        )
        sizes = np.array([len(ngrams.ids)])
        return Bundles(self.encoder.sum_terms(ngrams)[None], sizes, np.zeros_like(sizes))

    def attenuate_centroids(self, centroids: np.ndarray, attenuation: Floats) -> Bits:
        return subtract_background(centroids, self.background, attenuation) > 0

    def create_scorer(self, rows: Ints) -> Scorer:
        reference_model = self.create_reference_model(
            classes=None, score_bits=32, max_length=self._max_length
        )
        batch_results = [
            (pack(reference_model.compute_queries(bundles)[0]), bundles.sizes > 0)
            for bundles in self.encoder.bundle_samples(self._read_samples(rows), self._max_length)
        ]
        queries, has_ngrams = map(np.concatenate, zip(*batch_results, strict=True))
        return lambda classes: (
            reference_model.compute_scores(queries, pack(classes)) * has_ngrams[:, None]
        )

    def fit_distinct_classes(self, advice: str) -> Bits:
        """Return the class vectors. If two common ones are equal, raise an error with `advice`."""
        classes = self.fit()
        check_distinct_classes(self.common_labels, classes[~self.is_rare], advice)
        return classes
