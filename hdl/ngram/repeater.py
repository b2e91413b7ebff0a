"""Repeating a query, once for each group of classes."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from ...host.storage import count_index_bits
from ..block import (
    Block,
    Stream,
    create_register,
    create_wire,
    increment_index,
    is_transfer,
    register_fields,
)
from ..memory import Memory
from .beats import create_query_signature


class Repeater(Block):
    """Send a query `sweep_count` times, after one more sweep with `store` if it has that set.

    A folded query is buffered in a RAM. That takes less energy than thinning every plane of the
    counters again for each sweep, and frees them for the next sample. 1 beat per cycle out.
    """

    i: Stream
    o: Stream

    def __init__(self, *, width: int, slices: int, sweep_count: int) -> None:
        self.slices, self.sweep_count = slices, sweep_count
        query = create_query_signature(width)
        super().__init__({"i": In(query), "o": Out(query)})

    def _count_sweeps(
        self, m: Module, store_requested: Value, sweep_ends: Value
    ) -> tuple[Signal, Signal]:
        """Return signals that mark the sweep to store, if requested, and the final sweep."""
        sweep, stored = (
            Signal(count_index_bits(self.sweep_count), name="sweep"),
            Signal(name="stored"),
        )
        storing = create_wire(m, "storing", store_requested & ~stored)
        final = create_wire(m, "final_sweep", ~storing & (sweep == self.sweep_count - 1))
        with m.If(sweep_ends):
            m.d.sync += [stored.eq(~final), sweep.eq(Mux(storing | final, 0, sweep + 1))]
        return storing, final

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        if self.slices == 1:
            storing, final = self._count_sweeps(m, i.store, is_transfer(o))
            m.d.comb += [o.valid.eq(i.valid), i.ready.eq(o.ready & final), o.vector.eq(i.vector)]
            m.d.comb += [o.store.eq(storing), o.close.eq(1), o.last.eq(final), o.flags.eq(i.flags)]
            return

        m.submodules.ram = ram = Memory(role="query", width=len(i.vector), depth=self.slices)
        replaying = Signal()
        advance = create_wire(m, "advance", o.ready | ~o.valid)
        m.d.comb += i.ready.eq(advance & ~replaying)
        write, read = (
            create_wire(m, "write", is_transfer(i)),
            create_wire(m, "read", advance & replaying),
        )
        close = create_wire(m, "close", ram.addr == self.slices - 1)
        m.d.comb += [ram.en.eq(write | read), ram.we.eq(~replaying), ram.wdata.eq(i.vector)]
        store_requested = create_register(m, "store_requested", i.store, write)
        storing, final = self._count_sweeps(m, store_requested, read & close)
        with m.If(ram.en):
            m.d.sync += ram.addr.eq(increment_index(ram.addr, self.slices))
            with m.If(close):
                m.d.sync += replaying.eq(write | ~final)
        with m.If(advance):
            m.d.sync += o.valid.eq(replaying)
        register_fields(m, o, read, store=storing, close=close, last=close & final)
        register_fields(m, o, write, flags=i.flags)
        m.d.comb += o.vector.eq(ram.rdata)
