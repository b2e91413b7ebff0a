"""Width conversion from encoder words to search words, which may be wider."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib.wiring import In, Out

from ..block import Block, Stream, create_register, create_stream_signature, is_transfer
from .loops import LoopCounter


class Gatherer(Block):
    """Concatenate every `count` input words, the first in the low bits. 1 input word per cycle."""

    i: Stream
    o: Stream

    def __init__(self, *, width: int, count: int) -> None:
        self.count = count
        super().__init__(
            {
                "i": In(create_stream_signature(data=width)),
                "o": Out(create_stream_signature(data=width * count)),
            }
        )

    def build(self, m: Module) -> None:
        i, o, word_index = self.i, self.o, LoopCounter("word_index", self.count)
        full = Signal()
        m.d.comb += [i.ready.eq(o.ready | ~full), o.valid.eq(full)]
        m.d.sync += full.eq(word_index.build(m, is_transfer(i), self.count) | ~i.ready)
        loads = (is_transfer(i) & (word_index.index == k) for k in range(self.count))
        m.d.comb += o.data.eq(
            Cat(create_register(m, f"word{k}", i.data, load) for k, load in enumerate(loads))
        )
