"""The item ROM, and the window of the last n symbols."""

import numpy as np
from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...core.array_types import Ints
from ...golden.backend.bits import Bits, to_int
from ...host.storage import count_index_bits
from ..block import (
    Block,
    Stream,
    create_stream_signature,
    get_fields,
    register_fields,
    register_handshake,
)
from ..memory import Memory
from .beats import ENCODING_FIELDS


def create_item_words(
    items: Bits, *, width: int, overlap: int, signatures: Ints | None = None
) -> list[int]:
    """Return the contents of an item ROM: for each slice, one word for each symbol.

    A word holds each bit plane in turn, then the signature. Bit j of a plane for slice s is bit
    (s * width - overlap + j) of the item, cyclically, so the word has every bit that a rotation by
    up to `overlap` brings into the slice.

    Args:
        items: The item vectors, indexed by symbol, bit plane and bit.
        width: The bits of each plane in one slice.
        overlap: The largest rotation.
        signatures: A number for each symbol, or `None`.
    """
    symbol_count, plane_count, length = items.shape
    vector_bits = plane_count * (width + overlap)
    high_bits = [0] * symbol_count if signatures is None else signatures.tolist()
    return [
        to_int(item.ravel()) | signature << vector_bits
        for start in range(0, length, width)
        for item, signature in zip(
            items[:, :, np.arange(start - overlap, start + width) % length], high_bits, strict=True
        )
    ]


def create_window_signature(*, ngram: int, word_bits: int) -> wiring.Signature:
    """Return the signature of a stream of the item words of n-grams, oldest first."""
    return create_stream_signature(words=Out(word_bits).array(ngram), **ENCODING_FIELDS)


def build_window(m: Module, newest: Value, shift: Value, ngram: int, *, reset: bool) -> list[Value]:
    """Build a shift register, and return the last `ngram` values of `newest`, oldest first."""
    taps = [newest]
    for k in reversed(range(ngram - 1)):
        stage = Signal(len(newest), name=f"window{k}", reset_less=not reset)
        with m.If(shift):
            m.d.sync += stage.eq(taps[0])
        taps.insert(0, stage)
    return taps


def build_slice_addresses(
    m: Module, indices: list[Value], advance: Value, *, stride: int, depth: int, name: str = "base"
) -> list[Value]:
    """Return the addresses of `indices` in the current slice of a ROM of `depth` words.

    The ROM has `stride` words for each slice, and `advance` selects the next slice.
    """
    if depth == stride:
        return indices
    base = Signal(range(depth), name=name)
    with m.If(advance):
        m.d.sync += base.eq(Mux(base == depth - stride, 0, base + stride))
    return [base + index for index in indices]


class ItemMemory(Block):
    """Look up one slice of the last n symbols' items. Each `close` advances to the next slice.

    With `store_symbols`, the window stores symbols and each of them has a ROM, which avoids
    clocking n - 1 words every cycle. Otherwise it stores the words that one ROM delivers.
    Latency 1 cycle; 1 beat per cycle.
    """

    i: Stream
    o: Stream

    def __init__(
        self,
        *,
        words: list[int],
        word_bits: int,
        symbol_count: int,
        ngram: int,
        store_symbols: bool,
    ) -> None:
        self.words, self.store_symbols = words, store_symbols
        self.stride = symbol_count  # ROM words for each slice
        super().__init__(
            {
                "i": In(
                    create_stream_signature(
                        symbol=count_index_bits(symbol_count), **ENCODING_FIELDS
                    )
                ),
                "o": Out(create_window_signature(ngram=ngram, word_bits=word_bits)),
            }
        )

    def build_addresses(self, m: Module, load: Value) -> list[Value]:
        """Return the address of each ROM's word, relative to the start of the slice."""
        rom_count = len(self.o.words) if self.store_symbols else 1
        return build_window(m, self.i.symbol, load, rom_count, reset=True)

    def build(self, m: Module) -> None:
        i, o, depth, ngram = self.i, self.o, len(self.words), len(self.o.words)
        load = register_handshake(m, i, o)
        register_fields(m, o, load, **get_fields(i, ENCODING_FIELDS))
        addresses = build_slice_addresses(
            m, self.build_addresses(m, load), load & i.close, stride=self.stride, depth=depth
        )

        words = []
        for k, address in enumerate(addresses):
            m.submodules[f"rom{k}"] = rom = Memory(
                role="item", width=len(o.words[0]), depth=depth, writable=False, contents=self.words
            )
            m.d.comb += [rom.en.eq(load), rom.addr.eq(address)]
            words.append(rom.rdata)
        if not self.store_symbols:
            words = build_window(m, words[0], load, ngram, reset=False)
        m.d.comb += [port.eq(word) for port, word in zip(o.words, words, strict=True)]
