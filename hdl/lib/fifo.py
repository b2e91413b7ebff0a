"""A first-in, first-out queue for a stream."""

from collections.abc import Mapping

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, create_stream_signature, create_wire, is_transfer
from ..memory import Memory


class Fifo(Block):
    """Buffer at least `depth` beats in a two-port RAM. Latency 2 cycles; 1 beat per cycle."""

    i: Stream
    o: Stream

    def __init__(self, *, role: str, fields: Mapping[str, int], depth: int) -> None:
        self.role, self.fields, self.depth = role, fields, max(2, 1 << (depth - 1).bit_length())
        super().__init__(
            {
                "i": In(create_stream_signature(**fields)),
                "o": Out(create_stream_signature(**fields)),
            }
        )

    def build(self, m: Module) -> None:
        i, o, width = self.i, self.o, sum(self.fields.values())
        m.submodules.ram = ram = Memory(
            role=self.role, width=width, depth=self.depth, two_port=True
        )
        # The pointers have one bit more than the address, to distinguish full from empty.
        write_pointer = Signal(len(ram.addr) + 1)
        read_pointer = Signal(len(ram.addr) + 1)
        not_empty = create_wire(m, "not_empty", write_pointer != read_pointer)
        m.d.comb += i.ready.eq((write_pointer ^ read_pointer) != self.depth)
        m.d.comb += [
            ram.we.eq(is_transfer(i)),
            ram.waddr.eq(write_pointer),
            ram.addr.eq(read_pointer),
        ]
        m.d.comb += ram.wdata.eq(Cat(getattr(i, field) for field in self.fields))
        m.d.sync += [
            write_pointer.eq(write_pointer + ram.we),
            read_pointer.eq(read_pointer + ram.en),
        ]
        advance = create_wire(m, "advance", o.ready | ~o.valid)
        m.d.comb += ram.en.eq(advance & not_empty)
        with m.If(advance):
            m.d.sync += o.valid.eq(not_empty)
        start = 0
        for field, bits in self.fields.items():
            m.d.comb += getattr(o, field).eq(ram.rdata[start : start + bits])
            start += bits
