"""The reference model of a bundling core: the run-time behaviour that the RTL must reproduce."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.array_types import Ints
from ..answers import Answers, Flag
from ..encoders.base import Bundles, Encoder
from .bits import CACHE_WORDS, Bits, Words, pack


@dataclass(kw_only=True)
class ReferenceModel(abc.ABC):
    """The state that a host can change in a core, and the answers that follow from that state.

    Attributes:
        encoder: Converts each sample to counts.
        classes: The class memory, one vector for each class.
        score_bits: The width of the score counters. A score saturates at `2**score_bits - 1`.
        max_length: The number of symbols after which a sample is truncated.
    """

    encoder: Encoder
    classes: Bits
    score_bits: int
    max_length: int

    @abc.abstractmethod
    def compute_queries(self, bundles: Bundles) -> tuple[Bits, Ints]:
        """Return the query vector and the flags of each sample in `bundles`."""

    def match_bits(self, queries: Words, classes: Words) -> Words:
        """Return the bits that add to a score: by default, those set in both packed vectors."""
        return queries & classes

    def compute_scores(self, queries: Words, classes: Words) -> Ints:
        """Return the popcount of `match_bits`, with a row per query and a column per class."""
        scores = np.empty((len(queries), len(classes)), np.int64)
        step = max(1, CACHE_WORDS // classes.size)
        for start in range(0, len(queries), step):
            matches = self.match_bits(queries[start : start + step, None], classes)
            scores[start : start + step] = np.bitwise_count(matches).sum(axis=2, dtype=np.uint32)
        return scores

    def classify(self, samples: Sequence[bytes], /) -> Answers:
        """Return the answer to each of `samples`, which hold symbol codes."""
        classes = pack(self.classes)
        scores = np.empty((len(samples), len(classes)), np.int64)
        flags = np.empty(len(samples), np.int64)
        start = 0
        for bundles in self.encoder.bundle_samples(samples, self.max_length):
            rows = slice(start, start := start + len(bundles.counts))
            vectors, flags[rows] = self.compute_queries(bundles)
            scores[rows] = self.compute_scores(pack(vectors), classes)
        return self.encoder.apply_host_flags(self._create_answers(scores, flags), samples)

    def _create_answers(self, scores: Ints, flags: Ints) -> Answers:
        scores[flags & self.encoder.zero_score_flags != 0] = 0
        best, max_score = scores.max(axis=1), 2**self.score_bits - 1
        flags = flags | (best > max_score) * Flag.SCORE_SATURATED | (best == 0) * Flag.NO_MATCH
        return Answers.from_scores(np.minimum(scores, max_score), flags)
