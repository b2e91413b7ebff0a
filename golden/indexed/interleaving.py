"""The order in which the indexed engine reads a sample, so that an early exit sees all of it.

A sample is divided into groups of `GROUP_LENGTH` symbols, and read in as many passes. Each pass
takes one n-gram from every group: the one that ends at offset `group offset ^ pass offset`.
"""

import numpy as np

from ...core.array_types import Ints

GROUP_BITS = 3
GROUP_LENGTH = 1 << GROUP_BITS

PASS_OFFSETS = (7, 3, 5, 1, 6, 2, 4, 0)
"""A bit-reversed count down. Early passes thus read n-grams that do not overlap, and the first
positions of a sample, at which no n-gram ends, come late."""

OFFSET_MASKS = (5, 6, 7, 4, 6, 2, 7)
"""Bit k of a group's index XORs mask k, modulo their number, into the group's offset.

A constant offset would see only one phase of text whose period divides `GROUP_LENGTH`. These
masks give the 8 groups of each aligned run 8 different offsets. They come from a random search for
the lowest correlation of a pass with periods of 2 to 40 symbols.
"""

LATER_MARGIN_EIGHTHS = 11
"""The lead that ends a sample after a later pass than the first, in eighths of the margin.

The sampling error of a lead is proportional to sqrt(k * (8 - k)) after k passes, which is 1.3 to
1.5 times as much for k from 2 to 6 as for k = 1.
"""


def compute_exit_lead(margin: int, pass_index: int) -> int:
    """Return the lead that ends a sample after the pass at `pass_index`."""
    return margin * LATER_MARGIN_EIGHTHS // 8 if pass_index else margin


def compute_reached_margins(leads: Ints, pass_index: int) -> Ints:
    """Return the highest margin whose `compute_exit_lead` each of `leads` reaches."""
    return (8 * leads + 7) // LATER_MARGIN_EIGHTHS if pass_index else leads


def get_offset_mask(bit_index: int) -> int:
    """Return the mask that bit `bit_index` of a group's index XORs into the group's offset."""
    return OFFSET_MASKS[bit_index % len(OFFSET_MASKS)]


def compute_base_positions(group_count: int) -> Ints:
    """Return the sample position that pass offset 0 reads, for each of `group_count` groups."""
    offsets = np.zeros(1, np.int64)
    for bit_index in range(max(0, group_count - 1).bit_length()):
        offsets = np.concatenate([offsets, offsets ^ get_offset_mask(bit_index)])
    return np.arange(group_count) * GROUP_LENGTH + offsets[:group_count]
