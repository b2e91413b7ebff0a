"""The fixed-point model against the same arithmetic in plain integers, and against floats."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdcgen.golden import Flag
from hdcgen.golden.ghrr import algebra, encoder, fixed
from hdcgen.golden.ghrr.encoder import Encoder
from hdcgen.golden.ghrr.queries import ADJOINT_FLAG, Query, Recipe


def clamp(value, bits):
    return max(1 - 2 ** (bits - 1), min(2 ** (bits - 1) - 1, value))


def rescale(value, bits):
    return clamp((value + 2 ** (bits - 2)) >> (bits - 1), bits)


def parse_matrix(item, order, bits, adjoint=False):
    """Return {(row, column): (re, im)} for a flat `item` that has one matrix."""
    pairs = iter([(clamp(re, bits), clamp(im, bits)) for re, im in item.reshape(-1, 2).tolist()])
    entries = {index: next(pairs) for index in itertools.product(range(order), repeat=2)}
    return {(c, r): (re, -im) for (r, c), (re, im) in entries.items()} if adjoint else entries


def multiply_matrices(a, b, order, bits):
    def compute_entry(row, column):
        pairs = [(a[row, k], b[k, column]) for k in range(order)]
        real = sum(x[0] * y[0] - x[1] * y[1] for x, y in pairs)
        return rescale(real, bits), rescale(sum(x[0] * y[1] + x[1] * y[0] for x, y in pairs), bits)

    return {index: compute_entry(*index) for index in a}


def flatten_matrix(entries):
    return np.array([value for index in sorted(entries) for value in entries[index]])


def draw_items(seed, order, bits):
    return np.random.default_rng(seed).integers(
        -(2 ** (bits - 1)), 2 ** (bits - 1), (5, 2 * order**2)
    )


SIZE_STRATEGIES = {
    "seed": st.integers(0, 99),
    "order": st.integers(1, 4),
    "bits": st.integers(4, 16),
}


@given(
    recipe=st.builds(
        Recipe, window=st.integers(0, 3), stride=st.integers(1, 3), wildcard=st.booleans()
    ),
    samples=st.lists(
        st.lists(st.sampled_from([1, 2, 3, ADJOINT_FLAG + 4]), max_size=7), max_size=4
    ),
    **SIZE_STRATEGIES,
)
def test_sums_of_products_are_exact(recipe, samples, seed, order, bits):
    items = draw_items(seed, order, bits)
    queries = [Query(np.array(tokens, np.uint16)) for tokens in samples]
    actual = [
        pair
        for rows in Encoder(items, order, recipe, bits).encode_sums(queries)
        for pair in zip(*rows, strict=True)
    ]
    assert len(actual) == len(samples)
    for tokens, (sums, count) in zip(samples, actual, strict=True):
        size = recipe.window or len(tokens)
        terms = [
            tokens[start : start + size]
            for start in range(0, len(tokens) - size + 1, recipe.stride)
        ]
        if recipe.wildcard:
            terms = [[*term[:k], 0, *term[k + 1 :]] for term in terms for k in range(size)]
        expected = np.zeros(items.shape[1], int)
        for term in filter(None, terms):
            product, *factors = (
                parse_matrix(items[t % ADJOINT_FLAG], order, bits, t >= ADJOINT_FLAG) for t in term
            )
            for factor in factors:
                product = multiply_matrices(product, factor, order, bits)
            expected += flatten_matrix(product)
        assert (sums.tolist(), count) == (expected.tolist(), len(terms) * bool(tokens))


@given(**SIZE_STRATEGIES)
def test_feature_encoding_is_exact(seed, order, bits):
    items = draw_items(seed, order, bits)
    values = draw_items(seed + 1, 2, bits)[0, :4]
    diagonal = dict.fromkeys(itertools.product(range(order), repeat=2), (0, 0))
    for k in range(order):
        weights = [parse_matrix(item, order, bits)[k, k][0] for item in items[1:]]
        turns = sum(rescale(w * int(x), bits) for w, x in zip(weights, values, strict=True))
        steps = 2 ** min(8, bits - 3)
        angle = 2 * math.pi * (turns * 4 * steps >> bits - 1) / steps
        parts = (math.cos(angle), math.sin(angle))
        diagonal[k, k] = tuple(clamp(math.floor(p * 2 ** (bits - 1) + 0.5), bits) for p in parts)
    sums, _ = next(Encoder(items, order, Recipe(features=True), bits).encode_sums([Query(values)]))
    expected = flatten_matrix(
        multiply_matrices(parse_matrix(items[0], order, bits), diagonal, order, bits)
    )
    assert sums[0].tolist() == expected.tolist()


def test_long_sums_do_not_overflow_or_depend_on_batching(monkeypatch):
    items = np.full((3, 2), 127)
    queries = [Query(np.arange(length, dtype=np.uint16) % 3) for length in (4000, 3, 700)]
    for max_table_values in (1 << 27, 1):
        monkeypatch.setattr(encoder, "_MAX_PRODUCT_TABLE_VALUES", max_table_values)
        rows = [sums for sums, _ in Encoder(items, 1, Recipe(window=1), 8).encode_sums(queries)]
        assert np.concatenate(rows)[:, 0].tolist() == [508_000, 381, 88_900]


def test_quantising_rounds_halves_up_and_saturates():
    sums = np.array([[-3, -1, 1, 3, 99, -99]] * 2)
    assert fixed.quantise(sums, np.array([3, 4]), 5, 4).tolist() == [
        [-1, 0, 1, 2, 7, -7],
        [-1, 0, 0, 1, 7, -7],
    ]


@given(bits=st.integers(4, 16), size=st.integers(1, 300), seed=st.integers(0, 99))
def test_scores_are_cosines_to_within_three_counts(bits, size, seed):
    vectors = np.random.default_rng(seed).integers(1, 2 ** (bits - 1), (6, size))
    vectors[::2] *= -1
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    scores = fixed.Codebook(vectors).search(vectors).scores
    assert np.abs(scores - units @ units.T * 2**16).max() <= 3


def test_zero_vectors_score_zero():
    answers = fixed.Codebook(np.array([[0, 0], [-3, 4]])).search(np.array([[0, 0], [-3, 4]]))
    assert answers.scores[0].tolist() == [0, 0] and answers.scores[1, 0] == 0
    assert answers.flags.tolist() == [Flag.NO_MATCH, 0]


@pytest.mark.parametrize(("bits", "min_cosine"), [(8, 0.99), (12, 0.9999)])
def test_a_chain_of_32_bindings_stays_close_to_floating_point(bits, min_cosine):
    items = algebra.flatten(algebra.random_vectors(np.random.default_rng(0), 32, 500, 2))
    query = [Query(np.arange(32, dtype=np.uint16))]
    (exact,), _ = next(Encoder(items, 2, Recipe(), None).encode_sums(query))
    (rounded,), _ = next(
        Encoder(fixed.convert_to_fixed(items, bits), 2, Recipe(), bits).encode_sums(query)
    )
    assert exact @ rounded / np.linalg.norm(exact) / np.linalg.norm(rounded) > min_cosine
