"""The Yosys script and the resource categories of each synthesis target."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    """A Yosys script for the module `{top}`, and a regex of cell types for each resource."""

    script: str
    resources: Mapping[str, str]
    flatten_option: str = ""
    """The value of `{flatten}` in `script` that optimises across modules."""
    no_flatten_option: str = ""
    """The value of `{flatten}` in `script` that keeps the hierarchy."""
    max_port_bits: int | None = None
    """The total memory port width above which no device has enough registers."""
    maps_memories: bool = True
    """Whether memories are mapped to cells. Otherwise they are black boxes, counted in bits."""

    def count_resources(self, cell_counts: Mapping[str, int]) -> dict[str, int]:
        """Sum `cell_counts` by resource. Cell types that match no resource count as `other`."""
        totals = dict.fromkeys(self.resources, 0)
        for cell_type, count in cell_counts.items():
            matches = (
                name for name, pattern in self.resources.items() if re.fullmatch(pattern, cell_type)
            )
            name = next(matches, "other")
            totals[name] = totals.get(name, 0) + count
        return totals


TARGETS = {
    # The steps of `synth` that matter here, with a fast ABC script.
    "generic": Target(
        "hierarchy -top {top}; proc -norom; opt -fast; wreduce; alumacc; techmap; opt -fast; "
        "abc -script +strash;&get,-n;&nf;&put; opt_clean",
        {"gates": r"\$_(?!S?DFF).*", "flip_flops": r"\$_S?DFF.*"},
        maps_memories=False,
    ),
    "ice40": Target(
        "synth_ice40 -dsp {flatten} -top {top}",
        {
            "luts": "SB_LUT4",
            "carries": "SB_CARRY",
            "flip_flops": "SB_DFF.*",
            "block_rams": "SB_RAM40_4K.*",
            "dsps": "SB_MAC16",
        },
        no_flatten_option="-noflatten",
        max_port_bits=100_000,
    ),
    "ecp5": Target(
        "synth_ecp5 {flatten} -top {top}",
        {
            "luts": "LUT4",
            "carries": "CCU2C",
            "wide_muxes": "PFUMX|L6MUX21",
            "flip_flops": "TRELLIS_FF",
            "lut_rams": "TRELLIS_DPR16X4",
            "block_rams": "P?DPW?16KD",
            "dsps": "MULT18X18D",
        },
        no_flatten_option="-noflatten",
        max_port_bits=100_000,
    ),
    "xilinx": Target(
        "synth_xilinx {flatten} -noiopad -noclkbuf -top {top}",
        {
            "luts": "LUT[1-6]|INV",
            "carries": "CARRY4",
            "wide_muxes": "MUXF[78]",
            "flip_flops": "FD[RSCP]E",
            "lut_rams": r"RAM\d+.*|SRLC?\d+E",
            "block_rams_18k": "RAMB18E1",
            "block_rams_36k": "RAMB36E1",
            "dsps": "DSP48E1",
        },
        flatten_option="-flatten",
    ),
}
