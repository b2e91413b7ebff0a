"""Drawing a layout as a PNG image."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from ...sim.gatelevel.netlist import Netlist

_DEF_ROUTE = re.compile(r"(?:ROUTED|NEW) (\w+) (.*?)(?=NEW |;)", re.DOTALL)
_DEF_ROUTE_STEP = re.compile(r"RECT \([^)]*\)|(VIRTUAL )?\( (\S+) (\S+)[^)]*\)|(\w*\d\w*)")


def _parse_metal_level(name: str) -> int:
    """Return the level of a layer such as `met2`, or the lower level of a via like `M2M3_PR`."""
    return 0 if name.startswith(("li", "L1")) else int(re.findall(r"\d+", name)[0])


def _parse_wire_segments(def_text: str) -> Iterator[tuple[str, np.ndarray]]:
    """Yield each layer's name and signal wires, as pairs of end points in µm.

    A route continues on the adjacent layer after each via.
    """
    units = re.search(r"UNITS DISTANCE MICRONS (\d+)", def_text)
    segments_by_level = defaultdict(list)
    for layer, steps in _DEF_ROUTE.findall(def_text, def_text.find("\nNETS")):
        level, current_point = _parse_metal_level(layer), None
        for is_virtual, x, y, via in _DEF_ROUTE_STEP.findall(steps):
            if via:
                level += 1 if _parse_metal_level(via) == level else -1
            elif x:
                next_point = (
                    current_point[0] if current_point and x == "*" else x,
                    current_point[1] if current_point and y == "*" else y,
                )
                if current_point and not is_virtual:
                    segments_by_level[level].append([current_point, next_point])
                current_point = next_point
    for level in sorted(segments_by_level):
        yield (
            f"metal {level}",
            np.array(segments_by_level[level], float) / int(units[1] if units else 1000),
        )


def draw_layout(
    netlist: Netlist, blocks: Sequence[str], routed_def: Path | None, image_path: Path
) -> None:
    """Draw the cells coloured by block and, given `routed_def`, the wires coloured by layer."""
    panel_count = 2 if routed_def else 1
    figure = Figure(figsize=(8 * panel_count, 9), layout="compressed")
    (panels,) = figure.subplots(1, panel_count, sharex=True, sharey=True, squeeze=False)
    cell_axes, wire_axes = panels[0], panels[-1]
    outlines = defaultdict(list)
    for instance, block in zip(netlist.instances, blocks, strict=True):
        right, top = instance.x + instance.cell.width, instance.y + instance.cell.height
        outlines[block].append(
            [(instance.x, instance.y), (right, instance.y), (right, top), (instance.x, top)]
        )
    colours = [*colormaps["tab20"](range(20)), *colormaps["tab20b"](range(0, 20, 2))]
    for index, block in enumerate(sorted(outlines)):
        colour = colours[index % len(colours)]
        cell_axes.add_collection(PolyCollection(outlines[block], color=colour, lw=0, label=block))
    for index, (layer, lines) in enumerate(
        _parse_wire_segments(routed_def.read_text()) if routed_def else ()
    ):
        colour = colormaps["tab10"](index % 10)
        wire_axes.add_collection(LineCollection(list(lines), color=colour, lw=0.25, label=layer))
    for axes, title in zip(panels, ("Cells", "Signal wires"), strict=False):
        axes.autoscale()
        axes.set(title=title, aspect="equal", xlabel="µm")
        legend = axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.07), ncols=6, fontsize=8)
        for line in legend.get_lines():
            line.set_linewidth(3)
    figure.savefig(image_path, dpi=120, metadata={"Software": None})
