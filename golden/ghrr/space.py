"""Named GHRR symbols, data structures built from them, and queries on those structures."""

import hashlib
import operator
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import NamedTuple, TypeAlias

import numpy as np

from ...core.errors import InputError
from . import algebra
from .hypervector import Hypervector

Key: TypeAlias = str | int | Hypervector
Value: TypeAlias = "str | Hypervector | Mapping[str, Value] | Sequence[Value]"

# A stored term scores 1 and an absent one 0. One with the same factors in another order scores
# 1/order², or 2/order² when a factor repeats (x*x*y against y*x*x). That is 1/2 at order 2.
THRESHOLD = 2 / 3


class Match(NamedTuple):
    """A symbol that a query returned.

    Attributes:
        name: The symbol's name.
        score: Its similarity to the query. Each stored occurrence adds about 1.
    """

    name: str
    score: float


@dataclass(frozen=True)
class Space:
    """Creates symbols by name, and records them as the default candidates for clean-up.

    A symbol depends only on its name and the settings below. A method that takes a value accepts a
    name, a `Hypervector`, or a dict or list of values, and raises `InputError` for anything else.

    Attributes:
        dim: The number of matrices in a hypervector.
        order: The number of rows in a matrix, from 1 to 4.
        commutativity: From 0 for Haar-random symbols, to 1 for symbols that commute.
        seed: The random seed of all symbols.

    Raises:
        InputError: If a setting is out of range.
    """

    dim: int = 2000
    order: int = 2
    commutativity: float = 0.0
    seed: int = 0
    _vectors: dict[str | int, Hypervector] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def __post_init__(self) -> None:
        algebra.check_space_settings(self.dim, self.order, self.commutativity)
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise InputError(f"seed must be a whole number of at least 0, got {self.seed!r}")

    @property
    def names(self) -> tuple[str, ...]:
        """The names used so far, sorted."""
        return tuple(sorted(key for key in self._vectors if isinstance(key, str)))

    def __getitem__(self, name: str) -> Hypervector:
        """Return the symbol called `name`, creating it on first use."""
        if not isinstance(name, str):
            raise InputError(f"a symbol's name must be a str, got {name!r:.40}; convert it first")
        return self._get_or_draw_vector(str(name))

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and name in self._vectors

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def position(self, index: int) -> Hypervector:
        """Return the key for `index` in a sequence or tree. It is independent of every name."""
        if not isinstance(index, int | np.integer) or index < 0:
            raise InputError(f"a position must be a whole number of at least 0, got {index!r:.40}")
        return self._get_or_draw_vector(int(index))

    def encode(self, value: Value) -> Hypervector:
        """Encode a name as its symbol, a dict as a record, and a list or tuple as a sequence.

        Raises:
            InputError: If `value` has another type, or is a `Hypervector` of another shape.
        """
        if isinstance(value, str):
            return self[value]
        if isinstance(value, Hypervector):
            if (value.dim, value.order) != (self.dim, self.order):
                raise InputError(f"{value} does not fit {self}; build it from this Space")
            return value
        if isinstance(value, Mapping):
            return self.record(value)
        if isinstance(value, list | tuple):
            return self.sequence(value)
        raise InputError(
            f"cannot encode {value!r:.40}; use a str, a Hypervector, or a dict or list of them"
        )

    def bundle(self, values: Iterable[Value]) -> Hypervector:
        """Encode an unordered collection as the sum of `values`."""
        total = np.zeros((self.dim, self.order, self.order), np.complex64)
        for value in values:
            total += self.encode(value).matrices
        return Hypervector(total)

    def chain(self, values: Iterable[Value]) -> Hypervector:
        """Encode an ordered tuple, such as an n-gram, as the product of `values`.

        The result is dissimilar to any product of other symbols. An empty product is the identity.
        """
        vectors = [self.encode(value) for value in values]
        if not vectors:
            return Hypervector(np.tile(np.eye(self.order), (self.dim, 1, 1)))
        return reduce(operator.mul, vectors)

    def sequence(self, values: Iterable[Value]) -> Hypervector:
        """Encode `values` as Σ position(i) * values[i], which `query` reads by index."""
        return self.bundle(self.position(i) * self.encode(value) for i, value in enumerate(values))

    def record(self, fields: Mapping[str, Value]) -> Hypervector:
        """Encode `fields` as Σ key * value, which `query` reads by key."""
        return self.bundle(
            self._encode_key(key) * self.encode(value) for key, value in fields.items()
        )

    def tree(self, label: Value, *children: Value) -> Hypervector:
        """Encode a tree node as `label` plus the sequence of `children`, each a leaf or tree."""
        return self.encode(label) + self.sequence(children)

    def graph(self, edges: Iterable[tuple[str, str, str]]) -> Hypervector:
        """Encode `edges` as Σ head * relation * tail, for `tails`, `heads` and `relations`.

        Raises:
            InputError: If an edge is not a (head, relation, tail) triple.
        """
        return self.bundle(map(self._encode_edge, edges))

    def descend(self, structure: Hypervector, *path: Key) -> Hypervector:
        """Unbind a path from a nested structure.

        Args:
            structure: An encoded record, sequence or tree.
            path: Keys and indices, outermost first.

        Returns:
            The value at `path`, plus noise from the structure's other terms.
        """
        return self.encode(structure).unbind_left(self.chain(map(self._encode_key, path)))

    def cleanup(
        self,
        vector: Hypervector,
        *,
        among: Iterable[str] | None = None,
        threshold: float = THRESHOLD,
    ) -> list[Match]:
        """Find the symbols that are similar to `vector`.

        Args:
            vector: The hypervector to match.
            among: The candidate names. The default is every name used so far.
            threshold: The minimum similarity of a match.

        Returns:
            The matches, sorted by descending score and then by name.

        Raises:
            InputError: If `among` is a single string.
        """
        if isinstance(among, str):
            raise InputError(f"among must be a list of names, got {among!r:.40}; put it in a list")
        vector = self.encode(vector)
        names = self.names if among is None else set(among)
        matches = [Match(name, vector.similarity(self[name])) for name in names]
        accepted_matches = [match for match in matches if match.score >= threshold]
        return sorted(accepted_matches, key=lambda match: (-match.score, match.name))

    def query(
        self,
        structure: Hypervector,
        *path: Key,
        among: Iterable[str] | None = None,
        threshold: float = THRESHOLD,
    ) -> str | None:
        """Look up the name that is stored at a path in a nested structure.

        Args:
            structure: An encoded record, sequence or tree.
            path: Keys and indices, outermost first.
            among: The candidate names. The default is every name used so far.
            threshold: The minimum similarity of a match.

        Returns:
            The most similar name, or `None` if none reaches `threshold`.
        """
        matches = self.cleanup(self.descend(structure, *path), among=among, threshold=threshold)
        return matches[0].name if matches else None

    def tails(
        self,
        graph: Hypervector,
        head: str,
        relation: str,
        *,
        among: Iterable[str] | None = None,
        threshold: float = THRESHOLD,
    ) -> list[Match]:
        """Return every X with an edge (`head`, `relation`, X) in `graph`.

        `among`, `threshold` and the order of the matches are as for `cleanup`.
        """
        unbound = self.encode(graph).unbind_left(self.chain([head, relation]))
        return self.cleanup(unbound, among=among, threshold=threshold)

    def heads(
        self,
        graph: Hypervector,
        relation: str,
        tail: str,
        *,
        among: Iterable[str] | None = None,
        threshold: float = THRESHOLD,
    ) -> list[Match]:
        """Return every X with an edge (X, `relation`, `tail`) in `graph`.

        `among`, `threshold` and the order of the matches are as for `cleanup`.
        """
        unbound = self.encode(graph).unbind_right(self.chain([relation, tail]))
        return self.cleanup(unbound, among=among, threshold=threshold)

    def relations(
        self,
        graph: Hypervector,
        head: str,
        tail: str,
        *,
        among: Iterable[str] | None = None,
        threshold: float = THRESHOLD,
    ) -> list[Match]:
        """Return every X with an edge (`head`, X, `tail`) in `graph`.

        `among`, `threshold` and the order of the matches are as for `cleanup`.
        """
        unbound = self.encode(graph).unbind_left(self.encode(head)).unbind_right(self.encode(tail))
        return self.cleanup(unbound, among=among, threshold=threshold)

    def _encode_key(self, key: Key) -> Hypervector:
        return self.encode(key) if isinstance(key, str | Hypervector) else self.position(key)

    def _encode_edge(self, edge: tuple[str, str, str]) -> Hypervector:
        if not isinstance(edge, list | tuple) or len(edge) != 3:
            raise InputError(f"an edge must be (head, relation, tail), got {edge!r:.60}")
        return self.chain(edge)

    def _get_or_draw_vector(self, key: str | int) -> Hypervector:
        if key not in self._vectors:
            # The quotes that `ascii` adds distinguish the name "0" from position 0.
            digest = hashlib.sha256(f"{self.seed} {key!a}".encode()).digest()
            rng = np.random.default_rng(int.from_bytes(digest))
            (matrices,) = algebra.random_vectors(rng, 1, self.dim, self.order, self.commutativity)
            self._vectors[key] = Hypervector(matrices)
        return self._vectors[key]
