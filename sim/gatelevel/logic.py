"""A netlist of library cells as truth tables, evaluated once per clock cycle.

A net of the clock tree is modelled as high in the cycles in which it pulses: always for the root,
and while enabled for a clock gate's output. A flip-flop or macro updates in the cycles in which its
clock pin is high. The clock tree is thus modelled as it is wired, while the whole netlist remains
one clock domain. There are no delays, so glitches do not appear.
"""

import functools
import re
from dataclasses import dataclass

import numpy as np

from ...core.errors import CheckError
from ...hdl.asic.technology import ClockGate
from .netlist import Instance, Netlist

ROOT_CLOCK = "aclk"
CONSTANT_ONE = "(1)"
"""The name of the constant-1 net. It cannot collide with a net of the netlist."""

_PIN_PATTERN = re.compile(r"[A-Za-z_]\w*")
_FUNCTION_PATTERN = re.compile(r"[\w!*+^() ]+")
_NEXT_STATE_FUNCTION = "(clock*data)+(!clock*state)"

Source = tuple[str, bool]
"""The net that determines another net's value, and whether that value is inverted."""


@dataclass(frozen=True, slots=True)
class Gate:
    """A combinational function. Bit r of `truth_table` is the output when input k is bit k of r."""

    inputs: tuple[str, ...]
    truth_table: int


@functools.cache
def _get_input_pins(function: str) -> tuple[str, ...]:
    """Return the input pins of a Liberty `function`, in order of first appearance."""
    return tuple(dict.fromkeys(_PIN_PATTERN.findall(function)))


@functools.cache
def _compute_truth_table(function: str, inverted: tuple[bool, ...]) -> int:
    """Return the 64-bit truth table of `function`. `inverted` marks each inverted input."""
    rows = np.arange(64)
    columns = [(rows >> index & 1 == 1) ^ is_inverted for index, is_inverted in enumerate(inverted)]
    column_expressions = {
        pin: f"columns[{index}]" for index, pin in enumerate(_get_input_pins(function))
    }
    # The pattern admits only pins and operators, and every pin is replaced, so `eval` can run
    # nothing else.
    if not _FUNCTION_PATTERN.fullmatch(function) or not 0 < len(columns) <= 6:
        raise CheckError(f"there is no model of a cell with the function {function!r}")
    expression = _PIN_PATTERN.sub(lambda pin: column_expressions[pin[0]], function).translate(
        str.maketrans("!*+", "~&|")
    )
    return int(
        np.packbits(eval(expression, {"columns": columns}), bitorder="little").view("<u8")[0]
    )


class Logic:
    """The gates, flip-flops and macros of `netlist`.

    Buffers, inverters and constants need no gate, because `resolve_source` looks through them.
    """

    def __init__(self, netlist: Netlist, clock_gate: ClockGate) -> None:
        self.netlist, self._clock_gate = netlist, clock_gate
        self._sources: dict[str, Source] = {netlist.ports[ROOT_CLOCK]: (CONSTANT_ONE, False)}
        self.macros = [instance for instance in netlist.instances if instance.cell.is_macro]
        self.clock_nets = self._find_clock_nets()
        self.gates: dict[str, Gate] = {}
        """The combinational gates, by output net."""
        self.flip_flops: dict[str, Gate] = {}
        """The next-state function of each flip-flop, by the name of its state net."""
        for instance in netlist.instances:
            if instance.cell.is_flip_flop:
                self._add_flip_flop(instance)
        for net, (instance, pin) in netlist.drivers.items():
            if not instance.cell.is_macro and self.resolve_source(net)[0] == net:
                function = self._get_output_function(instance, pin)
                inputs = [
                    self.resolve_source(instance.nets[name]) for name in _get_input_pins(function)
                ]
                self.gates[net] = self._create_gate(function, inputs)

    def _get_output_function(self, instance: Instance, pin: str) -> str:
        """Return the Liberty function of the output `pin`. A clock gate is an AND."""
        gate = self._clock_gate
        if gate.matches_cell(instance.cell.name):
            return f"{gate.clock}*{gate.enable}"
        return instance.cell.outputs[pin]

    @staticmethod
    def _create_gate(function: str, inputs: list[Source]) -> Gate:
        truth_table = _compute_truth_table(
            function, tuple(is_inverted for _, is_inverted in inputs)
        )
        return Gate(tuple(net for net, _ in inputs), truth_table)

    def _add_flip_flop(self, instance: Instance) -> None:
        (clock,) = self.clock_nets.intersection(instance.nets.values())
        state_net = f"({instance.name})"
        inputs = [
            self.resolve_source(clock),
            self.resolve_source(instance.nets["D"]),
            (state_net, False),
        ]
        self.flip_flops[state_net] = self._create_gate(_NEXT_STATE_FUNCTION, inputs)

    def resolve_source(self, net: str) -> Source:
        """Return the source of `net`, following any chain of buffers and inverters."""
        chain = []
        while net not in self._sources:
            instance, pin = self.netlist.drivers.get(net, (None, ""))
            function = instance.cell.outputs[pin] if instance else ""
            if function in ("0", "1"):
                self._sources[net] = (CONSTANT_ONE, function == "0")
            elif instance and instance.cell.is_flip_flop:
                self._sources[net] = (f"({instance.name})", function != "IQ")
            elif instance and function.removeprefix("!") in instance.nets:
                chain.append((net, function.startswith("!")))
                net = instance.nets[function.removeprefix("!")]
            else:
                self._sources[net] = (net, False)
        source_net, is_inverted = self._sources[net]
        for net, inverts in reversed(chain):
            is_inverted ^= inverts
            self._sources[net] = (source_net, is_inverted)
        return source_net, is_inverted

    def _find_clock_nets(self) -> set[str]:
        """Return the nets of the clock tree, by a breadth-first search from the root."""
        nets = [self.netlist.ports[ROOT_CLOCK]]
        for net in nets:
            if self.resolve_source(net)[1]:
                raise CheckError(
                    f"the clock tree inverts the clock at {net}, which is not modelled"
                )
            for load in self.netlist.loads[net]:
                if not (load.cell.is_flip_flop or load.cell.is_macro):
                    nets += [load.nets[pin] for pin in load.cell.outputs if pin in load.nets]
        return set(nets)
