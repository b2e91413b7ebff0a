"""The thinner of the majority back end."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ...golden.backend.majority import THRESHOLD_FRACTION_BITS
from ..block import Block, Stream, create_wire, is_transfer, pass_handshake
from .accumulator import compare_with_threshold, create_counts_signature
from .beats import create_query_signature


class Majority(Block):
    """Keep the counts above a threshold, to which each term adds `threshold_step`.

    `threshold_step` is a fixed-point fraction. Latency 0 cycles; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, width: int, count_bits: int, threshold_step: int) -> None:
        self.threshold_step = threshold_step
        counts = create_counts_signature(width=width, count_bits=count_bits)
        super().__init__({"i": In(counts), "o": Out(create_query_signature(width))})

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        threshold_sum = Signal(len(i.planes) + THRESHOLD_FRACTION_BITS)
        with m.If(i.counted):
            m.d.sync += threshold_sum.eq(threshold_sum + self.threshold_step)
        with m.If(is_transfer(i) & i.close):
            m.d.sync += threshold_sum.eq(0)
        # No count exceeds all ones, so the comparators do not toggle while the counters change.
        threshold = create_wire(
            m,
            "threshold",
            Mux(i.valid, threshold_sum[THRESHOLD_FRACTION_BITS:], 2 ** len(i.planes) - 1),
        )
        pass_handshake(m, i, o)
        m.d.comb += [
            o.vector.eq(compare_with_threshold(m, list(i.planes), threshold)),
            o.flags.eq(i.flags),
        ]
        m.d.comb += [port.eq(i.close) for port in (i.done, o.close, o.last)]
