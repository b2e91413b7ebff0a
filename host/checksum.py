"""The checksum with which a core and its drivers identify the contents of the class memory."""

from collections.abc import Iterable

from .registers import MAGIC, WORD_BITS, WORD_MASK

SEED = MAGIC
POLYNOMIAL = 0x04C11DB7
"""The polynomial of CRC-32. The register shifts once a word, which needs few XOR gates."""
PRELOADED_MASK = 1
"""XORed into the checksum that an image preloads, which no load or read-back has confirmed."""


def compute_checksum(rows: Iterable[Iterable[int]]) -> int:
    """Return the checksum of 32-bit words in load order, each XORed with its row index."""
    checksum = SEED
    for index, words in enumerate(rows):
        for word in words:
            mixed = checksum ^ word ^ index
            checksum = (mixed << 1 & WORD_MASK) ^ POLYNOMIAL * (mixed >> WORD_BITS - 1)
    return checksum


def get_checksum_constants(checksum: int) -> dict[str, tuple[str, int]]:
    """Return the header constants of the checksum algorithm, and the model's `checksum`."""
    return {
        "checksum": ("The checksum of this model's words, in load order.", checksum),
        "checksum_seed": ("The checksum before the first word.", SEED),
        "checksum_polynomial": ("XORed in when a 1 is shifted out of the checksum.", POLYNOMIAL),
    }
