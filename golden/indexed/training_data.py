"""Training samples in memory, as symbol codes and as rows of the weight table."""

import dataclasses
import itertools
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...core.array_types import Ints
from ...core.errors import InputError
from ...core.progress import track_progress
from ...core.spans import compute_offsets
from ...datasets.examples import Example
from ...datasets.split import Mask, SampleIndex
from ..answers import Flag
from ..training.training_set import TrainingSet
from .config import IndexedConfig
from .hashing import Rows, find_ngrams_in_batches, hash_ngrams

MAX_SYMBOLS = 1 << 30
MAX_WINDOW_LENGTH = 1024
"""The maximum number of consecutive n-grams that retraining scores as one sample."""


@dataclass(frozen=True, eq=False)
class EncodedSamples:
    """Samples as symbol codes, sorted by class, and their `index`."""

    index: SampleIndex
    samples: list[bytes]
    trial_tables: dict[str, np.ndarray] = dataclasses.field(default_factory=dict)
    """Receives the weights of the trial model, as `TrainingSet.trial_tables` describes."""

    @classmethod
    def from_examples(cls, examples: Iterable[Example], config: IndexedConfig) -> Self:
        """Encode `examples` with the alphabet of `config`.

        Raises:
            InputError: The class count, a sample's length or the total length is out of range.
        """
        data = TrainingSet.build(examples, config).expand_strands(config)
        config.check_class_count(len(data.index.labels))
        samples, symbol_count = [], 0
        for label, sample in track_progress(data, "Encoding samples", len(data.index.targets)):
            samples.append(codes := config.encode_sample(sample))
            config.check_length(label, len(codes))
            if (symbol_count := symbol_count + len(codes)) > MAX_SYMBOLS:
                raise InputError(f"the data has over {MAX_SYMBOLS} symbols; train on a part of it")
        order = np.argsort(data.index.targets, kind="stable")
        ordered_samples = [samples[row] for row in order.tolist()]
        return cls(data.index.select_rows(order), ordered_samples, data.trial_tables)

    @property
    def labels(self) -> tuple[str, ...]:
        """The label of each class."""
        return self.index.labels

    @property
    def targets(self) -> Ints:
        """The class index of each sample."""
        return self.index.targets

    def select_samples(self, mask: Mask) -> Self:
        """Return the samples that `mask` marks, with the same `labels`."""
        samples = [self.samples[row] for row in np.flatnonzero(mask)]
        return type(self)(self.index.select_rows(mask), samples)

    def select_classes(self, mask: Mask) -> Self:
        """Return the samples of the classes that `mask` marks, with the classes renumbered."""
        subset = self.select_samples(mask[self.targets])
        labels = tuple(itertools.compress(self.labels, mask))
        targets = np.cumsum(mask)[subset.targets] - 1
        index = dataclasses.replace(subset.index, labels=labels, targets=targets)
        return type(self)(index, subset.samples)

    def split_samples(self) -> tuple[Mask, Mask]:
        """Return the training mask, and a validation mask that has one copy of each sample."""
        training_mask, validation_mask = self.index.masks
        is_first_copy = np.zeros_like(validation_mask)
        is_first_copy[np.unique(self.index.hashes, return_index=True)[1]] = True
        return training_mask, validation_mask & is_first_copy


@dataclass(frozen=True, eq=False)
class HashedSamples:
    """Samples as the rows of the weight table that their n-grams read.

    Attributes:
        rows: The rows by block and n-gram. `MAX_WINDOW_LENGTH` columns of padding follow the last
            sample, so that a window may start at any n-gram.
        starts: The first column of each sample in `rows`.
        ngram_counts: The number of columns of each sample.
        targets: The class index of each sample.
    """

    rows: Rows
    starts: Ints
    ngram_counts: Ints
    targets: Ints

    def select_samples(self, mask: Mask) -> Self:
        """Return the samples that `mask` marks, without copying `rows`."""
        return type(self)(self.rows, self.starts[mask], self.ngram_counts[mask], self.targets[mask])


def hash_samples(
    data: EncodedSamples, config: IndexedConfig, signatures: Rows
) -> tuple[HashedSamples, int]:
    """Return the rows that `data` reads, and the number of samples with an unknown symbol."""
    rows = np.zeros((config.blocks, sum(map(len, data.samples)) + MAX_WINDOW_LENGTH), np.uint16)
    batch_ngram_counts, unknown_count, column_count = [], 0, 0
    for frames in find_ngrams_in_batches(data.samples, config, config.effective_max_length):
        columns = slice(column_count, column_count := column_count + len(frames.starts))
        rows[:, columns] = hash_ngrams(frames, config, signatures)
        batch_ngram_counts.append(np.diff(frames.offsets))
        unknown_count += int(np.count_nonzero(frames.flags & Flag.UNKNOWN_SYMBOL))
    ngram_counts = np.concatenate(batch_ngram_counts)
    return HashedSamples(
        rows, compute_offsets(ngram_counts), ngram_counts, data.targets
    ), unknown_count
