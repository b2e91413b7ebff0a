"""Verilog models of library cells, for simulating a netlist in any simulator."""

from collections.abc import Iterable

from ...hdl.asic.technology import ClockGate, Macro, Technology
from ...hdl.emit.design import format_verilog_file
from .netlist import Cell, Netlist

_HEADER_COMMENT = """\
// Functional models with no delays. Registers start at random values, as in silicon, because an
// X would persist in the gates that implement a synchronous reset.
"""


def _format_module(
    name: str, inputs: Iterable[str], outputs: Iterable[str], body: Iterable[str]
) -> str:
    """Return a Verilog module with the given ports and lines of `body`."""
    ports = [*(f"input wire {pin}" for pin in inputs), *(f"output wire {pin}" for pin in outputs)]
    lines = "".join(f"  {line}\n" for line in body)
    return f"module {name} ({', '.join(ports)});\n{lines}endmodule\n"


def generate_clock_gate_model(gate: ClockGate, name: str | None = None) -> str:
    """Return the Verilog model of `gate`. `name` selects another drive strength of the cell."""
    body = [
        "reg open;",
        f"always @({gate.clock} or {gate.enable}) if (!{gate.clock}) open = {gate.enable};",
        f"assign {gate.output} = {gate.clock} & open;",
    ]
    return _format_module(name or gate.cell, (gate.clock, gate.enable), [gate.output], body)


def generate_macro_model(macro: Macro) -> str:
    """Return the Verilog model of an SRAM. Undefined data, such as after a write, is random."""
    data_range, random_word = f"[{macro.bits - 1}:0]", f"{{{-(-macro.bits // 32)}{{$random}}}}"
    inputs = ["clk", "ce_in", "we_in", f"[{macro.address_bits - 1}:0] addr_in"]
    body = [
        f"reg {data_range} words [0:{macro.words - 1}], read;",
        "integer k;",
        f"initial for (k = 0; k < {macro.words}; k = k + 1)",
        f"  {{words[k], read}} = {{2{{{random_word}}}}};",
        "always @(posedge clk) if (ce_in) begin",
        "  if (we_in) words[addr_in] <= wd_in & w_mask_in | words[addr_in] & ~w_mask_in;",
        f"  read <= we_in ? {random_word} : words[addr_in];",
        "end",
        "assign rd_out = read;",
    ]
    inputs += [f"{data_range} wd_in", f"{data_range} w_mask_in"]
    return _format_module(macro.name, inputs, [f"{data_range} rd_out"], body)


def _generate_cell_model(cell: Cell, pins: Iterable[str]) -> str:
    """Return the Verilog model of a combinational cell or flip-flop with the connected `pins`."""
    inputs = [pin for pin in pins if pin not in cell.outputs]
    body = []
    if cell.is_flip_flop:
        (clock,) = (pin for pin in inputs if pin != "D")
        body = ["reg IQ;", "wire IQN = ~IQ;", "initial IQ = $random;"]
        body.append(f"always @(posedge {clock}) IQ <= D;")
    operators = str.maketrans("!*+", "~&|")
    body += [
        f"assign {pin} = {function.translate(operators)};" for pin, function in cell.outputs.items()
    ]
    return _format_module(cell.name, inputs, cell.outputs, body)


def generate_cell_models(netlist: Netlist, technology: Technology) -> str:
    """Return a Verilog file with a model of each cell type that is connected in `netlist`."""
    macros = {macro.name: macro for macro in technology.macros}
    instance_by_cell = {
        instance.cell.name: instance for instance in netlist.instances if instance.nets
    }
    models = []
    for name, instance in sorted(instance_by_cell.items()):
        if name in macros:
            models.append(generate_macro_model(macros[name]))
        elif technology.clock_gate.matches_cell(name):
            models.append(generate_clock_gate_model(technology.clock_gate, name))
        else:
            models.append(_generate_cell_model(instance.cell, instance.nets))
    return format_verilog_file(_HEADER_COMMENT + "\n".join(models))
