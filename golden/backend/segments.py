"""The segmented back end: the largest count of each segment, and a search by overlap."""

from ...core.array_types import Ints
from ..encoders.base import Bundles
from .bits import Bits
from .reference import ReferenceModel


def select_segment_maxima(bundles: Bundles, segment_bits: int) -> Bits:
    """Set the bit with the largest count in each segment. The lowest position wins a tie."""
    sample_count, dim = bundles.counts.shape
    counts = bundles.counts.reshape(sample_count, segment_bits, dim // segment_bits)
    is_maximum = counts == counts.max(axis=1, keepdims=True)
    has_winner = is_maximum[:, 0].copy()
    for position in range(1, segment_bits):
        is_maximum[:, position] &= ~has_winner
        has_winner |= is_maximum[:, position]
    return is_maximum.reshape(sample_count, dim)


class SegmentReferenceModel(ReferenceModel):
    """A core whose score is popcount(query AND class): the number of segments that agree.

    A vector has one row for each position in a segment.
    """

    def compute_queries(self, bundles: Bundles) -> tuple[Bits, Ints]:
        return select_segment_maxima(bundles, self.encoder.config.rows), bundles.flags
