"""The segmented engine's binding."""

import functools
import operator
from collections.abc import Sequence

from amaranth.hdl import Cat, Const, Module, Value
from amaranth.lib.wiring import In, Out

from ..block import (
    Block,
    Stream,
    create_register,
    create_stream_signature,
    create_wire,
    get_fields,
    register_fields,
    register_handshake,
)
from .beats import ENCODING_FIELDS
from .item_memory import create_window_signature

Planes = Sequence[Value]
"""Several numbers as bit planes: plane k holds bit k of each."""


def _add_planes(m: Module, name: str, a: Planes, b: Planes) -> list[Value]:
    """Return the sums of `a` and `b`, which have one more plane."""
    sums, carry = [], Const(0, len(a[0]))
    for k, (x, y) in enumerate(zip(a, b, strict=True)):
        sums.append(create_wire(m, f"{name}_sum{k}", x ^ y ^ carry))
        carry = create_wire(m, f"{name}_carry{k}", (x & y) | (carry & (x ^ y)))
    return [*sums, carry]


def _add_modulo(m: Module, name: str, a: Planes, b: Planes, modulus: int) -> list[Value]:
    """Return the sums of `a` and `b` modulo `modulus`. Both are below `modulus`."""
    *unreduced, overflow = _add_planes(m, name, a, b)
    if not (complement := 2 ** len(a) - modulus):
        return unreduced
    # Adding the complement subtracts the modulus, and carries out if the sum is at least that.
    constant = [Const(complement >> k & 1, 1).replicate(len(overflow)) for k in range(len(a))]
    *reduced, reaches_modulus = _add_planes(m, f"{name}_reduced", unreduced, constant)
    wraps = create_wire(m, f"{name}_wraps", overflow | reaches_modulus)
    pairs = enumerate(zip(reduced, unreduced, strict=True))
    return [create_wire(m, f"{name}{k}", (wraps & x) | (~wraps & y)) for k, (x, y) in pairs]


class SegmentAdder(Block):
    """Add the positions of an n-gram's symbols, with symbol k rotated by k segments.

    Positions are binary-coded until the output, which takes far less logic than shifting one-hot
    segments. A word has a bit plane for each bit of a position, with n - 1 extra segments below
    the slice.
    `vector` changes only for a beat with `count`. Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, ngram: int, segment_count: int, segment_bits: int) -> None:
        self.segment_count, self.modulus = segment_count, segment_bits
        self.plane_count = (segment_bits - 1).bit_length()
        word_bits = self.plane_count * (segment_count + ngram - 1)
        super().__init__(
            {
                "i": In(create_window_signature(ngram=ngram, word_bits=word_bits)),
                "o": Out(
                    create_stream_signature(vector=segment_count * segment_bits, **ENCODING_FIELDS)
                ),
            }
        )

    def build(self, m: Module) -> None:
        i, o, newest = self.i, self.o, len(self.i.words) - 1
        stride = self.segment_count + newest
        total, *addends = (
            [
                word[plane * stride + newest - k :][: self.segment_count]
                for plane in range(self.plane_count)
            ]
            for k, word in enumerate(i.words)
        )
        for k, positions in enumerate(addends, 1):
            total = _add_modulo(m, f"adder{k}_", total, positions, self.modulus)
        load = register_handshake(m, i, o)
        register_fields(m, o, load, **get_fields(i, ENCODING_FIELDS))
        sum_planes = [
            create_register(m, f"position{k}", plane, load & i.count)
            for k, plane in enumerate(total)
        ]

        def decode_position(position: int) -> Value:
            # A 0 bit needs no test if setting that bit would give a position out of range.
            ones = [plane for k, plane in enumerate(sum_planes) if position >> k & 1]
            zeros = [
                ~plane
                for k, plane in enumerate(sum_planes)
                if position < position | 1 << k < self.modulus
            ]
            return create_wire(
                m, f"is_position{position}", functools.reduce(operator.and_, ones + zeros)
            )

        m.d.comb += o.vector.eq(Cat(decode_position(position) for position in range(self.modulus)))
