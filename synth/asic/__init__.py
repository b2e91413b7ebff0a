"""The ASIC flow: area, clock frequency and energy on a cell library, from Yosys and OpenROAD."""

from .flow import implement
from .report import Silicon

__all__ = ["Silicon", "implement"]
