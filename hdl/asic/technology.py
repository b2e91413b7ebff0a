"""The cells of each ASIC technology that the Verilog instantiates: clock gate, adder and SRAMs."""

import string
from dataclasses import dataclass

from ...core.errors import InputError


@dataclass(frozen=True)
class Macro:
    """A single-port SRAM with the pins of OpenROAD-flow-scripts' `fakeram`. Sizes are in µm."""

    words: int
    bits: int
    width: float
    height: float
    access_pj: float
    leakage_mw: float

    @property
    def name(self) -> str:
        """The macro's cell name."""
        return f"fakeram45_{self.words}x{self.bits}"

    @property
    def address_bits(self) -> int:
        """The width of the address."""
        return (self.words - 1).bit_length()


@dataclass(frozen=True)
class ClockGate:
    """A latch-based gate for rising edges, and the names of its pins."""

    cell: str
    enable: str
    clock: str
    output: str

    def matches_cell(self, cell: str) -> bool:
        """Return whether `cell` is this gate in any drive strength."""
        return cell.rstrip(string.digits) == self.cell.rstrip(string.digits)


@dataclass(frozen=True)
class FullAdder:
    """A full adder cell. `pins` are three inputs with the fastest last, the sum and the carry."""

    cell: str
    pins: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class Technology:
    """A platform of OpenROAD-flow-scripts."""

    name: str
    clock_mhz: float
    """The default clock frequency."""
    clock_gate: ClockGate
    full_adder: FullAdder
    stored_bit_um2: float
    """The placed area per bit of a flip-flop RAM with its read multiplexer, to compare macros."""
    macros: tuple[Macro, ...] = ()


_FAKERAMS = (
    (32, 32, 19.57, 40.6, 1.3, 0.046), (32, 64, 36.86, 62.0, 3.0, 0.079),
    (64, 7, 10.64, 36.4, 0.5, 0.027), (64, 15, 11.21, 58.8, 0.8, 0.059),
    (64, 21, 15.77, 60.2, 1.2, 0.073), (64, 25, 20.14, 61.6, 1.6, 0.082),
    (64, 28, 20.14, 61.6, 1.6, 0.082), (64, 32, 20.14, 61.6, 1.6, 0.082),
    (64, 62, 77.9, 60.5, 5.0, 0.187), (64, 64, 77.9, 62.2, 5.0, 0.187),
    (64, 96, 54.53, 89.4, 6.0, 0.164), (64, 124, 78.09, 112.6, 9.1, 0.338),
    (64, 256, 151.81, 223.9, 27.1, 0.693), (128, 32, 78.47, 42.0, 3.5, 0.174),
    (128, 64, 78.28, 70.0, 5.5, 0.303), (128, 116, 74.48, 124.6, 10.4, 0.528),
    (128, 256, 151.81, 223.9, 31.4, 1.024), (256, 16, 77.71, 40.6, 2.7, 0.17),
    (256, 32, 78.66, 64.4, 3.7, 0.29), (256, 34, 98.42, 65.8, 4.9, 0.339),
    (256, 48, 115.71, 67.2, 6.3, 0.388), (256, 95, 115.14, 119.0, 11.5, 0.698),
    (256, 96, 115.14, 119.0, 11.5, 0.698), (512, 64, 152.57, 113.4, 10.6, 0.823),
    (1024, 32, 152.19, 107.8, 7.1, 0.798), (2048, 39, 206.91, 219.8, 13.7, 1.877),
)  # fmt: skip

TECHNOLOGIES = {
    "nangate45": Technology(
        name="nangate45",
        clock_mhz=500,
        clock_gate=ClockGate("CLKGATE_X1", "E", "CK", "GCK"),
        full_adder=FullAdder("FA_X1", ("A", "B", "CI", "S", "CO")),
        stored_bit_um2=9,
        macros=tuple(Macro(*parameters) for parameters in _FAKERAMS),
    ),
    "sky130hd": Technology(
        name="sky130hd",
        clock_mhz=100,
        clock_gate=ClockGate("sky130_fd_sc_hd__dlclkp_1", "GATE", "CLK", "GCLK"),
        full_adder=FullAdder("sky130_fd_sc_hd__fa_1", ("A", "B", "CIN", "SUM", "COUT")),
        stored_bit_um2=50,
    ),
}


def get_technology(name: str) -> Technology:
    """Return the technology `name`.

    Raises:
        InputError: There is no such technology.
    """
    if name not in TECHNOLOGIES:
        raise InputError(f"an ASIC target is one of {', '.join(TECHNOLOGIES)}, got {name!r}")
    return TECHNOLOGIES[name]
