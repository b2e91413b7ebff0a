"""The base class of the front ends whose terms are the n-grams of a text."""

from typing import ClassVar, Generic, TypeVar

from ...core.array_types import Ints
from ...golden.backend.bits import Bits
from ...golden.engines.ngram import NgramModel
from ..ngram.framer import Framer
from ..ngram.item_memory import ItemMemory, create_item_words
from .base import FrontEnd, check_item_rom_size

_ModelT = TypeVar("_ModelT", bound=NgramModel)


class NgramFrontEnd(FrontEnd, Generic[_ModelT]):
    """Frames n-grams and looks up their items. A subclass supplies the binding.

    Attributes:
        rom_size_advice: A further remedy for the error about an item ROM that is too large.
    """

    rom_size_advice: ClassVar[str] = ""

    def __init__(self, model: _ModelT) -> None:
        self.model = model

    def create_framer(self, *, learning: bool) -> Framer:
        config = self.model.config
        return Framer(
            symbol_count=len(config.symbols),
            ngram=config.ngram,
            length_bits=config.length_limit.bit_length(),
            learning=learning,
        )

    def create_item_memory(
        self, items: Bits, *, overlap: int, signatures: Ints | None = None, signature_bits: int = 0
    ) -> ItemMemory:
        """Return the ROM and the n-gram window of `items`.

        Args:
            items: The item vectors, indexed by symbol, bit plane and bit.
            overlap: The largest rotation. A word has this many extra bits below its slice.
            signatures: A number for each symbol, which is stored in the top bits of its words.
            signature_bits: The width of a signature.

        Raises:
            InputError: The ROM is too large.
        """
        config, (symbol_count, plane_count, _) = self.model.config, items.shape
        width = config.slice_width // config.rows
        word_bits = plane_count * (width + overlap)
        check_item_rom_size(
            config, word_bits=word_bits, slice_words=symbol_count, advice=self.rom_size_advice
        )
        return ItemMemory(
            words=create_item_words(items, width=width, overlap=overlap, signatures=signatures),
            word_bits=word_bits + signature_bits,
            symbol_count=symbol_count,
            ngram=config.ngram,
            store_symbols=config.window_stores_symbols,
        )
