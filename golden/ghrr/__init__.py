"""The GHRR engine: hypervectors of unitary matrices, whose binding keeps the order of its terms."""

from .hypervector import Hypervector
from .space import Match, Space

__all__ = ["Hypervector", "Match", "Space"]
