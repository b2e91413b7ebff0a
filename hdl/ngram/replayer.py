"""Replaying the symbols of a sample in a folded core, once for each slice."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from ...host.storage import count_index_bits
from ..block import (
    Block,
    Stream,
    create_register,
    create_stream_signature,
    create_wire,
    increment_index,
    is_transfer,
    register_fields,
)
from ..memory import Memory
from .beats import ENCODING_FIELDS


class Replayer(Block):
    """Buffer a chunk of a sample, then replay it `slices` times, ending each run with `close`.

    The encoder thus stays on one slice for a whole run. It reads one item word per cycle, and
    accesses the counter RAM only between runs, so every memory can be single-port. A sample longer
    than the buffer is replayed in chunks that overlap by n - 1 symbols, to refill the window.
    1 beat per cycle in, and then 1 beat per cycle out.
    """

    i: Stream
    o: Stream

    def __init__(self, *, symbol_bits: int, ngram: int, slices: int, depth: int = 256) -> None:
        if depth & (depth - 1) or depth < 2 * ngram:
            raise ValueError(f"depth must be a power of two of at least {2 * ngram}, got {depth}")
        self.ngram, self.slices, self.depth = ngram, slices, depth
        beats = create_stream_signature(symbol=symbol_bits, **ENCODING_FIELDS)
        super().__init__({"i": In(beats), "o": Out(beats)})

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        m.submodules.ram = ram = Memory(role="symbol", width=len(i.symbol) + 1, depth=self.depth)
        # The chunk is the ring buffer's words from `start` up to, but not including, `stop`.
        start, stop, cursor = (
            Signal(range(self.depth), name=name) for name in ("start", "stop", "cursor")
        )
        slice_index = Signal(count_index_bits(self.slices))
        window_fill = Signal(count_index_bits(self.ngram))  # symbols of this run, up to n - 1
        replaying = Signal()

        advance = create_wire(m, "advance", o.ready | ~o.valid)
        m.d.comb += i.ready.eq(advance & ~replaying)
        write, read = (
            create_wire(m, "write", is_transfer(i)),
            create_wire(m, "read", advance & replaying),
        )
        sample_ends = create_register(m, "sample_ends", i.last, write)
        flags = create_register(m, "sample_flags", i.flags, write)
        m.d.comb += [ram.en.eq(write | read), ram.we.eq(~replaying)]
        m.d.comb += ram.wdata.eq(Cat(i.symbol, i.count))

        with m.If(~replaying):
            m.d.comb += ram.addr.eq(stop)
        with m.Else():
            m.d.comb += ram.addr.eq(cursor)
        next_address = create_wire(m, "next_address", (ram.addr + 1)[:-1])
        close = create_wire(m, "close", next_address == stop)
        chunk_ends = create_wire(m, "chunk_ends", close & (slice_index == self.slices - 1))
        window_full = create_wire(m, "window_full", window_fill == self.ngram - 1)

        with m.If(write):
            m.d.sync += [stop.eq(next_address), cursor.eq(start)]
            m.d.sync += replaying.eq(i.last | (next_address == start))
        with m.If(read):
            m.d.sync += [cursor.eq(next_address), window_fill.eq(window_fill + ~window_full)]
            with m.If(close):
                m.d.sync += [cursor.eq(start), window_fill.eq(0)]
                m.d.sync += slice_index.eq(increment_index(slice_index, self.slices))
            with m.If(chunk_ends):
                m.d.sync += [replaying.eq(0), start.eq(stop)]
                with m.If(~sample_ends):
                    m.d.sync += start.eq(stop - (self.ngram - 1))

        with m.If(advance):
            m.d.sync += o.valid.eq(replaying)
        register_fields(m, o, read, close=close, last=chunk_ends & sample_ends)
        count_enabled = create_register(m, "count_enabled", window_full, read)
        m.d.comb += [o.symbol.eq(ram.rdata[:-1]), o.count.eq(ram.rdata[-1] & count_enabled)]
        m.d.comb += o.flags.eq(flags)
