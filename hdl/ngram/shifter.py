"""The sparse engine's binding: rotation by the other symbols' signatures."""

import functools
import operator

from amaranth.hdl import Module, Mux
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, copy_fields, create_stream_signature, create_wire, pass_handshake
from .beats import ENCODING_FIELDS
from .item_memory import create_window_signature


class SignatureShifter(Block):
    """Rotate vector k of an n-gram by k plus the XOR of the other symbols' signatures.

    A word has as many extra bits below the slice as the largest rotation, and the signature above
    the slice, so a rotation selects the bit at which to start reading.
    Latency 0 cycles; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, ngram: int, width: int, signature_bits: int) -> None:
        self.ngram, self.width = ngram, width
        self.signature_bits = signature_bits if ngram > 1 else 0
        self.vector_bits = width + ngram - 1 + 2**self.signature_bits - 1
        super().__init__(
            {
                "i": In(
                    create_window_signature(
                        ngram=ngram, word_bits=self.vector_bits + signature_bits
                    )
                ),
                "o": Out(
                    create_stream_signature(vectors=Out(width).array(ngram), **ENCODING_FIELDS)
                ),
            }
        )

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        pass_handshake(m, i, o)
        m.d.comb += copy_fields(o, i, ENCODING_FIELDS)
        source_bits = self.width + 2**self.signature_bits - 1
        for k in range(self.ngram):
            # To rotate by k + x, read from k + x below the slice, which is (n - 1 - k) + ~x.
            source = i.words[k][self.ngram - 1 - k :][:source_bits]
            if self.signature_bits:
                other_signatures = [
                    word[self.vector_bits :] for j, word in enumerate(i.words) if j != k
                ]
                start = create_wire(
                    m, f"start{k}", ~functools.reduce(operator.xor, other_signatures)
                )
                # One stage per bit, the largest shift first, so that later stages are narrower.
                for bit in reversed(range(self.signature_bits)):
                    stage = Mux(start[bit], source[2**bit :], source[: -(2**bit)])
                    source = create_wire(m, f"vector{k}_stage{bit}", stage)
            m.d.comb += o.vectors[k].eq(source)
