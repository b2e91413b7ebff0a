"""Design directories for OpenROAD-flow-scripts (ORFS)."""

import logging

from ..emit.design import NOTICE, Design
from .constraints import format_sdc
from .technology import TECHNOLOGIES, Technology
from .tiling import choose_tiling
from .variant import MAX_ROM_BITS, count_rom_bits, generate_asic_modules, list_macros

# Estimates for a design of about 10,000 cells, with the default clock tree of the flow scripts.
_CLOCK_LATENCY_NS = {"nangate45": 0.29, "sky130hd": 1.1}

_log = logging.getLogger(__name__)


def _format_config(design: Design, technology: Technology, replaced_files: dict[str, str]) -> str:
    sources = [
        f"$(HERE)/{'' if name in replaced_files else '../../'}{name}" for name in design.sources
    ]
    register_rams = [
        memory
        for _, memory in design.memories
        if memory.writable and not choose_tiling(memory, technology)
    ]
    sizes = [memory.width * memory.depth for memory in register_rams] + [
        memory.depth for _, memory in design.memories
    ]
    variables: dict[str, object] = {
        "PLATFORM": technology.name,
        "DESIGN_NAME": design.top,
        "VERILOG_FILES": " \\\n  ".join(sources),
        "SDC_FILE": "$(HERE)/constraint.sdc",
        "INFER_CLKGATES": 1,
        "SYNTH_MEMORY_MAX_BITS": max([4096, *sizes]),
        "CORE_UTILIZATION": 35,
        "PLACE_DENSITY_LB_ADDON": 0.2,
    }
    if macros := list_macros(design, technology):
        for key, kind in (("ADDITIONAL_LEFS", "lef"), ("ADDITIONAL_LIBS", "lib")):
            paths = [f"$(PLATFORM_DIR)/{kind}/{macro.name}.{kind}" for macro in macros]
            variables[key] = " \\\n  ".join(paths)
    return (
        f"# {NOTICE}\n"
        "# In the flow directory of OpenROAD-flow-scripts: make DESIGN_CONFIG=<this file>\n"
        "# INFER_CLKGATES needs OpenROAD-flow-scripts of 13 August 2026 or later. Earlier\n"
        "# versions ignore it, and build a design without clock gates that takes more energy.\n"
        "HERE := $(abspath $(dir $(DESIGN_CONFIG)))\n\n"
    ) + "".join(f"export {key} = {value}\n" for key, value in variables.items())


def _format_constraints(design: Design, technology: Technology) -> str:
    clock_mhz = technology.clock_mhz * design.clock_multiplier
    return format_sdc(design.input_patterns, clock_mhz, _CLOCK_LATENCY_NS[technology.name])


def generate_asic_files(design: Design) -> dict[str, str]:
    """Return the SDC file and an ORFS design directory for each technology, by relative path."""
    files = {f"{design.top}.sdc": _format_constraints(design, TECHNOLOGIES["nangate45"])}
    if count_rom_bits(design) > MAX_ROM_BITS:
        _log.warning("ROMs of over %d bits cannot become logic, so there is no orfs/", MAX_ROM_BITS)
        return files
    for name, technology in TECHNOLOGIES.items():
        design_files = generate_asic_modules(design, technology)
        design_files["config.mk"] = _format_config(design, technology, design_files)
        design_files["constraint.sdc"] = _format_constraints(design, technology)
        files |= {f"orfs/{name}/{file}": text for file, text in design_files.items()}
    return files
