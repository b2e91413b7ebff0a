"""The control logic of a pipeline whose data registers are in another block."""

from collections.abc import Mapping

from amaranth.hdl import Module, ShapeLike, Signal
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, create_register, create_stream_signature, create_wire


class Pipeline(Block):
    """Carry a stream's handshake and narrow fields through `depth` register stages.

    `load[k]` is high when stage k accepts a beat, and enables the data registers of that stage.
    All stages stall together. Latency `depth` cycles; 1 beat per cycle.
    """

    i: Stream
    o: Stream
    load: Signal

    def __init__(self, *, depth: int, fields: Mapping[str, ShapeLike]) -> None:
        self.depth, self.fields = depth, fields
        signature = create_stream_signature(**fields)
        super().__init__({"i": In(signature), "o": Out(signature), "load": Out(depth)})

    def build(self, m: Module) -> None:
        advance = create_wire(m, "advance", self.o.ready | ~self.o.valid)
        valid = self.i.valid
        values = {field: getattr(self.i, field) for field in self.fields}
        for stage in range(self.depth):
            load = create_wire(m, f"load{stage}", advance & valid)
            m.d.comb += self.load[stage].eq(load)
            values = {
                field: create_register(m, f"{field}{stage}", value, load)
                for field, value in values.items()
            }
            previous_valid, valid = valid, Signal(name=f"valid{stage}")
            with m.If(advance):
                m.d.sync += valid.eq(previous_valid)
        m.d.comb += [self.i.ready.eq(advance), self.o.valid.eq(valid)]
        m.d.comb += [getattr(self.o, field).eq(value) for field, value in values.items()]
