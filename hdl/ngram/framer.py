"""Validation of the input beats, and detection of complete n-grams."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib.wiring import In, Out

from ...golden.answers import Flag
from ...host.registers import WORD_BITS
from ...host.storage import count_index_bits
from ..block import (
    Block,
    Stream,
    create_stream_signature,
    create_wire,
    is_transfer,
    register_fields,
)
from ..bus.register_bank import RegisterPort, create_register_port_signature
from .beats import ENCODING_FIELDS, encode_flag

INPUT_FIELDS = {"data": 8, "keep": 1, "last": 1}
"""The fields of an input beat, with their widths."""


class Framer(Block):
    """Mark the symbols that complete an n-gram, and raise the input flags of a sample.

    A beat with `keep` low holds no symbol. No n-gram spans two samples, contains a code of
    `symbol_count` or more, or extends past a sample's first `max_length` symbols.

    Each sample is normally one output packet. With `learning`, writing N to `learn_samples` merges
    the next N samples into one packet, flagged LEARNED. `open` is high from a packet's first beat
    to its last. Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream
    max_length: Signal
    open: Signal
    learn_samples: RegisterPort

    def __init__(self, *, symbol_count: int, ngram: int, length_bits: int, learning: bool) -> None:
        self.symbol_count, self.ngram, self.learning = symbol_count, ngram, learning
        members = {
            "i": In(create_stream_signature(**INPUT_FIELDS)),
            "o": Out(create_stream_signature(symbol=self.symbol_bits, **ENCODING_FIELDS)),
            "max_length": In(length_bits),
            "open": Out(1),
        }
        if learning:
            members["learn_samples"] = In(create_register_port_signature(WORD_BITS))
        super().__init__(members)

    @property
    def symbol_bits(self) -> int:
        """The width of the output field `symbol`."""
        return count_index_bits(self.symbol_count)

    def encode_symbol(self, known: Value, length: Value) -> Value:
        """Return the output `symbol` for a beat that follows `length` symbols of its sample."""
        return Mux(known, self.i.data[: self.symbol_bits], 0)

    def is_too_short(self, ngram_seen: Value, length: Value, within_length: Value) -> Value:
        """Return a signal that is high if a sample ending with this beat is too short."""
        return ~ngram_seen

    def build(self, m: Module) -> None:
        i, o = self.i, self.o
        length = Signal.like(self.max_length)
        run = Signal(
            count_index_bits(self.ngram)
        )  # the number of consecutive known symbols, up to n - 1
        any_ngram = Signal()
        any_excess = Signal()
        any_unknown = Signal()

        excess = create_wire(m, "excess", i.keep & (length == self.max_length))
        within_length = create_wire(m, "within_length", i.keep & ~excess)
        known = within_length
        if self.symbol_count < 256:
            known &= i.data < self.symbol_count
        known = create_wire(m, "known", known)
        count = create_wire(m, "count", known & (run == self.ngram - 1))
        accept = create_wire(m, "accept", is_transfer(i))

        learned = Signal()
        last = Signal()
        m.d.comb += last.eq(i.last)
        if self.learning:
            remaining = Signal(WORD_BITS)
            m.d.comb += [self.learn_samples.ready.eq(1), self.learn_samples.rdata.eq(remaining)]
            m.d.comb += [learned.eq(remaining != 0), last.eq(i.last & (remaining[1:] == 0))]
            with m.If(self.learn_samples.valid & self.learn_samples.write):
                m.d.sync += remaining.eq(self.learn_samples.wdata)
            with m.Elif(accept & i.last & learned):
                m.d.sync += remaining.eq(remaining - 1)

        ngram_seen = create_wire(m, "ngram_seen", any_ngram | count)
        excess_seen = create_wire(m, "excess_seen", any_excess | excess)
        unknown_seen = create_wire(m, "unknown_seen", any_unknown | (within_length & ~known))
        with m.If(accept):
            m.d.sync += [self.open.eq(~last), any_ngram.eq(ngram_seen & ~last)]
            m.d.sync += [any_excess.eq(excess_seen & ~last), any_unknown.eq(unknown_seen & ~last)]
            with m.If(i.last):
                m.d.sync += [length.eq(0), run.eq(0)]
            with m.Elif(within_length):
                m.d.sync += [length.eq(length + 1), run.eq(Mux(known, run + ~count, 0))]

        # A beat without a known symbol is dropped, unless it ends the packet.
        m.d.comb += i.ready.eq(o.ready | ~o.valid)
        with m.If(i.ready):
            m.d.sync += o.valid.eq(i.valid & (known | last))
        flags = (
            encode_flag(Flag.TOO_SHORT, self.is_too_short(ngram_seen, length, within_length))
            | encode_flag(Flag.TOO_LONG, excess_seen)
            | encode_flag(Flag.UNKNOWN_SYMBOL, unknown_seen)
            | encode_flag(Flag.LEARNED, learned)
        )
        symbol = self.encode_symbol(known, length)
        register_fields(m, o, accept, symbol=symbol, count=count, last=last, flags=flags)
        m.d.comb += o.close.eq(o.last)
