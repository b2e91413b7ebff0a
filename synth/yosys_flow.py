"""Resource counts from Yosys."""

import json
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..core.errors import InputError
from ..core.progress import report_progress
from ..golden.model import Model
from ..hdl import Design, build_design
from ..hdl.asic.technology import TECHNOLOGIES
from ..tools.cache import (
    build_cached_entry,
    compute_content_key,
    create_workspace,
    get_cache_root,
    write_files,
)
from ..tools.yosys import get_yosys_version, run_yosys
from .targets import TARGETS

# Above this total memory port width, the hierarchy is kept: mapping each module once for all its
# instances is many times faster.
_MAX_FLAT_PORT_BITS = 20_000
_STATISTICS_FILE = "stat.json"

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Synthesis:
    """The resource usage of the top-level module on a target, before placement."""

    target: str
    yosys: str
    """The version of Yosys."""
    flattened: bool
    """Whether the hierarchy was flattened, so that Yosys optimised across modules."""
    resources: dict[str, int]
    """The cell count of each resource category, such as `luts`."""
    cells: dict[str, int]
    """The count of each cell type, from which `resources` is summed."""


def compute_statistics(design: Design, target: str) -> tuple[dict[str, Any], bool]:
    """Synthesise `design` for `target`, with caching.

    Returns:
        The JSON output of Yosys's `stat` command, and whether the design was flattened.
    """
    version, target_flow = get_yosys_version(), TARGETS[target]
    port_bits = sum(memory.width for _, memory in design.memories)
    if target_flow.max_port_bits and port_bits > target_flow.max_port_bits:
        raise InputError(
            f"this design's memory ports total {port_bits} bits, more than any {target} device "
            "can hold; fold it, as with --set width=256, or use fewer lanes"
        )
    flattened = target_flow.maps_memories and port_bits <= _MAX_FLAT_PORT_BITS
    black_boxes = (
        []
        if target_flow.maps_memories
        else sorted({f"{module}.v" for module, _ in design.memories})
    )
    files = design.select_files(".v", ".hex")
    sources = [name for name in design.sources if name not in black_boxes]
    script = [
        f"read_verilog -defer {' '.join(sources)}",
        *(f"read_verilog -lib {name}" for name in black_boxes),
        target_flow.script.format(
            top=design.top,
            flatten=target_flow.flatten_option if flattened else target_flow.no_flatten_option,
        ),
        "check -assert",
        f"tee -q -o {_STATISTICS_FILE} stat -json -top {design.top}",
    ]

    def run_synthesis(entry: Path) -> None:
        _log.info("Synthesising %s for %s with Yosys %s", design.top, target, version)
        if port_bits > _MAX_FLAT_PORT_BITS:
            _log.info("A design this wide takes many minutes; a smaller width or lanes is faster")
        with report_progress(f"Synthesising for {target}"), create_workspace("synth") as directory:
            write_files(directory, files)
            run_yosys(script, cwd=directory)
            (entry / _STATISTICS_FILE).write_bytes((directory / _STATISTICS_FILE).read_bytes())

    entry = build_cached_entry(
        get_cache_root() / "synthesis" / compute_content_key(files, script, version), run_synthesis
    )
    return json.loads((entry / _STATISTICS_FILE).read_text()), flattened


def synthesize(model: Model, target: str = "generic") -> Synthesis:
    """Synthesise a model's accelerator with Yosys, and count its resources. Results are cached.

    Args:
        model: The model whose accelerator is synthesised.
        target: `generic`, `ice40`, `ecp5` or `xilinx`.

    Returns:
        The resource and cell counts.

    Raises:
        InputError: `target` is unknown, or the memory ports are too wide for any such device.
        CheckError: Yosys failed or timed out.
    """
    if target not in TARGETS:
        raise InputError(
            f"target must be one of {', '.join(TARGETS)}, got {target!r}; "
            f"the ASIC flow takes {' and '.join(TECHNOLOGIES)}"
        )
    design, target_flow = build_design(model), TARGETS[target]
    statistics, flattened = compute_statistics(design, target)
    design_statistics = statistics["design"]
    cells = {
        cell_type: count
        for cell_type, count in sorted(design_statistics["num_cells_by_type"].items())
        if not cell_type.startswith(("$scopeinfo", "$paramod", design.top))
    }
    resources = target_flow.count_resources(cells)
    if not target_flow.maps_memories:
        resources["memory_bits"] = sum(memory.width * memory.depth for _, memory in design.memories)
    return Synthesis(target, get_yosys_version(), flattened, resources, cells)
