"""The input stage, which converts bytes to symbol codes and queues them."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...golden.indexed.config import IndexedConfig
from ..block import (
    Block,
    Stream,
    create_mux,
    create_register,
    create_stream_signature,
    create_wire,
    is_transfer,
)
from ..bus.axi import AxiStream, create_axi_stream_signature
from ..ngram.framer import INPUT_FIELDS


def create_beat_stream(config: IndexedConfig) -> wiring.Signature:
    """Return the signature of a stream with a code and a `keep` bit for each input lane."""
    return create_stream_signature(codes=config.beat * config.code_bits, keep=config.beat, last=1)


class Intake(Block):
    """Narrow bytes to codes, and queue up to `lookahead` beats, but none beyond a sample's end.

    A source can thus continue to send while the previous sample is read from the sample buffer.
    Latency 0 cycles; 1 beat per cycle.
    """

    s_axis: AxiStream
    o: Stream

    def __init__(self, config: IndexedConfig) -> None:
        self.config = config
        input_signature = create_axi_stream_signature(
            data_bits=INPUT_FIELDS["data"] * config.beat, keep=True
        )
        super().__init__({"s_axis": In(input_signature), "o": Out(create_beat_stream(config))})

    def build(self, m: Module) -> None:
        bus, o, code_bits, depth = self.s_axis, self.o, self.config.code_bits, self.config.lookahead
        symbols = [bus.tdata.word_select(k, INPUT_FIELDS["data"]) for k in range(len(bus.tkeep))]
        if code_bits < INPUT_FIELDS["data"]:
            symbols = [
                Mux(byte[code_bits:].any(), Const(2**code_bits - 1), byte[:code_bits])
                for byte in symbols
            ]
        input_beat = create_wire(m, "input_beat", Cat(*symbols, bus.tkeep))
        beat = Signal.like(input_beat, name="beat")
        m.d.comb += [o.codes.eq(beat), o.keep.eq(beat[len(o.codes) :])]
        if not depth:
            m.d.comb += [beat.eq(input_beat), o.last.eq(bus.tlast)]
            m.d.comb += [o.valid.eq(bus.tvalid), bus.tready.eq(o.ready)]
            return

        # Every beat advances both pointers, even one that bypasses the empty queue.
        write_pointer, read_pointer = (
            Signal(depth.bit_length(), name=name) for name in ("write_pointer", "read_pointer")
        )
        has_last = Signal()  # the newest queued beat is the last of its sample
        empty = create_wire(m, "empty", write_pointer == read_pointer)
        m.d.comb += bus.tready.eq(~has_last & ((write_pointer ^ read_pointer) != depth))
        push = create_wire(m, "push", bus.tvalid & bus.tready)
        slots = [
            create_register(m, f"slot{k}", input_beat, push & (write_pointer[:-1] == k))
            for k in range(depth)
        ]
        head_beat = create_mux(m, "head_beat", read_pointer[:-1], slots)
        next_read_pointer = create_wire(
            m, "next_read_pointer", (read_pointer + 1)[: len(read_pointer)]
        )

        m.d.comb += beat.eq(Mux(empty, input_beat, head_beat))
        with m.If(has_last):
            m.d.comb += [o.valid.eq(1), o.last.eq(next_read_pointer == write_pointer)]
        with m.Elif(empty):
            m.d.comb += [o.valid.eq(push), o.last.eq(bus.tlast)]
        with m.Else():
            m.d.comb += o.valid.eq(1)

        pop = create_wire(m, "pop", is_transfer(o))
        m.d.sync += has_last.eq((has_last | (push & bus.tlast)) & ~(pop & o.last))
        with m.If(push):
            m.d.sync += write_pointer.eq(write_pointer + 1)
        with m.If(pop):
            m.d.sync += read_pointer.eq(next_read_pointer)
