"""The thinner of the sparse back end, which has a programmable threshold."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.answers import Flag
from ..block import (
    Block,
    Interface,
    Stream,
    create_data_register,
    create_register,
    create_wire,
    register_fields,
)
from ..lib.pipeline import Pipeline
from ..popcount import PopcountAccumulator
from .accumulator import compare_with_threshold, create_counts_signature
from .beats import clear_padding, create_query_signature, encode_flag, has_flag


class Thinner(Block):
    """Keep the counts above T, for the smallest T >= `threshold` that leaves at most `max_ones`.

    T is incremented until it fits, and each value takes one sweep and a few cycles. It stops at
    the largest value that a counter can exceed, which raises COUNT_SATURATED. The vector is then
    sent at 1 beat per cycle. With `learn_bits`, a packet flagged LEARNED uses the `learn` settings
    and counter width, and is sent with `store`.
    """

    i: Stream
    o: Stream
    query: Interface
    learn: Interface

    def __init__(
        self,
        *,
        dim: int,
        width: int,
        tail_mask: int,
        query_bits: int,
        learn_bits: int | None = None,
    ) -> None:
        self.dim, self.width, self.tail_mask = dim, width, tail_mask
        self.query_bits, self.learn_bits = query_bits, learn_bits
        count_bits = max(query_bits, learn_bits or 0)
        members = {
            "i": In(create_counts_signature(width=width, count_bits=count_bits)),
            "o": Out(create_query_signature(width)),
        }
        for name, bits in (("query", query_bits), ("learn", learn_bits)):
            if bits:
                settings = {"threshold": Out(bits), "max_ones": Out(dim.bit_length())}
                members[name] = In(wiring.Signature(settings))
        super().__init__(members)

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        min_threshold, max_ones = self.query.threshold, self.query.max_ones
        max_threshold = Value.cast(2**self.query_bits - 2)
        learning = Signal()
        if self.learn_bits:
            m.d.comb += learning.eq(has_flag(i.flags, Flag.LEARNED))
            min_threshold = create_wire(
                m, "min_threshold", Mux(learning, self.learn.threshold, min_threshold)
            )
            max_ones = create_wire(m, "max_ones", Mux(learning, self.learn.max_ones, max_ones))
            max_threshold = create_wire(
                m, "max_threshold", Mux(learning, 2**self.learn_bits - 2, max_threshold)
            )

        threshold = create_data_register("threshold", len(i.planes))
        saturated = create_data_register("saturated", 1)

        # One register holds each thresholded slice, whether it is to be counted or sent.
        probing = Signal()
        sending = Signal()
        probe_valid = Signal()
        is_first_slice = Signal(init=1)
        advance = create_wire(m, "advance", o.ready | ~o.valid)
        m.d.comb += i.ready.eq(advance & (probing | sending))
        load = create_wire(m, "load", i.valid & i.ready)
        m.d.sync += probe_valid.eq(load & probing)
        with m.If(advance):
            m.d.sync += o.valid.eq(load & sending)
        with m.If(load):
            m.d.sync += is_first_slice.eq(i.close)
        m.d.comb += i.done.eq(sending & i.close)
        flags = i.flags | encode_flag(Flag.COUNT_SATURATED, saturated)
        exceeds = compare_with_threshold(m, list(i.planes), threshold)
        vector = clear_padding(exceeds, i.close, self.tail_mask)
        register_fields(
            m, o, load, vector=vector, store=learning, close=i.close, last=i.done, flags=flags
        )

        m.submodules.counter = counter = PopcountAccumulator(
            width=self.width, total_bits=self.dim.bit_length()
        )
        m.submodules.stages = stages = Pipeline(depth=len(counter.load), fields={"close": 1})
        m.d.comb += [
            stages.i.valid.eq(probe_valid),
            stages.i.close.eq(o.close),
            stages.o.ready.eq(1),
        ]
        m.d.comb += [counter.bits.eq(o.vector), counter.load.eq(stages.load)]
        m.d.comb += counter.first.eq(create_register(m, "first_q", is_first_slice, load))

        with m.FSM():
            with m.State("IDLE"):
                with m.If(i.valid):
                    m.d.sync += saturated.eq(min_threshold > max_threshold)
                    m.d.sync += threshold.eq(
                        Mux(min_threshold > max_threshold, max_threshold, min_threshold)
                    )
                    m.next = "PROBE"
            with m.State("PROBE"):
                m.d.comb += probing.eq(1)
                with m.If(load & i.close):
                    m.next = "DECIDE"
            with m.State("DECIDE"):
                with m.If(stages.o.valid & stages.o.close):
                    m.next = "SEND"
                    with m.If(counter.total > max_ones):
                        with m.If(threshold == max_threshold):
                            m.d.sync += saturated.eq(1)
                        with m.Else():
                            m.d.sync += threshold.eq(threshold + 1)
                            m.next = "PROBE"
            with m.State("SEND"):
                m.d.comb += sending.eq(1)
                with m.If(load & i.close):
                    m.next = "IDLE"
