"""The dense engine's binding."""

import functools
import operator

from amaranth.hdl import Module
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, create_stream_signature
from .beats import ENCODING_FIELDS, register_term_vector
from .item_memory import create_window_signature


class XorBinder(Block):
    """XOR the vectors of an n-gram, with vector k rotated by k.

    Words carry n - 1 extra bits below the slice, so a rotation is only wiring.
    `vector` changes only for a beat with `count`. Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, ngram: int, width: int, density: float) -> None:
        self.density = density
        super().__init__(
            {
                "i": In(create_window_signature(ngram=ngram, word_bits=width + ngram - 1)),
                "o": Out(create_stream_signature(vector=width, **ENCODING_FIELDS)),
            }
        )

    def build(self, m: Module) -> None:
        width, newest = len(self.o.vector), len(self.i.words) - 1
        rotated = [word[newest - k :][:width] for k, word in enumerate(self.i.words)]
        register_term_vector(
            m, self.i, self.o, functools.reduce(operator.xor, rotated), self.density
        )
