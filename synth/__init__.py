"""Synthesis of the generated Verilog: resource counts, ASIC layout and FPGA bitstreams."""

from .asic import Silicon, implement
from .yosys_flow import TARGETS, Synthesis, synthesize

__all__ = ["TARGETS", "Silicon", "Synthesis", "implement", "synthesize"]
