"""DNA and RNA: recognising reads, U and T as one base, and the reverse complement."""

from collections import Counter
from collections.abc import Sequence

_IUPAC_CODES = "ACGTURYKMBVDHSWN-.*"
_IUPAC_COMPLEMENTS = "TGCAAYRMKVBHDSWN-.*"
_COMPLEMENT_TABLE = str.maketrans(
    _IUPAC_CODES + _IUPAC_CODES.lower(), _IUPAC_COMPLEMENTS + _IUPAC_COMPLEMENTS.lower()
)
_MIN_BASE_FRACTION = 0.9
_MIN_MEAN_READ_LENGTH = 6


def is_nucleotide_alphabet(symbols: str) -> bool:
    """Return whether `symbols` lists the four bases, and otherwise only IUPAC codes and gaps."""
    return set("ACGT") <= set(symbols.upper().replace("U", "T")) <= set(_IUPAC_CODES)


def get_base_aliases(symbols: str) -> dict[str, str]:
    """Map U to T, or T to U, if `symbols` is a nucleotide alphabet that lists only one of them."""
    if not is_nucleotide_alphabet(symbols) or {"T", "U"} <= set(symbols.upper()):
        return {}
    return {alias: base for alias, base in zip("UTut", "TUtu", strict=True) if base in symbols}


def are_nucleotide_reads(samples: Sequence[str]) -> bool:
    """Return whether `samples` hold all four bases and few other characters but N and gaps."""
    counts = Counter("".join("".join(samples).upper().replace("U", "T").split()))
    base_counts = [counts[base] for base in "ACGT"]
    called_count = counts.total() - counts["N"] - counts["-"]
    min_count = max(_MIN_BASE_FRACTION * called_count, _MIN_MEAN_READ_LENGTH * len(samples))
    return all(base_counts) and sum(base_counts) >= min_count


def reverse_complement(read: str) -> str:
    """Return `read` as the opposite strand has it. The complement of A is written as T."""
    return read[::-1].translate(_COMPLEMENT_TABLE)
