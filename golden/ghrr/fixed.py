"""A bit-exact model of the accelerator's fixed-point arithmetic.

In the item format, a `bits`-bit integer n represents n / 2^(bits-1). Every rounding is to the
nearest integer, with halves rounded up, and every result saturates at ±(2^(bits-1) - 1). Items are
also saturated when they are read, so that negation cannot overflow.
"""

import math

import numpy as np

from ...core.array_types import Ints
from ..answers import Answers, Flag
from . import algebra

SCORE_BITS = 16
"""A score is the cosine times 2^16."""
GUARD_BITS = 18
"""The precision, during normalisation, of a squared norm, its reciprocal root and a dot product."""
ROOT_SCALE = 2 * SCORE_BITS + GUARD_BITS
MAX_SHIFT = 47
TURNS_PER_UNIT_PHASE = 4
"""The number of full turns (2π each) that a projected phase of 1.0 represents."""


def get_max_value(bits: int) -> int:
    """Return the magnitude at which `bits`-bit results saturate."""
    return 2 ** (bits - 1) - 1


def convert_to_fixed(real: np.ndarray, bits: int) -> np.ndarray:
    """Round real numbers between -1 and 1 to the `bits`-bit item format."""
    max_value = get_max_value(bits)
    return np.clip(np.floor(real * 2 ** (bits - 1) + 0.5), -max_value, max_value).astype(np.int16)


def convert_to_matrices(values: np.ndarray, order: int, bits: int) -> np.ndarray:
    """Convert flat integer vectors to complex matrices, in floats that keep products exact."""
    real = values.astype(np.float32 if bits <= 11 else np.float64, order="C")
    return real.view(np.result_type(real, 1j)).reshape(*values.shape[:-1], -1, order, order)


def rescale(exact: np.ndarray, bits: int) -> np.ndarray:
    """Round and saturate `exact` products of two items to the item format, in place."""
    exact = np.ascontiguousarray(exact)
    components = exact.view(np.real(exact).dtype)
    components += 2 ** (bits - 2)
    components *= 2.0 ** (1 - bits)
    np.clip(
        np.floor(components, out=components),
        -get_max_value(bits),
        get_max_value(bits),
        out=components,
    )
    return exact


def bind(left: np.ndarray, right: np.ndarray, bits: int) -> np.ndarray:
    """Return the matrix product. Each entry is summed exactly, and then rounded once."""
    return rescale(algebra.bind(left, right), bits)


def get_phase_bits(bits: int) -> int:
    """Return the width of the phase that indexes the phasor table, for `bits`-bit items."""
    return min(8, bits - 1 - int(math.log2(TURNS_PER_UNIT_PHASE)))


def get_phase_shift(bits: int) -> int:
    """Return the number of low bits of a projection that the phasor table ignores."""
    return bits - 1 - int(math.log2(TURNS_PER_UNIT_PHASE)) - get_phase_bits(bits)


def compute_phasor_table(bits: int) -> np.ndarray:
    """Return the cosine and sine of each phase, in the `bits`-bit item format."""
    angles = 2 * np.pi * np.arange(2 ** get_phase_bits(bits)) / 2 ** get_phase_bits(bits)
    return convert_to_fixed(np.stack([np.cos(angles), np.sin(angles)], axis=1), bits)


def compute_growth_bits(term_counts: np.ndarray) -> Ints:
    """Return floor(log2(sqrt(n))): the expected bit growth of a sum of n independent terms."""
    return (np.frexp(np.maximum(term_counts, 1))[1].astype(np.int64) - 1) // 2


def quantise(sums: np.ndarray, term_counts: np.ndarray, shift: int, bits: int) -> Ints:
    """Scale bundled sums to queries: sum * 2^bits / 2^(shift + growth bits), rounded.

    Args:
        sums: One row for each query.
        term_counts: The number of terms in each row of `sums`.
        shift: The model's right shift.
        bits: The width of a query value.
    """
    rounded = np.left_shift(sums, bits + 1, dtype=np.int64, casting="unsafe")
    rounded >>= (shift + compute_growth_bits(term_counts))[:, None]
    rounded += 1
    rounded >>= 1
    return np.clip(rounded, -get_max_value(bits), get_max_value(bits), out=rounded)


def update_class(vector: np.ndarray, query: np.ndarray, sign: int, bits: int) -> Ints:
    """Return the class `vector` with `query` added (`sign` 1) or subtracted (-1), saturated."""
    return np.clip(
        vector.astype(np.int64) + sign * query, -get_max_value(bits), get_max_value(bits)
    )


def compute_reciprocal_root(square: int) -> tuple[int, int]:
    """Return (r, e) such that 1 / sqrt(`square`) ≈ r / 2^(16 + e). r is 0 if `square` is 0."""
    exponent = (square.bit_length() + 1) // 2
    mantissa = square << GUARD_BITS >> 2 * exponent
    return (math.isqrt(2**ROOT_SCALE // mantissa) if square else 0), exponent


def _compute_reciprocal_norms(vectors: np.ndarray) -> tuple[Ints, Ints]:
    squares = np.einsum("ij,ij->i", vectors, vectors)
    roots = np.array([compute_reciprocal_root(int(square)) for square in squares], np.int64)
    return roots.reshape(-1, 2)[:, 0], roots.reshape(-1, 2)[:, 1]


class Codebook:
    """Integer class vectors, searched by normalised dot product."""

    def __init__(self, vectors: np.ndarray) -> None:
        self._vectors = vectors.astype(np.float64)  # dot products stay below 2^53, so are exact
        self._roots, self._exponents = _compute_reciprocal_norms(self._vectors)

    def search(self, queries: np.ndarray) -> Answers:
        """Score `queries`. A zero vector scores 0, and a zero query is flagged `NO_MATCH`."""
        queries = queries.astype(np.float64)
        roots, exponents = _compute_reciprocal_norms(queries)
        dots = queries @ self._vectors.T
        scaled = np.floor(np.ldexp(dots, GUARD_BITS - exponents[:, None] - self._exponents))
        class_normalised = scaled.astype(np.int64) * self._roots >> SCORE_BITS
        scores = (class_normalised * roots[:, None] + 2 ** (GUARD_BITS - 1)) >> GUARD_BITS
        return Answers.from_scores(scores, (roots == 0) * np.int64(Flag.NO_MATCH))
