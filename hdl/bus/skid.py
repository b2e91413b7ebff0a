"""A register slice for a stream."""

from collections.abc import Mapping

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from ..block import (
    Block,
    Stream,
    create_register,
    create_stream_signature,
    create_wire,
    is_transfer,
    register_fields,
)


class SkidBuffer(Block):
    """Register every path through a stream, including `ready`, as AXI requires of a port.

    Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(self, *, fields: Mapping[str, int]) -> None:
        self.fields = fields
        super().__init__(
            {
                "i": In(create_stream_signature(**fields)),
                "o": Out(create_stream_signature(**fields)),
            }
        )

    def build(self, m: Module) -> None:
        # A beat that arrives while the output is stalled waits in the spare registers.
        waiting = Signal()
        advance = create_wire(m, "advance", self.o.ready | ~self.o.valid)
        source_valid = create_wire(m, "source_valid", waiting | self.i.valid)
        load_spare = create_wire(m, "load_spare", is_transfer(self.i) & ~advance)
        load = create_wire(m, "load", advance & source_valid)
        m.d.comb += self.i.ready.eq(~waiting)
        m.d.sync += waiting.eq(source_valid & ~advance)
        with m.If(advance):
            m.d.sync += self.o.valid.eq(source_valid)
        for field in self.fields:
            value = getattr(self.i, field)
            spare = create_register(m, f"{field}_spare", value, load_spare)
            register_fields(m, self.o, load, **{field: Mux(waiting, spare, value)})
