"""Formatting of one elaborated instance as a Verilog-2005 module that follows its source.

Amaranth's back end, which uses Yosys, creates a numbered wire for every operator, reorders the
ports, relies on initial values, and processes each bit separately, which takes a minute for a
10,000-bit datapath. This writer processes whole vectors. The tests prove its output equivalent to
Amaranth's.
"""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from amaranth.hdl import Const, Signal, Value

from ..block import Block
from .elaboration import Instance
from .expressions import ExpressionWriter, Node, format_literal, format_part_select, parenthesise
from .keywords import CLOCK_AND_RESET_PORTS, allocate_identifier
from .procedures import ProcedureWriter, format_block, format_if_chain, indent_lines
from .statements import get_target, iterate_assignments

DIRECTORY_PARAMETER = "IMAGE_DIRECTORY"
"""The Verilog parameter for the directory of the memory images, passed down from the top module."""

_IDENTIFIER = re.compile(r"(?<![\w'$.])[A-Za-z_]\w*")
_TEMPORARY_PREFIX = "t"


@dataclass(frozen=True)
class ModuleDefinition:
    """What a parent needs to instantiate a module."""

    name: str
    clock_and_reset_ports: list[str]
    """Those of `clk` and `rst` that the module has."""
    parameters: dict[str, str] = field(default_factory=dict)
    """The Verilog expression for each parameter."""


def format_comment(text: str) -> str:
    """Return `text` as Verilog line comments."""
    return "".join(f"// {line}".rstrip() + "\n" for line in text.splitlines())


def _format_range(width: int) -> str:
    return f"[{width - 1}:0] " if width > 1 else ""


def _format_list(items: Sequence[str]) -> list[str]:
    return indent_lines([*(f"{item}," for item in items[:-1]), *items[-1:]])


class ModuleWriter:
    """Formats the Verilog module of one instance.

    Signals and statements are keyed by `id`, because Amaranth's values are not hashable.

    Args:
        instance: The elaborated instance.
        definitions: The module of each child, by instance name.
        is_top: Whether the module has AXI's `aclk` and `aresetn` instead of `clk` and `rst`.
    """

    def __init__(
        self, instance: Instance, definitions: Mapping[str, ModuleDefinition], *, is_top: bool
    ) -> None:
        self._instance, self._definitions, self._is_top = instance, definitions, is_top
        ports, children, arrays = instance.ports, instance.children, instance.arrays
        self._comb = instance.statements.get("comb", [])
        self._sync = instance.statements.get("sync", [])
        self._clock = "aclk" if is_top else "clk"
        self._used_names = {_TEMPORARY_PREFIX, *CLOCK_AND_RESET_PORTS, *ports, *children, *arrays}
        self._signal_names = {id(port.signal): name for name, port in ports.items()}
        self._signals = {name: port.signal for name, port in ports.items()}
        self._temporaries: dict[str, tuple[int, str]] = {}
        self._expressions = ExpressionWriter(self._get_signal_name, self._add_temporary)
        self._procedures = ProcedureWriter(self._expressions, self._get_state_name)
        self._state_names = {
            id(signal): {code: self._allocate_name(state) for state, code in encoding.items()}
            for signal, encoding in instance.state_machines
        }

        # These are driven by the parent, a child or an array, and not by a statement.
        self._external_ids = {id(signal) for signal, is_input in ports.values() if is_input}
        self._external_ids |= {id(signal) for array in arrays.values() for signal in array.outputs}
        for child_name, child in children.items():
            for port_name, (signal, is_input) in child.ports.items():
                self._get_signal_name(signal, f"{child_name}_{port_name}")
                if not is_input:
                    self._external_ids.add(id(signal))
        self._comb_assignments: dict[int, list[Node]] = {}
        for assignment in iterate_assignments(self._comb):
            self._comb_assignments.setdefault(id(get_target(assignment)[0]), []).append(assignment)
        self._unconditional_ids = {id(statement) for statement in self._comb}
        targets = (get_target(assignment)[0] for assignment in iterate_assignments(self._sync))
        self._registers = {id(signal): signal for signal in targets}
        self._read_register_ids = {
            id(signal) for array in arrays.values() for signal in array.registers
        }
        for signal_id, signal in self._registers.items():
            if signal_id in self._comb_assignments:
                raise NotImplementedError(
                    f"cannot write {signal!r}, which has both `comb` and `sync` bits; split it"
                )

    @property
    def parameters(self) -> dict[str, str]:
        """The parameters that an instance of this module inherits from its parent."""
        has_images = any(definition.parameters for definition in self._definitions.values())
        return {DIRECTORY_PARAMETER: DIRECTORY_PARAMETER} if has_images else {}

    @property
    def driven_signals(self) -> dict[str, Signal]:
        """The signals that the formatted module's own statements drive, by identifier."""
        signals = self._signals.items()
        return {name: signal for name, signal in signals if id(signal) not in self._external_ids}

    def _allocate_name(self, base_name: str) -> str:
        return allocate_identifier(base_name, self._used_names)

    def _get_signal_name(self, signal: Signal, base_name: str | None = None) -> str:
        """Return the identifier of `signal`. The first call derives it from `base_name`, if any."""
        if id(signal) not in self._signal_names:
            default_name = signal.name if signal.name.isidentifier() else _TEMPORARY_PREFIX
            self._signal_names[id(signal)] = name = self._allocate_name(base_name or default_name)
            self._signals[name] = signal
        return self._signal_names[id(signal)]

    def _add_temporary(self, width: int, expression: str) -> str:
        name = self._allocate_name(_TEMPORARY_PREFIX)
        self._temporaries[name] = (width, expression)
        return name

    def _get_state_name(self, signal: Value, code: int) -> str | None:
        return self._state_names.get(id(signal), {}).get(code)

    def _is_combinational(self, signal: Signal) -> bool:
        """Return whether `comb` statements, or else its initial value, drive `signal`."""
        return id(signal) not in self._external_ids and id(signal) not in self._registers

    def _format_assignment(self, assignment: Node, operator: str) -> str:
        signal, low, high = get_target(assignment)
        value = assignment.rhs
        text = self._get_state_name(signal, value.value) if isinstance(value, Const) else None
        text = text or self._expressions.format_bits(value, 0, high - low)
        target = format_part_select(self._get_signal_name(signal), len(signal), low, high)
        return f"{target} {operator} {text};"

    def _find_continuous_assignments(self, signal: Signal) -> list[Node] | None:
        """Return assignments that drive each bit of `signal` once, or None if it needs `always`."""
        assignments = self._comb_assignments.get(id(signal), [])
        result, next_bit = [], 0
        for assignment in [*sorted(assignments, key=lambda item: get_target(item)[1]), None]:
            _, low, high = get_target(assignment) if assignment else (None, len(signal), 0)
            if low < next_bit or (assignment and id(assignment) not in self._unconditional_ids):
                return None
            if low > next_bit:
                result.append(signal[next_bit:low].eq(signal.init >> next_bit))
            result += [assignment] if assignment else []
            next_bit = high
        return result

    def _format_combinational_driver(self, signal: Signal) -> list[str]:
        if (continuous := self._find_continuous_assignments(signal)) is not None:
            return [f"assign {self._format_assignment(item, '=')}" for item in continuous]
        assignments = self._comb_assignments[id(signal)]
        assignment_ids = set(map(id, assignments))
        lines = self._procedures.format_statements(
            self._comb,
            lambda item: self._format_assignment(item, "=") if id(item) in assignment_ids else None,
        )
        name, identifiers = self._get_signal_name(signal), _IDENTIFIER.findall("\n".join(lines))
        if identifiers.count(name) > len(assignments):  # the result would depend on statement order
            raise NotImplementedError(
                f"cannot write {signal!r}, whose conditional `comb` logic also reads it; split it"
            )
        inputs = set(identifiers) - {name}
        if not any(item in self._signals or item in self._temporaries for item in inputs):
            if not lines[-1:] or not lines[-1].startswith(f"{name} = "):
                raise NotImplementedError(
                    f"cannot write {signal!r}, whose conditional `comb` logic reads no signal"
                )
            return [f"assign {lines[-1]}"]  # an `always @*` with no inputs would never run
        first = assignments[0]
        if id(first) not in self._unconditional_ids or len(first.lhs) < len(signal):
            lines.insert(0, self._format_assignment(signal.eq(signal.init), "="))
        return ["always @* begin", *indent_lines(lines), "end"]

    def _format_clocked_block(self, *, reset_less: bool) -> list[str]:
        """Return the `always` block of the registers whose `reset_less` has the given value."""

        def format_assignment(assignment: Node) -> str | None:
            is_selected = get_target(assignment)[0].reset_less == reset_less
            return self._format_assignment(assignment, "<=") if is_selected else None

        lines = self._procedures.format_statements(self._sync, format_assignment)
        if lines and not reset_less:
            resets = [format_assignment(item.eq(item.init)) for item in self._registers.values()]
            lines = format_if_chain([("rst", list(filter(None, resets))), ("", lines)])
        return ["", *format_block(f"always @(posedge {self._clock})", lines)] if lines else []

    def _format_instantiation(self, child_name: str) -> list[str]:
        child, definition = self._instance.children[child_name], self._definitions[child_name]
        connections = {
            port: self._clock if port == "clk" else port
            for port in definition.clock_and_reset_ports
        }
        if "rst" in connections:
            resets = [parenthesise(self._expressions.format_value(item)) for item in child.resets]
            connections["rst"] = " | ".join(["rst", *resets])
        for port, (signal, _) in child.ports.items():
            value = signal
            if self._is_combinational(signal):
                assignments = self._find_continuous_assignments(signal)
                if assignments and len(assignments) == 1:  # the input needs no intermediate wire
                    value = assignments[0].rhs
            connections[port] = self._expressions.format_bits(value, 0, len(signal))
        parameters = ", ".join(f".{key}({text})" for key, text in definition.parameters.items())
        module = f"{definition.name} #({parameters})" if parameters else definition.name
        items = [f".{port}({expression})" for port, expression in connections.items()]
        return ["", f"{module} {child_name} (", *_format_list(items), ");"]

    def _collect_drivers(self, root_lines: Sequence[str]) -> dict[str, list[str]]:
        """Return the lines that drive each wire that `root_lines` depend on, inputs first."""
        drivers: dict[str, list[str]] = {}
        visited_names: set[str] = set()

        def visit_lines(lines: Sequence[str]) -> None:
            for name in _IDENTIFIER.findall("\n".join(lines)):
                signal = self._signals.get(name)
                if name in visited_names or (signal is None and name not in self._temporaries):
                    continue
                visited_names.add(name)
                if signal is None:
                    driver_lines = [f"assign {name} = {self._temporaries[name][1]};"]
                elif self._is_combinational(signal):
                    driver_lines = self._format_combinational_driver(signal)
                else:
                    driver_lines = []
                visit_lines(driver_lines)
                drivers[name] = driver_lines

        visit_lines(root_lines)
        return drivers

    def _format_declaration(self, name: str, driver_lines: Sequence[str]) -> str:
        signal = self._signals.get(name)
        if signal is None:
            return f"wire {_format_range(self._temporaries[name][0])}{name}"
        is_read_register = id(signal) in self._read_register_ids
        is_register = is_read_register or id(signal) in self._registers
        kind = "reg " if is_register or "end" in driver_lines else "wire"
        declaration = f"{kind} {_format_range(len(signal))}{name}"
        # A Block never relies on a register's power-up value, but other Amaranth code may.
        is_block = isinstance(self._instance.source, Block)
        if is_register and (is_read_register or signal.reset_less) and not is_block:
            return f"{declaration} = {format_literal(signal.init, len(signal))}"
        return declaration

    def format_module(self, name: str) -> tuple[str, list[str]]:
        """Return the text of the module `name`, and the names of its clock and reset ports."""
        instance, ports = self._instance, self._instance.ports
        items = self._format_clocked_block(reset_less=False)
        items += self._format_clocked_block(reset_less=True)
        for array_name, array in instance.arrays.items():
            index = self._allocate_name(f"{array_name}_index")
            items += array.format_lines(array_name, index, self._clock, self._expressions)
        items += [line for child in instance.children for line in self._format_instantiation(child)]
        drivers = self._collect_drivers([*items, *ports])
        identifiers = set(_IDENTIFIER.findall("\n".join(itertools.chain(items, *drivers.values()))))
        clock_and_reset_ports = ["aclk", "aresetn"]
        if not self._is_top:
            clock_and_reset_ports = [port for port in ("clk", "rst") if port in identifiers]

        declarations = {wire: self._format_declaration(wire, drivers[wire]) for wire in drivers}
        port_list = [f"input  wire {port}" for port in clock_and_reset_ports]
        for port, (_, is_input) in ports.items():
            port_list.append(f"{'input ' if is_input else 'output'} {declarations[port]}")
        body = ["wire rst = ~aresetn;"] if self._is_top else []
        body += [f"{text};" for wire, text in declarations.items() if wire not in ports]
        for signal, _ in instance.state_machines:
            body += [
                f"localparam [{len(signal) - 1}:0] {state} = {format_literal(code, len(signal))};"
                for code, state in self._state_names[id(signal)].items()
            ]
        body += ["", *(line for lines in drivers.values() if "end" not in lines for line in lines)]
        body += [line for lines in drivers.values() if "end" in lines for line in ("", *lines)]
        header = [f"module {name} ("]
        if self.parameters:
            header = [f"module {name} #(", f'  parameter {DIRECTORY_PARAMETER} = "."', ") ("]
        lines = [*header, *_format_list(port_list), ");", *indent_lines(body + items), "endmodule"]
        return "".join(f"{line.rstrip()}\n" for line in lines), clock_and_reset_ports
