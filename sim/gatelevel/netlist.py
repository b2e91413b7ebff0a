"""A netlist of library cells."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True, eq=False)
class Cell:
    """A cell type of the library. `width` and `height` are in µm."""

    name: str
    width: float
    height: float
    outputs: Mapping[str, str]
    """Each output pin's Liberty function, with `!`, `*`, `+` and `^`, or "" if it has none."""

    @property
    def area(self) -> float:
        """The area in µm²."""
        return self.width * self.height

    @cached_property
    def is_flip_flop(self) -> bool:
        """Whether the cell is a flip-flop, whose output is the Liberty state variable `IQ`."""
        return "IQ" in self.outputs.values()

    @cached_property
    def is_macro(self) -> bool:
        """Whether the cell is an SRAM macro, which has the read data bus `rd_out`."""
        return "rd_out[0]" in self.outputs


@dataclass(frozen=True, eq=False, slots=True)
class Instance:
    """A placed cell. (`x`, `y`) is its lower left corner, and `nets` maps pins to nets."""

    name: str
    cell: Cell
    x: float
    y: float
    nets: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Netlist:
    """Placed cells and their connections. `ports` maps each top-level port bit to its net."""

    instances: Sequence[Instance]
    ports: Mapping[str, str]

    @cached_property
    def nets(self) -> list[str]:
        """The names of all nets, without duplicates."""
        connected = (net for instance in self.instances for net in instance.nets.values())
        return list(dict.fromkeys([*self.ports.values(), *connected]))

    @cached_property
    def drivers(self) -> dict[str, tuple[Instance, str]]:
        """The instance and pin that drive each net, except the top-level inputs."""
        pins = (
            (instance, pin)
            for instance in self.instances
            for pin in instance.cell.outputs
            if pin in instance.nets
        )
        return {instance.nets[pin]: (instance, pin) for instance, pin in pins}

    @cached_property
    def loads(self) -> dict[str, list[Instance]]:
        """The instances that have an input on each net."""
        loads = defaultdict(list)
        for instance in self.instances:
            for pin, net in instance.nets.items():
                if pin not in instance.cell.outputs:
                    loads[net].append(instance)
        return loads
