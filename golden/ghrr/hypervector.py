"""One immutable GHRR hypervector, with the algebra as operators."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...core.errors import InputError
from . import algebra


class Hypervector:
    """An immutable array of `dim` complex matrices. Every operation returns a new hypervector.

    `a * b` binds, and is not commutative. `a + b`, `a - b` and `sum` bundle. Multiplication by a
    real number scales. Combining hypervectors of different `dim` or `order` raises `InputError`.

    Args:
        matrices: The values, shaped [dim, order, order]. They are copied as complex64.

    Raises:
        InputError: If `matrices` has another shape, or an order above 4.
    """

    __slots__ = ("_matrices",)
    __array_ufunc__ = None  # makes `np.float32(2) * vector` call __rmul__

    def __init__(self, matrices: ArrayLike) -> None:
        values = np.array(matrices, np.complex64, order="C")
        if values.ndim != 3 or values.shape[1] != values.shape[2]:
            raise InputError(f"matrices must be shaped [dim, order, order], got {values.shape}")
        algebra.check_space_settings(*values.shape[:2])
        values.flags.writeable = False
        self._matrices = values

    @property
    def matrices(self) -> NDArray[np.complex64]:
        """The read-only values, shaped [dim, order, order]."""
        return self._matrices

    @property
    def flat(self) -> NDArray[np.float32]:
        """A real view of `matrices`: row-major matrices, each entry as re then im."""
        return algebra.flatten(self._matrices)

    @property
    def dim(self) -> int:
        """The number of matrices."""
        return self._matrices.shape[0]

    @property
    def order(self) -> int:
        """The number of rows in a matrix."""
        return self._matrices.shape[1]

    def adjoint(self) -> "Hypervector":
        """Return the conjugate transpose, which inverts a symbol or a product of symbols."""
        return Hypervector(algebra.adjoint(self._matrices))

    def unbind_left(self, key: "Hypervector") -> "Hypervector":
        """Return X, given that this vector is `key * X`. Other bundled terms become noise."""
        return Hypervector(algebra.unbind_left(self._check_operand(key), self._matrices))

    def unbind_right(self, key: "Hypervector") -> "Hypervector":
        """Return X, given that this vector is `X * key`. Other bundled terms become noise."""
        return Hypervector(algebra.unbind_right(self._matrices, self._check_operand(key)))

    def similarity(self, other: "Hypervector") -> float:
        """Compute the similarity to `other`, without normalising by the norms.

        Returns:
            1 for a symbol and itself. For a bundle and a symbol, about the number of times that the
            symbol occurs in the bundle.
        """
        return float(algebra.flat_similarity(self._matrices, self._check_operand(other)))

    def cosine(self, other: "Hypervector") -> float:
        """Return the cosine similarity to `other`, from -1 to 1, or 0 if either is zero."""
        product = self.similarity(other)
        norm_product = math.sqrt(self.similarity(self) * other.similarity(other))
        return max(-1.0, min(1.0, product / norm_product)) if norm_product else 0.0

    def __mul__(self, other: "Hypervector | float") -> "Hypervector":
        if isinstance(other, Hypervector):
            return Hypervector(algebra.bind(self._matrices, self._check_operand(other)))
        return self.__rmul__(other)

    def __rmul__(self, weight: float) -> "Hypervector":
        if not isinstance(weight, Real):
            return NotImplemented
        return Hypervector(self._matrices * float(weight))

    def __add__(self, other: "Hypervector") -> "Hypervector":
        if not isinstance(other, Hypervector):
            return NotImplemented
        return Hypervector(self._matrices + self._check_operand(other))

    def __radd__(self, start: int) -> "Hypervector":
        """Accept the integer 0, which is the initial value of `sum`."""
        return self if isinstance(start, int) and start == 0 else NotImplemented

    def __sub__(self, other: "Hypervector") -> "Hypervector":
        if not isinstance(other, Hypervector):
            return NotImplemented
        return Hypervector(self._matrices - self._check_operand(other))

    def __neg__(self) -> "Hypervector":
        return Hypervector(-self._matrices)

    def __eq__(self, other: object) -> bool:
        """Compare exactly. Use `cosine` for expressions that may differ by rounding."""
        if not isinstance(other, Hypervector):
            return NotImplemented
        return np.array_equal(self._matrices, other._matrices)

    def __hash__(self) -> int:
        return hash((self._matrices + 0).tobytes())  # adding 0 turns -0.0 into its equal, 0.0

    def __reduce__(self) -> tuple[type, tuple[NDArray[np.complex64]]]:
        """Route copies and pickles through the constructor, which makes them read-only too."""
        return Hypervector, (self._matrices,)

    def __repr__(self) -> str:
        return f"Hypervector(dim={self.dim}, order={self.order})"

    def _check_operand(self, other: "Hypervector") -> NDArray[np.complex64]:
        if not isinstance(other, Hypervector):
            raise InputError(f"expected a Hypervector, got {other!r:.40}; a name needs space[name]")
        if other._matrices.shape != self._matrices.shape:
            raise InputError(f"cannot combine {self} with {other}; take both from one Space")
        return other._matrices
