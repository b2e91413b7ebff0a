"""The sparse engine's rotation, looked up instead of shifted."""

import functools
import operator

import numpy as np
from amaranth.hdl import Cat, Const, Module, Value

from ...core.array_types import Ints
from ...golden.backend.bits import Bits
from ..block import create_mux, create_wire
from .item_memory import ItemMemory, build_window, create_item_words


class RotationTable(ItemMemory):
    """Look up each of the last n symbols, already rotated by the XOR of the others' signatures.

    A shifter's select lines toggle at every bit of every vector, whereas a ROM output toggles only
    where there is a 1. Each ROM has a word for every symbol and rotation.
    Latency 1 cycle; 1 beat per cycle.
    """

    def __init__(
        self, *, items: Bits, signatures: Ints, signature_bits: int, ngram: int, width: int
    ) -> None:
        self.signatures = [Const(int(value), signature_bits) for value in signatures]
        rotations = [np.roll(items, shift, axis=1) for shift in range(2**signature_bits)]
        rotated = np.stack(rotations, axis=1)
        table = rotated.reshape(-1, 1, items.shape[1])
        super().__init__(
            words=create_item_words(table, width=width, overlap=ngram - 1),
            word_bits=width + ngram - 1,
            symbol_count=len(items),
            ngram=ngram,
            store_symbols=True,
        )
        self.stride = len(table)

    def build_addresses(self, m: Module, load: Value) -> list[Value]:
        symbol = self.i.symbol
        newest = create_wire(
            m, "newest", Cat(create_mux(m, "signature", symbol, self.signatures), symbol)
        )
        taps = build_window(m, newest, load, len(self.o.words), reset=True)
        bits = len(self.signatures[0])
        combined = functools.reduce(operator.xor, (tap[:bits] for tap in taps))
        signature_xor = create_wire(m, "signature_xor", combined)
        # A second XOR with a symbol's signature cancels it, and leaves the XOR of the others.
        return [tap ^ signature_xor for tap in taps]
