"""Accumulation of dot products over the words of a tile, and then over the tiles."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...host.ghrr_layout import Layout
from ...host.storage import count_index_bits
from ..block import (
    Block,
    Stream,
    copy_fields,
    create_data_register,
    create_mux,
    create_stream_signature,
    create_wire,
    is_transfer,
    register_fields,
)
from ..lib.fifo import Fifo
from ..memory import Memory
from .arithmetic import pack_signed, unpack_signed
from .loops import get_loop_state_fields

_TILE_FLAGS = ("first_tile", "last_tile", "ends_tile")


def create_partial_sum_stream(layout: Layout, *, lanes: int, slots: int) -> wiring.Signature:
    """Return the signature of one word's `lanes` dot products, with its `LoopNest.state`."""
    return create_stream_signature(
        values=lanes * layout.count_sum_bits(1), **get_loop_state_fields(slots)
    )


class RunningSums(Block):
    """Accumulate `lanes` values per beat, and output each total after the last tile.

    Within a tile, `slots` interleaved sums are kept in registers. A queue then passes them to a RAM
    of `depth` words, so that the next sums can start at once. It accepts 1 beat per cycle, and
    outputs 1 every 2 cycles.
    """

    i: Stream
    o: Stream

    def __init__(self, layout: Layout, *, role: str, lanes: int, slots: int, depth: int) -> None:
        self.layout, self.role = layout, role
        self.lanes, self.slots, self.depth = lanes, slots, depth
        super().__init__(
            {
                "i": In(create_partial_sum_stream(layout, lanes=lanes, slots=slots)),
                "o": Out(create_stream_signature(values=lanes * layout.count_sum_bits())),
            }
        )

    @staticmethod
    def _accumulate(
        m: Module, name: str, previous: Value, clear: Value, addend: Value, lanes: int
    ) -> Signal:
        """Return `previous` + `addend` in each lane, or only `addend` while `clear` is high."""
        bits = len(previous) // lanes
        previous_values = unpack_signed(
            create_wire(m, f"{name}_previous", Mux(clear, 0, previous)), bits
        )
        pairs = zip(previous_values, unpack_signed(addend, len(addend) // lanes), strict=True)
        return create_wire(m, name, pack_signed([a + b for a, b in pairs], bits))

    def build(self, m: Module) -> None:
        i, o, lanes = self.i, self.o, self.lanes
        width = lanes * self.layout.count_sum_bits(
            min(self.layout.tile, self.layout.config.word_count)
        )
        slots = [create_data_register(f"slot{k}", width) for k in range(self.slots)]
        slot_sum = create_mux(m, "slot_sum", i.slot, slots)
        tile_sum = self._accumulate(m, "tile_sum", slot_sum, i.first_word, i.values, lanes)
        for k, slot in enumerate(slots):
            with m.If(is_transfer(i) & (i.slot == k)):
                m.d.sync += slot.eq(tile_sum)

        fields = {"values": width} | dict.fromkeys(_TILE_FLAGS, 1)
        m.submodules.queue = queue = Fifo(
            role=f"{self.role}_queue", fields=fields, depth=self.slots
        )
        m.d.comb += [i.ready.eq(queue.i.ready), queue.i.valid.eq(i.valid & i.last_word)]
        m.d.comb += [queue.i.values.eq(tile_sum), *copy_fields(queue.i, i, _TILE_FLAGS)]

        m.submodules.ram = ram = Memory(role=self.role, width=len(o.values), depth=self.depth)
        head = queue.o
        address = Signal(count_index_bits(self.depth))
        total_fetched = Signal()
        total = self._accumulate(m, "total", ram.rdata, head.first_tile, head.values, lanes)
        m.d.comb += head.ready.eq(total_fetched & ~(o.valid & head.last_tile))
        load_output = create_wire(m, "load_output", head.ready & head.last_tile)
        register_fields(m, o, load_output, values=total)
        m.d.sync += o.valid.eq(load_output | (o.valid & ~o.ready))
        m.d.comb += [ram.addr.eq(address), ram.wdata.eq(total), ram.we.eq(total_fetched)]
        m.d.comb += ram.en.eq(head.valid & ~Mux(total_fetched, head.last_tile, head.first_tile))
        m.d.sync += total_fetched.eq(head.valid & ~head.ready)
        with m.If(head.ready):
            m.d.sync += address.eq(Mux(head.ends_tile, 0, address + 1))
