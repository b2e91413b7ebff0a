"""Simulation of generated Verilog: cocotb benches, mutation testing and a compiled backend."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .coverage import Coverage
    from .mutation.campaign import Mutation, mutate
    from .verification import Verification, verify
    from .verilator.backend import RtlBackend

__all__ = ["Coverage", "Mutation", "RtlBackend", "Verification", "mutate", "verify"]

_MODULE_BY_NAME = {
    "Coverage": "coverage",
    "Mutation": "mutation.campaign",
    "RtlBackend": "verilator.backend",
    "Verification": "verification",
    "mutate": "mutation.campaign",
    "verify": "verification",
}


def __getattr__(name: str) -> object:
    """Import a public name on first use.

    Every simulator process imports this package to run its bench, and should not pay for importing
    Amaranth.
    """
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULE_BY_NAME[name]}", __name__), name)
