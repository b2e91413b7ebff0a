"""The ASIC flow's entry point, which runs the stages and collects their results."""

import dataclasses
import inspect
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.files import StrPath
from ...core.registry import load_engine_part
from ...golden.model import Model
from ...hdl import Design, build_design
from ...hdl.asic.technology import get_technology
from ...hdl.asic.variant import list_macros
from ...sim.gatelevel.cells import generate_cell_models
from ...sim.gatelevel.gates import GateModel
from ...tools.cache import write_files
from ...tools.openroad import OPENROAD_INSTALL_HINT, get_openroad_version
from ...tools.yosys import get_yosys_version
from .blocks import assign_blocks
from .energy import EnergyBreakdown, measure_energy
from .gds import find_gds_blocker, write_gds
from .layout import Layout, build_layout
from .mapping import MappedNetlist, map_design
from .platforms import EXTRACTION_RULES, Library, find_platform_directory, open_library
from .report import BlockFigures, Silicon
from .stages import read_table, run_stage

CLOCK_RANGE_MHZ = (1, 5000)

_log = logging.getLogger(__name__)


def _summarize_mapping(library: Library, mapped: MappedNetlist) -> Silicon:
    clock_gate = library.technology.clock_gate
    return Silicon(
        target=library.technology.name,
        corner=library.platform.corner,
        yosys=get_yosys_version(),
        openroad=get_openroad_version(),
        area_um2=mapped.area_um2,
        macro_area_um2=sum(
            mapped.cells[macro.name] * macro.width * macro.height for macro in library.macros
        ),
        cells=mapped.cells.total(),
        macros=sum(mapped.cells[macro.name] for macro in library.macros),
        clock_gates=mapped.cells[clock_gate.cell],
        files={"netlist.v": mapped.directory / "netlist.v"},
    )


def _summarize_blocks(
    gate_model: GateModel, blocks: list[str], breakdown: EnergyBreakdown | None
) -> dict[str, BlockFigures]:
    """Sum the area and energy of the instances by block, largest area first."""
    names, block_indices = np.unique(blocks, return_inverse=True)
    areas = np.bincount(
        block_indices, [instance.cell.area for instance in gate_model.netlist.instances]
    )
    columns: dict[str, np.ndarray] = {"area_um2": areas}
    if breakdown:
        output_counts = np.maximum(1, np.bincount(block_indices, breakdown.output_counts))
        columns["energy_pj_per_sample"] = np.bincount(block_indices, breakdown.energy_pj_per_sample)
        columns["leakage_pj_per_sample"] = np.bincount(
            block_indices, breakdown.leakage_pj_per_sample
        )
        columns["activity"] = (
            np.bincount(block_indices, breakdown.toggles_per_cycle) / output_counts
        )
    return {
        str(names[index]): BlockFigures(
            **{key: float(column[index]) for key, column in columns.items()}
        )
        for index in np.argsort(-areas)
    }


def _export_layout(
    library: Library, layout: Layout, gate_model: GateModel, blocks: list[str]
) -> list[Path]:
    """Write the layout image and, for a routed layout, the GDS if possible. Return the paths."""
    from . import picture  # Matplotlib is slow to load

    routed_def = layout.routing_directory and layout.routing_directory / "design.def"
    can_write_gds = routed_def is not None and find_gds_blocker(library, gate_model.netlist) is None

    def write_outputs(directory: Path) -> None:
        picture.draw_layout(gate_model.netlist, blocks, routed_def, directory / "layout.png")
        if routed_def and can_write_gds:
            write_gds(library, routed_def, directory / "design.gds")

    inputs = (blocks, can_write_gds, inspect.getsource(picture))
    previous_directory = layout.routing_directory or layout.directory
    directory = run_stage(
        "draw", "Drawing the layout", library, inputs, write_outputs, previous_directory
    )
    return [directory / "layout.png"] + [directory / "design.gds"] * can_write_gds


def _add_routing_results(
    result: Silicon, library: Library, routing_directory: Path, gate_model: GateModel
) -> Silicon:
    gds_blocker = find_gds_blocker(library, gate_model.netlist)
    output_paths = [routing_directory / "design.def", routing_directory / "design.spef"]
    missing = [f"there is no GDS, since {gds_blocker}"] if gds_blocker else []
    if not library.has_file(EXTRACTION_RULES):
        missing.append(
            f"with no {EXTRACTION_RULES}, wire loads are estimated from the global route"
        )
    return dataclasses.replace(
        result,
        drc_violations=(routing_directory / "violations.txt").read_text().count("violation type:"),
        antenna_violations=int(read_table(routing_directory / "antennas.tsv")[0][0]),
        files=result.files | {path.name: path for path in output_paths},
        missing=missing,
    )


def _add_layout_results(
    result: Silicon,
    model: Model,
    design: Design,
    library: Library,
    layout: Layout,
    samples: Sequence[Iterable[object]],
    draw: bool,
) -> Silicon:
    gate_model = GateModel(layout.netlist, design, library.technology)
    blocks = assign_blocks(design, gate_model)
    model_files = {"cells.v": generate_cell_models(gate_model.netlist, library.technology)}
    directory = run_stage(
        "models", None, library, model_files, lambda path: write_files(path, model_files)
    )
    energy = breakdown = None
    if samples:
        energy, breakdown = measure_energy(model, library, layout, gate_model, samples)
    result = dataclasses.replace(
        result,
        area_um2=sum(instance.cell.area for instance in gate_model.netlist.instances),
        cells=len(gate_model.netlist.instances),
        core_area_um2=float(layout.side_um**2),
        fmax_mhz=1000 / layout.min_period_ns,
        clock_mhz=1000 / layout.period_ns,
        setup_slack_ns=layout.setup_slack_ns,
        hold_slack_ns=layout.hold_slack_ns,
        max_capacitance_violations=layout.max_capacitance_violations,
        max_slew_violations=layout.max_slew_violations,
        energy=energy,
        blocks=_summarize_blocks(gate_model, blocks, breakdown),
        files={name: layout.directory / name for name in ("netlist.v", "design.sdc", "timing.txt")}
        | {"cells.v": directory / "cells.v"},
    )
    if energy and load_engine_part(model.config.engine, "driver").interface == "job":
        class_count = len(model.labels)
        result = dataclasses.replace(
            result,
            similarities_per_s=class_count * 1e9 / (energy.cycles_per_sample * layout.period_ns),
            energy_pj_per_similarity=energy.energy_pj_per_sample / class_count,
        )
    if layout.routing_directory:
        result = _add_routing_results(result, library, layout.routing_directory, gate_model)
    exported_paths = _export_layout(library, layout, gate_model, blocks) if draw else []
    return dataclasses.replace(
        result, files=result.files | {path.name: path for path in exported_paths}
    )


def implement(
    model: Model,
    target: str = "nangate45",
    *,
    pdk: StrPath | None = None,
    samples: Iterable[object] | int | None = None,
    clock_mhz: float | None = None,
    route: bool = False,
    draw: bool = False,
) -> Silicon:
    """Map, place and time a model's accelerator with Yosys and OpenROAD. Every stage is cached.

    Without OpenROAD only Yosys runs, and `missing` in the result says so.

    Args:
        model: The model whose accelerator is implemented.
        target: The platform: `nangate45` or `sky130hd`.
        pdk: The `flow/platforms` directory of OpenROAD-flow-scripts. The default is `HDCGEN_PDK`.
        samples: Samples, or a number of random samples. If given, they are simulated on the final
            netlist to check it against the golden model and to measure its energy.
        clock_mhz: The target clock frequency. The default depends on the platform and the engine.
        route: Whether to run detailed routing, which also writes the layout image.
        draw: Whether to write the layout image even without routing.

    Returns:
        The area, timing and energy figures, and the paths of the output files.

    Raises:
        InputError: An argument is invalid, or `pdk` lacks a library file.
        MissingToolError: Neither `pdk` nor `HDCGEN_PDK` is set.
        CheckError: A tool failed, hold timing is violated, or the netlist differs from the golden
            model.
    """
    default_mhz = get_technology(target).clock_mhz
    if clock_mhz is not None and not CLOCK_RANGE_MHZ[0] <= clock_mhz <= CLOCK_RANGE_MHZ[1]:
        min_mhz, max_mhz = CLOCK_RANGE_MHZ
        raise InputError(
            f"the clock must be between {min_mhz} and {max_mhz} MHz, got {clock_mhz:g}"
        )
    platform_directory = find_platform_directory(target, pdk)
    if isinstance(samples, int):
        prepared_samples = model.generate_random_samples(samples)
    else:
        prepared_samples = [
            model.prepare(sample) for sample in (() if samples is None else samples)
        ]
    if samples is not None and not prepared_samples:
        raise InputError("there are no samples to measure energy on; check the data")
    design = build_design(model)
    clock_mhz = clock_mhz or round(default_mhz * design.clock_multiplier)
    library = open_library(target, platform_directory, list_macros(design, get_technology(target)))
    mapped = map_design(design, library)
    result = _summarize_mapping(library, mapped)
    if result.openroad is None:
        message = (
            f"the area is Yosys's, and there is no layout, clock or energy: {OPENROAD_INSTALL_HINT}"
        )
        result = dataclasses.replace(result, missing=[message])
    else:
        layout = build_layout(design, library, mapped, clock_mhz, route=route)
        result = _add_layout_results(
            result, model, design, library, layout, prepared_samples, draw or route
        )
        if (result.clock_mhz or 0) < 0.999 * clock_mhz:
            _log.warning("Timing is met at %.0f MHz, not at %g", result.clock_mhz, clock_mhz)
    for message in result.missing:
        _log.warning("%s%s", message[0].upper(), message[1:])
    return result
