"""Optimising signatures, so that n-grams which collide in a row indicate the same classes."""

import functools

import numpy as np

from ...core.array_types import Ints
from ...core.progress import track_progress
from ..text.ngrams import NgramPositions, number_distinct_rows
from .config import IndexedConfig
from .hashing import Rows, compute_position_terms

_MAX_NGRAMS = 60_000  # the most frequent distinct n-grams are used, since the rest matter little
_MAX_CLASS_DIMENSIONS = 24  # more classes are randomly projected onto this many dimensions
_ITERATION_COUNT = 4


def _compute_walsh_functions(indices: np.ndarray, size: int) -> np.ndarray:
    """Return the rows at `indices` of the Hadamard matrix of order `size`."""
    return 1 - 2 * (np.bitwise_count(indices[..., None] & np.arange(size)) & 1).astype(np.float32)


@functools.cache
def _create_hadamard_matrix(size: int) -> np.ndarray:
    return _compute_walsh_functions(np.arange(size), size)


def _transform_columns(table: np.ndarray) -> np.ndarray:
    """Return each column's Walsh-Hadamard transform, which turns XOR correlation into a product."""
    outer_size = 1 << len(table).bit_length() // 2
    inner_size = len(table) // outer_size
    partial = _create_hadamard_matrix(outer_size) @ table.reshape(outer_size, -1)
    spectrum = _create_hadamard_matrix(inner_size) @ partial.reshape(outer_size, inner_size, -1)
    return spectrum.reshape(table.shape)


def _compute_row_spectrum(rows: Ints, features: np.ndarray, row_count: int) -> np.ndarray:
    """Sum the `features` of the n-grams by their `rows`, and return the transform of the sums."""
    width = features.shape[1]
    cell_indices = (rows[:, None] * width + np.arange(width)).ravel()
    sums = np.bincount(cell_indices, features.ravel(), row_count * width)
    return _transform_columns(sums.reshape(row_count, width).astype(np.float32))


def _minimise_collision_cost(
    signatures: Rows, symbols: Ints, rows: Ints, features: np.ndarray, row_count: int
) -> None:
    """Coordinate descent: set each signature in turn to its best value, with the others fixed.

    Two n-grams in one row cost the product of their frequencies, times 1 minus the cosine of their
    class vectors.

    Args:
        signatures: One block's signatures by age and symbol, which are updated in place.
        symbols: The distinct n-grams' symbols, by age and n-gram.
        rows: The row of each n-gram, which is updated in place.
        features: For each n-gram, its frequency and then a class vector with that norm.
        row_count: The number of rows in the block.
    """
    cost_signs = np.float32([1] + [-1] * (features.shape[1] - 1))
    total_spectrum = _compute_row_spectrum(rows, features, row_count)
    for _ in track_progress(range(_ITERATION_COUNT), "Optimising signatures"):
        for age, column in enumerate(symbols):
            for symbol in np.unique(column):
                affected = np.flatnonzero(column == symbol)
                spectrum = _compute_row_spectrum(rows[affected], features[affected], row_count)
                total_spectrum -= spectrum
                xor_mask = _transform_columns((spectrum * total_spectrum) @ cost_signs).argmin()
                rows[affected] ^= xor_mask
                signatures[age, symbol] ^= xor_mask
                walsh_function = _compute_walsh_functions(np.array(xor_mask), row_count)
                total_spectrum += spectrum * walsh_function[:, None]


def generate_random_signatures(config: IndexedConfig, rng: np.random.Generator) -> Rows:
    """Return random signatures by block, age and symbol. Ages beyond a block's n have zeros."""
    shape = (config.blocks, config.span, len(config.symbols))
    is_used = np.arange(config.span) < np.array(config.ngram)[:, None]
    return rng.integers(config.rows, size=shape, dtype=np.uint16) * is_used[..., None]


def optimise_signatures(
    frames: NgramPositions,
    targets: Ints,
    class_count: int,
    config: IndexedConfig,
    rng: np.random.Generator,
) -> Rows:
    """Return signatures, by block, age and symbol, with a low collision cost on `frames`.

    Args:
        frames: The n-grams of the training samples.
        targets: The class index of each sample.
        class_count: The number of classes.
        config: The settings of the model.
        rng: The source of the initial signatures and of the projection of the classes.
    """
    signatures = generate_random_signatures(config, rng)
    ngram_targets = np.repeat(targets, np.diff(frames.offsets))
    columns = [frames.get_column(config.span - 1 - age) for age in range(config.span)]
    uses_positions = bool(config.positions)
    position_terms = compute_position_terms(frames, config) * uses_positions
    if class_count <= _MAX_CLASS_DIMENSIONS:
        projection = np.eye(class_count)
    else:
        projection = rng.normal(size=(class_count, _MAX_CLASS_DIMENSIONS))
    for block_signatures, ngram_length in zip(signatures, config.ngram, strict=True):
        keys = columns[:ngram_length] + [position_terms] * uses_positions
        base = max(len(config.symbols), config.rows * uses_positions)
        ngram_ids, occurrences = number_distinct_rows(keys, len(ngram_targets), base)
        frequent_ids = np.argsort(-np.bincount(ngram_ids), kind="stable")[:_MAX_NGRAMS]
        if not (frequent_count := len(frequent_ids)):
            continue
        ranks = np.full(len(occurrences), frequent_count)
        ranks[frequent_ids] = np.arange(frequent_count)
        cell_indices = ranks[ngram_ids] * class_count + ngram_targets
        counts = np.bincount(cell_indices, minlength=(frequent_count + 1) * class_count)
        counts = counts.reshape(-1, class_count)[:-1]
        # Both use a power below 1, since a weight of few bits grows sublinearly with its count.
        frequencies = counts.sum(axis=1, keepdims=True) ** 0.7
        class_vectors = np.sqrt(counts) @ projection
        class_vectors *= frequencies / np.linalg.norm(class_vectors, axis=1, keepdims=True)
        features = np.c_[frequencies, class_vectors] / frequencies.mean()

        occurrences = occurrences[frequent_ids]
        symbols = np.array([column[occurrences] for column in columns[:ngram_length]], np.int64)
        symbol_signatures = block_signatures[np.arange(ngram_length)[:, None], symbols]
        rows = position_terms[occurrences] ^ np.bitwise_xor.reduce(symbol_signatures)
        _minimise_collision_cost(block_signatures, symbols, rows, features, config.rows)
    return signatures
