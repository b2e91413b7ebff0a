"""Choosing an alphabet by leave-one-out validation on a bounded subset of the training data.

The validated classifier is naive Bayes over n-grams. It measures what an alphabet preserves at a
small fraction of an engine's training time, and gives every engine the same choice.
"""

import logging
import math
import zlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .alphabet import Alphabet
from .ngrams import Ngrams
from .nucleotides import are_nucleotide_reads

NUCLEOTIDE_ALPHABET = "ACGT"

_TOTAL_SAMPLES = 4096
_TOTAL_CHARS = 1 << 19
_MIN_CLASS_SAMPLES = 16  # that the subset keeps, whatever the two totals allow
_MAX_SAMPLE_CHARS = 2048
_MAX_VALIDATED_CLASSES = 64
_FULL_WEIGHT_SAMPLES = 30  # a smaller class has less weight in the validation accuracy
_SMOOTHING_COUNT = 0.5

_MIN_Z_SCORE = 3  # leave-one-out errors are correlated, so 2 would often be reached by chance
_CLEAR_GAIN = 0.03
_MIN_GAIN = 0.005  # is clear too if it divides the error rate by _CLEAR_ERROR_RATIO
_CLEAR_ERROR_RATIO = 4
_DECISIVE_GAIN = 0.25  # with that ratio it needs no z-score, which few samples cannot reach
_MAX_AMBIGUOUS_FRACTION = 0.25
_RARE_CLASS_SAMPLES = 10

_log = logging.getLogger(__name__)


class SampleSubset:
    """Keeps the distinct samples of each label that have the lowest hashes, in bounded memory."""

    def __init__(self) -> None:
        self._sample_counts: defaultdict[object, int] = defaultdict(int)
        self._max_keys: dict[object, int] = {}
        self._samples: defaultdict[object, dict[int, str]] = defaultdict(dict)

    def add_sample(self, label: object, text: str) -> None:
        """Offer one training sample. Of a long one, only the start and the end are kept."""
        self._sample_counts[label] += 1
        if len(text) > _MAX_SAMPLE_CHARS:
            text = text[: _MAX_SAMPLE_CHARS // 2] + text[-_MAX_SAMPLE_CHARS // 2 :]
        key = zlib.crc32(text.encode("utf-8", "surrogatepass"))
        if key > self._max_keys.get(label, key):
            return
        samples = self._samples[label]
        samples[key] = text
        if len(samples) > 2 * self._class_capacity:
            keys = sorted(samples)[: self._class_capacity]
            self._samples[label] = {key: samples[key] for key in keys}
            self._max_keys[label] = keys[-1]

    @property
    def _class_capacity(self) -> int:
        return max(_MIN_CLASS_SAMPLES, _TOTAL_SAMPLES // len(self._samples))

    def get_common_classes(self) -> list[list[str]]:
        """Return the kept samples of each class. The order of the data does not affect them.

        A rare class beside two larger ones is left out, so that it cannot change their alphabet.
        """
        counts = self._sample_counts
        second_largest_count = min(sorted(counts.values())[-2:], default=0)
        min_count = min(_RARE_CLASS_SAMPLES, second_largest_count // 2 + 1)
        labels = sorted((label for label in counts if counts[label] >= min_count), key=str)
        classes = []
        for label in labels:
            samples = self._samples[label]
            texts = [samples[key] for key in sorted(samples)[: self._class_capacity]]
            fitting_count = np.searchsorted(
                np.cumsum([len(text) for text in texts]), _TOTAL_CHARS // len(labels)
            )
            classes.append(texts[: max(_MIN_CLASS_SAMPLES, int(fitting_count))])
        return classes


def _validate_leave_one_out(classes: Sequence[Sequence[bytes]], ngram: int) -> np.ndarray:
    """Classify each sample by naive Bayes on all others: 1 if correct, and 1/k in a k-way tie."""
    samples = [sample for class_samples in classes for sample in class_samples]
    targets = np.repeat(np.arange(len(classes)), [len(class_samples) for class_samples in classes])
    ngrams = Ngrams.from_samples(
        samples, n=ngram, symbol_count=256, max_length=max(map(len, samples))
    )
    ngram_count = max(1, len(ngrams.distinct))
    # An n-gram counts once in a sample, so that leaving the sample out subtracts 1.
    sample_indices = np.repeat(np.arange(len(samples)), np.diff(ngrams.offsets))
    sample_indices, ngram_ids = divmod(
        np.unique(sample_indices * ngram_count + ngrams.ids), ngram_count
    )
    lengths = np.bincount(sample_indices, minlength=len(samples))
    smoothing = _SMOOTHING_COUNT * len(classes) / max(1, len(ngram_ids))
    scores = np.empty((len(samples), len(classes)))
    for class_index in range(len(classes)):
        is_member = targets[sample_indices] == class_index
        counts = np.bincount(ngram_ids[is_member], minlength=ngram_count)[ngram_ids] - is_member
        totals = np.count_nonzero(is_member) - is_member * lengths[sample_indices]
        log_rates = np.log(counts / np.maximum(1, totals) + smoothing)
        scores[:, class_index] = np.bincount(sample_indices, log_rates, len(samples))
    is_best = scores == scores.max(axis=1, keepdims=True)
    return is_best[np.arange(len(samples)), targets] / is_best.sum(axis=1)


def _get_ambiguous_fractions(classes: Sequence[Sequence[bytes]], ngram: int) -> np.ndarray:
    """Return the fraction of each class's samples that are too short or occur in another class."""
    class_counts = Counter(sample for samples in classes for sample in set(samples))
    return np.array(
        [
            np.mean([len(sample) < ngram or class_counts[sample] > 1 for sample in samples])
            for samples in classes
        ]
    )


@dataclass(frozen=True, eq=False)
class _Candidate:
    """The validation result of one alphabet."""

    name: str
    sample_scores: np.ndarray
    """What each validated sample contributes to the accuracy."""
    ambiguous_fractions: np.ndarray
    has_empty_class: bool
    """Whether some class has no n-gram, which no engine can train on."""

    @classmethod
    def validate(cls, name: str, texts: Sequence[Sequence[str]], ngram: int) -> "_Candidate":
        encode = Alphabet.from_name(name).encode
        classes = [list(map(encode, class_texts)) for class_texts in texts]
        validated = sorted(classes, key=len, reverse=True)[:_MAX_VALIDATED_CLASSES]
        sizes = np.array([len(samples) for samples in validated])
        weights = np.repeat(1 / np.maximum(sizes, _FULL_WEIGHT_SAMPLES), sizes)
        return cls(
            name,
            _validate_leave_one_out(validated, ngram) * weights / weights.sum(),
            _get_ambiguous_fractions(classes, ngram),
            any(max(map(len, samples)) < ngram for samples in classes),
        )

    @property
    def accuracy(self) -> float:
        return float(self.sample_scores.sum())

    def is_clearly_better(self, other: "_Candidate") -> bool:
        """Return whether the gain over `other` is both large and significant in McNemar's test."""
        gain = self.accuracy - other.accuracy
        standard_error = math.sqrt(np.square(self.sample_scores - other.sample_scores).sum())
        divides_errors = 1 - other.accuracy >= _CLEAR_ERROR_RATIO * (1 - self.accuracy)
        significant_gain = _MIN_Z_SCORE * standard_error
        if divides_errors:
            return gain >= max(_MIN_GAIN, min(significant_gain, _DECISIVE_GAIN))
        return gain >= max(_CLEAR_GAIN, significant_gain)


def _drop_lossy_candidates(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    """Drop the alphabets that erase a class, or merge classes that the last candidate separates.

    This needs no validation, so it also decides for data with very few distinct samples.
    """
    lossless = candidates[-1]

    def is_lossy(candidate: _Candidate) -> bool:
        excess = (candidate.ambiguous_fractions - lossless.ambiguous_fractions).max()
        merges_classes = excess >= _MAX_AMBIGUOUS_FRACTION
        return (candidate.has_empty_class and not lossless.has_empty_class) or (
            merges_classes and not candidate.is_clearly_better(lossless)
        )

    return [candidate for candidate in candidates if not is_lossy(candidate)]


def select_alphabet(subset: SampleSubset, ngram: int) -> str:
    """Return the smallest alphabet for the data, unless a larger one is clearly more accurate."""
    texts = subset.get_common_classes()
    all_texts = [text for class_texts in texts for text in class_texts]
    characters = set("".join(all_texts))
    if any("\udc80" <= character <= "\udcff" for character in characters):
        return "bytes"  # the data is not UTF-8
    names = ["text", *["alphanumeric"] * any(map(str.isdecimal, characters)), "bytes"]
    if are_nucleotide_reads(all_texts):
        names.insert(0, NUCLEOTIDE_ALPHABET)
    if characters <= set(Alphabet.from_name(names[0]).symbols):
        return names[0]
    candidates = [_Candidate.validate(name, texts, ngram) for name in names]
    selected, *larger = _drop_lossy_candidates(candidates)
    if better := [candidate for candidate in larger if candidate.is_clearly_better(selected)]:
        min_accuracy = max(candidate.accuracy for candidate in better) - _MIN_GAIN
        selected = next(candidate for candidate in better if candidate.accuracy >= min_accuracy)
    _log.debug("Alphabet validation: %s", {c.name: round(c.accuracy, 4) for c in candidates})
    return selected.name
