"""Writing GDS from a routed DEF and the library's cell layouts, with KLayout."""

import importlib.util
from pathlib import Path
from typing import TYPE_CHECKING

from ...sim.gatelevel.netlist import Netlist
from .platforms import Library

if TYPE_CHECKING:
    import klayout.db


def find_gds_blocker(library: Library, netlist: Netlist) -> str | None:
    """Return the reason why no GDS file can be written for `netlist`, or `None` if one can."""
    if library.macros:
        return f"{library.macros[0].name} has no layout"
    if not library.has_file(library.platform.gds):
        return f"the platform has no {library.platform.gds}"
    if importlib.util.find_spec("klayout") is None:
        return "it needs KLayout: install hdcgen with its gds extra"
    cell_layouts = _read_cell_layouts(library)
    used_cells = sorted({instance.cell.name for instance in netlist.instances})
    return next(
        (f"{name} has no layout" for name in used_cells if not cell_layouts.has_cell(name)), None
    )


def _read_cell_layouts(library: Library) -> "klayout.db.Layout":
    import klayout.db

    cell_layouts = klayout.db.Layout()
    cell_layouts.read(str(library.directory / library.platform.gds))
    return cell_layouts


def write_gds(library: Library, def_path: Path, gds_path: Path) -> None:
    """Convert the DEF at `def_path` to a GDS file that includes the shapes of every cell."""
    import klayout.db

    cell_layouts = _read_cell_layouts(library)
    load_options = klayout.db.LoadLayoutOptions()
    def_options = load_options.lefdef_config
    def_options.lef_files = [str(library.directory / name) for name in library.lefs]
    def_options.read_lef_with_def = False
    def_options.dbu = cell_layouts.dbu
    def_options.macro_layouts = [cell_layouts]
    def_options.macro_resolution_mode = 2  # a cell's shapes come from its layout, never from LEF
    layer_map = klayout.db.LayerMap()
    for layer_index, (name, (layer, data_type)) in enumerate(library.platform.gds_layers.items()):
        for purpose in ("", ".PIN", ".LABEL"):
            layer_map.map(f"'{name}{purpose}' : {layer}/{data_type}", layer_index)
    def_options.layer_map, def_options.create_other_layers = layer_map, False
    load_options.lefdef_config = def_options
    design = klayout.db.Layout()
    design.read(str(def_path), load_options)
    save_options = klayout.db.SaveLayoutOptions()
    save_options.format, save_options.gds2_write_timestamps = "GDS2", False
    design.write(str(gds_path), save_options)
