"""The files and physical design rules of each platform, as in OpenROAD-flow-scripts."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from ...core.errors import InputError, MissingToolError
from ...core.files import StrPath
from ...hdl.asic.technology import Macro, Technology, get_technology

_PDK_HINT = "the flow/platforms directory of OpenROAD-flow-scripts (see docs/asic.md)"


@dataclass(frozen=True, kw_only=True)
class Platform:
    """The files, special cells and design rules of one cell library.

    Paths are relative to the platform's directory. Lengths are in µm.
    """

    corner: str
    liberty: str
    lefs: tuple[str, ...]
    gds: str
    gds_layers: Mapping[str, tuple[int, int]]
    """The GDS layer and data type of each routing layer."""
    dont_use: tuple[str, ...]
    tie_high: tuple[str, str]
    """The cell that drives a constant 1, and its output pin. `tie_low` is the same for 0."""
    tie_low: tuple[str, str]
    buffer: tuple[str, str, str]
    """The smallest buffer cell, its input pin and its output pin."""
    utilisation: float
    """The fraction of the standard-cell region that the mapped cells occupy."""
    core_margin_um: float
    """The distance between the core and the edge of the die."""
    tcl_variables: Mapping[str, object]
    """Variables for the scripts in `tcl/`, whose comments define them."""


_SKY130_PREFIX = "sky130_fd_sc_hd__"

PLATFORMS = {
    "nangate45": Platform(
        corner="typical, 1.1 V, 25 °C",
        liberty="lib/NangateOpenCellLibrary_typical.lib",
        lefs=("lef/NangateOpenCellLibrary.tech.lef", "lef/NangateOpenCellLibrary.macro.mod.lef"),
        gds="gds/NangateOpenCellLibrary.gds",
        gds_layers={f"metal{k}": (9 + 2 * k, 0) for k in range(1, 11)}
        | {f"via{k}": (10 + 2 * k, 0) for k in range(1, 10)},
        # The first two have pins that are hard to route to. The others are three-state cells.
        dont_use=("AOI211_X1", "OAI211_X1", "TBUF_*", "TINV_*"),
        tie_high=("LOGIC1_X1", "Z"),
        tie_low=("LOGIC0_X1", "Z"),
        buffer=("BUF_X1", "A", "Z"),
        utilisation=0.55,
        core_margin_um=2.0,
        tcl_variables={
            "site": "FreePDK45_38x28_10R_NP_162NW_34O",
            "density": 0.68,
            "tap_cell": "TAPCELL_X1",
            "tap_distance": 120,
            "fill_cells": [f"FILLCELL_X{size}" for size in (1, 2, 4, 8, 16, 32)],
            "diode": "",
            "clock_buffers": ["CLKBUF_X3", "BUF_X4"],
            "clock_gates": [(f"CLKGATE_X{size}", 15 * size) for size in (1, 2, 4, 8)],
            "flip_flop": ("DFF_X1", "CK"),
            "hold_margin": 0.02,
            "pin_layers": ["metal5", "metal6"],
            "signal_layers": "metal2-metal10",
            "clock_layers": "metal4-metal10",
            "routing_adjustments": [("metal2", 0.7), ("metal3", 0.6), ("metal4-metal10", 0.25)],
            "wire_layers": ["metal3", "metal5"],
            "layer_rc": [
                ("metal1", 5.429e-3, 0.0742),
                ("metal2", 3.572e-3, 0.0834),
                ("metal3", 3.571e-3, 0.1040),
                ("metal4", 1.5e-3, 0.1192),
                ("metal5", 1.5e-3, 0.1093),
                ("metal6", 1.5e-3, 0.1142),
                ("metal7", 1.875e-4, 0.1175),
                ("metal8", 1.875e-4, 0.0945),
                ("metal9", 3.75e-5, 0.0906),
                ("metal10", 3.75e-5, 0.0664),
            ],
            "power_pins": ["VDD", "VSS"],
            "rail": ("metal1", 0.17),
            "straps": [("metal4", 0.48, 28), ("metal7", 1.4, 30)],
            "macro_straps": [("metal5", 0.93, 10), ("metal6", 0.93, 10)],
            "bridge_straps": [("metal8", 1.4, 60)],
        },
    ),
    "sky130hd": Platform(
        corner="typical, 1.8 V, 25 °C",
        liberty=f"lib/{_SKY130_PREFIX}tt_025C_1v80.lib",
        lefs=("lef/sky130_fd_sc_hd.tlef", "lef/sky130_fd_sc_hd_merged.lef"),
        gds="gds/sky130_fd_sc_hd.gds",
        gds_layers={
            name: (67 + k // 2, 44 if k % 2 else 20)
            for k, name in enumerate(
                [
                    "li1",
                    "mcon",
                    "met1",
                    "via",
                    "met2",
                    "via2",
                    "met3",
                    "via3",
                    "met4",
                    "via4",
                    "met5",
                ]
            )
        },
        dont_use=(
            f"{_SKY130_PREFIX}lpflow_*",
            f"{_SKY130_PREFIX}probe*",
            f"{_SKY130_PREFIX}macro_sparecell",
            f"{_SKY130_PREFIX}ebuf*",
        ),
        tie_high=(f"{_SKY130_PREFIX}conb_1", "HI"),
        tie_low=(f"{_SKY130_PREFIX}conb_1", "LO"),
        buffer=(f"{_SKY130_PREFIX}buf_1", "A", "X"),
        utilisation=0.4,
        core_margin_um=6.0,
        tcl_variables={
            "site": "unithd",
            "density": 0.5,
            "tap_cell": f"{_SKY130_PREFIX}tapvpwrvgnd_1",
            "tap_distance": 14,
            "fill_cells": [f"{_SKY130_PREFIX}fill_{size}" for size in (1, 2, 4, 8)],
            "diode": f"{_SKY130_PREFIX}diode_2",
            "clock_buffers": [f"{_SKY130_PREFIX}clkbuf_{size}" for size in (4, 8, 16)],
            "clock_gates": [(f"{_SKY130_PREFIX}dlclkp_{size}", 0.025 * size) for size in (1, 2, 4)],
            "flip_flop": (f"{_SKY130_PREFIX}dfxtp_1", "CLK"),
            "hold_margin": 0.08,
            "pin_layers": ["met3", "met2"],
            "signal_layers": "met1-met5",
            "clock_layers": "met3-met5",
            "routing_adjustments": [("met1", 0.6), ("met2", 0.45), ("met3-met5", 0.3)],
            "wire_layers": ["met1", "met3"],
            "layer_rc": [
                ("li1", 7.176e-2, 1.499e-4),
                ("met1", 1.206e-3, 1.724e-4),
                ("met2", 1.221e-3, 1.362e-4),
                ("met3", 1.663e-4, 2.150e-4),
                ("met4", 1.681e-4, 1.481e-4),
                ("met5", 1.836e-5, 1.541e-4),
            ],
            "power_pins": ["VPWR|VPB", "VGND|VNB"],
            "rail": ("met1", 0.48),
            "straps": [("met4", 1.6, 27.14), ("met5", 1.6, 27.2)],
            "macro_straps": [],
        },
    ),
}
EXTRACTION_RULES = "rcx_patterns.rules"


@dataclass(frozen=True)
class Library:
    """An installed platform, with the macros that one design uses."""

    technology: Technology
    platform: Platform
    directory: Path
    macros: Sequence[Macro]

    @property
    def liberty_files(self) -> list[str]:
        return [self.platform.liberty, *(f"lib/{macro.name}.lib" for macro in self.macros)]

    @property
    def lefs(self) -> list[str]:
        return [*self.platform.lefs, *(f"lef/{macro.name}.lef" for macro in self.macros)]

    def has_file(self, name: str) -> bool:
        """Return whether the platform's directory contains the file `name`."""
        return (self.directory / name).is_file()

    @cached_property
    def digest(self) -> str:
        """A hash of the Liberty, LEF and extraction rule files, for cache keys."""
        hasher = hashlib.sha256()
        for name in filter(self.has_file, (*self.liberty_files, *self.lefs, EXTRACTION_RULES)):
            hasher.update((self.directory / name).read_bytes())
        return hasher.hexdigest()


def find_platform_directory(target: str, pdk: StrPath | None) -> Path:
    """Return the directory of the platform `target`.

    Args:
        target: The platform's name.
        pdk: That directory or its parent. The default is `HDCGEN_PDK`.

    Raises:
        MissingToolError: Neither `pdk` nor `HDCGEN_PDK` is set.
        InputError: The directory lacks the platform's Liberty file.
    """
    liberty = PLATFORMS[get_technology(target).name].liberty
    root = pdk or os.environ.get("HDCGEN_PDK")
    if not root:
        raise MissingToolError(
            f"{target} needs its libraries; set --pdk or HDCGEN_PDK to {_PDK_HINT}"
        )
    for directory in (Path(root, target), Path(root)):
        if (directory / liberty).is_file():
            return directory.resolve()
    raise InputError(f"{root} has no {target}/{liberty}; give {_PDK_HINT}")


def open_library(target: str, directory: Path, macros: Sequence[Macro]) -> Library:
    """Return the platform `target` in `directory`, checking that its and `macros`' files exist."""
    library = Library(get_technology(target), PLATFORMS[target], directory, macros)
    for name in (*library.liberty_files, *library.lefs):
        if not library.has_file(name):
            raise InputError(f"{directory / name} is missing; give {_PDK_HINT}")
    return library
