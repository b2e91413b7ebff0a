"""The results of the ASIC flow."""

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.files import StrPath
from ...hdl.emit.manifests import SYNTH_MANIFEST
from ...hdl.emit.output_directory import OutputFiles, write_output_directory
from .energy import Energy

_PLACED_FILES = ("netlist.v", "cells.v", "design.sdc", "timing.txt")
_ROUTED_FILES = ("design.def", "design.spef", "design.gds", "layout.png")


def describe_synth_output(*, route: bool) -> OutputFiles:
    """Return the files that `Silicon.save` may write."""
    return OutputFiles(SYNTH_MANIFEST, _PLACED_FILES + _ROUTED_FILES * route)


@dataclass(frozen=True, kw_only=True)
class BlockFigures:
    """The area, energy and switching activity of one block."""

    area_um2: float
    energy_pj_per_sample: float | None = None
    leakage_pj_per_sample: float | None = None
    """The part of `energy_pj_per_sample` that is leakage."""
    activity: float | None = None
    """The probability that a gate's output toggles in a cycle, excluding clock nets."""


@dataclass(frozen=True, kw_only=True)
class Silicon:
    """The results of one design on one platform. Those of a stage that did not run are `None`."""

    target: str
    corner: str
    yosys: str
    openroad: str | None
    area_um2: float
    """The area of cells and macros after clock tree synthesis, or without OpenROAD as mapped."""
    macro_area_um2: float
    cells: int
    macros: int
    clock_gates: int
    core_area_um2: float | None = None
    fmax_mhz: float | None = None
    clock_mhz: float | None = None
    """The requested clock frequency, or `fmax_mhz` if that is lower. Timing is met at it."""
    setup_slack_ns: float | None = None
    hold_slack_ns: float | None = None
    max_capacitance_violations: int | None = None
    """The number of drivers whose load exceeds the Liberty limit after repair."""
    max_slew_violations: int | None = None
    """The number of pins whose transition time exceeds the Liberty limit after repair."""
    drc_violations: int | None = None
    antenna_violations: int | None = None
    energy: Energy | None = None
    similarities_per_s: float | None = None
    energy_pj_per_similarity: float | None = None
    blocks: dict[str, BlockFigures] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    """The path in the cache of the netlist and of every other output, by file name."""
    missing: list[str] = field(default_factory=list)
    """A message for each result that could not be produced, with the reason."""

    def save(self, folder: StrPath, *, force: bool = False) -> None:
        """Copy `files` to a directory, and write the figures to `hdcgen-synth.json` in it.

        Args:
            folder: The output directory.
            force: Whether to overwrite files that were edited, or that hdcgen did not write.

        Raises:
            InputError: Such a file would be overwritten and `force` is not set.
        """
        files = {name: path.read_bytes() for name, path in self.files.items()}
        write_output_directory(folder, files, self.as_json(), force=force, manifest=SYNTH_MANIFEST)

    def as_json(self) -> dict[str, Any]:
        """Return the results as one JSON object, with `energy` inlined and no `None` values."""

        def omit_none(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
            return {key: value for key, value in pairs if value is not None}

        report: dict[str, Any] = {}
        for key, value in dataclasses.asdict(self, dict_factory=omit_none).items():
            report |= value if key == "energy" else {key: value}
        return report | {"files": {name: str(path) for name, path in self.files.items()}}
