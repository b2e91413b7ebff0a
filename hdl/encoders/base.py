"""The interface between a front end and the top level."""

import abc
from typing import Any

from ...core.errors import InputError
from ...golden.backend.config import BackendConfig
from ..ngram.framer import Framer

MAX_WORD_BITS = 40_000
MAX_ITEM_ROM_BITS = 1 << 27

Blocks = dict[str, Any]
"""Blocks by instance name. The stream `o` of each one feeds the stream `i` of the next."""


class FrontEnd(abc.ABC):
    """Creates the blocks that turn input beats into one vector for each term.

    In a folded core, the top level inserts a `Replayer` between the framer and the binding blocks.
    """

    @abc.abstractmethod
    def create_framer(self, *, learning: bool) -> Framer:
        """Return the block that takes the input beats. `learning` enables on-chip learning."""

    @abc.abstractmethod
    def create_binding_blocks(self) -> Blocks:
        """Return the blocks from the framer's symbols to term vectors, `item_memory` first."""


def check_item_rom_size(
    config: BackendConfig, *, word_bits: int, slice_words: int, advice: str = ""
) -> None:
    """Check that an item ROM is within the limits of the hardware.

    Args:
        config: Gives the width and the number of the slices.
        word_bits: The width of a ROM word.
        slice_words: The number of ROM words for each slice.
        advice: A further remedy, which is appended to the error message.

    Raises:
        InputError: A word or the whole ROM is too large.
    """
    if (widest := max(word_bits, config.slice_width)) > MAX_WORD_BITS:
        raise InputError(
            f"width plus the longest rotation is {widest} bits, over "
            f"the hardware's limit of {MAX_WORD_BITS}; set a smaller width{advice}"
        )
    if (rom_bits := word_bits * config.slices * slice_words) > MAX_ITEM_ROM_BITS:
        raise InputError(
            f"the item ROM would have {rom_bits} bits, over the limit of {MAX_ITEM_ROM_BITS}; "
            f"set a larger width{advice}"
        )
