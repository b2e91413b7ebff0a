"""The double buffer between the encoder and the search."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...host.ghrr_layout import Layout
from ...host.storage import count_index_bits
from ..block import Block, Interface, Stream, create_stream_signature, is_transfer
from ..memory import Memory
from .loops import LoopNest
from .parameters import CoreParameters


def create_tile_signature(layout: Layout) -> wiring.Signature:
    """Return the signature with which the search reads the current tile of the queries.

    While a tile is `available`, `read` returns `word` of `query` on `data` one cycle later. `done`
    releases the tile.
    """
    config = layout.config
    return wiring.Signature(
        {
            "available": In(1),
            "read": Out(1),
            "query": Out(count_index_bits(config.batch)),
            "word": Out(count_index_bits(layout.tile)),
            "data": In(config.values_per_word * config.search_bits),
            "done": Out(1),
        }
    )


class QueryBuffer(Block):
    """Store two tiles of every query: one being searched, and one being encoded."""

    job: Interface
    i: Stream
    tile: Interface

    def __init__(self, parameters: CoreParameters) -> None:
        self.layout, config = parameters.layout, parameters.layout.config
        word_stream = In(create_stream_signature(data=config.values_per_word * config.search_bits))
        super().__init__(
            {
                "job": parameters.create_job_port("queries"),
                "i": word_stream,
                "tile": In(create_tile_signature(self.layout)),
            }
        )

    def build(self, m: Module) -> None:
        i, tile, layout, batch = self.i, self.tile, self.layout, self.layout.config.batch
        depth, word_bits = 2 * batch * layout.tile, layout.tile.bit_length() - 1
        m.submodules.ram = ram = Memory(role="query", width=len(i.data), depth=depth, two_port=True)
        write_pointer = Signal(2)  # both pointers count tiles, modulo 4
        read_pointer = Signal(2)
        loops = LoopNest(m, layout, is_transfer(i), outer=(batch, self.job.queries, 1))
        m.d.sync += [
            write_pointer.eq(write_pointer + loops.tile_done),
            read_pointer.eq(read_pointer + tile.done),
        ]
        m.d.comb += [
            i.ready.eq((write_pointer ^ read_pointer) != 2),
            tile.available.eq(write_pointer != read_pointer),
        ]
        m.d.comb += [ram.we.eq(is_transfer(i)), ram.wdata.eq(i.data)]
        m.d.comb += ram.waddr.eq(
            Cat(loops.word.index[:word_bits], write_pointer[0], loops.outer.index)
        )
        m.d.comb += [ram.en.eq(tile.read), tile.data.eq(ram.rdata)]
        m.d.comb += ram.addr.eq(Cat(tile.word[:word_bits], read_pointer[0], tile.query))
