"""The boards of amaranth-boards that Yosys and nextpnr support."""

import difflib
import functools
import importlib
import pkgutil
import re
from dataclasses import dataclass
from typing import Any

import amaranth_boards
from amaranth.build.run import BuildPlan
from amaranth.hdl import Fragment
from amaranth.vendor import LatticeECP5Platform, LatticeICE40Platform

from ...core.errors import InputError


@dataclass(frozen=True)
class Device:
    """The resources of an FPGA that nextpnr can use. `ram_bits` counts only block RAM."""

    luts: int
    ram_bits: int
    multipliers: int


_FAMILIES: dict[str, Any] = {"ice40": LatticeICE40Platform, "ecp5": LatticeECP5Platform}
_DEVICES = {
    r"iCE40(HX|LP)1K": Device(1280, 16 * 4096, 0),
    r"iCE40(HX|LP)[48]K": Device(7680, 32 * 4096, 0),
    r"iCE40UP[35]K": Device(5280, 30 * 4096, 8),
    r"iCE5LP.*": Device(3520, 20 * 4096, 4),
    r"LFE5.*-(12|25)F": Device(24_288, 56 * 18_432, 28),
    r"LFE5.*-45F": Device(43_848, 108 * 18_432, 72),
    r"LFE5.*-85F": Device(83_640, 208 * 18_432, 156),
}


@dataclass(frozen=True)
class Board:
    """A supported board. Each build needs a new instance of its Amaranth `platform_class`."""

    name: str
    platform_class: Any
    family: str
    device: Device

    def create_platform(self, **toolchain_options: object) -> Any:
        """Return a new platform whose `prepare` applies `toolchain_options`.

        The options are injected by a base class of the board's class, because some boards'
        `toolchain_prepare` fails on any keyword argument.
        """

        class PlatformWithOptions(_FAMILIES[self.family]):
            def toolchain_prepare(
                self, fragment: Fragment, name: str, **board_options: object
            ) -> BuildPlan:
                options = board_options | toolchain_options
                return super().toolchain_prepare(fragment, name, **options)

        platform = type(
            self.platform_class.__name__, (self.platform_class, PlatformWithOptions), {}
        )()
        platform._MustUse__used = True
        return platform


def _normalize_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _describe_board(platform_class: Any) -> Board | None:
    """Return the board of `platform_class`, or `None` if it is not supported."""
    family = next(
        (name for name, base in _FAMILIES.items() if issubclass(platform_class, base)), None
    )
    device = next(
        (
            device
            for pattern, device in _DEVICES.items()
            if re.fullmatch(pattern, str(platform_class.device))
        ),
        None,
    )
    if not (
        family and device and any(resource.name == "uart" for resource in platform_class.resources)
    ):
        return None
    name = platform_class.__name__.removesuffix("Platform").strip("_").lower().replace("_", "-")
    return Board(name, platform_class, family, device)


@functools.cache
def list_boards() -> list[Board]:
    """Return every iCE40 and ECP5 board that has a serial port, sorted by name."""
    names = (info.name for info in pkgutil.iter_modules(amaranth_boards.__path__) if not info.ispkg)
    modules = (importlib.import_module(f"amaranth_boards.{name}") for name in names)
    platform_classes = {
        getattr(module, name) for module in modules for name in getattr(module, "__all__", ())
    }
    candidates = (
        _describe_board(platform_class)
        for platform_class in platform_classes
        if isinstance(platform_class, type) and hasattr(platform_class, "device")
    )
    return sorted(filter(None, candidates), key=lambda board: board.name)


def find_board(name: str) -> Board:
    """Return the board `name`, ignoring case and punctuation.

    Raises:
        InputError: No supported board has that name. The message suggests similar names.
    """
    if matches := [
        board for board in list_boards() if _normalize_name(board.name) == _normalize_name(name)
    ]:
        return matches[0]
    names = [board.name for board in list_boards()]
    suggestions = [
        candidate
        for candidate in names
        if _normalize_name(name) and _normalize_name(candidate).startswith(_normalize_name(name))
    ]
    suggestions = suggestions or difflib.get_close_matches(name.lower(), names)
    raise InputError(
        f"{name!r} is not an iCE40 or ECP5 board with a serial port; "
        f"give {', '.join(suggestions or names)}"
    )
