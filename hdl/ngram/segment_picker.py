"""The thinner of the segmented back end."""

import functools
import operator

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, create_data_register, create_wire, is_transfer
from .accumulator import create_counts_signature
from .beats import create_query_signature


class SegmentPicker(Block):
    """Keep the largest count of each segment, and among equals the lowest position.

    It examines one bit plane per cycle, from the highest. A position with a 0 in that plane is
    eliminated if another candidate of its segment has a 1.
    Latency 1 cycle per plane, and 1 more, for each slice.
    """

    i: Stream
    o: Stream

    def __init__(self, *, segment_count: int, segment_bits: int, count_bits: int) -> None:
        self.segment_count, self.segment_bits = segment_count, segment_bits
        width = segment_count * segment_bits
        counts = create_counts_signature(width=width, count_bits=count_bits)
        super().__init__({"i": In(counts), "o": Out(create_query_signature(width))})

    def build(self, m: Module) -> None:
        i, o, width = self.i, self.o, len(self.o.vector)
        plane_select = Signal(len(i.planes))  # one-hot, and 0 while the counters change
        first = create_wire(m, "first", plane_select[-1])
        with m.If(plane_select != 0):
            m.d.sync += [plane_select.eq(plane_select >> 1), o.valid.eq(plane_select[0])]
        with m.Elif(is_transfer(o)):
            m.d.sync += o.valid.eq(0)
        with m.Elif(i.valid & ~o.valid):
            m.d.sync += plane_select[-1].eq(1)
        m.d.comb += [i.ready.eq(is_transfer(o)), o.flags.eq(i.flags)]
        m.d.comb += [port.eq(i.close) for port in (i.done, o.close, o.last)]

        def split_rows(vector: Signal) -> list[Value]:
            row_bits = self.segment_count
            return [vector[row * row_bits :][:row_bits] for row in range(self.segment_bits)]

        masked_planes = (Mux(plane_select[k], plane, 0) for k, plane in enumerate(i.planes))
        plane = create_wire(m, "plane", functools.reduce(operator.or_, masked_planes))
        maxima = create_data_register("maxima", width)
        candidates = create_wire(m, "candidates", Mux(first, 2**width - 1, maxima))
        candidate_ones = create_wire(m, "candidate_ones", candidates & plane)
        all_zero = create_wire(
            m, "all_zero", ~functools.reduce(operator.or_, split_rows(candidate_ones))
        )
        with m.If(plane_select != 0):
            m.d.sync += maxima.eq(
                candidate_ones | (candidates & all_zero.replicate(self.segment_bits))
            )

        has_winner, *others = split_rows(maxima)
        winners = [has_winner]
        for position, row in enumerate(others, 1):
            winners.append(row & ~has_winner)
            has_winner = create_wire(m, f"has_winner{position}", has_winner | row)
        m.d.comb += o.vector.eq(Cat(winners))
