"""The sparse back end: thinning counts to a sparse vector, and a search by overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...core.array_types import Ints
from ..answers import Answers, Flag
from ..encoders.base import Bundles
from .bits import Bits, pack
from .reference import ReferenceModel


@dataclass(frozen=True, kw_only=True)
class Thinning:
    """Keep the counts above T, for the smallest T >= `threshold` that leaves at most `max_ones`.

    `threshold=0` derives T from a density alone, and `max_ones=dim` fixes T at `threshold`.

    Counters of `count_bits` bits saturate, so T cannot exceed `2**count_bits - 2`. Up to that
    value the result equals that of unbounded counters. A row that needs a larger T is thinned at
    that value and reported as saturated.
    """

    threshold: int
    max_ones: int
    count_bits: int | None

    def apply(self, counts: Ints) -> tuple[Bits, Bits]:
        """Return the thinned rows of `counts`, and a mask of the rows that saturated."""
        limit = np.iinfo(np.int64).max if self.count_bits is None else 2**self.count_bits - 2
        vectors = counts > min(self.threshold, limit)
        saturated = np.full(len(counts), self.threshold > limit)
        for row, vector in enumerate(vectors):
            if np.count_nonzero(vector) > self.max_ones:
                # The smallest T that leaves at most max_ones is the (max_ones + 1)th largest count.
                candidates = counts[row][vector]
                threshold = np.partition(candidates, -self.max_ones - 1)[-self.max_ones - 1]
                saturated[row] |= threshold > limit
                vector[:] = counts[row] > min(threshold, limit)
        return vectors, saturated


@dataclass(kw_only=True)
class ThinningReferenceModel(ReferenceModel):
    """A core that thins the counts of each sample, and scores popcount(query AND class).

    Attributes:
        query_thinning: The thinning of a sample that is classified.
        learn_thinning: The thinning of a class that is learned on the chip.
    """

    query_thinning: Thinning
    learn_thinning: Thinning

    def compute_queries(self, bundles: Bundles) -> tuple[Bits, Ints]:
        vectors, saturated = self.query_thinning.apply(bundles.counts)
        return vectors, bundles.flags | saturated * Flag.COUNT_SATURATED

    def learn(self, index: int, samples: Sequence[bytes]) -> Answers:
        """Store the bundle of `samples` as class `index`, and return the search for that vector."""
        terms = self.encoder.find_terms(samples, self.max_length)
        vectors, saturated = self.learn_thinning.apply(self.encoder.sum_terms(terms)[None])
        self.classes[index] = vectors[0]
        flags = np.bitwise_or.reduce(terms.flags, keepdims=True) | Flag.LEARNED
        if len(terms.ids):  # the bundle is too short only if every sample is
            flags &= ~Flag.TOO_SHORT
        flags |= saturated * Flag.COUNT_SATURATED
        return self._create_answers(self.compute_scores(pack(vectors), pack(self.classes)), flags)
