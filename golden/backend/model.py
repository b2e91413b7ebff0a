"""The base class of the models that bundle an encoder's vectors and search binary classes."""

import abc
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.errors import InputError
from ..answers import Answers
from ..encoders.base import Encoder
from ..stream import SymbolStreamModel
from .bits import Bits, unpack
from .config import BackendConfig
from .reference import ReferenceModel

MAX_DEFAULT_LANES = 64


def pack_table(vectors: Bits) -> np.ndarray:
    """Return `vectors` in the layout of the model file: one row of bytes each, LSB first."""
    return np.ascontiguousarray(np.packbits(vectors, axis=1, bitorder="little"))


def unpack_table(tables: Mapping[str, np.ndarray], name: str, row_count: int, dim: int) -> Bits:
    """Return the `row_count` vectors of `dim` bits that `pack_table` stored in `tables[name]`.

    Raises:
        InputError: The table has another shape or type.
    """
    if tables[name].dtype != np.uint8 or tables[name].shape != (row_count, -(-dim // 8)):
        raise InputError(f"its {name} table does not fit its settings; train again")
    return unpack(tables[name], dim)


@dataclass(frozen=True, eq=False)
class BackendModel(SymbolStreamModel):
    """A model that gives an encoder to a back end.

    Attributes:
        items: The item memory, with one row for each symbol. The encoder defines its format.
        classes: One vector of `dim` booleans for each class.
    """

    config: BackendConfig
    items: np.ndarray
    classes: Bits

    def __post_init__(self) -> None:
        super().__post_init__()
        self.config.check_class_memory_size(len(self.labels))
        self.check_table("classes", (len(self.labels), self.config.dim), np.bool_)

    @property
    def memory_bits(self) -> int:
        return self.classes.size

    @property
    @abc.abstractmethod
    def score_bits(self) -> int:
        """The width of the score counters and comparators."""

    @property
    def lanes(self) -> int:
        """The number of classes scored in parallel: by default all, or one in a folded core."""
        default_lanes = MAX_DEFAULT_LANES if self.config.slices == 1 else 1
        return min(self.config.lanes or default_lanes, len(self.labels))

    @abc.abstractmethod
    def create_encoder(self) -> Encoder:
        """Return a new encoder that uses this model's item memory."""

    @cached_property
    def encoder(self) -> Encoder:
        """The result of `create_encoder`, which is computed once."""
        return self.create_encoder()

    @abc.abstractmethod
    def create_reference_model(self) -> ReferenceModel:
        """Return the reference model of this model's core, in its state after power-up."""

    def classify(self, samples: Sequence[bytes], /) -> Answers:
        return self.create_reference_model().classify(samples)
