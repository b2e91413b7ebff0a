"""The stored class vectors."""

from collections.abc import Sequence

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..block import (
    Block,
    Interface,
    Stream,
    create_mux,
    create_stream_signature,
    create_wire,
    get_fields,
    is_transfer,
    register_fields,
)
from ..memory import Memory
from .beats import SEARCH_FIELDS, create_query_signature
from .class_port import create_class_access_signature


def create_rows_signature(*, width: int, lanes: int) -> wiring.Signature:
    """Return the signature of a query slice with the same slice of one class per lane."""
    return create_stream_signature(query=width, rows=Out(width).array(lanes), **SEARCH_FIELDS)


class ClassMemory(Block):
    """Pair each slice of a query with that slice of `lanes` classes, a new group each sweep.

    Class c is in memory c % lanes, from word (c // lanes) * slices. In the last group, a lane
    with no class gives an undefined row. With `learning`, a sweep with `store` is written to the
    class that `host` has selected, unless `cancel_store` is high; `storing` is high if more of its
    slices follow. The host may read and write only while no query is in progress.
    Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream
    host: Interface
    storing: Signal
    cancel_store: Signal

    def __init__(
        self,
        *,
        classes: Sequence[Sequence[int]],
        width: int,
        lanes: int,
        writable: bool,
        learning: bool,
    ) -> None:
        self.width, self.writable, self.learning = width, writable, learning
        self.images = [
            [word for words in classes[lane::lanes] for word in words] for lane in range(lanes)
        ]
        super().__init__(
            {
                "i": In(create_query_signature(width)),
                "o": Out(create_rows_signature(width=width, lanes=lanes)),
                "host": In(
                    create_class_access_signature(
                        width=width, lanes=lanes, depth=len(self.images[0])
                    )
                ),
                **({"storing": Out(1), "cancel_store": In(1)} if learning else {}),
            }
        )

    def build(self, m: Module) -> None:
        i, o, host = self.i, self.o, self.host
        sweep_address = Signal.like(host.base)
        m.d.comb += i.ready.eq(o.ready | ~o.valid)
        with m.If(i.ready):
            m.d.sync += o.valid.eq(i.valid & ~i.store)
        with m.If(is_transfer(i)):
            m.d.sync += sweep_address.eq(Mux(i.last | (i.store & i.close), 0, sweep_address + 1))
        search = create_wire(m, "search", is_transfer(i) & ~i.store)
        register_fields(m, o, search, query=i.vector, **get_fields(i, SEARCH_FIELDS))

        write, wdata, offset = host.write, host.wdata, host.slice
        if self.learning:
            store = create_wire(m, "store", is_transfer(i) & i.store & ~self.cancel_store)
            m.d.comb += self.storing.eq(store & ~i.close)
            write = create_wire(m, "write", host.write | store)
            wdata = create_wire(m, "wdata", Mux(i.valid, i.vector, host.wdata))
            offset = create_wire(m, "offset", Mux(i.valid, sweep_address, host.slice))
        address = Signal.like(sweep_address)
        m.d.comb += address.eq(Mux(i.valid & ~i.store, sweep_address, host.base + offset))

        for lane, image in enumerate(self.images):
            m.submodules[f"lane{lane}"] = memory = Memory(
                role="class",
                width=self.width,
                depth=len(image),
                writable=self.writable,
                contents=image,
                image=f"class{lane}",
            )
            lane_read = (
                search
                if len(image) == len(self.images[0])
                else search & (sweep_address < len(image))
            )
            m.d.comb += memory.en.eq(lane_read | ((host.lane == lane) & (host.read | write)))
            m.d.comb += [memory.addr.eq(address), o.rows[lane].eq(memory.rdata)]
            if self.writable:
                m.d.comb += [memory.we.eq(write), memory.wdata.eq(wdata)]
        m.d.comb += host.rdata.eq(create_mux(m, "selected_row", host.lane, list(o.rows)))
