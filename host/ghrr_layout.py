"""The sizes of a GHRR core, and the layout of its buffers in memory. All are little-endian."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..golden.ghrr.config import MAX_WINDOW, GhrrConfig
from ..golden.ghrr.queries import Query

TOKEN_BITS = 16

_SHARED_TOKENS = 4096
_MAX_QUEUED_STEPS = 32


@dataclass(frozen=True)
class Layout:
    """The layout of one core's vectors in memory.

    A vector is `word_count` bus words, each with `values_per_word` values packed from bit 0. A job
    processes the words in tiles, of which the first has the remainder.
    """

    config: GhrrConfig
    capacity: int

    @cached_property
    def encoding(self) -> "Layout":
        """The layout in the encoder's words, which may be narrower than the search's."""
        return Layout(self.config.encoder_config, self.capacity)

    @property
    def item_bytes(self) -> int:
        """The bytes in a word of the inputs channel."""
        return self.encoding.config.get_bus_bits(self.config.encode_bits) // 8

    @property
    def item_size(self) -> int:
        """The bytes of one item."""
        return self.encoding.config.word_count * self.item_bytes

    @property
    def class_bytes(self) -> int:
        """The bytes in a word of the codebook channel."""
        return self.config.get_bus_bits(self.config.search_bits) // 8

    @cached_property
    def tile(self) -> int:
        """The words in a whole tile."""
        return min(self.config.tile, 1 << (self.config.word_count - 1).bit_length())

    @property
    def tile_count(self) -> int:
        """The tiles in a vector."""
        return -(-self.config.word_count // self.tile)

    @property
    def first_tile(self) -> int:
        """The words in the first tile."""
        return self.config.word_count - (self.tile_count - 1) * self.tile

    @property
    def max_input_entries(self) -> int:
        """The maximum number of 16-bit entries in a job's inputs."""
        query_entries = self.config.effective_max_length + 1
        return max(query_entries, min(self.config.batch * query_entries, _SHARED_TOKENS))

    @property
    def term_bits(self) -> int:
        """The width of a count of the terms in any query that fits the token store."""
        return (self.max_input_entries * MAX_WINDOW).bit_length()

    @property
    def step_fields(self) -> dict[str, int]:
        """The field widths of an encoder step, which applies one tile of one item.

        `adjoint` selects the item's adjoint. The new product is the item with `starts_term`,
        `scalar` times the item with `scale`, the item times the phasors of the sum with `rotate`,
        and otherwise the previous product times the item. `ends_term` adds the product to the sum,
        or with `clears_sum` replaces the sum. `ends_query` outputs the sum, shifted right by a
        further `growth_bits`. `first_tile` marks the first tile, which may be shorter.
        """
        control_bits = (
            "adjoint",
            "starts_term",
            "scale",
            "rotate",
            "ends_term",
            "clears_sum",
            "ends_query",
            "first_tile",
        )
        return dict.fromkeys(control_bits, 1) | {
            "scalar": self.config.encode_bits,
            "growth_bits": 4,
        }

    @property
    def step_queue_depth(self) -> int:
        """The number of encoder steps that may wait while their words are fetched."""
        return min(_MAX_QUEUED_STEPS, self.config.prefetch // self.tile + 2)

    def count_sum_bits(self, word_count: int | None = None) -> int:
        """Return the width of any dot product of `word_count` words, or of whole vectors."""
        value_count = self.config.values_per_word * (word_count or self.config.word_count)
        return 2 * self.config.search_bits + (value_count - 1).bit_length()

    def count_groups(self, candidates: int) -> int:
        """Return the number of passes that search `candidates`, `parallel` at a time."""
        return -(-candidates // self.config.parallel)

    def pack(self, vectors: np.ndarray, bits: int) -> np.ndarray:
        """Return flat vectors of `bits`-bit values as bytes, indexed by vector, word and byte."""
        config = self.config
        packed = np.zeros(
            (len(vectors), config.word_count, config.get_bus_bits(bits) // 8), np.uint8
        )
        for words, vector in zip(packed, vectors, strict=True):
            values = np.zeros(config.word_count * config.values_per_word, "<i2")
            values[: len(vector)] = vector
            bit_rows = np.unpackbits(values.view(np.uint8), bitorder="little").reshape(-1, 16)
            packed_bytes = np.packbits(
                bit_rows[:, :bits].reshape(config.word_count, -1), 1, bitorder="little"
            )
            words[:, : packed_bytes.shape[1]] = packed_bytes
        return packed

    def pack_item_table(self, items: np.ndarray) -> bytes:
        """Return the memory image of `items`, one vector after another."""
        return self.encoding.pack(items, self.config.encode_bits).tobytes()

    def pack_codebook(self, classes: np.ndarray) -> bytes:
        """Return the memory image of `classes`, interleaved in zero-padded groups of `parallel`."""
        config = self.config
        packed = self.pack(classes, config.search_bits)
        packed = np.pad(packed, ((0, -len(classes) % config.parallel), (0, 0), (0, 0)))
        return packed.reshape(-1, config.parallel, *packed.shape[1:]).swapaxes(1, 2).tobytes()

    def unpack_codebook(self, codebook: bytes, count: int) -> np.ndarray:
        """Return the first `count` class vectors of a codebook image."""
        config, bits = self.config, self.config.search_bits
        shape = (-1, config.word_count, config.parallel, self.class_bytes)
        packed = np.frombuffer(codebook, np.uint8).reshape(shape).swapaxes(1, 2)
        weights = np.append(1 << np.arange(bits - 1), -(1 << bits - 1))
        vectors = np.empty((count, config.value_count), np.int16)
        for index, vector in enumerate(vectors):
            words = packed[divmod(index, config.parallel)]
            bit_rows = np.unpackbits(words, 1, config.values_per_word * bits, "little")
            vector[:] = (bit_rows.reshape(-1, bits) @ weights)[: config.value_count]
        return vectors

    def get_class_offset(self, index: int) -> int:
        """Return the byte offset of class `index` in the codebook."""
        group, lane = divmod(index, self.config.parallel)
        return (group * self.config.word_count * self.config.parallel + lane) * self.class_bytes

    @staticmethod
    def pack_inputs(queries: Sequence[Query]) -> bytes:
        """Return the image of a job's inputs: each query's length, then its tokens."""
        parts = [part for query in queries for part in ([len(query)], query.tokens)]
        return np.concatenate(parts).astype(np.int32).astype("<u2").tobytes()

    def unpack_scores(self, content: bytes, queries: int, candidates: int) -> np.ndarray:
        """Return one row for each query, from 32-bit scores in order of group, query and lane."""
        scores = np.frombuffer(content, "<i4").reshape(-1, queries, self.config.parallel)
        return scores.swapaxes(0, 1).reshape(queries, -1)[:, :candidates].astype(np.int64)
