"""Binary vectors packed into words. Bit `i` of a vector is bit `i % 64` of word `i // 64`."""

import numpy as np
from numpy.typing import NDArray

from ...core.array_types import Ints

Bits = NDArray[np.bool_]
Words = NDArray[np.uint64]

CACHE_WORDS = 1 << 15
"""Arrays of about this many words stay in the processor's cache between NumPy calls."""


def pack(bits: Bits) -> Words:
    """Pack the last axis, padding it with zeros."""
    octets = np.packbits(bits, axis=-1, bitorder="little")
    padded = np.zeros((*bits.shape[:-1], -(-bits.shape[-1] // 64) * 8), np.uint8)
    padded[..., : octets.shape[-1]] = octets
    return padded.view("<u8")


def unpack(words: NDArray[np.unsignedinteger], count: int) -> Bits:
    """Return the first `count` bits of each row of little-endian words of any size."""
    octets = np.ascontiguousarray(words).view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=count, bitorder="little").view(np.bool_)


def to_int(bits: Bits) -> int:
    """Return one vector as an integer, with element 0 as its least significant bit."""
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def find_set_bits(words: Words) -> tuple[Ints, Ints]:
    """Return the row and bit index of every 1, in order. Only nonzero words are unpacked."""
    flat = words.reshape(-1)
    nonzero_words = np.flatnonzero(flat != 0)
    set_bits = np.flatnonzero(unpack(flat[nonzero_words], 64 * len(nonzero_words)))
    return np.divmod(nonzero_words[set_bits >> 6] * 64 + (set_bits & 63), 64 * words.shape[1])


def generate_random_vectors(rng: np.random.Generator, count: int, dim: int, set_bits: int) -> Bits:
    """Return `count` random vectors of `dim` bits, with exactly `set_bits` ones each."""
    vectors = np.zeros((count, dim), np.bool_)
    for vector in vectors:
        vector[rng.choice(dim, set_bits, replace=False)] = True
    return vectors


def _add_bit_plane(addends: Words) -> tuple[Words, Words]:
    """Add the rows of `addends` in place with full adders. Return the sum bit and the carries."""
    remaining, carry_count = addends, 0
    while third := len(remaining) // 3:
        a, b, c = remaining[:third], remaining[third : 2 * third], remaining[2 * third : 3 * third]
        b ^= a
        a ^= c
        c ^= b  # the sum
        a |= b  # 1 where the three inputs differ, so that the carry is the inverse of the sum
        np.bitwise_xor(a, c, out=addends[carry_count : (carry_count := carry_count + third)])
        remaining = remaining[2 * third :]
    if len(remaining) == 1:
        return remaining[0], addends[:carry_count]
    sum_bit = remaining[0] ^ remaining[1]
    np.bitwise_and(remaining[0], remaining[1], out=addends[carry_count])
    return sum_bit, addends[: carry_count + 1]


def sum_columns(vectors: Words, count: int) -> NDArray[np.unsignedinteger]:
    """Return the sum of packed `vectors` along the first axis, for the first `count` bits.

    The sums are computed as bit planes, and `vectors` is overwritten.
    """
    sums = np.zeros((*vectors.shape[1:-1], count), np.min_scalar_type(len(vectors)))
    planes = []
    while len(vectors):
        plane, vectors = _add_bit_plane(vectors)
        planes.append(plane)
    for plane in reversed(planes):
        sums += sums
        sums += unpack(plane, count).view(np.uint8)
    return sums
