"""Comparing a query with each class, bit by bit."""

import abc

from amaranth.hdl import Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, copy_fields, create_stream_signature, pass_handshake
from .beats import SEARCH_FIELDS, clear_padding
from .class_memory import create_rows_signature


def create_matches_signature(*, width: int, lanes: int) -> wiring.Signature:
    """Return the signature of the bits of a slice that add to the score of each lane."""
    return create_stream_signature(matches=Out(width).array(lanes), **SEARCH_FIELDS)


class MatchArray(Block):
    """One gate for each bit of each lane. `tail_mask` marks the last slice's non-padding bits."""

    i: Stream
    o: Stream

    def __init__(self, *, width: int, lanes: int, tail_mask: int) -> None:
        self.tail_mask = tail_mask
        super().__init__(
            {
                "i": In(create_rows_signature(width=width, lanes=lanes)),
                "o": Out(create_matches_signature(width=width, lanes=lanes)),
            }
        )

    @staticmethod
    @abc.abstractmethod
    def match_bits(query: Value, row: Value) -> Value:
        """Return the bits that add to the score of the class slice `row`."""

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        pass_handshake(m, i, o)
        m.d.comb += copy_fields(o, i, SEARCH_FIELDS)
        for port, row in zip(o.matches, i.rows, strict=True):
            m.d.comb += port.eq(
                clear_padding(self.match_bits(i.query, row), i.close, self.tail_mask)
            )


class AndArray(MatchArray):
    """Mark the bits set in both the query and a row. Latency 0 cycles; 1 beat per cycle."""

    @staticmethod
    def match_bits(query: Value, row: Value) -> Value:
        return query & row


class XorArray(MatchArray):
    """Mark the bits in which the query and each row agree. Latency 0 cycles; 1 beat per cycle."""

    @staticmethod
    def match_bits(query: Value, row: Value) -> Value:
        return ~query ^ row
