"""Selection of the SRAM macros that implement a RAM."""

from collections.abc import Iterator
from dataclasses import dataclass

from ..memory import Memory
from .technology import Macro, Technology

MACRO_MARGIN_UM = (4.0, 2.0)
"""The horizontal and vertical space kept free of cells around a macro, for wires to its pins."""
_MUX_AREA_FRACTION = 0.25  # of a stored bit's area, for each bit of each bank
_BANK_OVERHEAD_MW = 0.02  # a bank's clock gate, wires and multiplexer
_ACCESS_INTERVAL_NS = 1.4  # for a RAM that is accessed in most cycles


@dataclass(frozen=True)
class Tiling:
    """A grid of macros: `banks` rows at consecutive addresses, each with the macros `columns`."""

    banks: int
    columns: tuple[Macro, ...]

    def compute_area(self, technology: Technology) -> float:
        """Return the area in µm², including the multiplexer between the banks."""
        margin_x, margin_y = MACRO_MARGIN_UM
        row_area = sum(
            (macro.width + 2 * margin_x) * (macro.height + 2 * margin_y) for macro in self.columns
        )
        mux_area = (
            sum(macro.bits for macro in self.columns)
            * _MUX_AREA_FRACTION
            * technology.stored_bit_um2
        )
        return self.banks * row_area + (self.banks - 1) * mux_area

    @property
    def access_energy_pj(self) -> float:
        """The estimated energy of one access, including the leakage until the next."""
        static_power_mw = self.banks * (
            _BANK_OVERHEAD_MW + sum(macro.leakage_mw for macro in self.columns)
        )
        return (
            sum(macro.access_pj for macro in self.columns) + static_power_mw * _ACCESS_INTERVAL_NS
        )


def _generate_tilings(technology: Technology, width: int, depth: int) -> Iterator[Tiling]:
    """Yield tilings whose rows repeat one macro and end in any sufficient macro of equal depth."""
    for macro in technology.macros:
        full_column_count, last_bit = divmod(width - 1, macro.bits)
        for last in technology.macros:
            if last.words == macro.words and last.bits > last_bit:
                yield Tiling(-(-depth // macro.words), (macro,) * full_column_count + (last,))


def choose_tiling(memory: Memory, technology: Technology) -> Tiling | None:
    """Return the tiling with the least area, or the least energy if `memory.optimise_for_energy`.

    A two-port RAM needs the tiling twice, and one flip-flop per word.

    Returns:
        `None` for a ROM, or if flip-flops would be smaller than macros.
    """
    tilings = _generate_tilings(technology, memory.width, memory.depth)
    best = min(
        tilings,
        key=lambda tiling: (
            tiling.access_energy_pj
            if memory.optimise_for_energy
            else tiling.compute_area(technology)
        ),
        default=None,
    )
    if best is None or not memory.writable or memory.depth == 1:
        return None
    area, bit_area = best.compute_area(technology), technology.stored_bit_um2
    if memory.two_port:
        area = 2 * area + (memory.depth + memory.width * _MUX_AREA_FRACTION) * bit_area
    return best if area < (memory.depth + 1) * memory.width * bit_area else None
