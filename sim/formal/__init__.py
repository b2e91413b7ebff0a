"""Formal proofs of the generated Verilog, with SymbiYosys."""

from .proving import prove
from .results import Proof, Proofs

__all__ = ["Proof", "Proofs", "prove"]
