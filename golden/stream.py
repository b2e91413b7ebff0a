"""The base classes of every engine whose input is a stream of symbol codes, one byte each."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.array_types import Ints
from .config import Config
from .model import Model
from .text.alphabet import Alphabet


@dataclass(frozen=True, kw_only=True)
class SymbolStreamConfig(Config):
    """The properties of the input stream that the driver, the test bench and the top level use."""

    @cached_property
    def symbols(self) -> Alphabet:
        """The valid symbols. A code of `len(symbols)` or more is unknown."""
        raise NotImplementedError

    @property
    def span(self) -> int:
        """The maximum number of consecutive symbols that the engine encodes together."""
        raise NotImplementedError

    @property
    def effective_max_length(self) -> int:
        """The number of symbols after which a sample is truncated, until the host changes it."""
        raise NotImplementedError

    @property
    def length_limit(self) -> int:
        """The largest value that the host can write to the `max_length` register."""
        return 2 ** self.effective_max_length.bit_length() - 1

    @property
    def symbols_per_beat(self) -> int:
        """The maximum number of symbols in one input beat."""
        return 1


@dataclass(frozen=True, eq=False)
class SymbolStreamModel(Model):
    """A model whose prepared samples are `bytes` of symbol codes."""

    config: SymbolStreamConfig


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms of a batch of samples, with each distinct term stored once.

    A term is the unit that an encoder binds into one vector, such as an n-gram of a text or a
    (position, level) pair of a record.

    Attributes:
        distinct: One row for each distinct term.
        ids: The row of `distinct` for each occurrence of a term, in sample order.
        offsets: The terms of sample `i` are `ids[offsets[i]:offsets[i + 1]]`.
        flags: The input flags of each sample.
    """

    distinct: np.ndarray
    ids: Ints
    offsets: Ints
    flags: Ints
