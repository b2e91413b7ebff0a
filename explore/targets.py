"""The cost of a design: in gate equivalents, on a cell library, or on a board."""

import abc
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from ..core.files import StrPath
from ..golden import InputError, Model
from ..hdl import build_design
from ..hdl.asic.technology import TECHNOLOGIES, get_technology
from ..hdl.board.top import build_board_design
from ..hdl.memory import Memory
from ..host.storage import count_external_bits
from ..synth import area
from ..synth.asic.platforms import EXTRACTION_RULES, PLATFORMS, Library, find_platform_directory
from ..synth.board.boards import find_board
from ..synth.board.fitting import apply_compact_settings, check_fit
from ..synth.board.flow import count_board_resources
from ..tools.cache import build_cached_entry, get_cache_root, write_files
from ..tools.nextpnr import get_nextpnr_version

_TABLE_WORD_BITS = 32
_LUT_BITS = 17  # what a LUT and its flip-flop can store
_BAUD_DIVISOR = 16  # arbitrary, because memory sizes do not depend on it


def _create_external_rams(model: Model) -> dict[str, Memory]:
    """Return a RAM for the tables in external memory, so that their area is counted too."""
    if not (bits := count_external_bits(model)):
        return {}
    ram: Any = Memory(role="table", width=_TABLE_WORD_BITS, depth=-(-bits // _TABLE_WORD_BITS))
    ram._MustUse__used = True  # only its area is estimated
    return {"external_tables": ram}


class Target(abc.ABC):
    """A way to measure area. It is self-contained, so that it can be sent to a cluster."""

    name: str
    unit: ClassVar[str]

    def apply_hardware(self, model: Model, hardware: Mapping[str, Any]) -> Model:
        """Return `model` with the `hardware` settings, as it is built for this target."""
        return model.with_hardware(**hardware)

    def get_versions(self) -> dict[str, str]:
        """Return the versions that the figures depend on, besides hdcgen and Yosys."""
        return {}

    @abc.abstractmethod
    def estimate_min_area(self, model: Model) -> float:
        """Return a lower bound on the area, without synthesis."""

    @abc.abstractmethod
    def measure_area_breakdown(self, model: Model) -> dict[str, float]:
        """Synthesise `model`, and return its area by block or by resource."""

    def compute_total_area(self, area_by_component: Mapping[str, float]) -> float:
        """Return the total area, or on a board the highest utilisation."""
        return sum(area_by_component.values())


class GenericTarget(Target):
    """Gate equivalents, which need only Yosys."""

    name, unit = "generic", "gate equivalents"

    def estimate_min_area(self, model: Model) -> float:
        on_chip = [memory for _, memory in build_design(model).memories]
        return sum(
            map(area.estimate_memory_gates, [*on_chip, *_create_external_rams(model).values()])
        )

    def measure_area_breakdown(self, model: Model) -> dict[str, float]:
        external = {
            name: area.estimate_memory_gates(ram)
            for name, ram in _create_external_rams(model).items()
        }
        return area.estimate_gates_by_block(build_design(model)) | external


@dataclass(frozen=True)
class CellLibraryTarget(Target):
    """A cell library, with the content of its `files`."""

    unit = "µm²"
    name: str  # pyright: ignore[reportIncompatibleVariableOverride]
    digest: str
    files: Mapping[str, bytes] = field(repr=False)

    @classmethod
    def read(cls, name: str, pdk: StrPath | None) -> "CellLibraryTarget":
        directory = find_platform_directory(name, pdk)
        library = Library(
            get_technology(name), PLATFORMS[name], directory, get_technology(name).macros
        )
        file_names = filter(
            library.has_file, (*library.liberty_files, *library.lefs, EXTRACTION_RULES)
        )
        files = {file_name: (directory / file_name).read_bytes() for file_name in file_names}
        digest = hashlib.sha256(repr(list(files)).encode() + library.digest.encode())
        return cls(name, digest.hexdigest()[:20], files)

    @property
    def directory(self) -> Path:
        """A copy of the library in this machine's cache."""
        entry = get_cache_root() / "platforms" / self.digest
        return build_cached_entry(entry, lambda directory: write_files(directory, self.files))

    def get_versions(self) -> dict[str, str]:
        return {self.name: f"{PLATFORMS[self.name].corner}; files {self.digest}"}

    def estimate_external_area(self, model: Model) -> dict[str, float]:
        """Return the area of the external tables, which are not in the netlist."""
        return {
            name: area.estimate_ram_um2(ram, get_technology(self.name))
            for name, ram in _create_external_rams(model).items()
        }

    def estimate_min_area(self, model: Model) -> float:
        on_chip = area.compute_min_area_um2(build_design(model), get_technology(self.name))
        return on_chip + sum(self.estimate_external_area(model).values())

    def measure_area_breakdown(self, model: Model) -> dict[str, float]:
        on_chip = area.measure_um2_by_block(
            build_design(model), get_technology(self.name), self.directory
        )
        return on_chip | self.estimate_external_area(model)


class BoardTarget(Target):
    """The core and its serial bridge, packed by nextpnr. `InputError` means it is too large."""

    unit = "% of the fullest resource"

    def __init__(self, board: str) -> None:
        self.name = find_board(board).name

    def apply_hardware(self, model: Model, hardware: Mapping[str, Any]) -> Model:
        return apply_compact_settings(model, **hardware)

    def get_versions(self) -> dict[str, str]:
        return {"nextpnr": get_nextpnr_version(find_board(self.name).family)}

    def estimate_min_area(self, model: Model) -> float:
        board, design = find_board(self.name), build_board_design(model, _BAUD_DIVISOR)
        check_fit(model, design, board)
        bits = sum(ram.width * ram.depth for _, ram in design.memories if ram.writable)
        return 100 * bits / (board.device.ram_bits + _LUT_BITS * board.device.luts)

    def measure_area_breakdown(self, model: Model) -> dict[str, float]:
        resources = count_board_resources(model, self.name).items()
        return {name: 100 * usage["used"] / usage["available"] for name, usage in resources}

    def compute_total_area(self, area_by_component: Mapping[str, float]) -> float:
        return max(area_by_component.values())


def choose_target(target: str | None, pdk: StrPath | None, board: str | None) -> Target:
    """Return the target that the options select.

    `pdk` alone selects nangate45. HDCGEN_PDK is ignored, so it cannot change the area unit.
    """
    if board is not None:
        if target or pdk:
            raise InputError("--board excludes --target and --pdk; give one or the other")
        return BoardTarget(board)
    name = (target or ("nangate45" if pdk else GenericTarget.name)).lower()
    if name in TECHNOLOGIES:
        return CellLibraryTarget.read(name, pdk)
    if name != GenericTarget.name:
        raise InputError(
            f"target must be generic, {' or '.join(TECHNOLOGIES)}, got {target!r}; "
            "for an FPGA give --board"
        )
    return GenericTarget()
