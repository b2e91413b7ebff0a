"""Encoding of queries as flat vectors, in the accelerator's fixed point or in floating point."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np

from ...core.array_types import Ints
from ..text.ngrams import number_distinct_rows
from . import algebra, fixed
from .queries import ADJOINT_FLAG, PADDING_TOKEN, SPECIAL_ITEM, Query, Recipe

_MAX_PRODUCT_TABLE_VALUES = 1 << 27  # values in the table of distinct terms' products
_PRODUCT_BLOCK_VALUES = 1 << 17  # values multiplied at once, to fit the CPU cache
_OUTPUT_BATCH_VALUES = 1 << 20  # values in one batch of yielded encodings


class Encoder:
    """Binds and bundles the items that a query's tokens select.

    Args:
        items: One flat vector for each item.
        order: The number of rows in a matrix.
        recipe: How tokens form terms.
        bits: The width of the integers in `items`, or `None` for floating point.
    """

    def __init__(self, items: np.ndarray, order: int, recipe: Recipe, bits: int | None) -> None:
        self.order, self.recipe, self.bits = order, recipe, bits
        if bits and items.min() < -fixed.get_max_value(bits):
            items = np.maximum(items, -fixed.get_max_value(bits))
        self._items, self._values_per_vector = items, items.shape[1]

    def encode_sums(self, queries: Sequence[Query]) -> Iterator[tuple[np.ndarray, Ints]]:
        """Yield the sum of terms and the term count of each query, in batches of rows."""
        chunk_rows = max(1, _OUTPUT_BATCH_VALUES // self._values_per_vector)
        if self.recipe.features:
            for start in range(0, len(queries), chunk_rows):
                rows = [
                    self._encode_features(query) for query in queries[start : start + chunk_rows]
                ]
                yield np.stack(rows), np.ones(len(rows), np.int64)
            return
        distinct_terms, term_ids, term_counts = self._find_distinct_terms(queries)
        if len(queries) == 1:  # this path encodes any length in bounded memory
            yield self.sum_by_group(queries, np.zeros(1, np.int64), 1), term_counts
        elif len(distinct_terms) * self._values_per_vector > _MAX_PRODUCT_TABLE_VALUES:
            for half in (queries[: len(queries) // 2], queries[len(queries) // 2 :]):
                yield from self.encode_sums(half)
        elif queries:
            dtype = np.min_scalar_type(-fixed.get_max_value(self.bits)) if self.bits else np.float32
            table = np.empty((len(distinct_terms), self._values_per_vector), dtype)
            for rows, products in self._compute_products(distinct_terms):
                table[rows] = products
            ids_by_query = np.split(term_ids, np.cumsum(term_counts)[:-1])
            for start in range(0, len(queries), chunk_rows):
                yield (
                    self._sum_table_rows(table, ids_by_query[start : start + chunk_rows]),
                    term_counts[start : start + chunk_rows],
                )

    def sum_by_group(self, queries: Sequence[Query], groups: Ints, group_count: int) -> np.ndarray:
        """Return the sum of the encodings in each group. `groups` gives each query's group."""
        totals = np.zeros((group_count, self._values_per_vector))
        if self.recipe.features:
            for query, group in zip(queries, groups, strict=True):
                totals[group] += self._encode_features(query)
            return totals
        distinct_terms, term_ids, term_counts = self._find_distinct_terms(queries)
        # A key is term_id * group_count + group, so the keys of a range of terms are contiguous.
        term_group_keys, key_counts = np.unique(
            term_ids * group_count + np.repeat(groups, term_counts), return_counts=True
        )
        for rows, products in self._compute_products(distinct_terms):
            key_range = slice(
                *np.searchsorted(
                    term_group_keys, [rows.start * group_count, rows.stop * group_count]
                )
            )
            present_groups, group_indices = np.unique(
                term_group_keys[key_range] % group_count, return_inverse=True
            )
            weights = np.zeros((len(present_groups), len(products)))
            weights[group_indices, term_group_keys[key_range] // group_count - rows.start] = (
                key_counts[key_range]
            )
            totals[present_groups] += weights @ products
        return totals

    def _sum_table_rows(self, table: np.ndarray, ids_by_query: Sequence[Ints]) -> np.ndarray:
        """Return, for each array of row indices in `ids_by_query`, the sum of those rows."""
        totals = np.zeros(
            (len(ids_by_query), self._values_per_vector), np.int64 if self.bits else np.float32
        )
        # Integer rows are summed in chunks that fit the cache and cannot overflow 16 bits.
        dtype, chunk_rows = (
            (np.int16, min(64, 2 ** (16 - self.bits))) if self.bits else (np.float32, 256)
        )
        for total, term_ids in zip(totals, ids_by_query, strict=True):
            for start in range(0, len(term_ids), chunk_rows):
                total += np.add.reduce(
                    table.take(term_ids[start : start + chunk_rows], axis=0), dtype=dtype
                )
        return totals

    def _find_distinct_terms(self, queries: Sequence[Query]) -> tuple[np.ndarray, Ints, Ints]:
        """Return the distinct terms, each term's index in them, and each query's term count."""
        terms, term_counts = self.recipe.extract_terms(queries)
        term_ids, representative_rows = number_distinct_rows(
            terms.T, len(terms), int(terms.max(initial=0)) + 1
        )
        return terms[representative_rows], term_ids, term_counts

    def _load_factors(self, tokens: np.ndarray) -> np.ndarray:
        matrices = fixed.convert_to_matrices(
            self._items[tokens % ADJOINT_FLAG], self.order, self.bits or 0
        )
        if (is_adjoint := tokens >= ADJOINT_FLAG).any():
            matrices[is_adjoint] = algebra.adjoint(matrices[is_adjoint])
        return matrices

    def _bind(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        return fixed.bind(left, right, self.bits) if self.bits else algebra.bind(left, right)

    def _compute_products(self, terms: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield row ranges and their terms' products. Adjacent terms reuse a common prefix."""
        chunk_rows = max(1, _PRODUCT_BLOCK_VALUES // self._values_per_vector)
        for start in range(0, len(terms), chunk_rows):
            block = terms[start : start + chunk_rows]
            # Entry [t, k] is true if terms t and t - 1 differ within their first k + 1 tokens.
            prefix_differs = np.logical_or.accumulate(
                np.diff(block, axis=0, prepend=-1) != 0, axis=1
            )
            product = self._load_factors(block[prefix_differs[:, 0], 0])
            for k in range(1, block.shape[1]):
                tokens = block[prefix_differs[:, k], k]
                if len(tokens) > len(product):
                    product = product[np.cumsum(prefix_differs[prefix_differs[:, k], k - 1]) - 1]
                if (is_factor := tokens != PADDING_TOKEN).all():
                    product = self._bind(product, self._load_factors(tokens))
                elif is_factor.any():
                    product[is_factor] = self._bind(
                        product[is_factor], self._load_factors(tokens[is_factor])
                    )
            yield slice(start, start + len(block)), algebra.view_as_reals(product)

    @cached_property
    def _phasor_table(self) -> np.ndarray:
        assert self.bits is not None
        return fixed.convert_to_matrices(
            fixed.compute_phasor_table(self.bits), 1, self.bits
        ).ravel()

    @cached_property
    def _projection(self) -> tuple[np.ndarray, np.ndarray]:
        """The transform in item 0, and the feature weights: the real diagonals of later items."""
        rows = self._items[1:].reshape(len(self._items) - 1, -1, 2 * self.order**2)
        weights = rows[:, :, :: 2 * self.order + 2]
        # The 24-bit mantissa of float32 holds a product of two 12-bit values exactly.
        weights = weights.astype(np.float32 if (self.bits or 0) <= 12 else np.float64)
        return self._load_factors(np.array([SPECIAL_ITEM]))[0], weights

    def _encode_features(self, query: Query) -> np.ndarray:
        if not len(query):
            return np.zeros(self._values_per_vector, np.float32)
        bits, (transform, weights) = self.bits, self._projection
        weights = weights[: len(query)]
        if not bits:
            assert query.unrounded is not None
            radians = weights * np.float32(2 * np.pi * fixed.TURNS_PER_UNIT_PHASE)
            return algebra.view_as_reals(
                algebra.encode_features(query.unrounded, radians, transform)
            )
        scaled = fixed.rescale(weights * query.tokens[:, None, None].astype(weights.dtype), bits)
        phases = scaled.sum(axis=0, dtype=np.float64).astype(np.int64) >> fixed.get_phase_shift(
            bits
        )
        phasors = self._phasor_table[phases % len(self._phasor_table)]
        # Multiplying by a diagonal matrix scales each column.
        return algebra.view_as_reals(fixed.rescale(transform * phasors[:, None], bits))
