"""The GHRR algebra in floating point, on complex arrays shaped [..., dim, order, order].

A hypervector is `dim` square matrices of `order` rows. Order 1 is FHRR. Leading axes broadcast, and
results are complex64 unless an argument is wider. Every function raises `InputError` for an
argument of the wrong shape.

NumPy's `matmul` and `qr` make a library call for each matrix, which costs far more than the
arithmetic of a small matrix. The loops here run over matrix entries instead, so that each NumPy
call processes thousands of matrices, in blocks that fit the cache.
"""

import functools
import itertools
import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from ...core.errors import InputError

MAX_ORDER = 4
_BLOCK_MATRICES = 8192  # matrices processed by one NumPy call

Matrices = NDArray[np.complexfloating]
Reals = NDArray[np.floating]


def check_space_settings(dim: int, order: int, commutativity: float = 0.0) -> None:
    """Raise `InputError` unless `dim`, `order` and `commutativity` are in range."""
    if not isinstance(dim, int | np.integer) or dim < 1:
        raise InputError(f"dim must be a whole number of at least 1, got {dim!r}")
    if not isinstance(order, int | np.integer) or not 1 <= order <= MAX_ORDER:
        raise InputError(f"order must be a whole number between 1 and {MAX_ORDER}, got {order!r}")
    if not 0 <= commutativity <= 1:
        raise InputError(f"commutativity must be between 0 and 1, got {commutativity!r}")


def random_unitaries(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    order: int,
    *,
    dtype: DTypeLike = np.complex64,
) -> Matrices:
    """Draw Haar-distributed unitary matrices.

    Args:
        rng: The random number generator.
        shape: The leading axes of the result.
        order: The number of rows in a matrix, from 1 to 4.
        dtype: `complex64` or `complex128`.

    Returns:
        An array shaped [*shape, order, order].

    Raises:
        InputError: If `order` or `dtype` is not supported.
    """
    check_space_settings(1, order)
    return _draw_unitaries(rng, shape, order, 0.0, dtype)


def random_vectors(
    rng: np.random.Generator,
    count: int,
    dim: int,
    order: int,
    commutativity: float = 0.0,
    *,
    dtype: DTypeLike = np.complex64,
) -> Matrices:
    """Draw hypervectors whose matrices are Q·diag(exp(iθ)), with Q unitary and θ uniform.

    Args:
        rng: The random number generator.
        count: The number of hypervectors.
        dim: The number of matrices in a hypervector.
        order: The number of rows in a matrix, from 1 to 4.
        commutativity: At 0, Q is Haar distributed and the similarity of AB and BA averages
            1/order². The similarity rises monotonically until, at 1, Q is the identity.
        dtype: `complex64` or `complex128`.

    Returns:
        An array shaped [count, dim, order, order].

    Raises:
        InputError: If an argument is out of range.
    """
    check_space_settings(dim, order, commutativity)
    if count < 0:
        raise InputError(f"count must be at least 0, got {count}")
    vectors = _draw_unitaries(rng, (count, dim), order, commutativity, dtype)
    turns = rng.random((order, count, dim), dtype=np.float32)
    for column in range(order):
        phasors = _compute_phasors(turns[column].astype(vectors.real.dtype) * (2 * math.pi))
        for row in range(order):
            vectors[..., row, column] *= phasors
    return vectors


def bind(a: ArrayLike, b: ArrayLike) -> Matrices:
    """Bind `a` and `b`: return the matrix products A·B.

    Binding is associative and distributes over bundling. It is commutative only at order 1.

    Raises:
        InputError: If `a` and `b` differ in dim or order.
    """
    left, right = _check_operands(a, b)
    order = left.shape[-1]
    if order == 1:
        return left * right
    if order >= 4:  # each matrix has enough arithmetic to amortise a library call
        return left @ right
    left, right = np.broadcast_arrays(left, right)
    bound = np.empty(left.shape, np.result_type(left, right))
    for block in _iterate_blocks(bound.shape[:-2]):
        left_planes, right_planes, out = (
            _split_into_planes(left[block]),
            _split_into_planes(right[block]),
            bound[block],
        )
        total = left_planes[:, 0, None] * right_planes[0]
        for k in range(1, order):
            total += left_planes[:, k, None] * right_planes[k]
        for row, column in itertools.product(range(order), repeat=2):
            out[..., row, column] = total[row, column]
    return bound


def adjoint(a: ArrayLike) -> Matrices:
    """Return the conjugate transposes of `a`, which invert a symbol or a product of symbols."""
    return _check_vectors(a).conj().swapaxes(-1, -2)


def unbind_left(key: ArrayLike, bound: ArrayLike) -> Matrices:
    """Return X, given `bound` = `bind(key, X)`. The result is exact if `key` is unitary."""
    return bind(adjoint(key), bound)


def unbind_right(bound: ArrayLike, key: ArrayLike) -> Matrices:
    """Return X, given `bound` = `bind(X, key)`. The result is exact if `key` is unitary."""
    return bind(bound, adjoint(key))


def bundle(vectors: ArrayLike, axis: int = 0) -> Matrices:
    """Bundle hypervectors: return their sum, without normalisation.

    Args:
        vectors: A list of hypervectors, or an array with at least one leading axis.
        axis: The leading axis to sum over.

    Raises:
        InputError: If `axis` is not a leading axis.
    """
    stack = _check_vectors(vectors)
    if not -stack.ndim <= axis < stack.ndim or axis % stack.ndim >= stack.ndim - 3:
        raise InputError(
            f"axis {axis} is not a leading axis of shape {stack.shape}; "
            "pass a list or a stack of hypervectors"
        )
    return stack.sum(axis=axis)


def flatten(vectors: ArrayLike) -> NDArray[np.float32]:
    """Return `vectors` in their memory layout: row-major matrices, each entry as re then im.

    Returns:
        A float32 array shaped [..., dim·order²·2]. It is a view if `vectors` is a contiguous
        complex64 array, and otherwise a copy.
    """
    return view_as_reals(_check_vectors(vectors)).astype(np.float32, copy=False)


def unflatten(flat: ArrayLike, order: int) -> Matrices:
    """Convert flat vectors back to matrices. This is the inverse of `flatten`.

    Args:
        flat: A real array shaped [..., dim·order²·2].
        order: The number of rows in a matrix.

    Returns:
        An array shaped [..., dim, order, order], which is a view if `flat` is contiguous float32.

    Raises:
        InputError: If `flat` is complex, or its length is not a multiple of 2·order².
    """
    check_space_settings(1, order)
    if np.iscomplexobj(flat):
        raise InputError("flat vectors must be real; pass what flatten returns")
    values = np.ascontiguousarray(flat, np.float32)
    dim, remainder = divmod(values.shape[-1], 2 * order * order)
    if remainder or not dim:
        raise InputError(
            f"the flat length at order {order} must be a multiple of {2 * order * order}, "
            f"got {values.shape[-1]}"
        )
    return values.view(np.complex64).reshape(*values.shape[:-1], dim, order, order)


def matrix_similarity(a: ArrayLike, b: ArrayLike) -> Reals:
    """Return the similarity Re Σ tr(A·B†) / (order·dim), which is 1 for a symbol and itself."""
    products = unbind_right(a, b)
    dim, order = products.shape[-3:-1]
    traces = functools.reduce(np.add, (products[..., k, k].real for k in range(order)))
    return traces.sum(axis=-1) / (order * dim)


def flat_similarity(a: ArrayLike, b: ArrayLike) -> Reals:
    """Return `matrix_similarity(a, b)`, computed as a dot product of the flattened vectors."""
    left, right = _check_operands(a, b)
    dim, order = left.shape[-3:-1]
    return np.vecdot(view_as_reals(left), view_as_reals(right)) / (order * dim)


def matrix_similarities(queries: ArrayLike, codebook: ArrayLike) -> Reals:
    """Compute `matrix_similarity` between every query and every codebook entry.

    Args:
        queries: Hypervectors shaped [..., dim, order, order].
        codebook: Hypervectors shaped [N, dim, order, order].

    Returns:
        The similarities, shaped [..., N].
    """
    left, entries = _check_search_operands(queries, codebook)
    scores = np.empty((*left.shape[:-3], len(entries)), np.result_type(left.real, entries.real))
    for query in np.ndindex(left.shape[:-3]):
        scores[query] = matrix_similarity(entries, left[query])
    return scores


def flat_similarities(queries: ArrayLike, codebook: ArrayLike) -> Reals:
    """Compute `flat_similarity` between every query and every codebook entry.

    Args:
        queries: Hypervectors shaped [..., dim, order, order].
        codebook: Hypervectors shaped [N, dim, order, order].

    Returns:
        The similarities, shaped [..., N].
    """
    left, entries = _check_search_operands(queries, codebook)
    dim, order = left.shape[-3:-1]
    return view_as_reals(left) @ view_as_reals(entries).T / (order * dim)


def encode_features(x: ArrayLike, weights: ArrayLike, transforms: ArrayLike) -> Matrices:
    """Encode real features as the matrices Q_j·diag(exp(i w_jk·x)).

    With weights drawn from N(0, 1/s²), the similarity of two encodings approaches the Gaussian
    kernel exp(-|x - y|² / 2s²).

    Args:
        x: The features, shaped [..., F].
        weights: The weights w, shaped [F, dim, order], in radians per unit of `x`.
        transforms: The matrices Q, shaped [dim, order, order].

    Returns:
        Hypervectors shaped [..., dim, order, order].

    Raises:
        InputError: If the three shapes do not match.
    """
    q = _check_vectors(transforms)
    dim, order = q.shape[-3:-1]
    features, w = np.asarray(x, q.real.dtype), np.asarray(weights, q.real.dtype)
    if q.ndim != 3 or features.ndim == 0 or w.shape != (features.shape[-1], dim, order):
        raise InputError(
            "x, weights and transforms must be shaped [..., F], [F, dim, order] and "
            f"[dim, order, order], got {features.shape}, {w.shape} and {q.shape}"
        )
    sample_count = math.prod(features.shape[:-1])
    angles = features.reshape(sample_count, len(w)) @ w.reshape(len(w), dim * order)
    angles = angles.reshape(sample_count, dim, order)
    encoded = np.empty((sample_count, dim, order, order), q.dtype)
    q = np.broadcast_to(q, encoded.shape)
    for block in _iterate_blocks((sample_count, dim)):
        phasors, source, out = _compute_phasors(angles[block]), q[block], encoded[block]
        for row, k in itertools.product(range(order), repeat=2):
            np.multiply(source[..., row, k], phasors[..., k], out=out[..., row, k])
    return encoded.reshape(*features.shape[:-1], dim, order, order)


def _draw_unitaries(
    rng: np.random.Generator,
    shape: tuple[int, ...],
    order: int,
    identity_weight: float,
    dtype: DTypeLike,
) -> Matrices:
    """Orthonormalise Gaussian matrices that are mixed with the identity by `identity_weight`.

    Gram-Schmidt gives R a positive diagonal, which makes Q Haar distributed at `identity_weight` 0.
    It runs in double precision because a few matrices in a million are nearly singular.
    """
    if np.dtype(dtype) not in (np.complex64, np.complex128):
        raise InputError(f"dtype must be complex64 or complex128, got {np.dtype(dtype)}")
    result = np.empty((math.prod(shape), order, order), dtype)
    for start in range(0, len(result), _BLOCK_MATRICES):
        out = result[start : start + _BLOCK_MATRICES]
        columns = rng.standard_normal((order, order, 2 * len(out))).view(np.complex128)
        columns *= math.sqrt((1 - identity_weight) / (2 * order))
        for k, column in enumerate(columns):
            column[k] += math.sqrt(identity_weight)
            for previous_column in columns[:k]:
                column -= previous_column * (previous_column.conj() * column).sum(axis=0)
            column *= 1 / np.sqrt((column.real**2 + column.imag**2).sum(axis=0))
        out[...] = columns.T
    return result.reshape(*shape, order, order)


def _compute_phasors(angles: Reals) -> Matrices:
    """Return exp(i·angles). NumPy vectorises real cosine and sine, but not the complex `exp`."""
    phasors = np.empty(angles.shape, np.result_type(angles, np.complex64))
    phasors.real, phasors.imag = np.cos(angles), np.sin(angles)
    return phasors


def _iterate_blocks(shape: tuple[int, ...]) -> Iterator[tuple[int | slice, ...]]:
    """Yield indices that split an array of `shape` into blocks of about `_BLOCK_MATRICES`."""
    axis = next(k for k in range(len(shape)) if math.prod(shape[k + 1 :]) <= _BLOCK_MATRICES)
    step = _BLOCK_MATRICES // max(1, math.prod(shape[axis + 1 :]))
    for outer in np.ndindex(shape[:axis]):
        for start in range(0, shape[axis], step):
            yield (*outer, slice(start, start + step))


def _split_into_planes(matrices: Matrices) -> Matrices:
    """Return a copy shaped [order, order, ...], in which each entry's values are contiguous."""
    return matrices.transpose(-2, -1, *range(matrices.ndim - 2)).copy()


def view_as_reals(vectors: Matrices) -> Reals:
    """Flatten `vectors` as `flatten` does, but keep their precision."""
    values = np.ascontiguousarray(vectors)
    return values.reshape(*values.shape[:-3], math.prod(values.shape[-3:])).view(values.real.dtype)


def _check_vectors(values: ArrayLike) -> Matrices:
    array = np.asarray(values)
    if array.ndim < 3 or array.shape[-1] != array.shape[-2] or 0 in array.shape[-3:]:
        raise InputError(f"hypervectors must be shaped [..., dim, order, order], got {array.shape}")
    return array.astype(np.result_type(array, np.complex64), copy=False)


def _check_operands(a: ArrayLike, b: ArrayLike) -> tuple[Matrices, Matrices]:
    left, right = _check_vectors(a), _check_vectors(b)
    if left.shape[-3:] != right.shape[-3:]:
        raise InputError(
            f"hypervectors must share dim and order, got shapes {left.shape} and {right.shape}"
        )
    return left, right


def _check_search_operands(queries: ArrayLike, codebook: ArrayLike) -> tuple[Matrices, Matrices]:
    left, entries = _check_operands(queries, codebook)
    if entries.ndim != 4:
        raise InputError(f"a codebook must be shaped [N, dim, order, order], got {entries.shape}")
    return left, entries
