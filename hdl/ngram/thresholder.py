"""The bitwise majority of the n rotated vectors of a sparse n-gram."""

from amaranth.hdl import Module, Value
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, create_stream_signature, create_wire
from .beats import ENCODING_FIELDS, register_term_vector


class NgramThresholder(Block):
    """Set each bit that strictly more than half of the n vectors have set.

    `vector` changes only for a beat with `count`. Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, ngram: int, width: int, density: float) -> None:
        self.density = density
        super().__init__(
            {
                "i": In(
                    create_stream_signature(vectors=Out(width).array(ngram), **ENCODING_FIELDS)
                ),
                "o": Out(create_stream_signature(vector=width, **ENCODING_FIELDS)),
            }
        )

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        terms: dict[tuple[int, int], Value] = {}

        def build_at_least(min_ones: int, vector_count: int) -> Value:
            """Return the bits set in at least `min_ones` of the first `vector_count` vectors."""
            if (min_ones, vector_count) not in terms:
                term = i.vectors[vector_count - 1]
                if min_ones > 1:
                    term = term & build_at_least(min_ones - 1, vector_count - 1)
                if min_ones < vector_count:
                    term = term | build_at_least(min_ones, vector_count - 1)
                name = f"at_least_{min_ones}_of_{vector_count}"
                terms[min_ones, vector_count] = create_wire(m, name, term)
            return terms[min_ones, vector_count]

        ngram = len(i.vectors)
        register_term_vector(m, i, o, build_at_least(ngram // 2 + 1, ngram), self.density)
