"""Area per block before placement, and the area estimates that need no synthesis."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from ..hdl import Design
from ..hdl.asic.roms import estimate_rom_gate_inputs
from ..hdl.asic.technology import TECHNOLOGIES, Technology
from ..hdl.asic.tiling import choose_tiling
from ..hdl.asic.variant import list_macros
from ..hdl.memory import Memory
from .asic.blocks import TOP_BLOCK, find_block
from .asic.mapping import HIERARCHY_SEPARATOR, map_design
from .asic.platforms import open_library
from .yosys_flow import compute_statistics

REFERENCE_TECHNOLOGY = TECHNOLOGIES["nangate45"]
NAND_UM2 = 0.798
"""The area of one gate equivalent: the two-input NAND of the reference technology."""

# The area of each Yosys cell type in the reference technology. A flip-flop's enable is not counted,
# because one clock gate replaces many enables.
_GATE_EQUIVALENTS = {
    r"\$_NOT_": 2 / 3,
    r"\$_(NAND|NOR)_": 1,
    r"\$_(AND|OR)(NOT)?_": 4 / 3,
    r"\$_XN?OR_": 2,
    r"\$_N?MUX_": 7 / 3,
    r"\$_DFF.*": 17 / 3,
    r"\$_SDFF.*": 20 / 3,
}
_GATE_EQUIVALENTS_PER_ROM_INPUT = 0.6  # for each input pin of a ROM's gates
# A lower bound on the fraction of `stored_bit_um2` that the flip-flop itself occupies.
_FLIP_FLOP_AREA_FRACTION = 0.4
_INSTANCE = re.compile(r"^  (\w+) (\w+) +\($", re.MULTILINE)
_CELL_AREA = re.compile(r'\bcell *\("?(\w+)"?\).*?\barea\s*:\s*([\d.]+)', re.DOTALL)


def estimate_ram_um2(memory: Memory, technology: Technology, *, lower_bound: bool = False) -> float:
    """Return the area of a RAM in µm²: that of its macros, or else an estimate for flip-flops.

    With `lower_bound`, the estimate excludes the logic around the flip-flops.
    """
    if tiling := choose_tiling(memory, technology):
        bank_area = sum(macro.width * macro.height for macro in tiling.columns)
        return (1 + memory.two_port) * tiling.banks * bank_area
    area_fraction = _FLIP_FLOP_AREA_FRACTION if lower_bound else 1
    return memory.width * memory.depth * technology.stored_bit_um2 * area_fraction


def compute_min_area_um2(design: Design, technology: Technology) -> float:
    """Return a lower bound in µm² on the mapped area of `design`: the area of its RAMs."""
    rams = (memory for _, memory in design.memories if memory.writable)
    return sum(estimate_ram_um2(memory, technology, lower_bound=True) for memory in rams)


def estimate_memory_gates(memory: Memory) -> float:
    """Estimate the gate equivalents of `memory`, as the ASIC flow would implement it."""
    if memory.writable:
        return estimate_ram_um2(memory, REFERENCE_TECHNOLOGY) / NAND_UM2
    return (
        _GATE_EQUIVALENTS_PER_ROM_INPUT * (estimate_rom_gate_inputs(memory) + 2 * memory.depth)
        if memory.depth > 1
        else 0
    )


def _get_gate_equivalents(cell: str) -> float:
    return next(
        gates for pattern, gates in _GATE_EQUIVALENTS.items() if re.fullmatch(pattern, cell)
    )


def _sum_by_block(
    design: Design, areas_by_path: Iterable[tuple[list[str], float]]
) -> dict[str, float]:
    """Sum the areas of instance paths by the block that contains them, largest block first."""
    blocks: dict[str, float] = defaultdict(float)
    for path, area in areas_by_path:
        blocks[find_block(design, path) or TOP_BLOCK] += area
    return dict(sorted(blocks.items(), key=lambda pair: -pair[1]))


def estimate_gates_by_block(design: Design) -> dict[str, float]:
    """Estimate each block's gate equivalents from Yosys's generic cells, with no cell library."""
    # Yosys names a module with parameters `$paramod...\name...`, and any other `\name`.
    statistics = compute_statistics(design, "generic")[0]["modules"]
    modules = {name.split("\\")[1]: module for name, module in statistics.items()}

    def count_logic_gates(module: str) -> float:
        cells = modules[module]["num_cells_by_type"].items()
        return sum(
            _get_gate_equivalents(cell) * count for cell, count in cells if cell.startswith("$_")
        )

    areas_by_path = [([], count_logic_gates(design.top))]
    for path, (module, block) in design.instances.items():
        gate_count = (
            estimate_memory_gates(block) if isinstance(block, Memory) else count_logic_gates(module)
        )
        areas_by_path.append((path.split("."), gate_count))
    return _sum_by_block(design, areas_by_path)


def measure_um2_by_block(
    design: Design, technology: Technology, platform_directory: Path
) -> dict[str, float]:
    """Return each block's area of cells and macros in µm², after technology mapping by Yosys."""
    library = open_library(technology.name, platform_directory, list_macros(design, technology))
    liberty_texts = (
        (platform_directory / name).read_text("latin-1") for name in library.liberty_files
    )
    cell_areas = {
        cell: float(area) for text in liberty_texts for cell, area in _CELL_AREA.findall(text)
    }
    netlist = (map_design(design, library).directory / "netlist.v").read_text()
    cells = _INSTANCE.findall(netlist)
    return _sum_by_block(
        design, ((name.split(HIERARCHY_SEPARATOR)[:-1], cell_areas[cell]) for cell, name in cells)
    )
