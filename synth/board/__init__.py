"""Building bitstreams for FPGA boards."""

from .flow import Bitstream, build_board, virtual_board

__all__ = ["Bitstream", "build_board", "virtual_board"]
