"""The record encoder, for samples that hold one level code for each feature."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from ..answers import Answers, Flag
from ..backend.bits import Bits, Words, pack
from ..backend.config import BackendConfig
from ..stream import Terms
from ..text.ngrams import NgramPositions, number_distinct_rows
from .base import Encoder
from .levels import add_host_flags


class RecordEncoder(Encoder[BackendConfig]):
    """Binds a value as the XOR of its position's ID vector and its level's vector.

    A term is a (position, level) pair. An unknown code occupies a position but yields no term.
    """

    # In a sample of the wrong length, any value may be at the position of another feature.
    zero_score_flags: ClassVar[Flag] = Flag.TOO_SHORT | Flag.TOO_LONG

    def __init__(self, config: BackendConfig, id_vectors: Bits, level_vectors: Bits) -> None:
        super().__init__(config)
        self._id_vectors, self._level_vectors = pack(id_vectors), pack(level_vectors)

    def find_terms(self, samples: Sequence[bytes], max_length: int) -> Terms:
        level_count = len(self._level_vectors)
        positions = NgramPositions.from_samples(
            samples, n=1, symbol_count=level_count, max_length=max_length
        )
        columns = (positions.start_indices, positions.get_column(0))
        ids, rows = number_distinct_rows(
            columns, len(positions.starts), max(level_count, max_length)
        )
        distinct = np.stack([column[rows] for column in columns], axis=1)
        flags = positions.flags | (positions.lengths < max_length) * Flag.TOO_SHORT
        return Terms(distinct, ids, positions.offsets, flags)

    def bind(self, terms: np.ndarray) -> Words:
        return self._id_vectors[terms[:, 0]] ^ self._level_vectors[terms[:, 1]]

    def apply_host_flags(self, answers: Answers, samples: Sequence[bytes]) -> Answers:
        return add_host_flags(answers, samples)
