"""From a mapped netlist to a placed or routed one, with OpenROAD."""

import logging
import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...core.errors import CheckError
from ...hdl import Design
from ...hdl.asic.constraints import format_sdc
from ...hdl.asic.tiling import MACRO_MARGIN_UM
from ...sim.gatelevel.netlist import Cell, Instance, Netlist
from .mapping import MappedNetlist
from .packing import pack_boxes
from .platforms import EXTRACTION_RULES, Library
from .stages import read_table, run_openroad_stage

_MACRO_PACKING_DENSITY = 0.88  # the fraction of their region that packed macros can fill
_MIN_CORE_SIDE_UM = 80  # leaves space for the power straps and the ports
# Power straps end short of a macro, so a rail within this distance of one would be unconnected.
_ROW_HALO_UM = (3.0, 3.0)

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Layout:
    """A placed or routed design that meets timing at `period_ns`."""

    directory: Path
    """The output of the sign-off stage: the database, the reports and the netlist tables."""
    routing_directory: Path | None
    """The output of the routing stage, or `None` if the design is not routed."""
    side_um: int
    """The side length of the square core."""
    period_ns: float
    min_period_ns: float
    """The shortest clock period that meets setup timing."""
    setup_slack_ns: float
    hold_slack_ns: float
    max_capacitance_violations: int
    max_slew_violations: int

    @property
    def netlist(self) -> Netlist:
        """The netlist with cell positions, excluding filler cells."""

        def parse_pairs(fields: list[str]) -> dict[str, str]:
            return dict(zip(fields[::2], fields[1::2], strict=True))

        cells = {
            name: Cell(name, float(width), float(height), parse_pairs(outputs))
            for name, width, height, *outputs in read_table(self.directory / "cells.tsv")
        }
        instances = [
            Instance(name, cells[cell], float(x), float(y), parse_pairs(nets))
            for name, cell, x, y, *nets in read_table(self.directory / "instances.tsv")
        ]
        return Netlist(
            instances, {row[0]: row[1] for row in read_table(self.directory / "ports.tsv")}
        )


def _get_padded_macro_sizes(library: Library) -> dict[str, np.ndarray]:
    """Return the width and height in µm of each macro type, including its margins."""
    return {
        macro.name: np.add((macro.width, macro.height), 2 * np.array(MACRO_MARGIN_UM))
        for macro in library.macros
    }


def _estimate_core_side(library: Library, mapped: MappedNetlist) -> int:
    macro_area = sum(
        mapped.cells[macro.name] * macro.width * macro.height for macro in library.macros
    )
    padded_macro_area = sum(
        mapped.cells[name] * size.prod() for name, size in _get_padded_macro_sizes(library).items()
    )
    area = (
        mapped.area_um2 - macro_area
    ) / library.platform.utilisation + padded_macro_area / _MACRO_PACKING_DENSITY
    return max(_MIN_CORE_SIDE_UM, math.ceil(math.sqrt(area)))


def _place_macros(
    library: Library, floorplan_directory: Path, side_um: int
) -> list[tuple[float, float, str]] | None:
    """Return each macro's x, y and orientation, or `None` if the macros do not fit the core.

    A macro's pins are on its left edge, so it is mirrored if that makes them face the centre.
    """
    rows = read_table(floorplan_directory / "macros.tsv")
    if not rows:
        return []
    sizes = np.array([_get_padded_macro_sizes(library)[cell] for cell, *_ in rows])
    target_centres = np.array([corner for _, *corner in rows], float) + sizes / 2
    corners = pack_boxes(target_centres, sizes, side_um - 2)  # the core is truncated to whole rows
    if corners is None:
        return None
    corners += np.add(MACRO_MARGIN_UM, library.platform.core_margin_um + 1)
    centre_xs = corners[:, 0] + sizes[:, 0] / 2
    return [
        (x, y, "MY" if centre_x < side_um / 2 else "R0")
        for (x, y), centre_x in zip(corners.round(2).tolist(), centre_xs, strict=True)
    ]


def _run_placement(
    design: Design, library: Library, mapped: MappedNetlist, sdc_files: dict[str, str]
) -> tuple[Path, int]:
    """Floorplan and place the design. Return the stage's directory and the core's side in µm."""
    side_um = _estimate_core_side(library, mapped)
    while True:
        settings = {"top": design.top, "core_side": side_um}
        description = f"Floorplanning a core of {side_um} by {side_um} µm"
        floorplan_directory = run_openroad_stage(
            "floorplan", description, library, mapped.directory, settings, sdc_files
        )
        if (corners := _place_macros(library, floorplan_directory, side_um)) is not None:
            break
        side_um = math.ceil(1.08 * side_um)
    settings = {"macro_positions": corners, "halo": _ROW_HALO_UM}
    description = f"Placing {mapped.cells.total():,} cells"
    return run_openroad_stage("place", description, library, floorplan_directory, settings), side_um


def _read_limit_violations(stage_directory: Path) -> list[int]:
    """Return the numbers of maximum capacitance and of maximum slew violations."""
    return [int(count) for count in read_table(stage_directory / "limit_violations.tsv")[0]]


def build_layout(
    design: Design, library: Library, mapped: MappedNetlist, clock_mhz: float, *, route: bool
) -> Layout:
    """Place `mapped` for `clock_mhz`, build its clock tree, and route it if `route` is set.

    Raises:
        CheckError: OpenROAD failed, or hold timing is violated.
    """
    sdc_files = {"constraints.sdc": format_sdc(design.input_patterns, clock_mhz)}
    placement_directory, side_um = _run_placement(design, library, mapped, sdc_files)
    clock_directory = run_openroad_stage(
        "clock", "Building the clock tree, repairing timing", library, placement_directory, {}
    )
    latency = {"latency": read_table(clock_directory / "latency.tsv")[0][0]}
    if any(_read_limit_violations(clock_directory)):
        clock_directory = run_openroad_stage(
            "limits", "Repairing capacitance and slew", library, clock_directory, {}
        )
    routing_directory = None
    if route:
        route_settings = {"extraction_rules": EXTRACTION_RULES * library.has_file(EXTRACTION_RULES)}
        routing_directory = run_openroad_stage(
            "route", "Routing", library, clock_directory, route_settings
        )
    directory = run_openroad_stage(
        "signoff",
        "Checking timing",
        library,
        routing_directory or clock_directory,
        latency,
        sdc_files,
    )
    timing_summary = {name: float(value) for name, value in read_table(directory / "summary.tsv")}
    capacitance_count, slew_count = _read_limit_violations(directory)
    layout = Layout(
        directory,
        routing_directory,
        side_um,
        **timing_summary,
        max_capacitance_violations=capacitance_count,
        max_slew_violations=slew_count,
    )
    if capacitance_count or slew_count:
        _log.warning(
            "After repair, %d pins exceed their maximum capacitance and %d their maximum slew, so "
            "their delays are extrapolated (report: %s)",
            capacitance_count,
            slew_count,
            directory / "timing.txt",
        )
    if layout.hold_slack_ns < 0:
        raise CheckError(
            f"hold timing is violated by {-layout.hold_slack_ns:.3f} ns, at any clock period; "
            f"try another --clock or width (report: {directory / 'timing.txt'})"
        )
    return layout
