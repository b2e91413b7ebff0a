"""Wide registers in which few bits change per cycle, with fine-grained clock gating in ASICs."""

import inspect
from collections.abc import Sequence

from amaranth.hdl import Module, Signal, ValueLike
from amaranth.hdl._ast import Assign
from amaranth.lib.wiring import In, Out

from .block import Block, create_register

_GATE_ENERGY = 1.5  # of a clock gate and its logic, relative to the clock pin of a flip-flop
_MIN_GATED_FLIP_FLOPS = 4
_GROUP_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)


def choose_clock_gating(planes: int, rate: float) -> tuple[float, int | None]:
    """Choose how many columns of a register share a clock gate.

    Args:
        planes: The number of bit planes. A column is one bit of each plane.
        rate: The fraction of loads in which a column changes.

    Returns:
        The clock energy per column, relative to one flip-flop, and the number of columns per gate.
        The latter is `None` if gates would cost more energy than they save.
    """
    sizes = (size for size in _GROUP_SIZES if size * planes >= _MIN_GATED_FLIP_FLOPS)
    costs = [(_GATE_ENERGY / size + planes * (1 - (1 - rate) ** size), size) for size in sizes]
    return min(costs) if min(costs)[0] < 0.8 * planes else (planes, None)


class GatedRegister(Block):
    """Load the bit planes `d` into `q` at each clock edge with `load` high. There is no reset.

    Unless `load_all` is high, `change_mask` must mark every column in which `d` differs from `q`,
    and may mark more. Only the ASIC version of this module uses those two inputs, to gate the
    clock.
    """

    load: Signal
    load_all: Signal
    change_mask: Signal
    d: list[Signal]
    q: list[Signal]

    def __init__(self, *, width: int, planes: int, rate: float) -> None:
        self.width, self.group_size = width, choose_clock_gating(planes, rate)[1] or width
        gating_note = f"In that version, {self.group_size} columns share a clock gate."
        self.__doc__ = f"{inspect.getdoc(GatedRegister)}\n{gating_note}"
        plane_ports = {"d": In(width).array(planes), "q": Out(width).array(planes)}
        super().__init__(
            {"load": In(1), "load_all": In(1), "change_mask": In(width), **plane_ports}
        )

    def assign_inputs(
        self,
        planes: Sequence[ValueLike],
        *,
        load: ValueLike,
        load_all: ValueLike,
        change_mask: ValueLike,
    ) -> list[Assign]:
        """Return statements that assign all inputs, with `planes` as `d`."""
        controls = [
            self.load.eq(load),
            self.load_all.eq(load_all),
            self.change_mask.eq(change_mask),
        ]
        return controls + [port.eq(plane) for port, plane in zip(self.d, planes, strict=True)]

    def build(self, m: Module) -> None:
        for k, (d, q) in enumerate(zip(self.d, self.q, strict=True)):
            m.d.comb += q.eq(create_register(m, f"plane{k}", d, self.load))
